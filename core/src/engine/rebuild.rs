//! Brings the stores in line with the plugins, runs their transforms, and publishes.

use std::{
    mem,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use foldhash::{HashMap, HashSet};
use im::ordmap::DiffItem;
use tokio::sync::MutexGuard;

use super::{
    Event, Scope, Shared,
    registry::Batch,
    scope::{Steps, in_force},
};
use crate::{
    Error, Key, Problem, Run, Snapshot, Stage,
    replay::{Kind, Purity, Step, Store},
};

/// How many rebuilds in a row transforms may ask for themselves.
const MAX_ROUNDS: u32 = 100;

#[derive(Default)]
pub(super) struct Stores {
    /// In the order in which they are rebuilt.
    stores: Vec<Store>,
    /// Each plugin's steps as published.
    committed: HashMap<Key, Steps>,
    /// Each plugin's steps as the stores hold them.
    applied: HashMap<Key, Steps>,
    /// The plugins for which a preview has made those two differ.
    previewed: HashSet<Key>,
}

impl Stores {
    pub fn iter(&self) -> impl Iterator<Item = &Store> {
        self.stores.iter()
    }

    fn store(&mut self, kind: Kind) -> &mut Store {
        let index = self.stores.iter().position(|store| store.kind.id == kind.id).unwrap_or_else(|| {
            let index = if kind.early { 0 } else { self.stores.len() };
            self.stores.insert(index, Store::new(kind));
            index
        });
        &mut self.stores[index]
    }

    fn apply(&mut self, id: &Key, steps: &Steps) {
        let (old, new) = (self.applied.remove(id).unwrap_or_default(), in_force(steps));
        for difference in old.diff(&new) {
            match difference {
                DiffItem::Add(position, step) => self.store(step.kind).insert(position, step),
                DiffItem::Remove(position, step) => self.store(step.kind).remove(position),
                DiffItem::Update { old: (position, old), new: (_, new) } => {
                    if old.kind.id != new.kind.id {
                        self.store(old.kind).remove(position);
                    }
                    self.store(new.kind).insert(position, new);
                }
            }
        }
        if !new.is_empty() {
            self.applied.insert(id.clone(), new);
        }
    }

    fn revert(&mut self, id: &Key) {
        let steps = self.committed.get(id).cloned().unwrap_or_default();
        self.apply(id, &steps);
    }

    fn snapshot(&self, published: &Snapshot) -> Snapshot {
        let domains = self.iter().map(|store| (store.kind, store.contents.clone())).collect();
        Snapshot { domains, revision: published.revision, env: published.env.clone() }
    }
}

impl Shared {
    /// Publishes what is due, as one snapshot.
    pub async fn publish(self: &Arc<Self>, stores: &mut Stores) {
        self.stop_the_restless();
        let (due, plugins) = {
            let mut registry = self.registry.lock();
            let mut due = registry.due.take().unwrap_or_default();
            let plugins: Vec<_> = due.plugins.drain().map(|id| (registry.staged(&id, None), id)).collect();
            (due, plugins)
        };
        for (steps, id) in plugins {
            stores.apply(&id, &steps);
            if steps.is_empty() {
                stores.committed.remove(&id)
            } else {
                stores.committed.insert(id, steps)
            };
        }
        mem::take(&mut stores.previewed).iter().chain(&due.faulted).for_each(|id| stores.revert(id));
        due.reloads.iter().for_each(|kind| stores.store(*kind).reload());
        self.rebuild(stores, None, None).await;

        let old = self.snapshot.load_full();
        let (mut new, mut events) = (stores.snapshot(&old), Vec::new());
        for store in &mut stores.stores {
            let published = old.contents(store.kind);
            let keys = store.take_changes(published);
            events.extend(keys.map(|keys| Event::Changed { domain: store.kind.name, keys }));
            if published.is_none_or(|published| !published.problems.ptr_eq(&store.contents.problems)) {
                let known: HashSet<_> = published.iter().flat_map(|old| old.problems.values().flatten()).collect();
                let fresh = store.contents.problems.values().flatten().filter(|problem| !known.contains(problem));
                events.extend(fresh.map(|problem| Event::Problem(Arc::new(problem.clone()))));
            }
        }
        new.revision += u64::from(!events.is_empty());
        self.snapshot.store(Arc::new(new));
        due.events.into_iter().chain(events).for_each(|event| self.announce(event));
        for (reply, outcome) in due.answers {
            let fault = outcome.map(|scope| scope.and_then(|scope| scope.fault.get().cloned()));
            drop(reply.send(fault.and_then(|fault| fault.map_or(Ok(()), Err))));
        }
    }

    /// The state as an open batch has left it so far, which nobody else sees. With `reload`, only that domain is
    /// rebuilt, and it skips nothing.
    pub async fn preview(self: &Arc<Self>, batch: Batch, reload: Option<Kind>) -> Snapshot {
        let stores = &mut *self.stores.lock().await;
        self.stage(stores, batch);
        if let Some(kind) = reload {
            stores.store(kind).reload();
        }
        self.rebuild_for_now(stores, reload, None).await;
        stores.snapshot(&self.snapshot.load())
    }

    /// Previews a batch to find the faults of its transforms. If it is `complete`, publishing it repeats none of them.
    pub async fn trial(self: &Arc<Self>, batch: Batch, scope: &Scope, complete: bool) {
        let stores = &mut *self.stores.lock().await;
        self.stage(stores, batch);
        if complete {
            self.rebuild(stores, None, Some(scope)).await
        } else {
            self.rebuild_for_now(stores, None, Some(scope)).await
        }
    }

    /// The stores with no preview in them.
    pub async fn published_stores(self: &Arc<Self>) -> MutexGuard<'_, Stores> {
        loop {
            let stores = self.stores.lock().await;
            if stores.previewed.is_empty() && stores.iter().all(|store| !store.dirty) {
                return stores;
            }
            drop(stores);
            let published = self.change(&mut self.registry.lock(), &super::Caller::default(), None, |_| {});
            published.settled().await;
        }
    }

    fn stage(&self, stores: &mut Stores, batch: Batch) {
        let staged: HashMap<_, _> = {
            let registry = self.registry.lock();
            let ids =
                registry.batches.get(&batch).into_iter().chain(&registry.due).flat_map(|changes| &changes.plugins);
            ids.map(|id| (id.clone(), registry.staged(id, Some(batch)))).collect()
        };
        let others = mem::replace(&mut stores.previewed, staged.keys().cloned().collect());
        others.iter().filter(|id| !staged.contains_key(*id)).for_each(|id| stores.revert(id));
        staged.iter().for_each(|(id, steps)| stores.apply(id, steps));
    }

    /// Rebuilds, but leaves the stores dirty: a setup that goes on may change what its transforms see.
    async fn rebuild_for_now(self: &Arc<Self>, stores: &mut Stores, only: Option<Kind>, on_trial: Option<&Scope>) {
        let dirty: Vec<_> = stores.iter().map(|store| store.dirty).collect();
        self.rebuild(stores, only, on_trial).await;
        stores.stores.iter_mut().zip(dirty).for_each(|(store, dirty)| store.dirty |= dirty);
    }

    async fn rebuild(self: &Arc<Self>, stores: &mut Stores, only: Option<Kind>, on_trial: Option<&Scope>) {
        let wanted =
            |store: &Store| store.dirty && only.is_none_or(|kind| kind.id == store.kind.id || store.kind.early);
        while let Some(index) = stores.stores.iter().position(wanted) {
            *self.rebuilt.lock() = Some(stores.snapshot(&self.snapshot.load()));
            let outcome = self.replay(&mut stores.stores[index]).await;
            *self.rebuilt.lock() = None;
            if let Err((scope, error)) = outcome {
                // Its whole plugin goes, which may make a store that is already rebuilt dirty again.
                self.fail(&scope, error);
                let steps = stores.applied.get(&scope.id).cloned().unwrap_or_default();
                stores.apply(&scope.id, &steps);
                if on_trial.is_some_and(|tried| tried.fault.get().is_some()) {
                    // The old version comes back, so no other plugin may be judged on a state with neither.
                    return;
                }
            }
        }
    }

    async fn replay(&self, store: &mut Store) -> Result<(), (Arc<Scope>, Error)> {
        let limit = self.limits.transform;
        store.begin();
        let mut clock = None;
        while let Some((node, step)) = store.next() {
            let scope = &step.scope;
            // Rust code that never yields cannot be stopped, but it is kept from holding up later rebuilds. A heap's
            // owner times its own code.
            let timed = !matches!(step.purity, Purity::Heap(_));
            let started = timed.then(|| clock.unwrap_or_else(Instant::now));
            self.running.store(home(&step), Relaxed);
            let outcome = match store.run(node) {
                Run::Done(outcome) => outcome,
                Run::Waiting(rest) => scope.within(Stage::Transform, Some(limit), rest).await.map_err(Into::into),
            };
            self.running.store(0, Relaxed);
            clock = timed.then(Instant::now);
            let late = clock.zip(started).is_some_and(|(now, started)| now - started > limit) && outcome.is_ok();
            let outcome = if late { Err(scope.overdue(Stage::Transform, limit).into()) } else { outcome };
            store.end(node, outcome).map_err(|error| (scope.clone(), scope.error(Stage::Transform, error)))?;
        }
        store.finish();
        store.dirty = false;
        Ok(())
    }

    fn stop_the_restless(self: &Arc<Self>) {
        let culprits = {
            let (scopes, rounds) = &mut self.registry.lock().restless;
            *rounds += u32::from(!scopes.is_empty());
            Some(mem::take(scopes)).filter(|_| *rounds > MAX_ROUNDS)
        };
        for scope in culprits.iter().flatten() {
            let message = format!("its transforms asked for {MAX_ROUNDS} rebuilds in a row");
            let problem = Problem::error("endless-rebuild", message).help("register and reload outside transforms");
            self.fail(scope, scope.error(Stage::Transform, problem.into()));
        }
    }
}

/// Who can be calling the engine from inside this step.
fn home(step: &Step) -> usize {
    match &step.purity {
        Purity::Pure => 0,
        Purity::Heap(heap) => heap.id(),
        Purity::Opaque => Arc::as_ptr(&step.scope).addr(),
    }
}
