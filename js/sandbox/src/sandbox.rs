//! Getting into a sandbox, and waiting for what it promises.

use std::{
    path::Path,
    sync::{Arc, Weak},
    time::Duration,
};

use plugfold_core::{Heap, Problem};
use rquickjs::{Ctx, Promise, Value};
use tokio::sync::{Mutex, MutexGuard, oneshot};

use crate::{
    Deadline, Handle, Host, World,
    control::{Control, End},
    engine::{self, Engine},
    executor, ffi, modules, pending,
    realm::{Realm, realm},
};

/// One QuickJS runtime. Clones are the same sandbox, and it ends with the last of them.
///
/// Code runs on the calling task, one *turn* at a time: the closure given, then every promise job.
/// An exception comes back as a [`Problem`] with the code `exception`, the thrown message and the
/// line in the user's file. A `Sandbox` kept inside its own JavaScript would never be dropped:
/// keep a [`WeakSandbox`] there.
#[derive(Clone)]
pub struct Sandbox {
    shared: Arc<Shared>,
    quiet: bool,
}

/// A reference that does not keep its [`Sandbox`] alive.
#[derive(Clone, Default)]
pub struct WeakSandbox(Weak<Shared>);

struct Shared {
    engine: Mutex<Option<Engine>>,
    control: Arc<Control>,
}

type Guard<'a> = MutexGuard<'a, Option<Engine>>;

/// How far the first turn of a call got.
enum Progress<R, F> {
    Done(R),
    Waiting(F, Handle, oneshot::Receiver<Option<Problem>>),
}

impl Sandbox {
    pub(crate) fn new(host: &Host, world: World) -> Result<Self, Problem> {
        let control = Arc::new(Control::new(world, host.options().limits));
        let shared = Arc::new_cyclic(|weak| {
            let engine = Engine::new(host, &control, WeakSandbox(weak.clone()));
            let engine = engine.map_err(|error| control.fail(Problem::error("sandbox", error))).ok();
            Shared { engine: Mutex::new(engine), control: control.clone() }
        });
        control.fault().map_or(Ok(Self { shared, quiet: false }), Err)
    }

