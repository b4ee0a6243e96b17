//! Wires the engine, the built-ins and the script loader together.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use axum::{body::Bytes, http};
use plugfold_builtin::{Defaults, Dirs, Options, Project};
use plugfold_core::{
    BoxError, Context, Env, Limits, Loader, Plugin, PluginV2, Source,
    domains::{Callback, Tool, Tools},
    plugin,
};
use plugfold_js::{Handler, JsLoader};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tower::ServiceExt;

use crate::{
    Answer, Asker, Error, PermissionRequest, Runtime,
    api::{self, Sessions},
    id,
    runtime::Shared,
    tools::Permissions,
};

type Edit<T> = Box<dyn FnOnce(T) -> T + Send>;
type BeforeLoad = Box<dyn FnOnce(&Project, &PluginV2) + Send>;

/// How to open a [`Runtime`]. See [`Runtime::builder`].
#[must_use]
pub struct Builder {
    directory: PathBuf,
    env: Env,
    limits: Limits,
    body_limit: usize,
    pure: bool,
    scripts: bool,
    watch: bool,
    project_options: Vec<Edit<Options>>,
    script_options: Vec<Edit<plugfold_js::Options>>,
    defaults: Vec<Edit<Defaults>>,
    before_load: Vec<BeforeLoad>,
    plugins: Vec<Plugin>,
    tools: Vec<Tool>,
    asker: Option<Asker>,
    sessions: Option<Sessions>,
}

