//! Stands in for the in-process HTTP bridge of `plugfold-web`, until that crate has one.

use std::sync::Arc;

pub use axum::body::Body;
use futures_util::future::BoxFuture;
use plugfold_core::BoxError;
use plugfold_sandbox::{Handle, Sandbox, Thrown};
use rquickjs::{Ctx, Function, Result};

type Answer = std::result::Result<http::Response<Body>, BoxError>;

/// Answers requests in this process.
#[derive(Clone)]
pub struct Handler(Arc<dyn Fn(http::Request<Body>) -> BoxFuture<'static, Answer> + Send + Sync>);

impl Handler {
    /// Wraps a function.
    pub fn new<F: Future<Output = Answer> + Send + 'static>(answer: impl Fn(http::Request<Body>) -> F + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |request| Box::pin(answer(request))))
    }

    /// Answers one request.
    pub fn call(&self, request: http::Request<Body>) -> BoxFuture<'static, Answer> {
        (self.0)(request)
    }
}

pub(crate) fn fetch_function<'js>(js: &Ctx<'js>, _: Handler) -> Result<Function<'js>> {
    Function::new(js.clone(), |js: Ctx<'js>| Result::<()>::Err(Thrown::new("fetch is not supported").throw(&js)))
}

pub(crate) fn route_origin(_: &Ctx<'_>, _: &str, _: Handler) {}

pub(crate) async fn call_fetch(_: &Sandbox, _: &Handle, _: http::Request<Body>) -> Answer {
    Err("fetch is not supported".into())
}
