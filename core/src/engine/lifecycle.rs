//! The operations on one id: add, remove and wait. They take turns.

use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    Context, Event, Pending, Scope, Shared,
    registry::{Batch, Outcome, Record, Registry, Turn},
    scope::Phase,
    waits::Operation,
};
use crate::{Error, Key, Plugin, Stage, replay::Position};

/// Who asks for an operation. The default is the host.
#[derive(Clone, Default)]
pub(super) struct Caller {
    /// The operation that waits for the answer.
    pub operation: Option<Operation>,
    /// The open batch to join. A caller inside one is answered before publication, which waits for it.
    pub batch: Option<Batch>,
    /// The caller's scope, if its transform is running. It is answered at once, since the rebuild waits for it.
    pub transforming: Option<Arc<Scope>>,
    /// An operation on another id that has to end first.
    pub after: Option<Turn>,
}

pub(super) enum Work {
    /// `position` is for an id that has none, or whose own is not under `within`.
    Add {
        plugin: Plugin,
        position: Position,
        within: Position,
    },
    Remove,
    /// Closes a scope that a fault has taken down.
    Close(Arc<Scope>),
    /// Sets the plugin of such a scope up again.
    Restart(Arc<Scope>),
}

impl Work {
    pub fn add(plugin: Plugin, position: Position) -> Self {
        Self::Add { plugin, position, within: Position::default() }
    }
}

impl Shared {
    pub fn enqueue(self: &Arc<Self>, registry: &mut Registry, caller: &Caller, id: Key, work: Work) -> Pending {
        let adding = matches!(work, Work::Add { .. } | Work::Restart(_));
        if registry.closed && adding {
            return Pending::ready(Err(Error::Closed));
        }
        let operation = registry.waits.start(if adding { "add" } else { "remove" }, &id, caller.operation);
        let last = registry.records.get(&id).and_then(|record| record.last.clone());
        let earlier: Vec<_> = last.into_iter().chain(caller.after.clone()).collect();
        if let Err(cycle) = earlier.iter().try_for_each(|turn| registry.waits.link(operation, turn.operation)) {
            registry.waits.end(operation);
            return Pending::ready(Err(cycle));
        }
        let over = CancellationToken::new();
        registry.records.entry(id.clone()).or_default().last = Some(Turn { operation, over: over.clone() });
        registry.note_cause(caller);
        self.arrivals.notify_waiters();

        let (reply, pending) = Pending::new();
        let nested = caller.batch.is_some();
        let running = Running { shared: self.clone(), id, operation, batch: registry.hold(caller.batch), nested };
        self.runtime.spawn(async move {
            for turn in earlier {
                turn.over.cancelled().await;
            }
            let outcome = running.perform(work).await;
            let Running { shared, id, batch, .. } = running;
            let mut registry = shared.registry.lock();
            registry.end_turn(&id, operation);
            over.cancel();
            if nested {
                drop(reply.send(outcome.map(drop)));
            } else {
                registry.changes(batch).answers.push((reply, outcome));
            }
            shared.release(&mut registry, batch);
        });
        if caller.transforming.is_some() { Pending::ready(Ok(())) } else { pending }
    }

    /// Runs operations one after another, in one batch.
    pub fn in_order<T>(self: &Arc<Self>, items: Vec<T>, work: impl Fn(&mut Registry, T) -> (Key, Work)) -> Pending {
        let mut registry = self.registry.lock();
        let batch = registry.hold(None);
        let mut caller = Caller { batch: Some(batch), ..Caller::default() };
        for item in items {
            let (id, work) = work(&mut registry, item);
            self.enqueue(&mut registry, &caller, id.clone(), work);
            caller.after = registry.records.get(&id).and_then(|record| record.last.clone());
        }
        let (reply, pending) = Pending::new();
        registry.changes(batch).answers.push((reply, Ok(None)));
        self.release(&mut registry, batch);
        pending
    }

