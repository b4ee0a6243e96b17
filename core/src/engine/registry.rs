//! The engine's bookkeeping: who is loaded, and what is waiting to be published.

use std::{mem, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use tokio_util::sync::CancellationToken;

use super::{
    Event, Pending, Reply, Scope, Shared,
    lifecycle::Caller,
    scope::{Phase, Steps},
    waits::{Operation, Waits},
};
use crate::{
    Error, Key, Plugin, State, Status,
    replay::{Kind, Position},
};

#[derive(Default)]
pub(super) struct Registry {
    pub records: HashMap<Key, Record>,
    pub waits: Waits,
    /// The batches that are open.
    pub batches: HashMap<Batch, Changes>,
    /// What the next rebuild is to publish, if one is due.
    pub due: Option<Changes>,
    /// The scopes whose own transforms asked for the next rebuild, and how many in a row had no other cause.
    pub restless: (Vec<Arc<Scope>>, u32),
    pub closed: bool,
    tickets: u64,
}

/// All that is known of one id. It is kept from the first operation on the id until its removal.
#[derive(Default)]
pub(super) struct Record {
    pub position: Option<Position>,
    /// The version whose setup last succeeded.
    pub current: Option<(Plugin, Arc<Scope>)>,
    /// The scope of a setup that is running, or that failed.
    pub attempt: Option<Arc<Scope>>,
    /// What a commit publishes. It outlives `current`'s scope, so that a replacement leaves no gap.
    pub steps: Steps,
    pub setup_time: Duration,
    /// The last batch that changed it. While that is open, whatever the plugin does joins it.
    pub batch: Option<Batch>,
    /// The last operation in its queue.
    pub last: Option<Turn>,
}

/// An operation, and the signal that it is over.
#[derive(Clone)]
pub(super) struct Turn {
    pub operation: Operation,
    pub over: CancellationToken,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Batch(u64);

/// What is published together.
#[derive(Default)]
pub(super) struct Changes {
    /// The plugins whose steps are to be taken as they then stand.
    pub plugins: HashSet<Key>,
    /// The plugins that a fault has taken down.
    pub faulted: Vec<Key>,
    pub reloads: Vec<Kind>,
    pub events: Vec<Event>,
    pub answers: Vec<(Reply, Outcome)>,
    /// How many operations keep the batch open.
    holds: usize,
}

/// How an operation ended. If it gives a scope, a fault of that scope in the rebuild still fails it.
pub(super) type Outcome = Result<Option<Arc<Scope>>, Error>;

impl Record {
    pub fn active(&self) -> Option<&(Plugin, Arc<Scope>)> {
        self.current.as_ref().filter(|(_, scope)| scope.fault.get().is_none())
    }

    pub fn failure(&self) -> Option<&Error> {
        let scopes = self.attempt.iter().chain(self.current.as_ref().map(|(_, scope)| scope));
        scopes.filter_map(|scope| scope.fault.get()).next()
    }
}

impl Registry {
    /// A position after all that have been given out.
    pub fn ticket(&mut self) -> Position {
        Position::default().under(&[self.number()])
    }

    pub fn number(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }

    pub fn is_open(&self, batch: &Batch) -> bool {
        self.batches.contains_key(batch)
    }

    /// Keeps a batch open, or opens a new one, until [`Shared::release`].
    pub fn hold(&mut self, batch: Option<Batch>) -> Batch {
        let batch = batch.unwrap_or_else(|| Batch(self.number()));
        self.batches.entry(batch).or_default().holds += 1;
        batch
    }

    /// The changes of a batch that the caller holds.
    pub fn changes(&mut self, batch: Batch) -> &mut Changes {
        self.batches.entry(batch).or_default()
    }

    /// The steps of a plugin as its own batch sees them, with those of a setup in progress.
    pub fn staged(&self, id: &Key, batch: Option<Batch>) -> Steps {
        let Some(record) = self.records.get(id) else { return Steps::new() };
        let attempt = record.attempt.as_ref().filter(|_| batch.is_some() && record.batch == batch);
        let owned = attempt.map(|scope| scope.owned.lock()).filter(|owned| owned.phase == Phase::Setup);
        owned.map_or_else(|| record.steps.clone(), |owned| owned.steps.clone())
    }

    pub fn in_order(&self) -> Vec<(&Key, &Record)> {
        let mut records: Vec<_> = self.records.iter().collect();
        records.sort_unstable_by_key(|(id, record)| (record.position.is_none(), &record.position, *id));
        records
    }

    pub fn statuses(&self) -> Vec<Status> {
        self.in_order().into_iter().filter_map(|(id, record)| self.status(id, record)).collect()
    }

    fn status(&self, id: &Key, record: &Record) -> Option<Status> {
        let current = record.current.as_ref().map(|(_, scope)| scope);
        let active = record.active().map(|(_, scope)| scope).filter(|scope| scope.owned.lock().phase == Phase::Active);
        let scope = active.or(record.attempt.as_ref()).or(current)?;
        let state = match (active, scope.fault.get()) {
            (Some(_), _) => State::Active,
            (None, Some(_)) => State::Failed,
            (None, None) => State::Loading,
        };
        let owned = scope.owned.lock();
        Some(Status {
            id: id.clone(),
            state,
            source: (*scope.source).clone(),
            failure: record.failure().map(Error::problem),
            problems: owned.problems.clone(),
            setup_time: record.setup_time,
            waiting_for: owned.operation.map(|operation| self.waits.awaited_by(operation)).unwrap_or_default(),
            facts: owned.facts.clone(),
        })
    }
}

impl Shared {
    /// Records a change in the caller's batch and answers at once, or else has it published and answers then.
    pub fn change(
        self: &Arc<Self>,
        registry: &mut Registry,
        caller: &Caller,
        scope: Option<&Arc<Scope>>,
        record: impl FnOnce(&mut Changes),
    ) -> Pending {
        let changes = match caller.batch {
            Some(batch) => registry.changes(batch),
            None => {
                registry.note_cause(caller);
                self.due(registry)
            }
        };
        record(changes);
        if caller.batch.is_some() || caller.transforming.is_some() {
            return Pending::ready(Ok(()));
        }
        let (reply, pending) = Pending::new();
        changes.answers.push((reply, Ok(scope.cloned())));
        pending
    }

    /// Lets go of a batch. The last to do so has it published.
    pub fn release(self: &Arc<Self>, registry: &mut Registry, batch: Batch) {
        let changes = registry.changes(batch);
        changes.holds -= 1;
        if changes.holds == 0 {
            let changes = mem::take(changes);
            registry.batches.remove(&batch);
            let due = self.due(registry);
            due.plugins.extend(changes.plugins);
            due.reloads.extend(changes.reloads);
            due.events.extend(changes.events);
            due.answers.extend(changes.answers);
        }
    }

    /// What the next rebuild publishes. Changes that arrive before it starts share it.
    pub fn due<'a>(self: &Arc<Self>, registry: &'a mut Registry) -> &'a mut Changes {
        registry.due.get_or_insert_with(|| {
            let shared = self.clone();
            self.runtime.spawn(async move { shared.publish(&mut *shared.stores.lock().await).await });
            Changes::default()
        })
    }
}

impl Registry {
    /// Keeps count of rebuilds that only transforms ask for, which could otherwise go on for ever.
    pub fn note_cause(&mut self, caller: &Caller) {
        match &caller.transforming {
            Some(scope) => self.restless.0.push(scope.clone()),
            None => self.restless.1 = 0,
        }
    }
}
