//! One run of a TUI plugin: the host's half of its `api`.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use plugfold_core::{
    BoxError, Context, Domain, Draft, Problem,
    domains::{Callback, Catalog},
};
use plugfold_js::{OPENCODE_VERSION, TuiReply, TuiScript};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;

use super::{
    Answer, Binding, Command, Commands, Dialog, Place, Routes, Shared, Slots, Theme, Themes, Toast, View,
    roster::Member, themes,
};

/// What a script asks for. An `id` names a registration, and a `callback` one of the script's functions.
#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
enum Request {
    Start,
    Cleanup { callback: u32 },
    Listen { callback: u32 },
    Release { id: u32 },
    Layer { id: u32, commands: Vec<Declared>, bindings: Vec<Binding> },
    Routes { id: u32, routes: Vec<(String, u32)> },
    Slots { id: u32, name: String, order: Option<f64>, slots: Vec<(String, u32)> },
    PushMode { id: u32, mode: String },
    Mode,
    Commands,
    Dispatch { name: String, payload: Option<Value> },
    Navigate { place: Place },
    Place,
    Redraw,
    Toast { toast: Toast },
    Notify { title: Option<String>, message: String },
    Dialog { dialog: Dialog, callback: u32 },
    CloseDialog,
    DialogOpen,
    KvGet { key: String },
    KvSet { key: String, value: Option<Value> },
    State { what: String, id: Option<String> },
    Theme { name: String },
    SelectedTheme,
    ColorMode,
    InstallTheme { path: String },
    Plugins,
    Enable { id: String, enabled: bool },
    Add { spec: String },
    Install { spec: String, global: Option<bool> },
}

#[derive(Deserialize)]
struct Declared {
    callback: u32,
    #[serde(flatten)]
    command: Command,
}

type Undo = Box<dyn FnOnce() + Send>;

pub(super) struct Activation {
    shared: Weak<Shared>,
    ctx: Context,
    member: Arc<Member>,
    undo: Mutex<HashMap<u32, Undo>>,
    /// Its own themes, which it can select before they are published.
    themes: Mutex<HashMap<String, Theme>>,
}

impl Activation {
    /// Installs the themes of the plugin's package. One that is invalid costs only itself.
    pub async fn begin(weak: Weak<Shared>, ctx: Context) -> Result<Arc<Self>, BoxError> {
        let shared = weak.upgrade().ok_or(plugfold_core::Error::Closed)?;
        let member = shared.member(ctx.id()).ok_or(plugfold_core::Error::Closed)?;
        let (undo, themes) = Default::default();
        let activation = Arc::new(Self { shared: weak.clone(), ctx, member, undo, themes });
        let id = activation.ctx.id().to_owned();
        activation.ctx.on_close(async move {
            if let Some(shared) = weak.upgrade() {
                shared.close_dialog(&id);
                shared.modes.lock().retain(|(plugin, ..)| *plugin != id);
            }
            Ok(())
        });
        for file in &activation.member.themes {
            if let Err(problem) = activation.install_theme(&shared, file.clone()).await {
                activation.report(problem);
            }
        }
        Ok(activation)
    }