    pub fn wait(self: &Arc<Self>, registry: &mut Registry, caller: Caller, id: Key) -> Pending {
        let operation = registry.waits.start("wait", &id, caller.operation);
        let (mut reply, pending) = Pending::new();
        let shared = self.clone();
        self.runtime.spawn(async move {
            let outcome = tokio::select! {
                outcome = shared.outcome(&id, operation) => outcome,
                () = reply.closed() => Err(Error::Closed),
            };
            let mut registry = shared.registry.lock();
            registry.waits.end(operation);
            if outcome.is_err() || caller.batch.is_some() || caller.transforming.is_some() {
                return drop(reply.send(outcome.map(drop)));
            }
            let batch = registry.records.get(&id).and_then(|record| record.batch);
            match batch.filter(|batch| registry.is_open(batch)) {
                Some(batch) => registry.changes(batch).answers.push((reply, outcome)),
                None => shared.due(&mut registry).answers.push((reply, outcome)),
            }
        });
        pending
    }

    /// Waits until the queue of an id that has been added is empty.
    async fn outcome(&self, id: &Key, waiter: Operation) -> Outcome {
        loop {
            let arrival = self.arrivals.notified();
            let last = {
                let mut registry = self.registry.lock();
                match registry.records.get(id) {
                    _ if registry.closed => return Err(Error::Closed),
                    Some(Record { last: Some(turn), .. }) => {
                        let turn = turn.clone();
                        registry.waits.link(waiter, turn.operation)?;
                        Some(turn)
                    }
                    Some(record) => {
                        let active = record.active().map(|(_, scope)| Some(scope.clone()));
                        return active.ok_or_else(|| record.failure().cloned().unwrap_or(Error::Closed));
                    }
                    None => None,
                }
            };
            match last {
                Some(turn) => turn.over.cancelled().await,
                None => arrival.await,
            }
        }
    }

    /// Takes a plugin down. Only its first fault counts.
    pub fn fail(self: &Arc<Self>, scope: &Arc<Scope>, error: Error) {
        let mut registry = self.registry.lock();
        let problem = Arc::new(error.problem());
        let closing = error == Error::Closed;
        if scope.fault.set(error).is_err() {
            return;
        }
        scope.faulted.notify_one();
        if !closing {
            tracing::debug!(plugin = %scope.id, "failed: {problem}");
            self.announce(Event::Problem(problem));
        }
        let phase = scope.owned.lock().phase;
        if phase != Phase::Setup {
            self.due(&mut registry).faulted.push(scope.id.clone());
        }
        if phase == Phase::Active {
            self.enqueue(&mut registry, &Caller::default(), scope.id.clone(), Work::Close(scope.clone()));
        }
    }

    pub async fn close(self: &Arc<Self>) {
        let (ids, attempts): (Vec<_>, Vec<_>) = {
            let mut registry = self.registry.lock();
            registry.closed = true;
            registry.in_order().into_iter().map(|(id, record)| (id.clone(), record.attempt.clone())).unzip()
        };
        self.arrivals.notify_waiters();
        attempts.iter().flatten().for_each(|scope| self.fail(scope, Error::Closed));
        self.in_order(ids, |_, id| (id, Work::Remove)).settled().await;
    }
}

impl Registry {
    fn end_turn(&mut self, id: &Key, operation: Operation) {
        self.waits.end(operation);
        let Some(record) = self.records.get_mut(id) else { return };
        if record.last.take_if(|turn| turn.operation == operation).is_some() && record.position.is_none() {
            self.records.remove(id);
        }
    }
}

/// An operation whose turn has come.
struct Running {
    shared: Arc<Shared>,
    id: Key,
    operation: Operation,
    batch: Batch,
    nested: bool,
}

impl Running {
    async fn perform(&self, work: Work) -> Outcome {
        match work {
            Work::Add { plugin, position, within } => self.add(plugin, position, &within).await.map(Some),
            Work::Remove => self.remove().await.map(|()| None),
            Work::Close(scope) => self.close(&scope).await.map(|()| None),
            Work::Restart(scope) => self.restart(&scope).await.map(Some),
        }
    }

    /// Edits the record of this id, as part of this operation's batch.
    fn edit<T>(&self, edit: impl FnOnce(&mut Record, &mut Vec<Event>) -> T) -> T {
        let Registry { records, batches, .. } = &mut *self.shared.registry.lock();
        let (record, changes) = (records.entry(self.id.clone()).or_default(), batches.entry(self.batch).or_default());
        record.batch = Some(self.batch);
        changes.plugins.insert(self.id.clone());
        edit(record, &mut changes.events)
    }

