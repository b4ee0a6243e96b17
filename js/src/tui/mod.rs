//! TUI plugins: `{id, tui(api, options, meta)}`.
//!
//! What the `api` does is the host's business. This module carries its requests out of the sandbox, as JSON, and the
//! host's calls of the plugin's functions back in.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use plugfold_core::{BoxError, Context, Problem, Stage, domains::Callback};
use plugfold_sandbox::{Deadline, Handle, Serde, Thrown, WeakSandbox, from_js, promise, require, to_js};
use rquickjs::{Ctx, Function, Object, Value};
use serde_json::Value as Json;

use crate::{active::Active, loader::Library, v1};
use plugfold_web::{Handler, fetch_function};

/// Gives the host's side of the `api` for one activation of a plugin.
pub type TuiAttach = Callback<(Context, TuiScript), TuiApi>;

/// Answers one activation's requests. It is called while the plugin is running, so it must not block.
pub type TuiApi = Arc<dyn Fn(Json) -> Result<TuiReply, BoxError> + Send + Sync>;

/// The answer to a request.
pub enum TuiReply {
    /// The script gets this value.
    Now(Json),
    /// The script gets a promise.
    Later(BoxFuture<'static, Result<Json, BoxError>>),
}

/// The script's side of one activation. It does not keep the sandbox alive.
#[derive(Clone)]
pub struct TuiScript {
    sandbox: WeakSandbox,
    glue: Handle,
}

/// OpenTUI is native code, so it is replaced even where it is installed. Solid is plain JavaScript, but what it
/// gives a server has no reactivity.
pub(crate) const ALIASES: &[(&str, &str)] = &[
    ("@opentui/core", "plugfold:opentui"),
    ("@opentui/solid", "plugfold:solid"),
    ("@opentui/solid/jsx-runtime", "plugfold:solid"),
    ("@opentui/solid/jsx-dev-runtime", "plugfold:solid"),
    ("solid-js", "solid-js/dist/solid.js"),
    ("solid-js/store", "solid-js/store/dist/store.js"),
];

/// The packages that OpenCode has built in for TUI plugins, which therefore need not depend on them.
pub(crate) const PACKAGES: &[(&str, &str)] =
    &[("solid-js", "solid-js@^1.9.12"), ("@opentui/keymap", "@opentui/keymap@>=0.4.5")];

impl TuiScript {
    /// Calls a function that the script has handed over, and awaits its result. Call it on the
    /// [`executor`](crate::executor).
    ///
    /// # Errors
    /// If the function throws or passes `limit`, or the sandbox has ended.
    pub async fn invoke(&self, callback: u32, argument: Json, limit: Option<Duration>) -> Result<Json, Problem> {
        let sandbox = self.sandbox.upgrade().ok_or_else(|| plugfold_core::Error::Closed.problem())?;
        let deadline = Deadline::new("a call of the plugin", limit);
        let call = sandbox.call(
            &deadline,
            |js| self.function(js, "invoke")?.call((callback, to_js(js, &argument)?)),
            // The host reads only text, and a cleanup may return anything.
            |_, result| if result.is_string() { from_js(&result) } else { Ok(Json::Null) },
        );
        call.await
    }

    /// Whether its sandbox is waiting for a timer or for I/O.
    pub async fn is_busy(&self) -> bool {
        let Some(sandbox) = self.sandbox.upgrade() else { return false };
        sandbox.held().await > 0
    }

    fn function<'js>(&self, js: &Ctx<'js>, name: &str) -> rquickjs::Result<Function<'js>> {
        self.glue.get::<Object>(js)?.get(name)
    }
}

pub(crate) async fn set_up(active: &Arc<Active>, module: &Handle, deadline: &Deadline) -> Result<(), BoxError> {
    let Active { ctx, sandbox, script: source, .. } = &**active;
    let attach = source.loader.tui.as_ref().ok_or("this loader has no TUI")?;
    let glue = sandbox.enter(|js| require(js, "plugfold:tui")?.get::<Object>()?.get::<_, Function>("create")?.call(()));
    let script = TuiScript { sandbox: sandbox.downgrade(), glue: glue.await? };
    let api = attach.call((ctx.clone(), script.clone())).await?;
    let start = sandbox.call(
        deadline,
        |js| {
            let options = source.declaration.options.as_ref().map(|options| to_js(js, options)).transpose()?;
            script.function(js, "start")?.call((host(js, active, api)?, module, options))
        },
        |_, _| Ok(()),
    );
    Ok(start.await.map_err(|problem| problem.during(Stage::Setup))?)
}

fn host<'js>(js: &Ctx<'js>, active: &Active, api: TuiApi) -> rquickjs::Result<Object<'js>> {
    let send = move |js: Ctx<'js>, request: Value<'js>| match api(from_js(&request)?) {
        Ok(TuiReply::Now(value)) => to_js(&js, &value),
        Ok(TuiReply::Later(value)) => {
            Ok(promise(&js, async { value.await.map(Serde).map_err(Thrown::new) })?.into_value())
        }
        Err(error) => Err(Thrown::new(error).throw(&js)),
    };
    let (host, loader, file) = (Object::new(js.clone())?, &active.script.loader, active.script.file.clone());
    let (transport, packages) = (loader.transport.get().cloned(), loader.packages.clone());
    let load_sdk = move |js: Ctx<'js>| packages.load(&js, Library::Sdk("@opencode-ai/sdk/v2/client"), &file);
    host.set("serverUrl", v1::SERVER_URL)?;
    host.set("fetch", fetch_function(js, Handler::new(move |request| v1::answer(None, transport.clone(), request)))?)?;
    host.set("loadSdk", Function::new(js.clone(), load_sdk)?)?;
    host.set("send", Function::new(js.clone(), send)?)?;
    Ok(host)
}
