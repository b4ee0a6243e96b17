//! Fetching what a project needs from the network. None of it is run.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use futures_util::future::{join, join_all, join4};
use plugfold_builtin::{
    edit::{self, Add, Edit},
    remote, tui_config,
};
use plugfold_core::{
    Declaration, Problem, Severity, Target,
    domains::{self, Catalog, Integrations, References, SkillSource, Skills},
};
use plugfold_npm::{Manifest, Spec};
use serde::Serialize;

use crate::{Error, Runtime};

/// What an install, an update or a refresh did. One failure does not stop the rest.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Fetched {
    /// What is now in place.
    pub items: Vec<FetchedItem>,
    /// What could not be fetched.
    pub problems: Vec<Problem>,
}

/// One package or remote source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FetchedItem {
    /// `package`, `dependencies`, `models`, `skills` or `reference`.
    pub kind: &'static str,
    /// Its spec, file or address.
    pub name: String,
    /// A package's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The version that it replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// Whether it is new or different.
    pub changed: bool,
}

impl Runtime {
    /// Installs the declared plugins, the dependencies of their folders and the plugin API where the cache lacks
    /// them or its copy is damaged, and [refreshes](Self::refresh) the remote sources.
    pub async fn install(&self) -> Fetched {
        let declarations = self.declarations();
        let (packages, sources) = join(self.packages(&declarations, false), self.refresh()).await;
        let mut fetched = Fetched::from_iter([packages, self.plugin_api(&declarations).await, sources]);
        fetched.problems.extend(self.0.loader.npm().repair().await.err());
        fetched
    }

    /// Moves the declared plugins, or the one with this package name, to the newest versions that their specs allow.
    /// Running plugins keep theirs until the project is opened again.
    ///
    /// # Errors
    /// If the config declares no such package.
    pub async fn update(&self, name: Option<&str>) -> Result<Fetched, Error> {
        let mut declarations = self.declarations();
        if let Some(name) = name {
            let known: Vec<_> = declarations.iter().map(Declaration::name).collect();
            declarations.retain(|it| it.name() == name || it.spec == name);
            declarations.iter_mut().for_each(|it| it.folder = None);
            if declarations.is_empty() {
                return Err(Error::unknown("declared plugin", name, known));
            }
        }
        Ok(self.packages(&declarations, true).await)
    }

    /// Installs a plugin and lists it in the config, keeping the file's comments and layout. It loads if the project
    /// is being watched.
    ///
    /// # Errors
    /// If it cannot be installed or has no entry point, or a config file cannot be changed.
    pub async fn add_plugin(&self, spec: &str, how: Add) -> Result<Vec<Edit>, Error> {
        Ok(edit::add(self.dirs(), self.0.loader.npm(), spec, how).await?)
    }

    /// Fetches the models file, the models of logged-in accounts, skill URLs and git references again, and rebuilds
    /// the domains whose source changed.
    pub async fn refresh(&self) -> Fetched {
        let (models, accounts, skills, references) =
            join4(self.refresh_models(), self.refresh_accounts(), self.refresh_skills(), self.refresh_references())
                .await;
        Fetched::from_iter([models, accounts, skills, references])
    }

    fn declarations(&self) -> Vec<Declaration> {
        [self.project().declarations(), tui_config(self.project().options()).declarations].concat()
    }

    async fn packages(&self, declarations: &[Declaration], update: bool) -> Fetched {
        let mut folders: BTreeSet<PathBuf> = declarations.iter().filter_map(|it| it.folder.clone()).collect();
        let (mut specs, mut invalid) = (Vec::<(Spec, &Declaration)>::new(), Fetched::default());
        for declaration in declarations {
            let base = declaration.location.file.parent().filter(|folder| folder.is_absolute());
            match (&declaration.target, Spec::parse(&declaration.spec, base.unwrap_or(&self.dirs().directory))) {
                (Target::Path(path), _) => folders.extend(Some(path.clone()).filter(|path| path.is_dir())),
                (_, Err(problem)) => invalid.problems.push(problem.at(declaration.location.clone())),
                (_, Ok(spec)) if specs.iter().any(|(listed, _)| *listed == spec) => {}
                (_, Ok(spec)) => {
                    folders.extend(spec.path().filter(|path| path.is_dir()).map(Path::to_owned));
                    specs.push((spec, declaration));
                }
            }
        }
        let packages = specs.iter().map(|(spec, declaration)| async move {
            Fetched::from(self.package(spec, update).await.map_err(|problem| problem.at(declaration.location.clone())))
        });
        let dependencies = folders.iter().map(|folder| async move {
            let before = self.0.loader.npm().cached_dependencies(folder);
            let item = |modules| {
                FetchedItem::new("dependencies", folder.join("package.json").display(), before != Some(modules))
            };
            let installed = self.0.loader.npm().dependencies(folder, update).await;
            installed.map(|modules| modules.map(item)).transpose().map(Fetched::from).unwrap_or_default()
        });
        let (packages, dependencies) = join(join_all(packages), join_all(dependencies)).await;
        packages.into_iter().chain(dependencies).chain([invalid]).collect()
    }

