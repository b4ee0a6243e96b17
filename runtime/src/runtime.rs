//! A loaded project.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use plugfold_builtin::{Dirs, Project};
use plugfold_core::{Context, Hook, PluginV2, Problem, Snapshot, Stage};
use plugfold_js::JsLoader;
use serde_json::Value;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::{Builder, Error, api::Sessions, tools::Permissions};

/// A project with its plugins running. Clones share it.
///
/// Plugins run on plugfold's own threads, so any tokio runtime can drive it. [`close`](Self::close) it to wait for
/// their cleanups; when the last clone is dropped, it closes in the background.
#[derive(Clone)]
pub struct Runtime(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub engine: PluginV2,
    pub project: Project,
    pub loader: JsLoader,
    pub permissions: Arc<Permissions>,
    pub sessions: Option<Sessions>,
    /// The session of calls that name none.
    pub session_id: String,
    /// Hook and tool calls under way.
    pub calls: TaskTracker,
    /// A view of what is staged, for plugins that ask while loading goes on.
    pub staging: Arc<OnceLock<Context>>,
    /// The most bytes in a request to the API.
    pub body_limit: usize,
}

impl Runtime {
    /// Loads the project around `directory` with the default options, and resolves once loading has settled.
    ///
    /// # Errors
    /// Only if the folder cannot be entered. Whatever else goes wrong is in [`problems`](Self::problems).
    pub async fn open(directory: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::builder(directory).open().await
    }

    /// Options for loading the project around `directory`.
    pub fn builder(directory: impl Into<PathBuf>) -> Builder {
        Builder::new(directory.into())
    }

    /// Every domain as it is now. It never waits, and never changes afterwards.
    pub fn snapshot(&self) -> Snapshot {
        self.0.engine.snapshot()
    }

    /// Everything that stands wrong with the config and the plugins.
    pub fn problems(&self) -> Vec<Problem> {
        self.0.engine.problems()
    }

    /// The [problems](Self::problems), and warnings about the whole, such as a command that names a missing agent.
    pub async fn check(&self) -> Vec<Problem> {
        let engine = self.0.engine.clone();
        let warnings = self.run(async move { plugfold_builtin::check(&engine).await }).await.unwrap_or_default();
        self.problems().into_iter().chain(warnings).map(advised).collect()
    }

    /// The engine: add and remove plugins, emit events, listen to them.
    pub fn engine(&self) -> &PluginV2 {
        &self.0.engine
    }

    /// The project's config files and what they declare.
    pub fn project(&self) -> &Project {
        &self.0.project
    }

    /// What runs the project's scripts and installs their packages.
    pub fn loader(&self) -> &JsLoader {
        &self.0.loader
    }

    /// The working directory, the project root and OpenCode's folders.
    pub fn dirs(&self) -> &Dirs {
        self.0.project.dirs()
    }

    /// Runs a hook's handlers in load order, each on the output of the one before. Dropping the future abandons them.
    ///
    /// # Errors
    /// The first handler that fails ends the chain, and its message is the error's.
    pub async fn trigger<H: Hook + Send + 'static>(
        &self,
        hook: H,
        input: H::Input,
        output: H::Output,
    ) -> Result<H::Output, Error>
    where
        H::Input: Send + Sync + 'static,
        H::Output: Send + 'static,
    {
        if !self.0.engine.hooked(H::NAME) {
            return Ok(output);
        }
        let engine = self.0.engine.clone();
        Ok(self.run(async move { engine.trigger(hook, &input, output).await }).await??)
    }

    /// [`trigger`](Self::trigger) for a hook given by name, with JSON.
    ///
    /// # Errors
    /// Also if the name is neither one of OpenCode's hooks nor one that a plugin handles.
    pub async fn trigger_json(&self, name: &str, input: Value, output: Value) -> Result<Value, Error> {
        let known = plugfold_core::hooks::TRIGGERED;
        if !self.0.engine.hooked(name) {
            return if name == "event" || known.contains(&name) {
                Ok(output)
            } else {
                Err(Error::unknown("hook", name, known))
            };
        }
        let (engine, name) = (self.0.engine.clone(), name.to_owned());
        Ok(self.run(async move { engine.trigger_json(&name, &input, output).await }).await??)
    }

    /// Waits for running calls, for as long as a cleanup may take, then closes every plugin.
    pub async fn close(&self) {
        _ = plugfold_js::executor().spawn(self.0.closing()).await;
    }

    /// Runs `work` where scripts can run, since they need a deep stack, for as long as the caller waits.
    pub(crate) fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> AbortOnDropHandle<T> {
        AbortOnDropHandle::new(plugfold_js::executor().spawn(self.0.calls.track_future(work)))
    }

    /// The project root as plugins are told it, which outside git is `/`.
    pub(crate) fn worktree(&self) -> &Path {
        self.dirs().worktree.as_deref().unwrap_or(Path::new("/"))
    }

    /// What plugins see: the published state, or while loading goes on, what is staged so far.
    pub(crate) async fn view(&self) -> Snapshot {
        match self.0.staging.get() {
            Some(context) => context.preview().await,
            None => self.snapshot(),
        }
    }
}

/// A plugin's own error comes with no advice, so it gets that of its stage.
fn advised(problem: Problem) -> Problem {
    let advice = match problem.stage.filter(|_| problem.help.is_none()) {
        Some(Stage::Install) => "check the name or path; `plugfold install` tries again",
        Some(Stage::Entry | Stage::Compatibility) => "choose another version of the plugin, or remove it",
        Some(Stage::Load) => "correct the code at this place: the file cannot be imported as it is",
        Some(Stage::Setup) => "correct or catch this: a setup that fails registers nothing",
        Some(Stage::Transform) => "correct or catch this: a transform that fails disables its plugin",
        Some(Stage::Run | Stage::Cleanup) => "correct or catch this in the plugin",
        None => return problem,
    };
    problem.help(advice)
}

impl Shared {
    fn closing(&self) -> impl Future<Output = ()> + use<> {
        let (engine, calls) = (self.engine.clone(), self.calls.clone());
        async move {
            calls.close();
            _ = tokio::time::timeout(engine.limits().cleanup, calls.wait()).await;
            engine.close().await;
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.calls.is_closed() {
            plugfold_js::executor().spawn(self.closing());
        }
    }
}

impl std::fmt::Debug for Runtime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Runtime").field("directory", &self.dirs().directory).finish_non_exhaustive()
    }
}
