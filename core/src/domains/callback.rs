//! A function that can live in an entry.

use std::{fmt, sync::Arc};

use futures_util::future::BoxFuture;

use crate::BoxError;

/// A shared async function. It equals only its own clones, and is left out when its entry is serialised.
pub struct Callback<I, O>(Arc<dyn Fn(I) -> BoxFuture<'static, Result<O, BoxError>> + Send + Sync>);

impl<I, O> Callback<I, O> {
    /// Wraps a function.
    pub fn new<F>(function: impl Fn(I) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<O, BoxError>> + Send + 'static,
    {
        Self(Arc::new(move |input| Box::pin(function(input))))
    }

    /// Calls it.
    pub fn call(&self, input: I) -> BoxFuture<'static, Result<O, BoxError>> {
        (self.0)(input)
    }
}

impl<I, O> Clone for Callback<I, O> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<I, O> PartialEq for Callback<I, O> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<I, O> Eq for Callback<I, O> {}

impl<I, O> fmt::Debug for Callback<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Callback")
    }
}
