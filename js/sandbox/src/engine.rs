//! One QuickJS runtime, and a turn in it: some Rust code, then every job that this queued.

use std::{ptr::NonNull, rc::Rc, sync::Arc};

use plugfold_core::{Location, Problem};
use rquickjs::{Context, Ctx, Error, Promise, Runtime, Value, promise::PromiseState, qjs};

use crate::{
    Host, WeakSandbox,
    control::Control,
    errors, ffi, intrinsics,
    memory::Metered,
    modules,
    realm::{Realm, realm},
    stack::Stack,
};

pub(crate) struct Engine {
    context: Context,
    control: Arc<Control>,
}

impl Engine {
    pub(crate) fn new(host: &Host, control: &Arc<Control>, sandbox: WeakSandbox) -> rquickjs::Result<Self> {
        let stack = Rc::<Stack>::default();
        let runtime = Runtime::new_with_alloc(Metered::new(control.clone(), stack.clone()))?;
        runtime.set_host_promise_rejection_tracker(Some(Box::new(track_rejection)));
        let context = Context::full(&runtime)?;
        context.with(|ctx| {
            Realm::install(&ctx, host, control.clone(), sandbox, stack)?;
            // SAFETY: the runtime is locked, and the handler needs no opaque pointer.
            unsafe { qjs::JS_SetInterruptHandler(ffi::runtime(&ctx), Some(interrupt), std::ptr::null_mut()) };
            modules::install(&ctx);
            intrinsics::install(&ctx)
        })?;
        Ok(Self { context, control: control.clone() })
    }

    /// Runs `work` and then the jobs. Afterwards the sandbox may be doomed, even if this is `Ok`.
    pub(crate) fn turn<R>(
        &mut self,
        work: impl for<'js> FnOnce(&Ctx<'js>, &Realm<'js>) -> rquickjs::Result<R>,
    ) -> Result<R, Problem> {
        let turn = |ctx: Ctx<'_>| {
            let realm = realm(&ctx);
            realm.stack.bound(&ctx, || run(&ctx, &realm, work))
        };
        let result = self.context.with(turn);
        if result.is_err() {
            self.control.fail(Problem::error("panic", "plugfold's native code panicked while running this plugin"));
        }
        result.ok().filter(|_| self.control.end.get().is_none()).unwrap_or_else(|| Err(self.control.refusal()))
    }
}

fn run<'js, R>(
    ctx: &Ctx<'js>,
    realm: &Realm<'js>,
    work: impl FnOnce(&Ctx<'js>, &Realm<'js>) -> rquickjs::Result<R>,
) -> Result<R, Problem> {
    let control = &realm.control;
    crate::handle::free_released(realm);
    let mut stopped_at = None;
    let mut explain = |error| {
        if !control.stopping() {
            return errors::problem(ctx, error);
        }
        stopped_at = stop_location(ctx, realm);
        control.refusal()
    };
    let result = work(ctx, realm).map_err(&mut explain);
    if let Err(error) = drain(ctx, realm) {
        explain(error);
    }
    realm.modules.end_turn();
    realm.timers.borrow_mut().epoch = None;
    let Some(timeout) = control.end_turn() else {
        wake_awaiting(realm);
        return result;
    };
    let timeout = timeout.at(stopped_at);
    realm.rejected.take();
    // Anything else in progress may have been what was cut short, and would then never end.
    if control.calls() != 1 || ffi::has_jobs(ctx) || !realm.ticks.borrow().is_empty() {
        control.fail(timeout.clone());
    }
    for (_, waiter) in realm.awaited.take() {
        let _ = waiter.send(Some(timeout.clone()));
    }
    Err(timeout)
}

/// Calls the listener that stands for `process.on("exit")`, once.
pub(crate) fn announce_exit<'js>(ctx: &Ctx<'js>, realm: &Realm<'js>) -> rquickjs::Result<()> {
    realm.on_exit.take().map_or(Ok(()), |listener| listener.call(()).or_else(|error| uncaught(ctx, realm, error)))
}

