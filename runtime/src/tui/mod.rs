//! TUI plugins: the ones that `tui.json` declares.
//!
//! They run in a second engine, whose domains are [`Commands`], [`Routes`], [`Slots`] and [`Themes`]. The embedder
//! draws, through [`Screen`].

mod activation;
mod domains;
mod meta;
mod roster;
mod screen;
mod store;
mod themes;

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use plugfold_builtin::{TuiConfig, edit, tui_config};
use plugfold_core::{BoxError, Context, PluginV2, Problem, Snapshot, domains::Callback};
use plugfold_js::{TuiApi, TuiLoader, TuiScript, executor};
use serde_json::{Value, json};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{activation::Activation, roster::Member, store::Kv};
pub use self::{
    domains::{Binding, Command, Commands, Routes, Slots, Theme, Themes, View},
    meta::Freshness,
    roster::PluginStatus,
    screen::{Answer, Choice, Dialog, DialogKind, Place, Screen, Toast},
};
use crate::{Error, Runtime};

/// How often [`Tui::run_to_end`] looks whether a command's background work has ended.
const POLL: Duration = Duration::from_millis(10);

/// A project's TUI plugins, running. Clones share them. [`close`](Self::close) it to have their cleanups run and
/// their last writes saved.
#[derive(Clone)]
pub struct Tui(Arc<Shared>);

struct Shared {
    runtime: Runtime,
    engine: PluginV2,
    loader: TuiLoader,
    screen: Arc<dyn Screen>,
    /// The merged `tui.json`.
    settings: Value,
    kv: Arc<Kv>,
    members: Mutex<Vec<Arc<Member>>>,
    /// The script of each plugin's latest activation.
    scripts: Mutex<Vec<(String, TuiScript)>>,
    /// Held while a plugin is activated or deactivated.
    turn: tokio::sync::Mutex<()>,
    /// Held from the check of an id until it is taken.
    enrolling: tokio::sync::Mutex<()>,
    place: Mutex<Place>,
    /// Each mode with the plugin and the registration that pushed it.
    modes: Mutex<Vec<(String, u32, String)>>,
    /// The plugin whose dialog is open, and what closes it.
    dialog: Mutex<Option<(String, CancellationToken)>>,
    /// Dialogs, dispatched commands and registrations that are under way. It is closed, so it can be waited for.
    work: TaskTracker,
    /// Problems that belong to no active plugin.
    problems: Mutex<Vec<Problem>>,
}

impl Tui {
    /// Imports the plugins that the `tui.json` files declare, and activates the enabled ones, one after another.
    ///
    /// # Errors
    /// Only after a panic. Whatever else goes wrong is in [`problems`](Self::problems).
    pub async fn open(runtime: &Runtime, screen: impl Screen) -> Result<Self, Error> {
        let (runtime, screen) = (runtime.clone(), Arc::new(screen));
        Ok(executor().spawn(Shared::load(runtime, screen)).await.map(Self)?)
    }

    /// The commands, routes, slots and themes as they are now.
    pub fn snapshot(&self) -> Snapshot {
        self.0.engine.snapshot()
    }

    /// The second engine: listen to its changes, or add Rust plugins with the host's own commands.
    pub fn engine(&self) -> &PluginV2 {
        &self.0.engine
    }

    /// Every plugin that was imported, in order.
    pub fn plugins(&self) -> Vec<PluginStatus> {
        self.0.statuses()
    }

    /// Everything that stands wrong with `tui.json`, the plugins and the state files.
    pub fn problems(&self) -> Vec<Problem> {
        [self.0.problems.lock().clone(), self.0.engine.problems()].concat()
    }

    /// Activates or deactivates a plugin, remembers the choice, and says whether it worked.
    pub async fn enable(&self, id: &str, enabled: bool) -> bool {
        let (shared, id) = (self.0.clone(), id.to_owned());
        self.0.track(async move { shared.enable(&id, enabled, None).await }).await.unwrap_or(false)
    }

    /// Runs the command with this name, slash name or alias, until its function has settled.
    ///
    /// # Errors
    /// If there is no such command, or it declines or throws.
    pub async fn run(&self, name: &str, payload: Value) -> Result<(), BoxError> {
        let command = self.command(name)?;
        let run = command.run.as_ref().ok_or_else(|| format!("the command {name:?} has no function"))?;
        match self.0.track(run.call(payload)).await? {
            Ok(None) => Ok(()),
            Ok(Some(reason)) => Err(format!("the command {name:?} did not run: it is {reason}").into()),
            Err(error) => Err(Problem::from_error("command-failed", error).blaming(&command.plugin).into()),
        }
    }

