//! Carries messages between sandboxes, for `ts/aisdk/membrane.ts`.

use std::time::{Duration, Instant};

use plugfold_core::Problem;
use plugfold_sandbox::{
    Bytes, Deadline, Handle, Ops, Sandbox, Thrown, WeakSandbox, blocking, from_js, promise, require, to_js,
};
use plugfold_web::{Handler, fetch_function};
use rquickjs::{Class, Ctx, FromJs, Function, IntoJs, JsLifetime, Object, Result, Value, class::Trace, convert::List};
use serde_json::Value as Json;

/// How long a synchronous call waits for a sandbox that is in another turn.
const PATIENCE: Duration = Duration::from_secs(1);

/// A value on its way from one sandbox to another.
#[derive(Clone)]
pub(super) struct Message {
    pub data: Json,
    /// What `data` refers to by index.
    pub things: Vec<Thing>,
}

#[derive(Clone)]
pub(super) enum Thing {
    Bytes(Vec<u8>),
    Object(Token),
    /// A `fetch` that Rust answers.
    Fetch(Handler),
}

/// An object of some sandbox. Tokens do not keep it running, or two that held each other's would never end.
#[derive(Clone, Trace, JsLifetime)]
#[rquickjs::class(frozen)]
pub(super) struct Token {
    #[qjs(skip_trace)]
    pub home: WeakSandbox,
    #[qjs(skip_trace)]
    pub object: Handle,
}

pub(crate) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.pure("isToken", |value: Value<'js>| Class::<Token>::from_value(&value).is_ok())?;
    ops.sync("now", |js: Ctx<'js>, token: Token, request: Message| {
        now(&token, request).map_err(|problem| Thrown::new(problem.message).throw(&js))
    })?;
    ops.sync("later", |js: Ctx<'js>, token: Token, request: Message| {
        promise(&js, async move { later(&token, request).await.map_err(|problem| Thrown::new(problem.message)) })
    })
}

fn now(token: &Token, request: Message) -> std::result::Result<Message, Problem> {
    let (home, began, deadline) = (token.home()?, Instant::now(), Deadline::new("the call", PATIENCE * 15));
    while began.elapsed() < PATIENCE {
        if let Some(answer) = home.try_enter(&deadline, |js| serve(js, "serveNow", token, request.clone())?.get()) {
            return answer;
        }
        blocking(|| std::thread::sleep(Duration::from_millis(2)));
    }
    Err(Problem::error(
        "busy",
        "the plugin that owns this object is busy, or is waiting for this one: make the function async",
    ))
}

async fn later(token: &Token, request: Message) -> std::result::Result<Message, Problem> {
    let (home, deadline) = (token.home()?, Deadline::new("the call", None));
    home.call(&deadline, |js| serve(js, "serveLater", token, request), |_, answer| answer.get()).await
}

fn serve<'js>(js: &Ctx<'js>, function: &str, token: &Token, request: Message) -> Result<Value<'js>> {
    let glue: Object = require(js, "plugfold:membrane")?.get()?;
    glue.get::<_, Function>(function)?.call((&token.object, request))
}

impl Token {
    fn home(&self) -> std::result::Result<Sandbox, Problem> {
        self.home
            .upgrade()
            .ok_or_else(|| Problem::error("closed", "the plugin that owns this object has been unloaded"))
    }
}

impl<'js> FromJs<'js> for Message {
    fn from_js(js: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let List((data, things)): List<(Value, Vec<Value>)> = value.get()?;
        let thing = |value: Value<'js>| {
            Ok(if let Ok(token) = Class::<Token>::from_value(&value) {
                Thing::Object(token.borrow().clone())
            } else if value.as_object().is_some_and(|object| object.is_typed_array::<u8>()) {
                Thing::Bytes(value.get::<Bytes>()?.0)
            } else {
                Thing::Object(Token { home: WeakSandbox::of(js), object: Handle::new(js, value) })
            })
        };
        Ok(Self { data: from_js(&data)?, things: things.into_iter().map(thing).collect::<Result<_>>()? })
    }
}

impl<'js> IntoJs<'js> for Message {
    fn into_js(self, js: &Ctx<'js>) -> Result<Value<'js>> {
        let thing = |thing| match thing {
            Thing::Bytes(bytes) => Bytes(bytes).into_js(js),
            Thing::Fetch(handler) => fetch_function(js, handler).map(Function::into_value),
            // At home an object is itself again.
            Thing::Object(token) => token.object.get(js).or_else(|_| token.into_js(js)),
        };
        List((to_js(js, &self.data)?, self.things.into_iter().map(thing).collect::<Result<Vec<_>>>()?)).into_js(js)
    }
}
