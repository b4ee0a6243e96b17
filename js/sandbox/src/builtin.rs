//! The layer that every sandbox has: `plugfold:host`, timers and clocks.

use std::{
    sync::LazyLock,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use rquickjs::{Ctx, Function, Object, Result, Value, qjs};

use crate::{Layer, Ops, Text, Thrown, engine, ffi, layer::native, modules, realm::realm, timers};

#[derive(rust_embed::Embed)]
#[folder = "ts"]
struct Files;

pub(crate) const HOST_FILE: &str = "plugfold:sandbox/host.ts";

pub(crate) const REGEXP_STATICS_FILE: &str = "plugfold:sandbox/regexp-statics.ts";

pub(crate) const CALL_SITES_FILE: &str = "plugfold:sandbox/call-sites.ts";

pub(crate) const LAYER: Layer = Layer {
    name: "sandbox",
    files: Files::get,
    modules: &[
        ("plugfold:host", "host.ts"),
        ("node:async_hooks", "async-hooks.ts"),
        ("node:perf_hooks", "perf-hooks.ts"),
        ("node:timers", "timers.ts"),
        ("node:timers/promises", "timers-promises.ts"),
    ],
    globals: &[
        ("Atomics.wait", "atomics.ts", "wait"),
        ("Date", "date.ts", ""),
        ("WeakRef", "weak-ref.ts", ""),
        ("clearImmediate", "timers.ts", "clearImmediate"),
        ("clearInterval", "timers.ts", "clearInterval"),
        ("clearTimeout", "timers.ts", "clearTimeout"),
        ("performance", "perf-hooks.ts", "performance"),
        ("reportError", "host.ts", "report"),
        ("setImmediate", "timers.ts", "setImmediate"),
        ("setInterval", "timers.ts", "setInterval"),
        ("setTimeout", "timers.ts", "setTimeout"),
    ],
    natives: &[
        ("host", host_ops),
        ("clock", clock_ops),
        ("timers", timers::ops),
        ("promises", promise_ops),
        ("weak", |ops| ops.value("WeakRef", realm(ops.ctx()).originals.weak_ref.clone())),
    ],
};

/// The function that `host.ts` is given to build every other table with.
pub(crate) fn natives<'js>(ctx: &Ctx<'js>) -> Result<Function<'js>> {
    native(ctx, None, |ctx: Ctx<'js>, name: String| -> Result<Object<'js>> {
        match realm(&ctx).host.0.layers.natives.get_key_value(name.as_str()) {
            Some((name, fill)) => Ops::build(&ctx, name, *fill),
            None => Err(Thrown::new(format!("no layer has native functions named \"{name}\"")).throw(&ctx)),
        }
    })
}

fn host_ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.value("plugin", crate::world(ops.ctx()).plugin.as_str())?;
    ops.pure("modules", |ctx: Ctx<'js>| realm(&ctx).host.supplied().0)?;
    ops.pure("hold", |promise: Value<'js>, held: bool| crate::hold(&promise, held))?;
    ops.pure("nextTick", |ctx: Ctx<'js>, tick: Function<'js>| realm(&ctx).ticks.borrow_mut().push_back(tick))?;
    ops.pure("onUncaught", |ctx: Ctx<'js>, listener: Function<'js>| {
        drop(realm(&ctx).on_uncaught.replace(Some(listener)))
    })?;
    ops.pure("onExit", |ctx: Ctx<'js>, listener: Function<'js>| drop(realm(&ctx).on_exit.replace(Some(listener))))?;
    ops.pure("createRequire", |ctx: Ctx<'js>, file: Text| modules::create_require(&ctx, &file))?;
    ops.sync("importFrom", |ctx: Ctx<'js>, file: Text, specifier: Text| modules::import(&ctx, &specifier, &file))?;
    ops.sync("report", |ctx: Ctx<'js>, error: Value<'js>| engine::uncaught(&ctx, &realm(&ctx), ctx.throw(error)))?;
    ops.sync("exit", |ctx: Ctx<'js>, code: i32| Err::<(), _>(crate::exit(&ctx, code)))
}

fn promise_ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.pure("watch", |ctx: Ctx<'js>, created: Function<'js>, fulfilled: Function<'js>| {
        realm(&ctx).promise_hooks.replace(Some([created, fulfilled]));
        // SAFETY: the runtime is locked, and the hook needs no opaque pointer.
        unsafe { qjs::JS_SetPromiseHook(ffi::runtime(&ctx), Some(promise_hook), std::ptr::null_mut()) };
    })
}

unsafe extern "C" fn promise_hook(
    ctx: *mut qjs::JSContext,
    event: qjs::JSPromiseHookType,
    promise: qjs::JSValue,
    _parent: qjs::JSValue,
    _: *mut std::ffi::c_void,
) {
    let events = [qjs::JSPromiseHookType_JS_PROMISE_HOOK_INIT, qjs::JSPromiseHookType_JS_PROMISE_HOOK_RESOLVE];
    let Some(index) = events.iter().position(|known| *known == event) else { return };
    // SAFETY: QuickJS passes the running context, and lends the promise.
    unsafe {
        ffi::callback(ctx, |ctx| {
            let (hooks, promise) =
                (realm(ctx).promise_hooks.borrow().clone(), ffi::own(ctx, qjs::JS_DupValue(ffi::raw(ctx), promise))?);
            // QuickJS takes no failure from a hook. One that is being stopped is stopped again soon.
            if hooks.is_some_and(|hooks| hooks[index].call::<_, ()>((promise,)).is_err()) {
                ctx.catch();
            }
            Ok(())
        });
    }
}

fn clock_ops(ops: &mut Ops<'_>) -> Result<()> {
    static ORIGIN: LazyLock<(Instant, f64)> = LazyLock::new(|| (Instant::now(), since_epoch()));
    fn since_epoch() -> f64 {
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64() * 1e3
    }
    ops.value("Date", realm(ops.ctx()).originals.date.clone())?;
    ops.value("origin", ORIGIN.1)?;
    ops.sync("sleep", |ctx: Ctx<'_>, milliseconds: f64| {
        let (began, length) =
            (Instant::now(), Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or(Duration::MAX));
        while let Some(left) = length.checked_sub(began.elapsed()).filter(|_| !crate::interrupted(&ctx)) {
            crate::blocking(|| std::thread::sleep(left.min(Duration::from_millis(50))));
        }
    })?;
    ops.sync("now", || since_epoch().floor())?;
    ops.sync("elapsed", || ORIGIN.0.elapsed().as_secs_f64() * 1e3)
}
