//! What a plugin is, and what can be said about one.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use serde::Serialize;

use crate::{BoxError, Context, Key, Location, Problem};

/// Makes a plugin of a function. `setup` runs again if the plugin is restored after a failed replacement.
pub fn plugin<F>(id: impl Into<Key>, setup: impl Fn(Context) -> F + Send + Sync + 'static) -> Plugin
where
    F: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    let setup = Arc::new(move |context| Box::pin(setup(context)) as BoxFuture<'static, _>);
    Plugin { id: id.into(), source: Arc::default(), timed: true, setup }
}

/// An id and a setup function. See [`plugin`].
#[derive(Clone)]
pub struct Plugin {
    pub(crate) id: Key,
    pub(crate) source: Arc<Source>,
    pub(crate) timed: bool,
    pub(crate) setup: Arc<dyn Fn(Context) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync>,
}

impl Plugin {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Says where it came from.
    #[must_use]
    pub fn source(self, source: Source) -> Self {
        Self { source: Arc::new(source), ..self }
    }

    /// Lifts the limit on setup, for a plugin that waits for others which have their own.
    #[must_use]
    pub fn without_deadline(self) -> Self {
        Self { timed: false, ..self }
    }
}

impl std::fmt::Debug for Plugin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Plugin").field(&self.id).finish()
    }
}

/// Where a plugin came from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Source {
    /// Its sort, such as `rust`, `builtin`, `file`, `npm` or `tool`.
    pub kind: &'static str,
    /// How it was declared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<String>,
    /// Its entry file. Problems and writes that have no better place get this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// The version of its package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl Default for Source {
    fn default() -> Self {
        Self { kind: "rust", spec: None, location: None, version: None }
    }
}

/// One plugin at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// Its id.
    pub id: Key,
    /// How far it has come.
    pub state: State,
    /// Where the version in force came from, or else the last one tried.
    pub source: Source,
    /// Why it is down. An active plugin has one if its last replacement failed.
    pub failure: Option<Problem>,
    /// What it has [reported](Context::report).
    pub problems: Vec<Problem>,
    /// How long its last setup took.
    pub setup_time: Duration,
    /// The operations that its setup or cleanup is waiting for, such as `wait review`.
    pub waiting_for: Vec<String>,
    /// What it has [said of itself](Context::describe).
    pub facts: serde_json::Map<String, serde_json::Value>,
}

/// How far a plugin has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// An operation on it is queued or running.
    Loading,
    /// Its setup succeeded.
    Active,
    /// Its setup failed, or a fault took it down.
    Failed,
}