    #[expect(clippy::unit_arg, reason = "a request that returns nothing is answered with null")]
    pub fn answer(self: &Arc<Self>, script: &TuiScript, request: Value) -> Result<TuiReply, BoxError> {
        let (shared, plugin) = (self.shared.upgrade().ok_or(plugfold_core::Error::Closed)?, self.ctx.id());
        let (this, view) = (self.clone(), |id: &str, order, callback| View {
            id: id.into(),
            plugin: plugin.into(),
            order,
            render: function(script, callback),
        });
        let op = request["op"].as_str().unwrap_or_default().to_owned();
        match serde_json::from_value(request).map_err(|error| format!("invalid arguments for {op}: {error}"))? {
            Request::Start => now(self.facts(&shared)),
            Request::Cleanup { callback } => {
                let (script, limit) = (script.clone(), self.ctx.limits().cleanup);
                now(self
                    .ctx
                    .on_close(async move { Ok(script.invoke(callback, Value::Null, Some(limit)).await.map(drop)?) }))
            }
            Request::Listen { callback } => now(self.listen(&shared, script.clone(), callback)),
            Request::Release { id } => {
                shared.modes.lock().retain(|mode| (&*mode.0, mode.1) != (plugin, id));
                let undo = self.undo.lock().remove(&id);
                now(undo.map(|undo| undo()))
            }
            Request::Layer { id, commands, bindings } => {
                let own = |it: Declared| Command {
                    plugin: plugin.into(),
                    run: Some(function(script, it.callback)),
                    ..it.command
                };
                now(self.register(&shared, id, (commands.into_iter().map(own).collect(), bindings), add_layer))
            }
            Request::Routes { id, routes } => {
                let views: Vec<_> = routes.iter().map(|(name, callback)| view(name, 0.0, *callback)).collect();
                now(self.register::<Routes, _>(&shared, id, views, |views, routes| {
                    views.iter().for_each(|view| routes.put(&view.id, view.clone()));
                }))
            }
            Request::Slots { id, name, order, slots } => {
                let views: Vec<_> =
                    slots.into_iter().map(|(slot, it)| (slot, view(&name, order.unwrap_or(0.0), it))).collect();
                now(self.register::<Slots, _>(&shared, id, views, |views, slots| {
                    views.iter().for_each(|(slot, view)| slots.update(slot, |parts| parts.push(view.clone())));
                }))
            }
            Request::PushMode { id, mode } => now(shared.modes.lock().push((plugin.into(), id, mode))),
            Request::Mode => now(shared.mode()),
            Request::Commands => now(shared.engine.snapshot().table(Commands).values().collect::<Vec<_>>()),
            Request::Dispatch { name, payload } => now(self.dispatch(&shared, &name, payload.unwrap_or_default())),
            Request::Navigate { place } => {
                shared.place.lock().clone_from(&place);
                now(shared.screen.navigate(&place))
            }
            Request::Place => now(&*shared.place.lock()),
            Request::Redraw => now(shared.screen.redraw()),
            Request::Toast { toast } => now(shared.screen.toast(toast)),
            Request::Notify { title, message } => now(shared.screen.notify(title.as_deref(), &message)),
            Request::Dialog { dialog, callback } => now(self.show(&shared, dialog, script.clone(), callback)),
            Request::CloseDialog => now(shared.close_dialog(plugin)),
            Request::DialogOpen => now(shared.dialog.lock().is_some()),
            Request::KvGet { key } => now(shared.kv.get(&key)),
            Request::KvSet { key, value } => now(shared.set(&key, None, value.unwrap_or_default())),
            Request::State { what, id } => now(state(&shared, &what, id.as_deref())),
            Request::Theme { name } => {
                let own = self.themes.lock().get(&name).cloned();
                now(own
                    .or_else(|| shared.engine.snapshot().table(Themes).get(&name).cloned())
                    .map(|theme| theme.content))
            }
            Request::SelectedTheme => now(shared.selected_theme()),
            Request::ColorMode => now(if shared.screen.is_light() { "light" } else { "dark" }),
            Request::InstallTheme { path } => later(async move {
                let file = url::Url::parse(&path).ok().and_then(|url| url.to_file_path().ok());
                Ok(this.install_theme(&shared, file.unwrap_or_else(|| this.member.root.join(path))).await?)
            }),
            Request::Plugins => now(shared.statuses()),
            Request::Enable { id, enabled } => {
                later(shared.clone().track(async move { shared.enable(&id, enabled, Some(&this.ctx)).await }))
            }
            Request::Add { spec } => {
                later(shared.clone().track(async move { shared.add(&spec, Some(&this.ctx)).await }))
            }
            Request::Install { spec, global } => {
                later(async move { Ok(shared.install(&spec, global == Some(true)).await) })
            }
        }
    }

    fn facts(&self, shared: &Shared) -> Value {
        let (dirs, mut meta) = (shared.runtime.dirs(), self.member.meta.clone());
        meta["state"] = json!(self.member.freshness);
        let paths = [
            ("state", &*dirs.own_state),
            ("config", &dirs.config),
            ("worktree", shared.runtime.worktree()),
            ("directory", &dirs.directory),
        ];
        let path: Value = paths.into_iter().map(|(name, path)| (name, path.to_string_lossy())).collect();
        json!({"version": OPENCODE_VERSION, "meta": meta, "config": shared.settings, "path": path})
    }

    fn report(&self, problem: Problem) {
        self.ctx.report(problem.blaming(self.ctx.id()));
    }

    fn register<D: Domain, I>(&self, shared: &Shared, id: u32, input: I, apply: fn(&I, &mut Draft<D>))
    where
        I: Clone + PartialEq + Send + Sync + 'static,
    {
        let (derived, work) = (self.ctx.derive(D::default(), input.clone(), apply), shared.work.clone());
        // Setting the same input changes nothing, and resolves once it is published.
        work.spawn_on(derived.set(input), plugfold_js::executor());
        self.undo.lock().insert(id, Box::new(move || drop(work.spawn_on(derived.dispose(), plugfold_js::executor()))));
    }

