//! Sources that live on the network. Loading reads only the copies that these functions keep.

mod git;
mod skills;

use std::path::PathBuf;

pub use git::fetch_repository;
use plugfold_core::{Location, Problem};
use plugfold_io::{blocking, file, http};
use serde::de::IgnoredAny;
pub use skills::fetch_skills;
pub(crate) use skills::skills_folder;

use crate::{Dirs, Options};

const MODELS_SITE: &str = "https://models.dev";

/// Where plugfold's own copy of the models file is kept.
fn models_file(dirs: &Dirs) -> PathBuf {
    dirs.own_cache.join("models.json")
}

/// The address of the models file, unless the user has supplied one or switched fetching off.
pub fn models_url(options: &Options) -> Option<String> {
    let wanted = options.var("OPENCODE_MODELS_PATH").is_none() && !options.switch("OPENCODE_DISABLE_MODELS_FETCH");
    let site = options.var("OPENCODE_MODELS_URL").unwrap_or_else(|| MODELS_SITE.into());
    wanted.then(|| format!("{}/api.json", site.trim_end_matches('/')))
}

/// Where a copy of the models file is looked for: OpenCode's, then plugfold's own.
pub fn models_copies(dirs: &Dirs) -> [PathBuf; 2] {
    [dirs.cache.join("models.json"), models_file(dirs)]
}

/// Refreshes plugfold's copy of the models file from `url`, and says whether it changed. A bad answer leaves the old copy.
pub async fn fetch_models(options: &Options, url: &str) -> Result<bool, Problem> {
    let failed = |cause: &dyn std::fmt::Display| {
        Problem::error("models-fetch", format!("cannot refresh the models file: {cause}"))
            .help("set OPENCODE_MODELS_URL to a mirror, or OPENCODE_DISABLE_MODELS_FETCH=1 to go without")
    };
    let client = client(options).map_err(|error| failed(&error))?;
    let body = http::download(|| client.get(url), options.limits.models as usize, http::RETRIES)
        .await
        .map_err(|error| failed(&error))?;
    let path = models_file(&options.dirs);
    blocking(move || {
        // A captive portal or a proxy can answer 200 with something else.
        type Providers = std::collections::HashMap<String, std::collections::HashMap<String, IgnoredAny>>;
        serde_json::from_slice::<Providers>(&body)
            .map_err(|error| failed(&format!("the answer is not a models file: {error}")))?;
        let changed = file::read(&path).ok().flatten().as_ref() != Some(&body);
        file::write(&path, body).map_err(|error| failed(&error).at(Location::file(&path)))?;
        Ok(changed)
    })
    .await
}

pub(crate) fn client(options: &Options) -> Result<reqwest::Client, http::Error> {
    Ok(http::builder(&options.env)?.build()?)
}