    async fn package(&self, spec: &Spec, update: bool) -> Result<FetchedItem, Problem> {
        let npm = self.0.loader.npm();
        let version = |folder: &Path| Some(Manifest::read(folder).ok()??.version()?.to_owned());
        let before = npm.cached(spec);
        let previous = before.as_deref().and_then(version);
        let folder = if update { npm.update(spec).await? } else { npm.package(spec).await? };
        let version = version(&folder);
        let item = FetchedItem::new("package", spec, before != Some(folder));
        Ok(FetchedItem { previous: previous.filter(|previous| Some(previous) != version.as_ref()), version, ..item })
    }

    /// Packages can do without it, since they list what they import.
    async fn plugin_api(&self, declarations: &[Declaration]) -> Fetched {
        let spec = Spec::plugin_api();
        let module = Path::new("node_modules").join(spec.name().unwrap_or_default());
        let lacks = |it: &&Declaration| {
            it.path().is_none_or(|path| !path.ancestors().any(|folder| folder.join(&module).is_dir()))
        };
        let lacking: Vec<_> = declarations.iter().filter(lacks).collect();
        if lacking.is_empty() {
            return Fetched::default();
        }
        let severity = if lacking.iter().any(|it| it.path().is_some()) { Severity::Error } else { Severity::Warning };
        self.package(&spec, false).await.map_err(|problem| Problem { severity, ..problem }).into()
    }

    async fn refresh_models(&self) -> Fetched {
        let options = self.project().options();
        let Some(url) = remote::models_url(options) else { return Fetched::default() };
        let changed = remote::fetch_models(options, &url).await;
        let mut fetched = Fetched::from(changed.map(|changed| FetchedItem::new("models", &url, changed)));
        fetched.rebuild(|| self.engine().reload(Integrations)).await;
        fetched.rebuild(|| self.engine().reload(Catalog)).await;
        fetched
    }

    async fn refresh_accounts(&self) -> Fetched {
        let fetch = |id| async move {
            self.auth().fetch_models(id).await.map(|changed| FetchedItem::new("models", id, changed))
        };
        join_all(self.auth().model_sources().into_iter().map(fetch)).await.into_iter().map(Fetched::from).collect()
    }

    async fn refresh_skills(&self) -> Fetched {
        let table = self.snapshot().table(Skills);
        let urls = table.settings().iter().filter_map(|source| match source {
            SkillSource::Url { url } => Some(url.clone()),
            _ => None,
        });
        let fetch = |url: domains::Text| async move {
            match remote::fetch_skills(self.project().options(), &url).await {
                Ok((changed, problems)) => Fetched { items: vec![FetchedItem::new("skills", &url, changed)], problems },
                Err(problem) => Err(problem).into(),
            }
        };
        let mut fetched = Fetched::from_iter(join_all(urls.map(fetch).collect::<Vec<_>>()).await);
        fetched.rebuild(|| self.engine().reload(Skills)).await;
        fetched
    }

    async fn refresh_references(&self) -> Fetched {
        let fetch = |reference: domains::ReferenceInfo| async move {
            let domains::Target::Git { repository, branch } = reference.source.target else {
                return Fetched::default();
            };
            let changed = remote::fetch_repository(self.engine().env(), &repository, branch.as_deref()).await;
            changed.map(|changed| FetchedItem::new("reference", reference.name, changed)).into()
        };
        let mut fetched = Fetched::from_iter(join_all(self.snapshot().references().into_iter().map(fetch)).await);
        fetched.rebuild(|| self.engine().reload(References)).await;
        fetched
    }
}

impl Fetched {
    async fn rebuild(&mut self, reload: impl FnOnce() -> plugfold_core::Pending) {
        if self.items.iter().any(|item| item.changed) {
            self.problems.extend(reload().await.err().map(|error| error.problem()));
        }
    }
}

impl FetchedItem {
    fn new(kind: &'static str, name: impl ToString, changed: bool) -> Self {
        Self { kind, name: name.to_string(), version: None, previous: None, changed }
    }
}

impl From<Result<FetchedItem, Problem>> for Fetched {
    fn from(result: Result<FetchedItem, Problem>) -> Self {
        Self { items: result.iter().cloned().collect(), problems: result.err().into_iter().collect() }
    }
}

impl FromIterator<Self> for Fetched {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let (items, problems): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.items, part.problems)).unzip();
        Self { items: items.concat(), problems: problems.concat() }
    }
}
