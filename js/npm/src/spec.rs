//! What a user or a manifest asks for.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use nodejs_semver::Range;
use plugfold_core::Problem;
use plugfold_io::http::shown;
use url::Url;

use crate::problem;

const MAX_NAME: usize = 214;
const GIT_HOSTS: [(&str, &str); 3] =
    [("github:", "github.com"), ("gitlab:", "gitlab.com"), ("bitbucket:", "bitbucket.org")];

/// A package and where to get it, written as for `npm install`. It displays without credentials.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    pub(crate) name: Option<String>,
    pub(crate) source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// `package` differs from the spec's name in an alias. `wanted` is a range or a tag.
    Registry {
        package: String,
        wanted: String,
    },
    Folder(PathBuf),
    Archive(PathBuf),
    Url(Url),
    Git {
        url: Url,
        revision: Option<String>,
    },
}

impl Spec {
    /// Reads `name`, `name@range`, `name@tag`, `name@npm:other@range`, or a `file:`, tarball or git
    /// address with or without `name@` before it. A relative path starts at `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, Problem> {
        let text = text.trim();
        let (name, wanted) = split(text);
        let spec = if is_name(name) && !text.starts_with("git@") {
            Self::named(name, wanted.filter(|wanted| !wanted.is_empty()).unwrap_or("latest"), base).ok()
        } else {
            address(text, base).map(|source| Self { name: None, source })
        };
        spec.ok_or_else(|| invalid(text))
    }

    /// One row of a dependency table.
    pub(crate) fn named(name: &str, wanted: &str, base: &Path) -> Result<Self, Problem> {
        let wanted = wanted.trim();
        let source = match wanted.strip_prefix("npm:").map(split) {
            Some((package, wanted)) => registry(package, wanted.unwrap_or("latest")),
            None => address(wanted, base).or_else(|| registry(name, wanted)),
        };
        let source = source.filter(|_| is_name(name)).ok_or_else(|| invalid(&format!("{name}@{wanted}")))?;
        Ok(Self { name: Some(name.to_owned()), source })
    }

    /// The name that it is installed under. A bare address has none.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The folder or archive that a `file:` spec names.
    pub fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::Folder(path) | Source::Archive(path) => Some(path),
            _ => None,
        }
    }

    /// Its folder under `node_modules`.
    pub(crate) fn folder_name(&self) -> &str {
        self.name().unwrap_or("unnamed")
    }

    /// Equal for two specs only if one install serves both.
    pub(crate) fn cache_key(&self) -> String {
        match &self.source {
            Source::Archive(path) => {
                let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
                format!("{self} {stamp:?}")
            }
            Source::Url(url) => format!("{self}?{}", url.query().unwrap_or_default()),
            _ => self.to_string(),
        }
    }
}

fn split(text: &str) -> (&str, Option<&str>) {
    let at = text.match_indices('@').map(|(at, _)| at).find(|&at| at > 0);
    at.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

/// A name becomes a path and part of a URL, so this is also what keeps it inside both.
pub(crate) fn is_name(name: &str) -> bool {
    let part = |part: &str| is_word(part) && !part.starts_with('.') && part != "node_modules";
    let parts = match name.strip_prefix('@') {
        Some(scoped) => scoped.split_once('/').is_some_and(|(scope, rest)| part(scope) && part(rest)),
        None => part(name),
    };
    parts && name.len() <= MAX_NAME
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~!*'()".contains(&byte))
}

fn registry(package: &str, wanted: &str) -> Option<Source> {
    let wanted = if wanted.is_empty() { "*" } else { wanted };
    (is_name(package) && (is_word(wanted) || Range::parse(wanted).is_ok()))
        .then(|| Source::Registry { package: package.to_owned(), wanted: wanted.to_owned() })
}

fn address(text: &str, base: &Path) -> Option<Source> {
    let path = if text.starts_with("file://") {
        Some(Url::parse(text).ok()?.to_file_path().ok()?)
    } else {
        let bare = text.starts_with(['.', '/']).then_some(text);
        text.strip_prefix("file:").or(text.strip_prefix("link:")).or(bare).map(|path| base.join(path))
    };
    if let Some(path) = path {
        let path: PathBuf = path.components().collect();
        let packed = [".tgz", ".tar.gz", ".tar"].iter().any(|ending| text.ends_with(ending));
        return Some(if packed { Source::Archive(path) } else { Source::Folder(path) });
    }
    git(text).or_else(|| Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(Source::Url))
}

fn git(text: &str) -> Option<Source> {
    let (place, revision) = text.split_once('#').map_or((text, None), |(place, revision)| (place, Some(revision)));
    let hosted = GIT_HOSTS.iter().find_map(|(prefix, host)| Some((*host, place.strip_prefix(prefix)?)));
    let (host, path) = hosted.unwrap_or(("github.com", place));
    let url = if path.split_once('/').is_some_and(|(owner, repository)| is_name(owner) && is_name(repository)) {
        Url::parse(&format!("https://{host}/{path}")).ok()?
    } else if let Some(scp) = place.strip_prefix("git+ssh://").or(place.starts_with("git@").then_some(place)) {
        let parse = |rest: &str| Url::parse(&format!("ssh://{rest}")).ok();
        parse(scp).or_else(|| parse(&scp.replacen(':', "/", 1)))?
    } else {
        let plain = (place.starts_with("git://") || place.ends_with(".git")).then_some(place);
        Url::parse(place.strip_prefix("git+").or(plain)?).ok()?
    };
    let sound = matches!(url.scheme(), "http" | "https" | "ssh" | "git" | "file")
        && revision.is_none_or(|revision| revision.split('/').all(is_word) && !revision.starts_with('-'));
    sound.then(|| Source::Git { url, revision: revision.map(str::to_owned) })
}

fn invalid(text: &str) -> Problem {
    let text = text.split_once("://").map_or_else(|| text.to_owned(), |(start, _)| format!("{start}://…"));
    problem("package-spec", format!("{text:?} is not a package spec"))
        .help("write name, name@version, name@tag, name@file:path or name@git+https://host/repository#branch")
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            write!(f, "{name}@")?;
        }
        match &self.source {
            Source::Registry { package, wanted } if self.name() == Some(package) => f.write_str(wanted),
            Source::Registry { package, wanted } => write!(f, "npm:{package}@{wanted}"),
            Source::Folder(path) | Source::Archive(path) => write!(f, "file:{}", path.display()),
            Source::Url(url) => f.write_str(&shown(url)),
            Source::Git { url, revision } => {
                write!(f, "git+{}", shown(url))?;
                revision.iter().try_for_each(|revision| write!(f, "#{revision}"))
            }
        }
    }
}