    async fn install_theme(&self, shared: &Shared, source: PathBuf) -> Result<(), Problem> {
        let (plugin, meta_file) = (self.ctx.id().to_owned(), shared.meta_file());
        let folder = shared.runtime.dirs().own_state.join("themes");
        let theme = plugfold_io::blocking(move || themes::install(&source, &plugin, &folder, &meta_file)).await?;
        self.themes.lock().insert(theme.name.clone(), theme.clone());
        let derived = self.ctx.derive(Themes, theme.clone(), |theme, themes| themes.put(&theme.name, theme.clone()));
        derived.set(theme).await.map_err(|error| error.problem())
    }

    /// Starts another plugin's command. A plugin runs its own itself, without leaving its sandbox.
    fn dispatch(self: &Arc<Self>, shared: &Shared, name: &str, payload: Value) -> bool {
        let command = shared.engine.snapshot().table(Commands).get(name).cloned();
        let Some(Command { run: Some(run), plugin, .. }) = command.filter(|it| it.plugin != self.ctx.id()) else {
            return false;
        };
        let this = self.clone();
        drop(shared.track(async move {
            if let Err(error) = run.call(payload).await {
                this.report(Problem::from_error("command-failed", error).blaming(&plugin));
            }
        }));
        true
    }

    fn show(self: &Arc<Self>, shared: &Shared, dialog: Dialog, script: TuiScript, callback: u32) {
        let (this, screen, closed) = (self.clone(), shared.screen.clone(), shared.open_dialog(self.ctx.id()));
        self.ctx.spawn(shared.work.track_future(async move {
            let kind = dialog.kind.clone();
            let answer = match closed.run_until_cancelled(async { screen.dialog(dialog).await }).await {
                Some(Ok(answer)) if !kind.takes(&answer) => {
                    Err(format!("{answer:?} is no answer to this dialog").into())
                }
                answer => answer.unwrap_or(Ok(Answer::Dismiss)),
            };
            let answer = answer.map_err(|error| this.report(Problem::from_error("dialog-failed", error)));
            if let Err(problem) = script.invoke(callback, json!(answer.unwrap_or(Answer::Dismiss)), None).await {
                this.report(problem);
            }
        }));
    }

    fn listen(self: &Arc<Self>, shared: &Shared, script: TuiScript, callback: u32) {
        let (this, mut events) = (self.clone(), shared.runtime.engine().events());
        self.ctx.spawn(async move {
            loop {
                let delivered = match events.recv().await {
                    Ok(event) => {
                        let (kind, properties) = crate::api::events::describe(&event);
                        let event = json!({"id": crate::id::new("evt"), "type": kind, "properties": properties});
                        script.invoke(callback, event, Some(this.ctx.limits().hook)).await.map(drop)
                    }
                    Err(RecvError::Lagged(_)) => {
                        Err(Problem::warning("events-missed", "it fell behind and missed events"))
                    }
                    Err(RecvError::Closed) => return,
                };
                delivered.unwrap_or_else(|problem| this.report(problem));
            }
        });
    }
}

fn add_layer((commands, bindings): &(Vec<Command>, Vec<Binding>), draft: &mut Draft<Commands>) {
    for command in commands {
        if draft.get(&command.name).is_none_or(|other| other.priority <= command.priority) {
            draft.put(&command.name, command.clone());
        }
    }
    if !bindings.is_empty() {
        draft.configure(|all| all.edit(|all| all.extend_from_slice(bindings)));
    }
}

fn state(shared: &Shared, what: &str, id: Option<&str>) -> Option<Value> {
    let snapshot = shared.runtime.snapshot();
    shared.screen.state(what, id).or_else(|| match what {
        "config" => Some(snapshot.config().into()),
        "provider" => {
            let catalog = snapshot.table(Catalog);
            Some(snapshot.providers().iter().filter_map(|provider| Some(catalog.get(&provider.id)?.to_v1())).collect())
        }
        _ => None,
    })
}

/// One of a script's functions, with no time limit, since it may be waiting for the user.
fn function<O: DeserializeOwned>(script: &TuiScript, callback: u32) -> Callback<Value, O> {
    let script = script.clone();
    Callback::new(move |argument| {
        let script = script.clone();
        async move { Ok(serde_json::from_value(script.invoke(callback, argument, None).await?)?) }
    })
}

fn now(value: impl Serialize) -> Result<TuiReply, BoxError> {
    Ok(TuiReply::Now(serde_json::to_value(value)?))
}

fn later<T: Serialize>(
    value: impl Future<Output = Result<T, BoxError>> + Send + 'static,
) -> Result<TuiReply, BoxError> {
    Ok(TuiReply::Later(value.map(|value| Ok(serde_json::to_value(value?)?)).boxed()))
}
