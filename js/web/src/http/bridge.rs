//! `fetch` between Rust and JavaScript in one process, in both directions.

use std::{collections::HashMap, sync::Arc};

use axum::body::Body;
use futures_util::{FutureExt, future::BoxFuture};
use http::{Request, Response};
use hyper::body::Body as _;
use parking_lot::Mutex;
use plugfold_core::BoxError;
use plugfold_sandbox::{Bytes, Deadline, Handle, Sandbox, require, state};
use rquickjs::{
    Ctx, Function, IntoJs, Object, Value,
    function::{Args, Rest},
};

use super::{
    body::{Reader, Waiting},
    wire,
};
use crate::opaque::{LARGEST, Opaque};

type Answer = Result<Response<Body>, BoxError>;

/// Answers HTTP requests without a socket. A request's URI is absolute, and both bodies stream.
/// When JavaScript aborts, the future or the response's body is dropped.
#[derive(Clone)]
pub struct Handler(Arc<dyn Fn(Request<Body>) -> BoxFuture<'static, Answer> + Send + Sync>);

impl Handler {
    /// An error from `answer` makes `fetch` reject, as a network failure does.
    pub fn new<F>(answer: impl Fn(Request<Body>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Response<Body>, BoxError>> + Send + 'static,
    {
        Self(Arc::new(move |request| answer(request).boxed()))
    }

    /// Answers one request.
    pub fn call(&self, request: Request<Body>) -> BoxFuture<'static, Result<Response<Body>, BoxError>> {
        self.0(request)
    }
}

/// A JavaScript `fetch` that sends every request to `handler`. It loads nothing until it is called.
pub fn fetch_function<'js>(ctx: &Ctx<'js>, handler: Handler) -> rquickjs::Result<Function<'js>> {
    let handler = Arc::new(handler);
    let fetch = move |ctx: Ctx<'js>, given: Rest<Value<'js>>| {
        let mut args = Args::new_unsized(ctx.clone());
        args.push_arg(Opaque(handler.clone()))?;
        args.push_args(given.0)?;
        glue(&ctx, "fetch")?.call_arg::<Value<'js>>(args)
    };
    Function::new(ctx.clone(), fetch)?.with_name("fetch")
}

/// Makes this sandbox's global `fetch` send requests for `origin`, such as `http://localhost:4096`,
/// to `handler` instead of the network. A redirect from elsewhere is never routed.
pub fn route_origin(ctx: &Ctx<'_>, origin: &str, handler: Handler) {
    let origin = url::Url::parse(origin).map_or_else(|_| origin.to_owned(), |url| url.origin().ascii_serialization());
    state::<Routes>(ctx).0.lock().insert(origin, handler);
}

/// Calls a JavaScript function that is shaped like `fetch`, and streams its response.
///
/// It gets the URL as a string, and options whose `headers` is a record. Their `body` is a string
/// if the request's is UTF-8 of a known length, since plugins parse it. Their `signal` fires if this
/// future, or the response's body, is dropped early. The call has no time limit.
pub async fn call_fetch(sandbox: &Sandbox, fetch: &Handle, request: Request<Body>) -> Result<Response<Body>, BoxError> {
    let (head, body) = request.into_parts();
    let payload = match body.size_hint().exact() {
        Some(_) => Payload::Whole(axum::body::to_bytes(body, LARGEST).await?.into()),
        None => Payload::Stream(body),
    };
    let (waiting, caller) = Waiting::new();
    let deadline = Deadline::new("fetch", None);
    let response = sandbox.call(
        &deadline,
        move |ctx| glue(ctx, "invoke")?.call((fetch, wire::incoming(ctx, &head, payload)?, caller)),
        |_, response| response.get::<wire::Response>(),
    );
    Ok(response.await?.0.map(|body| waiting.until_read(body)))
}

fn glue<'js>(ctx: &Ctx<'js>, name: &str) -> rquickjs::Result<Function<'js>> {
    require(ctx, "plugfold:fetch")?.get::<Object>()?.get(name)
}

enum Payload {
    Whole(Vec<u8>),
    Stream(Body),
}

impl<'js> IntoJs<'js> for Payload {
    fn into_js(self, ctx: &Ctx<'js>) -> rquickjs::Result<Value<'js>> {
        match self {
            Self::Whole(bytes) if bytes.is_empty() => Ok(Value::new_null(ctx.clone())),
            Self::Whole(bytes) => String::from_utf8(bytes)
                .map_or_else(|error| Bytes(error.into_bytes()).into_js(ctx), |text| text.into_js(ctx)),
            Self::Stream(body) => Reader::new(body).into_js(ctx),
        }
    }
}

#[derive(Default)]
pub(super) struct Routes(Mutex<HashMap<String, Handler>>);

impl Routes {
    pub(super) fn get(&self, origin: &str) -> Option<Handler> {
        self.0.lock().get(origin).cloned()
    }
}
