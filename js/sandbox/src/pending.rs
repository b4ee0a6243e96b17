//! Promises that native code settles.

use std::{collections::BTreeSet, panic::AssertUnwindSafe};

use futures_util::FutureExt;
use rquickjs::{Ctx, Function, IntoJs, Promise, Result, Value};

use crate::{
    Thrown, errors, executor, ffi,
    realm::{Realm, realm},
};

pub(crate) struct Pending<'js> {
    resolve: Function<'js>,
    reject: Function<'js>,
    /// Keeps the address, which is this entry's key, from being reused.
    _promise: Promise<'js>,
    op: (&'static str, &'static str),
    held: bool,
}

/// A promise of what `future` gives. The future runs on the [`executor`], and is dropped if the
/// sandbox ends first.
pub fn promise<'js, T>(
    ctx: &Ctx<'js>,
    future: impl Future<Output = std::result::Result<T, Thrown>> + Send + 'static,
) -> Result<Promise<'js>>
where
    T: for<'any> IntoJs<'any> + Send + 'static,
{
    let realm = realm(ctx);
    realm.control.heap.note();
    let (promise, resolve, reject) = ctx.promise()?;
    let key = ffi::address(&promise);
    let pending = Pending { resolve, reject, _promise: promise.clone(), op: realm.op.take(), held: true };
    realm.pending.borrow_mut().insert(key, pending);
    let (sandbox, gone) = (realm.sandbox.clone(), realm.control.gone.clone());
    executor().spawn(async move {
        let Some(outcome) = gone.run_until_cancelled(AssertUnwindSafe(future).catch_unwind()).await else { return };
        let outcome = outcome.unwrap_or_else(|_| Err(Thrown::new("plugfold's native code panicked")));
        if let Some(sandbox) = sandbox.upgrade() {
            // A failure here is a fault or a timeout, and either reaches those who wait for it.
            let _ = sandbox.enter(|ctx| settle(ctx, key, outcome)).await;
        }
    });
    Ok(promise)
}

fn settle<'js>(ctx: &Ctx<'js>, key: usize, outcome: std::result::Result<impl IntoJs<'js>, Thrown>) -> Result<()> {
    let Some(pending) = realm(ctx).pending.borrow_mut().remove(&key) else { return Ok(()) };
    match outcome.map_err(|thrown| thrown.throw(ctx)).and_then(|value| value.into_js(ctx)) {
        Ok(value) => pending.resolve.call((value,)),
        Err(error) => pending.reject.call((errors::caught(ctx, error),)),
    }
}

/// Sets whether a promise made by [`promise`] keeps a script running, like Node's `ref` and `unref`.
/// It does at first. Any other value is ignored.
pub fn hold(promise: &Value<'_>, held: bool) {
    if let Some(pending) = realm(promise.ctx()).pending.borrow_mut().get_mut(&ffi::address(promise)) {
        pending.held = held;
    }
}

pub(crate) fn held(realm: &Realm<'_>) -> usize {
    realm.timers.borrow().held() + realm.pending.borrow().values().filter(|pending| pending.held).count()
}

/// What the sandbox is waiting for, as the end of a sentence.
pub(crate) fn waiting_on(realm: &Realm<'_>) -> String {
    let name = |pending: &Pending<'_>| match pending.op {
        ("", _) => "the host".to_owned(),
        (table, op) => format!("{table}.{op}"),
    };
    let mut causes: BTreeSet<_> = realm.pending.borrow().values().filter(|pending| pending.held).map(name).collect();
    causes.extend((realm.timers.borrow().held() > 0).then(|| "a timer".to_owned()));
    if causes.is_empty() {
        return "it was waiting for a promise that nothing was going to settle".to_owned();
    }
    format!("it was waiting for {}", Vec::from_iter(causes).join(", "))
}