    async fn add(&self, plugin: Plugin, position: Position, within: &Position) -> Result<Arc<Scope>, Error> {
        let (position, old) = self.edit(|record, _| {
            let kept = record.position.take().filter(|kept| kept.is_under(within));
            (record.position.insert(kept.unwrap_or(position)).clone(), record.current.clone())
        });
        let Some((old_plugin, old)) = old else { return self.set_up(plugin, position, false).await };
        // Two live versions would fight over ports and locks. A cleanup that fails has been announced.
        drop(self.close(&old).await);
        let error = match self.set_up(plugin, position, true).await {
            Ok(scope) => return Ok(scope),
            Err(error) => error,
        };
        if old.fault.get().is_none() {
            let attempt = self.edit(|record, _| record.attempt.clone());
            let restored = self.set_up(old_plugin, old.position.clone(), false).await;
            self.edit(|record, _| (record.attempt, record.position) = (attempt, Some(old.position.clone())));
            if let Err(error) = restored {
                drop(old.fault.set(error));
            }
        }
        Err(error)
    }

    async fn restart(&self, old: &Arc<Scope>) -> Result<Arc<Scope>, Error> {
        let current = self.edit(|record, _| record.current.clone()).filter(|(_, scope)| Arc::ptr_eq(scope, old));
        let scope = self.set_up(current.ok_or(Error::Closed)?.0, old.position.clone(), false).await?;
        scope.owned.lock().problems.extend(old.fault.get().map(Error::problem));
        Ok(scope)
    }

    /// Runs a setup and swaps its steps in. With `trial` they must first get through a rebuild.
    async fn set_up(&self, plugin: Plugin, position: Position, trial: bool) -> Result<Arc<Scope>, Error> {
        let (shared, started) = (&self.shared, Instant::now());
        let scope = Scope::new(&plugin, position, self.operation);
        self.edit(|record, _| record.attempt = Some(scope.clone()));
        let closed = shared.registry.lock().closed;
        let setup = async { (plugin.setup)(Context::new(shared.clone(), scope.clone())).await };
        let outcome = tokio::select! {
            biased;
            () = async {}, if closed => Err(Error::Closed),
            () = scope.faulted.notified() => Ok(()),
            outcome = scope.within(Stage::Setup, plugin.timed.then_some(shared.limits.setup), setup) => outcome,
        };
        if let Err(error) = outcome {
            shared.fail(&scope, error);
        }
        if trial && scope.fault.get().is_none() {
            shared.trial(self.batch, &scope, !self.nested).await;
        }
        let fault = self.edit(|record, events| {
            record.setup_time = started.elapsed();
            let fault = scope.fault.get().cloned();
            if fault.is_none() {
                let mut owned = scope.owned.lock();
                (owned.phase, owned.operation) = (Phase::Active, None);
                (record.steps, record.attempt) = (owned.steps.clone(), None);
                record.current = Some((plugin, scope.clone()));
                events.push(Event::Added { id: self.id.clone() });
            }
            fault
        });
        let Some(error) = fault else {
            tracing::debug!(plugin = %self.id, "set up in {:?}", started.elapsed());
            return Ok(scope);
        };
        drop(self.close(&scope).await);
        Err(error)
    }

    async fn remove(&self) -> Result<(), Error> {
        let current = self.edit(|record, _| record.current.clone());
        let outcome = match current {
            Some((_, scope)) => self.close(&scope).await,
            None => Ok(()),
        };
        let old = self.edit(|record, events| {
            events.extend(record.position.is_some().then(|| Event::Removed { id: self.id.clone() }));
            let empty = Record { last: record.last.take(), batch: record.batch, ..Record::default() };
            std::mem::replace(record, empty)
        });
        // Outside the lock, since dropping a plugin runs its code.
        drop(old);
        outcome
    }

    async fn close(&self, scope: &Scope) -> Result<(), Error> {
        let errors = scope.close(self.operation, self.shared.limits.cleanup).await;
        errors.iter().for_each(|error| self.shared.announce(Event::Problem(Arc::new(error.problem()))));
        errors.into_iter().next().map_or(Ok(()), Err)
    }
}
