//! From declarations to plugins, through the stages install, entry, compatibility and load.

mod entry;
mod group;
mod packages;
mod project;
mod script;
mod shape;
mod tui;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use entry::OPENCODE_VERSION;
use entry::{Entry, Half};
use futures_util::future::{BoxFuture, join_all};
use group::Group;
pub(crate) use group::has_ended;
pub(crate) use packages::{Library, Packages};
use plugfold_core::{
    ConfigAccess, Declaration, DeclarationKind, Env, Loaded, Loader, Location, Plugin, Problem, Stage, Target,
    domains::Callback,
};
use plugfold_npm::{Npm, Spec};
use plugfold_sandbox::{Host, HostOptions, Limits, Output, executor};
use plugfold_web::Handler;
pub(crate) use script::{Script, supervise};
pub(crate) use shape::{Export, method};
use tokio_util::task::AbortOnDropHandle;
pub use tui::TuiLoader;

/// Runs plugins and tool files in QuickJS sandboxes. Clones are the same loader.
#[derive(Clone)]
pub struct JsLoader(pub(crate) Arc<Shared>);

/// How to set up a [`JsLoader`].
#[derive(Clone)]
pub struct Options {
    /// What plugins see as `process.env`.
    pub env: Env,
    /// The working directory.
    pub directory: PathBuf,
    /// The root of the git work tree, if there is one.
    pub worktree: Option<PathBuf>,
    /// plugfold's cache folder, where compiled modules are kept.
    pub cache: PathBuf,
    /// Installs declared packages, and those that an import needs.
    pub npm: Npm,
    /// How many bytes one sandbox may use.
    pub memory_limit: usize,
    /// How long an import may take, not counting installs.
    pub import_limit: Duration,
    /// How many times in a row a plugin is started again after a fault of its sandbox.
    pub restarts: u32,
    /// Where plugins' `console` goes, instead of stderr.
    pub output: Option<Output>,
    /// Gives the next line of plugins' `process.stdin`, or `None` at its end. Without it, that is empty.
    pub input: Option<Callback<(), Option<String>>>,
}

pub(crate) struct Shared {
    pub options: Options,
    pub host: Host,
    pub packages: Arc<Packages>,
    pub transport: OnceLock<Handler>,
    pub project_id: OnceLock<String>,
    /// Set in the loader of TUI plugins.
    pub tui: Option<crate::TuiAttach>,
}

impl Options {
    /// The defaults for a working directory outside git.
    pub fn new(env: Env, directory: impl Into<PathBuf>, cache: impl Into<PathBuf>) -> Self {
        let (directory, cache) = (directory.into(), cache.into());
        Self {
            npm: Npm::new(env.clone(), &cache, &directory),
            env,
            directory,
            worktree: None,
            cache,
            memory_limit: Limits::default().memory,
            import_limit: Duration::from_secs(15),
            restarts: 3,
            output: None,
            input: None,
        }
    }
}

impl JsLoader {
    /// Starts no thread and touches no file.
    pub fn new(options: Options) -> Self {
        Self::with(options, None)
    }

    fn with(options: Options, tui: Option<crate::TuiAttach>) -> Self {
        let (aliases, built_in) =
            if tui.is_some() { (crate::tui::ALIASES, crate::tui::PACKAGES) } else { Default::default() };
        let packages = Arc::new(Packages::new(&options, built_in));
        let host = Host::new(HostOptions {
            env: options.env.clone(),
            cwd: options.directory.clone(),
            cache: Some(options.cache.join("modules")),
            limits: Limits { memory: options.memory_limit, turn: options.import_limit },
            layers: crate::layers(),
            packages: Some(packages.clone()),
            output: options.output.clone().unwrap_or_else(|| HostOptions::default().output),
            aliases: aliases.to_vec(),
        });
        let (transport, project_id) = Default::default();
        Self(Arc::new(Shared { options, host, packages, transport, project_id, tui }))
    }

    /// The installer that it uses.
    pub fn npm(&self) -> &Npm {
        &self.0.options.npm
    }

    /// Sets what answers the requests of plugins' `client`, and those to their `serverUrl`. It is called while
    /// plugins are being set up, so it must not wait for them. Only the first one set counts.
    pub fn set_transport(&self, transport: Handler) {
        let _ = self.0.transport.set(transport);
    }

