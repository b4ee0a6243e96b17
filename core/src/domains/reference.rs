//! Named folders and repositories that agents may read.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use url::Url;

use super::Text;
use crate::{Domain, Draft, Env, Problem, Snapshot};

/// The domain of references, keyed by name.
#[derive(Clone, Copy, Debug, Default)]
pub struct References;

/// A reference as it was declared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    /// What it points at.
    #[serde(flatten)]
    pub target: Target,
    /// What is there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Text>,
    /// Whether pickers leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<bool>,
}

/// What a reference points at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Target {
    /// A folder, which need not exist.
    Local {
        /// Its path.
        path: Text,
    },
    /// A git repository.
    Git {
        /// Its address, in a form that [`Repository::parse`] takes.
        repository: Text,
        /// The branch, if not the default one.
        #[serde(skip_serializing_if = "Option::is_none")]
        branch: Option<Text>,
    },
}

/// A reference with the place where its files are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReferenceInfo {
    /// Its key.
    pub name: Text,
    /// The folder, or where the repository is cloned.
    pub path: Text,
    /// What is there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<Text>,
    /// Whether pickers leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<bool>,
    /// The declaration.
    pub source: Reference,
}

/// A checked repository address. Neither field can be taken for a git option or leave its folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// What to give to `git clone`.
    pub remote: String,
    /// Where its clone goes below the folder of all clones: `host[/port]/segments[@branch]`.
    pub folder: String,
}

impl Domain for References {
    const NAME: &'static str = "reference";
    type Entry = Reference;
    type Settings = ();

    fn fresh(_: &str, _: &mut Draft<Self>) -> Reference {
        Target::Local { path: Text::default() }.into()
    }
}

impl From<Target> for Reference {
    fn from(target: Target) -> Self {
        Self { target, description: None, hidden: None }
    }
}

impl Draft<References> {
    /// Adds a reference, or replaces one in place. A repository that cannot be used is reported,
    /// since the read view leaves it out.
    pub fn add(&mut self, name: &str, reference: Reference) {
        if let Target::Git { repository, branch } = &reference.target
            && let Err(cause) = Repository::parse(repository, branch.as_deref())
        {
            let problem = Problem::error("invalid-reference", format_args!("reference {name:?} is left out: {cause}"));
            self.report(problem.help("write owner/repo, host/path, user@host:path or a URL"));
        }
        self.put(name, reference);
    }
}

impl Repository {
    /// Reads `github:owner/repo`, `[user@]host:path`, `host/path`, `owner/repo` (on GitHub) or a URL.
    pub fn parse(repository: &str, branch: Option<&str>) -> Result<Self, String> {
        let text = repository.trim();
        let text = text.strip_prefix("git+").unwrap_or(text);
        let text = text.split_once('#').map_or(text, |(address, _)| address).trim_end_matches('/');
        let (remote, host, path) = split(text).ok_or("its repository is not an address that can be cloned")?;

        let segments = path.split('/').filter(|segment| !segment.is_empty());
        let segments: Vec<_> = segments.map(|segment| segment.strip_suffix(".git").unwrap_or(segment)).collect();
        let unsafe_part = |part: &str| {
            matches!(part, "" | "." | "..") || part.contains(|c: char| c == ':' || c == '\\' || c.is_whitespace())
        };
        if segments.is_empty() || text.starts_with('-') || host.starts_with('-') {
            return Err("its repository has no path, or starts with a dash".into());
        }
        if let Some(part) = host.split('/').chain(segments.iter().copied()).find(|part| unsafe_part(part)) {
            return Err(format!("{part:?} in its repository cannot be the name of a folder"));
        }

        let mut folder = format!("{}/{}", host.to_lowercase(), segments.join("/"));
        let remote = remote.map_or_else(|| format!("https://{folder}.git"), str::to_owned);
        if let Some(branch) = branch {
            let plain = branch.chars().all(|c| c.is_ascii_alphanumeric() || "/_.-".contains(c));
            if !plain || branch.is_empty() || branch.starts_with('-') || branch.contains("..") {
                return Err(format!("{branch:?} is not a usable branch name"));
            }
            folder = format!("{folder}@{}", branch.replace('/', "%2F"));
        }
        Ok(Self { remote, folder })
    }

    /// Where its clone goes: below `opencode/repos` in the data home, which OpenCode shares.
    pub fn path(&self, env: &Env) -> PathBuf {
        let folder = |name| env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = || folder("HOME").or_else(std::env::home_dir).unwrap_or_default().join(".local/share");
        folder("XDG_DATA_HOME").unwrap_or_else(home).join("opencode/repos").join(&self.folder)
    }
}

/// The remote unless it is a shorthand, the host with any port as `host/port`, and the path.
fn split(text: &str) -> Option<(Option<&str>, String, String)> {
    let github = |path: &str| (path.split('/').count() == 2).then(|| (None, "github.com".into(), path.into()));
    if let Some(path) = text.strip_prefix("github:") {
        return github(path);
    }
    if text.contains("://") {
        let url = Url::parse(text).ok().filter(|url| url.scheme() != "file")?;
        let port = url.port().map(|port| format!("/{port}")).unwrap_or_default();
        return Some((Some(text), format!("{}{port}", url.host_str()?), url.path().into()));
    }
    if let Some((login, path)) = text.split_once(':').filter(|(login, _)| !login.contains('/')) {
        let host = login.rsplit('@').next().filter(|host| *host != "file")?;
        return Some((Some(text), host.into(), path.into()));
    }
    let (first, path) = text.split_once('/')?;
    if first.contains('.') || first == "localhost" { Some((None, first.into(), path.into())) } else { github(text) }
}

impl Snapshot {
    /// All references, but for those whose repository cannot be used.
    pub fn references(&self) -> Vec<ReferenceInfo> {
        let info = |(name, source): (&str, &Reference)| {
            let path = match &source.target {
                Target::Local { path } => path.clone(),
                Target::Git { repository, branch } => {
                    Repository::parse(repository, branch.as_deref()).ok()?.path(self.env()).to_string_lossy().into()
                }
            };
            let (description, hidden) = (source.description.clone(), source.hidden);
            Some(ReferenceInfo { name: name.into(), path, description, hidden, source: source.clone() })
        };
        self.table(References).iter().filter_map(info).collect()
    }
}