impl Builder {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            env: Env::inherit(),
            limits: Limits::default(),
            body_limit: 64 << 20,
            pure: false,
            scripts: true,
            watch: false,
            project_options: Vec::new(),
            script_options: Vec::new(),
            defaults: Vec::new(),
            before_load: Vec::new(),
            plugins: Vec::new(),
            tools: Vec::new(),
            asker: None,
            sessions: None,
        }
    }

    /// Adds a plugin of the host's, after the project's own, so that it has the last word.
    pub fn plugin(mut self, plugin: Plugin) -> Self {
        self.plugins.push(plugin);
        self
    }

    /// Adds a tool of the host's. A tool of the user's with the same id replaces it.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Edits the list of built-in plugins: drop one, swap one, or put one of the host's among them.
    pub fn defaults(mut self, edit: impl FnOnce(Defaults) -> Defaults + Send + 'static) -> Self {
        self.defaults.push(Box::new(edit));
        self
    }

    /// Calls a function once the config is read and before any plugin runs, so that it can listen to every event.
    pub fn before_load(mut self, prepare: impl FnOnce(&Project, &PluginV2) + Send + 'static) -> Self {
        self.before_load.push(Box::new(prepare));
        self
    }

    /// Says whom to ask when the rules say `ask`. With nobody to ask, the answer is no.
    pub fn asker<F>(self, ask: impl Fn(PermissionRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Answer, BoxError>> + Send + 'static,
    {
        Self { asker: Some(Callback::new(ask)), ..self }
    }

    /// Answers the requests of plugins' SDK clients that plugfold does not serve, such as `/session/{id}/message`.
    /// Without a handler they get the SDK's usual error result.
    pub fn sessions<F>(self, handler: impl Fn(http::Request<Bytes>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<http::Response<Bytes>, BoxError>> + Send + 'static,
    {
        Self { sessions: Some(Callback::new(handler)), ..self }
    }

    /// Uses these variables in place of a copy of the process's. They also say where HOME and the XDG folders are.
    pub fn env(self, env: Env) -> Self {
        Self { env, ..self }
    }

    /// Skips the project's plugins, as `OPENCODE_PURE` does. Its tool files still load.
    pub fn pure(self, pure: bool) -> Self {
        Self { pure, ..self }
    }

    /// With `false`, runs no JavaScript at all.
    pub fn scripts(self, scripts: bool) -> Self {
        Self { scripts, ..self }
    }

    /// Reloads what a changed file affects.
    pub fn watch(self, watch: bool) -> Self {
        Self { watch, ..self }
    }

    /// Sets how long a setup, a transform, a cleanup and a hook may take.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Edits how the project is read: the limits on its files, the host's name for providers, its credentials.
    pub fn project_options(mut self, edit: impl FnOnce(Options) -> Options + Send + 'static) -> Self {
        self.project_options.push(Box::new(edit));
        self
    }

    /// Sets the most bytes in a request to the API. The default is 64 MiB.
    pub fn body_limit(self, body_limit: usize) -> Self {
        Self { body_limit, ..self }
    }

    /// Edits how scripts run: their memory limit, their restarts, and where their output goes.
    pub fn script_options(
        mut self,
        edit: impl FnOnce(plugfold_js::Options) -> plugfold_js::Options + Send + 'static,
    ) -> Self {
        self.script_options.push(Box::new(edit));
        self
    }

    /// Loads the project, and resolves once loading has settled.
    ///
    /// # Errors
    /// Only if the folder cannot be entered. Whatever else goes wrong is in [`Runtime::problems`].
    pub async fn open(self) -> Result<Runtime, Error> {
        AbortOnDropHandle::new(plugfold_js::executor().spawn(self.load())).await?
    }

    /// Reads the config and stops there, with a loader that could run what it declares.
    ///
    /// # Errors
    /// If the folder cannot be entered.
    pub fn read(&mut self) -> Result<(Project, JsLoader), Error> {
        let unreadable = |source| Error::Open { path: self.directory.clone(), source };
        let dirs = Dirs::new(&self.directory, &self.env).map_err(unreadable)?;

        let script_options =
            plugfold_js::Options::new(self.env.clone(), dirs.directory.clone(), dirs.own_cache.clone());
        let script_options =
            plugfold_js::Options { worktree: dirs.worktree.clone(), import_limit: self.limits.setup, ..script_options };
        let loader = JsLoader::new(self.script_options.drain(..).fold(script_options, |options, edit| edit(options)));

        let mut options = Options::new(dirs, self.env.clone());
        options.pure |= self.pure;
        options.watch = self.watch;
        options.loader = self.scripts.then(|| Arc::new(loader.clone()) as Arc<dyn Loader>);
        Ok((Project::new(self.project_options.drain(..).fold(options, |options, edit| edit(options))), loader))
    }

    async fn load(mut self) -> Result<Runtime, Error> {
        let (project, loader) = self.read()?;
        let defaults = self.defaults.into_iter().fold(plugfold_builtin::defaults(&project), |list, edit| edit(list));
        let (engine, staging) = (PluginV2::with(self.env, self.limits), Arc::default());
        self.before_load.into_iter().for_each(|prepare| prepare(&project, &engine));
        let host = host_plugin(self.tools, Arc::clone(&staging));
        let runtime = Runtime(Arc::new(Shared {
            permissions: Permissions::new(engine.clone(), self.asker),
            sessions: self.sessions,
            session_id: id::new("ses"),
            calls: TaskTracker::new(),
            body_limit: self.body_limit,
            engine,
            project,
            loader: loader.clone(),
            staging,
        }));
        let router = api::router(&runtime);
        loader.set_transport(Handler::new(move |request| {
            let answer = router.clone().oneshot(request);
            async { Ok(answer.await?) }
        }));
        runtime.engine().load([host].into_iter().chain(defaults).chain(self.plugins)).await;
        Ok(runtime)
    }
}

/// Comes first, with the host's tools, and hands out a context that sees what the others stage.
fn host_plugin(tools: Vec<Tool>, staging: Arc<OnceLock<Context>>) -> Plugin {
    let setup = move |context: Context| {
        context.derive(Tools, tools.clone(), |tools, draft| tools.iter().for_each(|tool| draft.add(tool.clone())));
        let staging = staging.clone();
        async move {
            context.batch(async |batch| _ = staging.set(batch)).await;
            Ok(())
        }
    };
    plugin("host", setup).source(Source { kind: "builtin", ..Source::default() })
}
