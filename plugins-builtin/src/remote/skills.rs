//! Copies of the skills that a site lists in its `index.json`.

use std::{
    fmt::Display,
    fs,
    path::{Path, PathBuf},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use plugfold_core::{BoxError, Problem, Severity};
use plugfold_io::{Slot, blocking, http};
use serde::Deserialize;
use serde_json::Value;
use url::Url;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::{Dirs, Options};

const INDEX: &str = "index.json";
const AT_ONCE: usize = 8;

#[derive(Deserialize)]
struct Index {
    skills: Vec<Value>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    files: Vec<String>,
}

/// The folder that holds the skills of `url`, if they were ever fetched. Each change gives a new folder.
pub(crate) fn skills_folder(dirs: &Dirs, url: &str) -> Option<PathBuf> {
    slot(dirs, url).current().map(|copy| copy.join("skills"))
}

/// Refreshes the copy of a site's skills. Returns whether it changed, and why any skill was not refreshed; such
/// a skill keeps its earlier copy. A skill is not fetched again while the index gives it the same version.
pub async fn fetch_skills(options: &Options, url: &str) -> Result<(bool, Vec<Problem>), Problem> {
    let site =
        Url::parse(url).map_err(|error| Problem::error("skills-fetch", format!("a skill URL is invalid: {error}")))?;
    let failed = |what: &str, cause: &dyn Display| {
        Problem::error("skills-fetch", format!("cannot refresh {what} from {}: {cause}", http::shown(&site)))
    };
    let mut problems = Vec::new();
    let report = |name: &str, cause: BoxError| {
        problems.push(Problem { severity: Severity::Warning, ..failed(&format!("the skill {name:?}"), &cause) });
    };
    let changed =
        mirror(options, &site, slot(&options.dirs, url), report).await.map_err(|error| failed("the skills", &error))?;
    Ok((changed, problems))
}

fn slot(dirs: &Dirs, url: &str) -> Slot {
    Slot::new(dirs.own_cache.join("skills").join(format!("{:032x}", xxh3_128(url.trim_end_matches('/').as_bytes()))))
}

async fn mirror(
    options: &Options,
    site: &Url,
    slot: Slot,
    mut report: impl FnMut(&str, BoxError),
) -> Result<bool, BoxError> {
    let site = Site { url: site, client: super::client(options)?, limit: options.limits.file as usize };
    let index = site.get(INDEX.to_owned()).await?;
    let index: Index = plugfold_io::file::json(&index).map_err(|error| format!("its {INDEX} is invalid: {error}"))?;
    let refill = slot.refill().await?;
    let previous = slot.current();
    let had = previous.as_deref().map(kept_entries).unwrap_or_default();

    let (mut kept, mut hash, mut differs) = (Vec::new(), Xxh3::new(), previous.is_none());
    fs::create_dir(refill.path().join("skills"))?;
    for entry in index.skills {
        let name = entry["name"].as_str().unwrap_or_default().to_owned();
        let old = had.iter().find(|old| old["name"] == name).zip(previous.as_deref());
        let old = old.and_then(|(entry, folder)| Some((entry.clone(), copy(folder, entry).ok()?)));
        let fresh = match &old {
            Some(old) if old.0 == entry && !entry["version"].is_null() => Ok(old.1.clone()),
            _ => site.skill(&entry).await,
        };
        let chosen = fresh.map(|files| (entry, files)).map_err(|cause| report(&name, cause)).ok();
        differs |= chosen.is_some() && chosen != old;
        let Some((entry, files)) = chosen.or(old) else { continue };
        let folder = refill.path().join("skills").join(&name);
        files.iter().for_each(|(_, content)| hash.update(&xxh3_128(content).to_le_bytes()));
        match blocking(move || save(&folder, &files)).await {
            Ok(()) => kept.push(entry),
            Err(cause) => report(&name, cause.into()),
        }
    }

    if !differs && kept == had {
        return Ok(false);
    }
    let kept = Value::from(kept).to_string();
    hash.update(kept.as_bytes());
    let version = format!("{:032x}", hash.digest128());
    fs::write(refill.path().join(INDEX), kept)?;
    blocking(move || refill.publish(&version)).await?;
    Ok(true)
}

type Files = Vec<(String, Vec<u8>)>;

struct Site<'a> {
    url: &'a Url,
    client: reqwest::Client,
    limit: usize,
}

impl Site<'_> {
    async fn skill(&self, entry: &Value) -> Result<Files, BoxError> {
        let Listed { name, files } = Listed::checked(entry)?;
        let name = &name;
        let fetch =
            |file: String| async move { self.get(format!("{name}/{file}")).await.map(|content| (file, content)) };
        stream::iter(files).map(fetch).buffered(AT_ONCE).try_collect().await
    }

    /// Each part of `path` is escaped, so it cannot name another origin.
    async fn get(&self, path: String) -> Result<Vec<u8>, BoxError> {
        let mut url = self.url.clone();
        url.path_segments_mut().map_err(|()| "it is not an http or https URL")?.pop_if_empty().extend(path.split('/'));
        Ok(http::download(|| self.client.get(url.clone()), self.limit, http::RETRIES).await?)
    }
}

impl Listed {
    fn checked(entry: &Value) -> Result<Self, BoxError> {
        let mut listed = Self::deserialize(entry)?;
        listed.files.iter_mut().for_each(|file| *file = file.trim_start_matches("./").to_owned());
        let stray = listed.files.iter().find(|file| !file.split('/').all(is_plain));
        if let Some(path) = stray.or(Some(&listed.name).filter(|name| !is_plain(name))) {
            return Err(format!("{path:?} would leave its folder").into());
        }
        if !listed.files.iter().any(|file| file == "SKILL.md" || file.strip_suffix(".md") == Some(&listed.name)) {
            return Err("it lists no SKILL.md".into());
        }
        Ok(listed)
    }
}

/// Whether a name stands for one file or folder inside the folder that it is joined to.
fn is_plain(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(|c: char| matches!(c, '/' | '\\') || c.is_control())
}

/// The index entries whose files are in an earlier copy.
fn kept_entries(copy: &Path) -> Vec<Value> {
    fs::read(copy.join(INDEX)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

fn copy(from: &Path, entry: &Value) -> Result<Files, BoxError> {
    let Listed { name, files } = Listed::checked(entry)?;
    let folder = from.join("skills").join(name);
    files.into_iter().map(|file| Ok((file.clone(), fs::read(folder.join(file))?))).collect()
}

fn save(folder: &Path, files: &Files) -> std::io::Result<()> {
    let saved = files.iter().try_for_each(|(file, content)| {
        let path = folder.join(file);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, content)
    });
    saved.inspect_err(|_| _ = fs::remove_dir_all(folder))
}

#[cfg(test)]
mod tests {
    use std::path::Component;

    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    const PATH: &str = r"(/|\.|\.\.|\\|a|é|%2e|\x00|:|\?| ){1,6}";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn accepted_names_stay_in_the_skills_folder(name in PATH, file in PATH) {
            if let Ok(listed) = Listed::checked(&json!({"name": name, "files": [file, "SKILL.md"]})) {
                let path = Path::new(&listed.name).join(&listed.files[0]);
                prop_assert!(path.components().all(|part| matches!(part, Component::Normal(_))));
                prop_assert_eq!(path.components().next().unwrap().as_os_str(), &*name);
                prop_assert!(path.components().count() > 1);
            }
        }
    }
}
