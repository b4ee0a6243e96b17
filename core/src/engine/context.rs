//! What a plugin is given.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use futures_util::FutureExt;

use super::{
    Derived, Event, Limits, Pending, PluginV2, Registration, Scope, Shared,
    lifecycle::{Caller, Work},
    registry::{Batch, Registry},
    scope::Phase,
};
use crate::{
    BoxError, Domain, Draft, Env, Error, Heap, Place, Plugin, Problem, Snapshot, Stage, Transform,
    replay::{Kind, Opaque, Position, Purity, Step},
};

/// How many reports a plugin keeps, so that one which fails on every call does not grow for ever.
const MAX_PROBLEMS: usize = 1000;

/// A plugin's handle on the engine. Its scope owns all that is registered through it.
///
/// During setup, and in a [batch](Self::batch), changes are staged and calls resolve before they are published.
/// Afterwards each call resolves once its change is published, and new registrations go last.
#[derive(Clone)]
pub struct Context {
    pub(super) shared: Arc<Shared>,
    pub(crate) scope: Arc<Scope>,
    batch: Option<Batch>,
    heap: Option<Arc<Heap>>,
}

impl Context {
    /// Registers an *opaque* transform. It can see anything, so it runs in every rebuild of its domain.
    pub fn transform<D: Domain>(
        &self,
        domain: D,
        transform: impl Fn(&mut Draft<D>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Registration {
        Self { heap: None, ..self.clone() }.register(domain, Opaque(transform))
    }

    /// Registers a *pure* transform. It is skipped while its input, and every entry that it read, is unchanged.
    pub fn derive<D: Domain, I>(&self, _domain: D, input: I, apply: fn(&I, &mut Draft<D>)) -> Derived<I>
    where
        I: PartialEq + Send + Sync + 'static,
    {
        Derived::register(self, input, apply, Position::clone)
    }

    /// Like [`Self::derive`], but placed after every ordinary transform, those of later plugins too.
    pub fn finish<D: Domain, I>(&self, _domain: D, input: I, apply: fn(&I, &mut Draft<D>)) -> Derived<I>
    where
        I: PartialEq + Send + Sync + 'static,
    {
        Derived::register(self, input, apply, Position::finishing)
    }

    /// Registers a transform that may wait. It is opaque, unless this context is [in a heap](Self::in_heap).
    pub fn register<D: Domain>(&self, _domain: D, transform: impl Transform<D>) -> Registration {
        let purity = self.heap.clone().map_or(Purity::Opaque, Purity::Heap);
        Registration::new(self, Step::new(&self.scope, purity, Arc::new(transform)), Position::clone)
    }

    /// This context, for code that lives in `heap`.
    #[must_use]
    pub fn in_heap(&self, heap: Arc<Heap>) -> Self {
        Self { heap: Some(heap), ..self.clone() }
    }

    /// Runs `cleanup` when the scope closes, before those registered earlier. If it has closed, that is now.
    pub fn on_close(&self, cleanup: impl Future<Output = Result<(), BoxError>> + Send + 'static) {
        let mut owned = self.scope.owned.lock();
        if owned.phase < Phase::Closed {
            return owned.cleanups.push(cleanup.boxed());
        }
        let Self { shared, scope, .. } = self.clone();
        self.shared.runtime.spawn(async move {
            if let Err(error) = scope.within(Stage::Cleanup, Some(shared.limits.cleanup), cleanup).await {
                shared.announce(Event::Problem(Arc::new(error.problem())));
            }
        });
    }

    /// Runs a task until the scope closes. A panic in it takes the plugin down.
    pub fn spawn(&self, task: impl Future + Send + 'static) {
        let Self { shared, scope, .. } = self.clone();
        let task = async move {
            if let Err(error) = scope.within(Stage::Run, None, task.map(|_| Ok(()))).await {
                shared.fail(&scope, error);
            }
        };
        let mut owned = self.scope.owned.lock();
        if owned.phase < Phase::Closing {
            while owned.tasks.try_join_next().is_some() {}
            owned.tasks.spawn_on(task, &self.shared.runtime);
        }
    }

    /// Like [`PluginV2::add`]. The new plugin is placed as a registration would be, and outlives this one.
    pub fn add(&self, plugin: Plugin) -> Pending {
        self.note_dealing(&plugin.id, true);
        self.call(|registry, caller| {
            // The number keeps it apart from whatever a later version of this plugin puts at the same index.
            let position = self.next_position(registry).under(&[registry.number()]);
            self.shared.enqueue(registry, &caller, plugin.id.clone(), Work::add(plugin, position))
        })
    }

    /// Adds a plugin at a place under this one. If its id is in use elsewhere, it moves.
    pub fn add_at(&self, place: Place, plugin: Plugin) -> Pending {
        self.call(|registry, caller| {
            let within = self.scope.position.at(&place);
            let position = within.under(&[registry.number()]);
            self.shared.enqueue(registry, &caller, plugin.id.clone(), Work::Add { plugin, position, within })
        })
    }

    /// Like [`PluginV2::remove`].
    pub fn remove(&self, id: &str) -> Pending {
        self.note_dealing(&id.into(), false);
        self.call(|registry, caller| self.shared.enqueue(registry, &caller, id.into(), Work::Remove))
    }

    /// Like [`PluginV2::wait`], but a wait that could never end fails with [`Error::Cycle`].
    pub fn wait(&self, id: &str) -> Pending {
        self.call(|registry, caller| self.shared.wait(registry, caller, id.into()))
    }

    /// Replays a domain, skipping nothing. While changes are staged, the result is seen only by [`Self::preview`].
    pub fn reload<D: Domain>(&self, _domain: D) -> Pending {
        let kind = Kind::of::<D>();
        self.call(|registry, caller| {
            let Some(batch) = caller.batch.filter(|_| caller.transforming.is_none()) else {
                return self.shared.change(registry, &caller, Some(&self.scope), |changes| changes.reloads.push(kind));
            };
            let (reply, pending) = Pending::new();
            let scope = self.scope.clone();
            self.previewing(registry, batch, Some(kind), move |_| {
                drop(reply.send(scope.fault.get().cloned().map_or(Ok(()), Err)));
            });
            pending
        })
    }

    /// Every domain with what this plugin's batch has staged so far, or as published if nothing is being staged. A
    /// transform that asks gets the domains that have been rebuilt before its own.
    pub async fn preview(&self) -> Snapshot {
        let (reply, answer) = tokio::sync::oneshot::channel();
        {
            let mut registry = self.shared.registry.lock();
            match self.caller(&registry) {
                Caller { transforming: Some(_), .. } => {
                    drop(self.shared.rebuilt.lock().clone().map(|it| reply.send(it)))
                }
                Caller { batch: Some(batch), .. } => {
                    self.previewing(&mut registry, batch, None, move |snapshot| drop(reply.send(snapshot)));
                }
                _ => drop(reply),
            }
        }
        answer.await.unwrap_or_else(|_| self.engine().snapshot())
    }

    /// Publishes all that is done through the context given to `work` as one snapshot, and waits for that.
    pub async fn batch<F: Future>(&self, work: impl FnOnce(Self) -> F) -> F::Output {
        let (reply, published) = Pending::new();
        let held = {
            let mut registry = self.shared.registry.lock();
            let caller = self.caller(&registry);
            let batch = registry.hold(caller.batch);
            if caller.batch.is_none() {
                registry.changes(batch).answers.push((reply, Ok(None)));
            } else {
                drop(reply);
            }
            Held(self.shared.clone(), batch)
        };
        let output = work(Self { batch: Some(held.1), ..self.clone() }).await;
        drop(held);
        published.settled().await;
        output
    }

    /// This context, as part of the [batch](Self::batch) that another plugin has opened.
    #[must_use]
    pub fn join(&self, batch: &Self) -> Self {
        Self { batch: batch.batch, ..self.clone() }
    }

    /// Reports a problem, which stands until the scope closes.
    pub fn report(&self, problem: Problem) {
        let problems = &mut self.scope.owned.lock().problems;
        if !problems.contains(&problem) {
            problems.extend((problems.len() < MAX_PROBLEMS).then(|| problem.clone()));
            self.shared.announce(Event::Problem(Arc::new(problem)));
        }
    }

    /// Takes this plugin down. If it has a `tool.execute.before` hook, tool calls fail until it is replaced or removed.
    pub fn fail(&self, problem: Problem) {
        self.shared.fail(&self.scope, self.scope.error(Stage::Run, problem.into()));
    }

    /// Like [`Self::fail`], but then sets the plugin up again in its place, unless it has been replaced or removed.
    /// The problem stays among its reports.
    pub fn restart(&self, problem: Problem) -> Pending {
        self.fail(problem);
        let (id, work) = (self.scope.id.clone(), Work::Restart(self.scope.clone()));
        self.shared.enqueue(&mut self.shared.registry.lock(), &Caller::default(), id, work)
    }

    /// Whether this run of the plugin has failed or been taken down. A cleanup can tell from it why it is running.
    pub fn has_failed(&self) -> bool {
        self.scope.fault.get().is_some()
    }

    /// Adds a fact to this plugin's [`Status`](crate::Status).
    pub fn describe(&self, key: &str, value: serde_json::Value) {
        self.scope.owned.lock().facts.insert(key.to_owned(), value);
    }

    /// This plugin's id.
    pub fn id(&self) -> &str {
        &self.scope.id
    }

    /// The environment that plugins share.
    pub fn env(&self) -> &Env {
        &self.shared.env
    }

    /// The limits in force.
    pub fn limits(&self) -> Limits {
        self.shared.limits
    }

    /// The engine, as its host sees it. This handle does not keep it open.
    pub fn engine(&self) -> PluginV2 {
        PluginV2 { shared: self.shared.clone(), _owner: None }
    }

    pub(super) fn new(shared: Arc<Shared>, scope: Arc<Scope>) -> Self {
        Self { shared, scope, batch: None, heap: None }
    }

    pub(super) fn call(&self, operation: impl FnOnce(&mut Registry, Caller) -> Pending) -> Pending {
        let mut registry = self.shared.registry.lock();
        if self.scope.owned.lock().phase == Phase::Closed {
            return Pending::ready(Err(Error::Closed));
        }
        let caller = self.caller(&registry);
        operation(&mut registry, caller)
    }

    pub(super) fn caller(&self, registry: &Registry) -> Caller {
        let own = registry.records.get(&self.scope.id).and_then(|record| record.batch);
        let running = self.shared.running.load(Relaxed);
        let home =
            running == Arc::as_ptr(&self.scope).addr() || self.heap.as_ref().is_some_and(|heap| heap.id() == running);
        Caller {
            operation: self.scope.owned.lock().operation,
            batch: self.batch.into_iter().chain(own).find(|batch| registry.is_open(batch)),
            transforming: home.then(|| self.scope.clone()),
            after: None,
        }
    }

    pub(super) fn next_position(&self, registry: &mut Registry) -> Position {
        let mut owned = self.scope.owned.lock();
        owned.taken += 1;
        if owned.phase == Phase::Setup { self.scope.position.under(&[owned.taken]) } else { registry.ticket() }
    }

    /// Previews in a task of its own, since a rebuild must not be dropped half way.
    fn previewing(
        &self,
        registry: &mut Registry,
        batch: Batch,
        reload: Option<Kind>,
        answer: impl FnOnce(Snapshot) + Send + 'static,
    ) {
        let (shared, batch) = (self.shared.clone(), registry.hold(Some(batch)));
        self.shared.runtime.spawn(async move {
            let held = Held(shared, batch);
            answer(held.0.preview(batch, reload).await);
        });
    }
}

/// Keeps a batch open.
struct Held(Arc<Shared>, Batch);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.release(&mut self.0.registry.lock(), self.1);
    }
}
