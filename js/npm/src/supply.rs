//! Packages for imports that the user's own `node_modules` cannot answer.

use std::path::{Path, PathBuf};

use plugfold_core::{Location, Problem};

use crate::{
    Manifest, Npm, Spec,
    install::{Mode, Request},
    manifest::Need,
    spec::{Source, is_name},
};

const API: &str = "@opencode-ai/plugin";
const API_VERSION: &str = "1.19.6";
/// What OpenCode's install of the API puts within reach of every plugin.
const API_PACKAGES: [&str; 5] = [API, "@opencode-ai/sdk", "@ai-sdk/provider", "effect", "zod"];

/// Where an import should come from.
enum Supplier {
    Declared(Spec, Request),
    /// Nobody declared it, but it may come along with these.
    Indirect(Request),
    Nobody,
}

impl Spec {
    /// OpenCode's plugin API, at the version that plugfold implements.
    pub fn plugin_api() -> Self {
        Self { name: Some(API.into()), source: Source::Registry { package: API.into(), wanted: API_VERSION.into() } }
    }
}

impl Npm {
    /// The folder of the package `name` for code that belongs to `folder`: from the dependencies in
    /// that folder's `package.json`, or else from the plugin API. Installs what it needs.
    pub async fn supply(&self, name: &str, folder: Option<&Path>) -> Result<Option<PathBuf>, Problem> {
        if let Some(package) = self.supplied(name, folder)? {
            return Ok(Some(package));
        }
        match supplier(name, folder)? {
            Supplier::Declared(spec, _) if matches!(spec.source, Source::Folder(_)) => {
                self.package(&spec).await.map(Some)
            }
            Supplier::Declared(spec, all) => match self.install(&all, Mode::Reuse).await {
                Ok(modules) => Ok(within(&modules, name)),
                // One broken dependency should cost only the code that imports it.
                Err(_) if all.wanted.len() > 1 => self.one(&spec, folder, Mode::Reuse).await.map(Some),
                Err(problem) => Err(problem),
            },
            Supplier::Indirect(all) => Ok(within(&self.install(&all, Mode::Reuse).await?, name)),
            Supplier::Nobody => Ok(None),
        }
    }

    /// What [`supply`](Self::supply) gives, if nothing has to be installed for it.
    pub fn supplied(&self, name: &str, folder: Option<&Path>) -> Result<Option<PathBuf>, Problem> {
        let find = |all: &Request| within(&self.installed(all)?, name);
        Ok(match supplier(name, folder)? {
            Supplier::Declared(spec, _) if matches!(spec.source, Source::Folder(_)) => self.cached(&spec),
            Supplier::Declared(spec, all) => find(&all).or_else(|| self.cached(&spec)),
            Supplier::Indirect(all) => find(&all),
            Supplier::Nobody => None,
        })
    }

    /// Installs what the `package.json` in `folder` lists, or with `update` moves it to the newest
    /// versions allowed. Returns the `node_modules` in the cache, or `None` if the folder needs none:
    /// it lists nothing, or its own `node_modules` has it all.
    pub async fn dependencies(&self, folder: &Path, update: bool) -> Result<Option<PathBuf>, Problem> {
        let (all, invalid) = declared(folder)?;
        let own = folder.join("node_modules");
        let lacking =
            all.wanted.iter().any(|(spec, need)| *need != Need::Optional && within(&own, spec.folder_name()).is_none());
        let mode = if update { Mode::Update } else { Mode::Reuse };
        let modules = if lacking { Some(self.install(&all, mode).await?) } else { None };
        invalid.into_iter().next().map_or(Ok(modules), |(_, problem)| Err(problem))
    }

    /// The `node_modules` that the cache has for the `package.json` in `folder`.
    pub fn cached_dependencies(&self, folder: &Path) -> Option<PathBuf> {
        self.installed(&declared(folder).ok()?.0)
    }
}

fn supplier(name: &str, folder: Option<&Path>) -> Result<Supplier, Problem> {
    if !is_name(name) {
        return Ok(Supplier::Nobody);
    }
    let (all, invalid) = folder.map_or(Ok((Request { wanted: Vec::new(), folder: None }, Vec::new())), declared)?;
    if let Some((_, problem)) = invalid.into_iter().find(|(invalid, _)| invalid == name) {
        return Err(problem);
    }
    let find = |name| all.wanted.iter().map(|(spec, _)| spec).find(|spec| spec.name() == Some(name));
    Ok(if let Some(spec) = find(name) {
        Supplier::Declared(spec.clone(), all)
    } else if API_PACKAGES.contains(&name) && find(API).is_none() {
        Supplier::Indirect(Request::one(&Spec::plugin_api(), folder))
    } else if all.wanted.is_empty() {
        Supplier::Nobody
    } else {
        Supplier::Indirect(all)
    })
}

/// The dependencies of a folder, and apart from them those whose spec makes no sense, by name.
fn declared(folder: &Path) -> Result<(Request, Vec<(String, Problem)>), Problem> {
    let manifest = Manifest::read(folder)?.unwrap_or_default();
    let (mut wanted, mut invalid) = (Vec::new(), Vec::new());
    for (name, (text, need)) in manifest.dependencies(true) {
        match Spec::named(name, text, folder) {
            Ok(spec) => wanted.push((spec, need)),
            Err(problem) => invalid.push((name.to_owned(), problem.at(Location::file(folder.join("package.json"))))),
        }
    }
    Ok((Request { wanted, folder: Some(folder.into()) }, invalid))
}

fn within(modules: &Path, name: &str) -> Option<PathBuf> {
    Some(modules.join(name)).filter(|package| package.is_dir())
}