/// Runs ticks and promise jobs until there are none, and reports what they left uncaught.
/// Fails only if the turn is being stopped.
pub(crate) fn drain<'js>(ctx: &Ctx<'js>, realm: &Realm<'js>) -> rquickjs::Result<()> {
    let survive = |error| uncaught(ctx, realm, error);
    while !realm.control.stopping() {
        let tick = realm.ticks.borrow_mut().pop_front();
        if let Some(tick) = tick {
            tick.call(()).or_else(survive)?;
        } else if ffi::has_jobs(ctx) {
            while !realm.control.stopping() && ffi::run_job(ctx).or_else(|error| survive(error).map(|()| true))? {}
        } else if realm.rejected.borrow().is_empty() {
            break;
        } else {
            let mut rejected: Vec<_> = realm.rejected.take().into_values().collect();
            rejected.sort_unstable_by_key(|(rank, _)| *rank);
            for (_, promise) in rejected {
                let _ = promise.result::<Value>();
                report_stray(ctx, realm, ctx.catch(), Some(promise))?;
            }
        }
    }
    Ok(())
}

/// Reports an error that has no caller to go to. Fails only if the turn is being stopped.
pub(crate) fn uncaught<'js>(ctx: &Ctx<'js>, realm: &Realm<'js>, error: Error) -> rquickjs::Result<()> {
    if realm.control.stopping() { Err(error) } else { report_stray(ctx, realm, errors::caught(ctx, error), None) }
}

fn report_stray<'js>(
    ctx: &Ctx<'js>,
    realm: &Realm<'js>,
    mut thrown: Value<'js>,
    promise: Option<Promise<'js>>,
) -> rquickjs::Result<()> {
    let (origin, code, words) = match promise {
        Some(_) => ("unhandledRejection", "unhandled-rejection", "unhandled rejection"),
        None => ("uncaughtException", "uncaught-exception", "uncaught exception"),
    };
    let listener = realm.on_uncaught.borrow().clone();
    match listener.map(|listener| listener.call::<_, Value>((thrown.clone(), origin, promise))) {
        Some(Ok(handled)) if handled.as_bool() == Some(true) => return Ok(()),
        Some(Err(error)) if realm.control.stopping() => return Err(error),
        Some(Err(error)) => thrown = errors::caught(ctx, error),
        _ => {}
    }
    let problem = errors::describe(&thrown);
    realm.control.report(Problem { code: code.into(), message: format!("{words}: {}", problem.message), ..problem });
    Ok(())
}

fn wake_awaiting(realm: &Realm<'_>) {
    let mut awaited = realm.awaited.borrow_mut();
    let over =
        awaited.extract_if(.., |(promise, waiter)| promise.state() != PromiseState::Pending || waiter.is_closed());
    for (_, waiter) in over {
        let _ = waiter.send(None);
    }
}

/// Where the pending exception was thrown, found without running any of the plugin's code.
fn stop_location<'js>(ctx: &Ctx<'js>, realm: &Realm<'js>) -> Option<Location> {
    let thrown = ctx.catch();
    realm.stack.restore(ctx);
    let location = errors::thrown_at(&thrown);
    realm.stack.deny();
    location
}

fn track_rejection<'js>(ctx: Ctx<'js>, promise: Value<'js>, _reason: Value<'js>, handled: bool) {
    let realm = realm(&ctx);
    if handled {
        realm.forget_rejection(&promise);
    } else if let Some(promise) = promise.into_promise() {
        realm.rejections.update(|count| count + 1);
        realm.rejected.borrow_mut().insert(ffi::address(&promise), (realm.rejections.get(), promise));
    }
}

/// A promise's executor swallows the interrupt, so [`crate::interrupted`] also takes the stack away:
/// from then on every call fails.
unsafe extern "C" fn interrupt(ctx: *mut qjs::JSContext, _: *mut std::ffi::c_void) -> std::ffi::c_int {
    // SAFETY: QuickJS passes the running context, whose lock this thread holds.
    NonNull::new(ctx).is_some_and(|ctx| crate::interrupted(&unsafe { Ctx::from_raw(ctx) })).into()
}