    /// Like [`run`](Self::run), and then waits for what the command started: for dialogs however long they take, and
    /// for timers and I/O at most `linger` after the last dialog. Says whether all of it ended.
    ///
    /// # Errors
    /// As for `run`.
    pub async fn run_to_end(&self, name: &str, payload: Value, linger: Duration) -> Result<bool, BoxError> {
        // Another plugin that is busy already is busy with something else.
        let (owner, mut unrelated) = (self.command(name)?.plugin, self.0.busy().await);
        unrelated.retain(|id| *id != owner);
        self.run(name, payload).await?;

        let (mut waited, mut quiet_looks) = (Duration::ZERO, 0);
        // One quiet look may fall between an event and its delivery.
        while quiet_looks < 2 {
            tokio::time::sleep(POLL).await;
            if self.0.dialog.lock().is_some() {
                (waited, quiet_looks) = (Duration::ZERO, 0);
            } else if self.0.work.is_empty() && self.0.busy().await.iter().all(|id| unrelated.contains(id)) {
                quiet_looks += 1;
            } else if waited >= linger {
                return Ok(false);
            } else {
                (waited, quiet_looks) = (waited + POLL, 0);
            }
        }
        Ok(true)
    }

    fn command(&self, name: &str) -> Result<Command, Error> {
        let (commands, slash) = (self.snapshot().table(Commands), name.strip_prefix('/').unwrap_or(name));
        let by_slash =
            || commands.values().filter(|it| it.slash.iter().chain(&it.aliases).any(|it| it == slash)).last();
        let command = commands.get(name).or_else(by_slash).cloned();
        command.ok_or_else(|| Error::unknown("TUI command", name, commands.iter().map(|(name, _)| name)))
    }

    /// The text of a route.
    ///
    /// # Errors
    /// If there is no such route, or it throws or needs a renderer.
    pub async fn render_route(&self, place: &Place) -> Result<String, BoxError> {
        let routes = self.snapshot().table(Routes);
        let view = routes.get(&place.name);
        let view = view.ok_or_else(|| Error::unknown("route", &place.name, routes.iter().map(|(name, _)| name)))?;
        self.0.track(view.render.call(place.params.clone())).await?
    }

    /// The text of each part of a slot, in order. A part that throws or needs a renderer costs only itself.
    pub async fn render_slot(&self, name: &str, props: &Value) -> Vec<Result<String, BoxError>> {
        let (slots, mut parts) = (self.snapshot().table(Slots), Vec::new());
        for view in slots.get(name).into_iter().flatten() {
            parts.push(self.0.track(view.render.call(props.clone())).await.unwrap_or_else(Err));
        }
        parts
    }

    /// The route that the user is on.
    pub fn place(&self) -> Place {
        self.0.place.lock().clone()
    }

    /// Tells plugins which route the user is on.
    pub fn navigate(&self, place: Place) {
        *self.0.place.lock() = place;
    }

    /// The mode that was pushed last, or `base`.
    pub fn mode(&self) -> String {
        self.0.mode()
    }

    /// The name of the selected theme: the last that a plugin set, else that of `tui.json`, else `opencode`.
    pub fn selected_theme(&self) -> String {
        self.0.selected_theme()
    }

    /// Closes the plugins, the last activated first, and saves kv. Gives the problems that this ran into.
    pub async fn close(&self) -> Vec<Problem> {
        let (shared, known) = (self.0.clone(), self.0.problems.lock().len());
        _ = executor().spawn(shared.close()).await;
        self.0.problems.lock()[known..].to_vec()
    }
}

impl Shared {
    async fn load(runtime: Runtime, screen: Arc<dyn Screen>) -> Arc<Self> {
        let mut config = tui_config(runtime.project().options());
        config.declarations.retain(|_| runtime.project().options().loader.is_some());
        let kv_file = runtime.dirs().own_state.join("kv.json");
        let values = store::read(&kv_file).map_err(|problem| config.problems.push(problem)).unwrap_or_default();
        let shared = Arc::new_cyclic(|weak: &Weak<Self>| {
            let (weak, (members, scripts, turn, enrolling, place, modes, dialog, work)) =
                (weak.clone(), Default::default());
            Self {
                engine: PluginV2::with(runtime.engine().env().clone(), runtime.engine().limits()),
                loader: TuiLoader::new(
                    &runtime.0.loader,
                    Callback::new(move |(ctx, script)| Self::attach(weak.clone(), ctx, script)),
                ),
                kv: Kv::new(kv_file, values),
                settings: config.settings,
                problems: Mutex::new(config.problems),
                runtime,
                screen,
                members,
                scripts,
                turn,
                enrolling,
                place,
                modes,
                dialog,
                work,
            }
        });
        shared.work.close();
        for id in shared.admit(&config.declarations).await.iter().flatten() {
            // An earlier plugin may have activated it already, and a failure is not worth a second try.
            if shared.is_enabled(id) && shared.state_of(id).is_none() {
                shared.switch(id, true, None).await;
            }
        }
        shared
    }

