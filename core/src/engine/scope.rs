//! What one run of a plugin's setup owns.

use std::{
    mem,
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::{sync::Notify, task::JoinSet};

use super::waits::Operation;
use crate::{
    BoxError, Error, Key, Plugin, Problem, Source, Stage,
    error::panicked,
    replay::{Position, Step},
};

pub(super) type Steps = im::OrdMap<Position, Arc<Step>>;

pub(crate) struct Scope {
    pub id: Key,
    pub source: Arc<Source>,
    pub(super) position: Position,
    /// Set once, by whatever takes the plugin down.
    pub fault: Arc<OnceLock<Error>>,
    /// Ends its setup early.
    pub(super) faulted: Notify,
    /// Locked after the registry, never before.
    pub(super) owned: Mutex<Owned>,
}

#[derive(Default)]
pub(super) struct Owned {
    pub phase: Phase,
    /// The operation that is running its setup or cleanups, and so waits for whatever they ask for.
    pub operation: Option<Operation>,
    pub steps: Steps,
    /// How many positions it has taken under its own.
    pub taken: u64,
    pub cleanups: Vec<BoxFuture<'static, Result<(), BoxError>>>,
    pub tasks: JoinSet<()>,
    pub problems: Vec<Problem>,
    /// The ids that it has asked to add or remove, and whether it ever added them.
    pub dealings: std::collections::BTreeMap<Key, bool>,
    pub facts: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Phase {
    #[default]
    Setup,
    Active,
    Closing,
    Closed,
}

impl Scope {
    pub(super) fn new(plugin: &Plugin, position: Position, operation: Operation) -> Arc<Self> {
        let owned = Mutex::new(Owned { operation: Some(operation), ..Owned::default() });
        let (fault, faulted) = Default::default();
        Arc::new(Self { id: plugin.id.clone(), source: plugin.source.clone(), position, fault, faulted, owned })
    }

    /// Ends its tasks and runs its cleanups, newest first. Returns how each one that failed did.
    pub(super) async fn close(&self, operation: Operation, limit: Duration) -> Vec<Error> {
        let (steps, mut tasks) = {
            let mut owned = self.owned.lock();
            if owned.phase >= Phase::Closing {
                return Vec::new();
            }
            (owned.phase, owned.operation) = (Phase::Closing, Some(operation));
            (mem::take(&mut owned.steps), mem::take(&mut owned.tasks))
        };
        drop(steps);
        let mut errors = Vec::new();
        if !tasks.is_empty() {
            let ended = tasks.shutdown().map(Ok);
            errors.extend(self.within(Stage::Cleanup, Some(limit), ended).await.err());
        }
        while let Some(cleanup) = self.next_cleanup() {
            errors.extend(self.within(Stage::Cleanup, Some(limit), cleanup).await.err());
        }
        errors
    }

    fn next_cleanup(&self) -> Option<BoxFuture<'static, Result<(), BoxError>>> {
        let mut owned = self.owned.lock();
        let cleanup = owned.cleanups.pop();
        if cleanup.is_none() {
            (owned.phase, owned.operation) = (Phase::Closed, None);
        }
        cleanup
    }

    /// Runs the plugin's own code, turning a failure, a panic or a missed deadline into an error that names it.
    pub(super) async fn within(
        &self,
        stage: Stage,
        limit: Option<Duration>,
        work: impl Future<Output = Result<(), BoxError>>,
    ) -> Result<(), Error> {
        let work =
            AssertUnwindSafe(work).catch_unwind().map(|caught| caught.unwrap_or_else(|panic| Err(panicked(panic))));
        let outcome = match limit {
            Some(limit) => tokio::time::timeout(limit, work).await.map_err(|_| self.overdue(stage, limit))?,
            None => work.await,
        };
        outcome.map_err(|error| self.error(stage, error))
    }

    pub(super) fn overdue(&self, stage: Stage, limit: Duration) -> Error {
        let problem = Problem::error("timeout", format!("its {stage} did not finish within {limit:?}"));
        Error::Timeout(self.blame(problem.help("start slow work in the background instead of waiting for it"), stage))
    }

    pub(super) fn error(&self, stage: Stage, error: BoxError) -> Error {
        let problem = match error.downcast::<Error>() {
            // Already blamed, by an adapter that ran the plugin's code for us.
            Ok(own) if own.problem().plugin.as_deref() == Some(&*self.id) => return *own,
            Ok(other) => Problem::error(&other.problem().code, other),
            Err(error) => Problem::from_error(&format!("{stage}-failed"), error),
        };
        let problem = self.blame(problem, stage);
        match stage {
            Stage::Transform => Error::Transform(problem),
            Stage::Cleanup => Error::Cleanup(problem),
            Stage::Run => Error::Fault(problem),
            _ => Error::Setup(problem),
        }
    }

    fn blame(&self, problem: Problem, stage: Stage) -> Arc<Problem> {
        Arc::new(problem.blaming(&self.id).during(stage).at(self.source.location.clone()))
    }
}

/// What stands for these steps: themselves, or their fallbacks if a fault has taken their plugin down.
pub(super) fn in_force(steps: &Steps) -> Steps {
    if steps.get_min().is_none_or(|(_, step)| step.scope.fault.get().is_none()) {
        return steps.clone();
    }
    steps.iter().filter_map(|(position, step)| Some((position.clone(), step.fallback.clone()?))).collect()
}