    async fn load_once(&self, declarations: &[Declaration], config: &Arc<dyn ConfigAccess>) -> Vec<Loaded> {
        let entries = join_all(declarations.iter().map(|declaration| self.locate(declaration))).await;
        let files = declarations.iter().zip(&entries).map(|(it, entry)| self.modules(it, entry.as_ref().ok()));
        let files: Vec<_> = files.collect();
        let numbers = group::by_shared_module(files.iter().map(Vec::as_slice));

        let mut plugins: Vec<Result<Plugin, Problem>> = Vec::with_capacity(declarations.len());
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (index, entry) in entries.into_iter().enumerate() {
            self.0.packages.claim_files(&files[index], declarations[index].folder.as_deref());
            plugins.push(Err(match entry {
                Ok(entry) => {
                    groups.entry(numbers[index]).or_default().push((index, declarations[index].clone(), entry));
                    Problem::error("panic", "plugfold panicked while it imported this").during(Stage::Load)
                }
                Err(problem) => problem,
            }));
        }
        // Each group has a task of its own, so that one that computes for long holds up no other.
        let tasks = groups.into_values().map(|members| import(self.0.clone(), config.clone(), members));
        let tasks: Vec<_> = tasks.map(|task| AbortOnDropHandle::new(executor().spawn(task))).collect();
        for task in tasks {
            for (index, plugin) in task.await.unwrap_or_default() {
                plugins[index] = plugin;
            }
        }
        let answers = plugins.into_iter().zip(files).zip(declarations);
        answers.map(|((plugin, files), it)| Loaded { plugin: plugin.map_err(|p| blame(p, it)), files }).collect()
    }

    async fn locate(&self, declaration: &Declaration) -> Result<Entry, Problem> {
        let (folder, entry) = match &declaration.target {
            Target::Path(path) => (path.clone(), Entry::local(path, half(declaration))?),
            Target::Package(_) => {
                tracing::debug!(spec = declaration.spec, "install");
                let folder = self.0.options.npm.package(&self.spec(declaration)?).await?;
                let entry = Entry::package(&folder, half(declaration))?;
                (folder, entry)
            }
        };
        tracing::debug!(spec = declaration.spec, file = %entry.file.display(), "entry");
        self.0.packages.claim_package(&folder);
        Ok(entry)
    }

    fn spec(&self, declaration: &Declaration) -> Result<Spec, Problem> {
        let base = declaration.location.file.parent().filter(|folder| folder.is_absolute());
        Spec::parse(&declaration.spec, base.unwrap_or(&self.0.options.directory))
    }

    /// The files to watch: the modules of a local entry, and whatever could become its entry instead.
    fn modules(&self, declaration: &Declaration, entry: Option<&Entry>) -> Vec<PathBuf> {
        let Some(path) = declaration.path() else { return Vec::new() };
        let Some(entry) = entry else { return Entry::candidates(path) };
        let mut files = self.0.host.local_files(&entry.file);
        if path.is_dir() {
            files.push(path.join("package.json"));
        } else if entry.file != path {
            files.push(path.to_owned());
        }
        files
    }
}

impl Loader for JsLoader {
    fn load<'a>(
        &'a self,
        declarations: &'a [Declaration],
        config: Arc<dyn ConfigAccess>,
    ) -> BoxFuture<'a, Vec<Loaded>> {
        Box::pin(async move {
            let loaded = self.load_once(declarations, &config).await;
            // Almost any failure can come of a damaged package, and looking for damage is too slow to do first.
            let is_users = |at: &Location| loaded.iter().any(|it| it.files.contains(&at.file));
            let is_suspect =
                |problem: &Problem| problem.code != "syntax" || !problem.location.as_ref().is_some_and(is_users);
            if loaded.iter().any(|it| it.plugin.as_ref().is_err_and(is_suspect))
                && self.npm().repair().await.inspect_err(|problem| tracing::warn!("{problem}")) == Ok(true)
            {
                drop(loaded);
                return self.load_once(declarations, &config).await;
            }
            loaded
        })
    }

    fn files(&self, declaration: &Declaration) -> Vec<PathBuf> {
        let entry = declaration.path().and_then(|path| Entry::local(path, half(declaration)).ok());
        self.modules(declaration, entry.as_ref())
    }
}

/// Imports the members of one group, in order.
async fn import(
    loader: Arc<Shared>,
    config: Arc<dyn ConfigAccess>,
    members: Vec<(usize, Declaration, Entry)>,
) -> Vec<(usize, Result<Plugin, Problem>)> {
    let group = Arc::new(Group::new(members.iter().map(|(_, declaration, _)| declaration)));
    let mut plugins = Vec::with_capacity(members.len());
    for (index, declaration, entry) in members {
        let script = Script::new(loader.clone(), config.clone(), group.clone(), declaration, entry);
        plugins.push((index, script.into_plugin().await));
    }
    plugins
}

fn half(declaration: &Declaration) -> Half {
    if declaration.kind == DeclarationKind::Tui { Half::Tui } else { Half::Server }
}

fn blame(problem: Problem, declaration: &Declaration) -> Problem {
    Problem { plugin: Some(declaration.name()), ..problem }.at(Location::clone(&declaration.location))
}