    async fn attach(weak: Weak<Self>, ctx: Context, script: TuiScript) -> Result<TuiApi, BoxError> {
        if let Some(shared) = weak.upgrade() {
            let mut scripts = shared.scripts.lock();
            scripts.retain(|(id, _)| id != ctx.id());
            scripts.push((ctx.id().into(), script.clone()));
        }
        let activation = Activation::begin(weak, ctx).await?;
        Ok(Arc::new(move |request| activation.answer(&script, request)))
    }

    async fn close(self: Arc<Self>) {
        for status in self.engine.statuses().iter().rev() {
            self.engine.remove(&status.id).await.unwrap_or_else(|error| self.report(error.problem()));
        }
        self.engine.close().await;
        self.members.lock().clear();
        self.kv.save().await.unwrap_or_else(|problem| self.report(problem));
    }

    /// Loads and activates a plugin for this run only.
    async fn add(self: &Arc<Self>, spec: &str, caller: Option<&Context>) -> bool {
        let declaration = TuiConfig::declare(spec, self.runtime.dirs());
        let Ok(declaration) = declaration.map_err(|problem| self.report(problem)) else { return false };
        let id = match self.id_of(&declaration) {
            Some(id) => Some(id),
            None => self.admit(&[declaration]).await.remove(0),
        };
        let Some(id) = id else { return false };
        self.switch(&id, true, caller).await
    }

    /// Fetches a plugin and lists it in the config, without loading it.
    async fn install(&self, spec: &str, global: bool) -> Value {
        match edit::add(self.runtime.dirs(), self.loader.npm(), spec, edit::Add { global, force: false }).await {
            Ok(edits) => {
                let folder = edits.first().and_then(|edit| edit.file.parent()).map(|folder| folder.to_string_lossy());
                let tui = edits.iter().any(|edit| edit.file.file_stem().is_some_and(|name| name == "tui"));
                json!({"ok": true, "dir": folder, "tui": tui})
            }
            Err(problem) => json!({"ok": false, "message": problem.to_string()}),
        }
    }

    /// Starts work where scripts can run. It goes on if the returned future is dropped.
    fn track<F>(&self, work: F) -> impl Future<Output = Result<F::Output, BoxError>> + use<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let task = self.work.spawn_on(work, executor());
        async { Ok(task.await?) }
    }

    /// The plugins that are waiting for a timer or for I/O.
    async fn busy(&self) -> Vec<String> {
        let scripts = self.scripts.lock().clone().into_iter();
        let looks = scripts.map(|(id, script)| async move { script.is_busy().await.then_some(id) });
        let looks = executor().spawn(futures_util::future::join_all(looks)).await;
        looks.into_iter().flatten().flatten().collect()
    }

    fn set(self: &Arc<Self>, key: &str, field: Option<&str>, value: Value) {
        if self.kv.set(key, field, value) {
            let shared = self.clone();
            drop(self.track(async move { shared.kv.save().await.unwrap_or_else(|problem| shared.report(problem)) }));
        }
    }

    fn report(&self, problem: Problem) {
        let mut problems = self.problems.lock();
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }

    /// Closes whichever dialog is open, and gives the signal that will close the next.
    fn open_dialog(&self, plugin: &str) -> CancellationToken {
        let closed = CancellationToken::new();
        if let Some((_, old)) = self.dialog.lock().replace((plugin.into(), closed.clone())) {
            old.cancel();
        }
        closed
    }

    fn close_dialog(&self, plugin: &str) {
        if let Some((_, closed)) = self.dialog.lock().take_if(|(owner, _)| owner == plugin) {
            closed.cancel();
        }
    }

    fn mode(&self) -> String {
        self.modes.lock().last().map_or("base", |(.., mode)| mode).to_owned()
    }

    fn selected_theme(&self) -> String {
        self.kv.get("theme").as_str().or(self.settings["theme"].as_str()).unwrap_or("opencode").to_owned()
    }

    fn meta_file(&self) -> PathBuf {
        self.runtime.dirs().own_state.join("plugin-meta.json")
    }
}

impl std::fmt::Debug for Tui {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tui").field("runtime", &self.0.runtime).finish_non_exhaustive()
    }
}