    /// Takes a turn, waiting for the one in progress to end.
    pub async fn enter<R>(&self, work: impl for<'js> FnOnce(&Ctx<'js>) -> rquickjs::Result<R>) -> Result<R, Problem> {
        self.turn(self.lock().await, |ctx, _| work(ctx))
    }

    /// Takes a turn now, or gives `None` if one is in progress.
    pub fn try_enter<R>(
        &self,
        deadline: &Deadline,
        work: impl for<'js> FnOnce(&Ctx<'js>) -> rquickjs::Result<R>,
    ) -> Option<Result<R, Problem>> {
        let guard = self.shared.engine.try_lock().ok()?;
        let _watch = self.control().watch(deadline);
        Some(self.turn(guard, |ctx, _| work(ctx)))
    }

    /// Runs `start`, awaits the value that it gives as JavaScript would, and converts the outcome
    /// with `finish`. All of it is one turn unless the promise has to wait for something outside.
    ///
    /// Dropping the future abandons the result, not the work.
    pub async fn call<R, F>(
        &self,
        deadline: &Deadline,
        start: impl for<'js> FnOnce(&Ctx<'js>) -> rquickjs::Result<Value<'js>>,
        finish: F,
    ) -> Result<R, Problem>
    where
        F: for<'js> FnOnce(&Ctx<'js>, Value<'js>) -> rquickjs::Result<R>,
    {
        let guard = self.lock_within(deadline).await?;
        let _watch = self.control().watch(deadline);
        let progress = self.turn(guard, |ctx, realm| {
            let promise = adopt(start(ctx)?)?;
            engine::drain(ctx, realm)?;
            if let Some(value) = promise.as_promise().map_or_else(|| Some(Ok(promise.clone())), Promise::result) {
                return finish(ctx, value?).map(Progress::Done);
            }
            let (waiter, settled) = oneshot::channel();
            realm.awaited.borrow_mut().push((promise.get()?, waiter));
            Ok(Progress::Waiting(finish, Handle::new(ctx, promise), settled))
        })?;
        let (finish, promise, mut settled) = match progress {
            Progress::Done(result) => return Ok(result),
            Progress::Waiting(finish, promise, settled) => (finish, promise, settled),
        };
        let outcome = tokio::select! {
            biased;
            outcome = &mut settled => outcome.map_err(|_| self.control().refusal())?,
            () = deadline.expired() => Some(self.overdue(deadline, settled).await),
        };
        outcome.map_or(Ok(()), Err)?;
        self.turn(self.lock_within(deadline).await?, |ctx, _| {
            let value = promise.get::<Promise>(ctx)?.result().unwrap_or(Err(rquickjs::Error::WouldBlock))?;
            finish(ctx, value)
        })
    }

    /// Imports a file and gives its namespace object.
    pub async fn import(&self, file: &Path, deadline: &Deadline) -> Result<Handle, Problem> {
        let holder = self.call(
            deadline,
            |ctx| modules::import_file(ctx, file),
            |ctx, holder| Ok(Handle::new(ctx, modules::namespace_in(holder)?)),
        );
        holder.await.map_err(|problem| problem.at(plugfold_core::Location::file(file)))
    }

    /// The same sandbox, but turns taken through it do not [note](Heap::note) the heap. For
    /// transforms. What their code asks of the outside world is still noted.
    #[must_use]
    pub fn quiet(&self) -> Self {
        Self { shared: self.shared.clone(), quiet: true }
    }

    /// What tells the engine whether this sandbox's transforms can be skipped.
    pub fn heap(&self) -> &Arc<Heap> {
        &self.control().heap
    }

    /// How many timers and pending operations would keep a Node process running.
    pub async fn held(&self) -> usize {
        self.quiet().enter(|ctx| Ok(pending::held(&realm(ctx)))).await.unwrap_or(0)
    }

    /// Sends stray rejections and errors in timers to `reporter` instead of the output. They do not
    /// end the sandbox. It is called during a turn, and once for each distinct problem.
    pub fn on_problem(&self, reporter: impl Fn(Problem) + Send + Sync + 'static) {
        self.control().set_reporter(Arc::new(reporter));
    }

    /// Waits for the sandbox to end, without keeping it alive, and gives the fault that ended it:
    /// `memory`, `exit`, `timeout` or `panic`. `None` means that it was closed or dropped.
    pub fn faulted(&self) -> impl Future<Output = Option<Problem>> + Send + use<> {
        let control = self.control().clone();
        async move {
            control.gone.cancelled().await;
            control.fault()
        }
    }

    /// The fault that has ended the sandbox, if one has.
    pub fn fault(&self) -> Option<Problem> {
        self.control().fault()
    }

    /// Ends the sandbox for every clone: running code is stopped, calls fail with the code `closed`,
    /// and its timers, pending operations and [`state`](crate::state) are dropped.
    pub fn close(&self) {
        match self.shared.engine.try_lock() {
            Ok(mut guard) => self.shared.tear_down(&mut guard),
            Err(_) => {
                let _ = self.control().end.set(End::Closed);
                let shared = self.shared.clone();
                executor().spawn(async move { shared.tear_down(&mut *shared.engine.lock().await) });
            }
        }
    }

    /// Like [`close`](Self::close), but as a fault with this cause.
    pub fn fail(&self, cause: Problem) {
        self.control().fail(cause);
        self.close();
    }

    /// A reference that does not keep the sandbox alive.
    pub fn downgrade(&self) -> WeakSandbox {
        WeakSandbox(Arc::downgrade(&self.shared))
    }

    pub(crate) fn control(&self) -> &Arc<Control> {
        &self.shared.control
    }

    async fn lock(&self) -> Guard<'_> {
        match self.shared.engine.try_lock() {
            Ok(guard) => guard,
            Err(_) => self.shared.engine.lock().await,
        }
    }

    /// Waiting for another call's turn does not use up a deadline, but is not endless either.
    async fn lock_within(&self, deadline: &Deadline) -> Result<Guard<'_>, Problem> {
        if let Ok(guard) = self.shared.engine.try_lock() {
            return Ok(guard);
        }
        let patience = deadline.limit().unwrap_or(Duration::MAX).saturating_add(self.control().limits.turn);
        let guard = tokio::time::timeout(patience, self.shared.engine.lock()).await;
        guard.map_err(|_| deadline.problem("the plugin was busy with other work"))
    }

    fn turn<R>(
        &self,
        mut guard: Guard<'_>,
        work: impl for<'js> FnOnce(&Ctx<'js>, &Realm<'js>) -> rquickjs::Result<R>,
    ) -> Result<R, Problem> {
        let control = self.control();
        if !self.quiet {
            control.heap.note();
        }
        let result = match guard.as_mut().filter(|_| control.end.get().is_none()) {
            Some(engine) => engine.turn(work),
            None => Err(control.refusal()),
        };
        if control.end.get().is_some() {
            self.shared.tear_down(&mut guard);
        }
        result
    }

    /// Says what an overdue call was doing. Code that is running gets a moment to be stopped.
    async fn overdue(&self, deadline: &Deadline, mut settled: oneshot::Receiver<Option<Problem>>) -> Problem {
        let quiet = self.quiet();
        let waiting = quiet.enter(|ctx| Ok(pending::waiting_on(&realm(ctx))));
        match tokio::time::timeout(Duration::from_secs(2), waiting).await {
            Ok(Ok(waiting)) => settled.try_recv().ok().flatten().unwrap_or_else(|| deadline.problem(&waiting)),
            Ok(Err(fault)) => fault,
            Err(_) => deadline.problem("it was blocked in a synchronous call"),
        }
    }
}

/// Turns a thenable into a promise, and takes responsibility for a promise's rejection.
fn adopt(mut value: Value<'_>) -> rquickjs::Result<Value<'_>> {
    if let Some(object) = ffi::as_object(&value).filter(|object| !object.is_promise())
        && object.get::<_, Value>("then")?.is_function()
    {
        let (promise, resolve, _) = value.ctx().promise()?;
        resolve.call::<_, ()>((value,))?;
        value = promise.into_value();
    }
    if value.is_promise() {
        ffi::mark_handled(&value);
    }
    Ok(value)
}

impl WeakSandbox {
    /// The sandbox that `ctx` belongs to.
    pub fn of(ctx: &Ctx<'_>) -> Self {
        realm(ctx).sandbox.clone()
    }

    /// The sandbox, unless it has been dropped.
    pub fn upgrade(&self) -> Option<Sandbox> {
        Some(Sandbox { shared: self.0.upgrade()?, quiet: false })
    }
}

impl Shared {
    fn tear_down(&self, engine: &mut Option<Engine>) {
        let _runtime = executor().enter();
        if let Some(engine) = engine.as_mut().filter(|_| self.control.end.get().is_none()) {
            let deadline = Deadline::new("an exit listener", Duration::from_secs(1));
            let _watch = self.control.watch(&deadline);
            engine.turn(engine::announce_exit).unwrap_or_else(|problem| self.control.report(problem));
        }
        let _ = self.control.end.set(End::Closed);
        *engine = None;
        self.control.finish();
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let mut engine = self.engine.get_mut().take();
        self.tear_down(&mut engine);
    }
}
