//! Safe forms of the QuickJS calls that rquickjs lacks, or wraps in a way that does not suit.

use std::{
    ffi::CString,
    panic::{AssertUnwindSafe, catch_unwind},
    ptr::NonNull,
};

use rquickjs::{Ctx, Error, Exception, Object, Result, Value, qjs};

pub(crate) fn raw(ctx: &Ctx<'_>) -> *mut qjs::JSContext {
    ctx.as_raw().as_ptr()
}

pub(crate) fn runtime(ctx: &Ctx<'_>) -> *mut qjs::JSRuntime {
    // SAFETY: the context is alive.
    unsafe { qjs::JS_GetRuntime(raw(ctx)) }
}

/// Takes over the result of a QuickJS call.
///
/// # Safety
/// `value` must be an owned value of `ctx`, or the exception marker.
pub(crate) unsafe fn own<'js>(ctx: &Ctx<'js>, value: qjs::JSValue) -> Result<Value<'js>> {
    // SAFETY: as the caller promises.
    unsafe { if qjs::JS_IsException(value) { Err(Error::Exception) } else { Ok(Value::from_raw(ctx.clone(), value)) } }
}

/// A new reference to `value`, for a QuickJS call that consumes one.
pub(crate) fn give(value: &Value<'_>) -> qjs::JSValue {
    // SAFETY: the value is alive in its own context.
    unsafe { qjs::JS_DupValue(raw(value.ctx()), value.as_raw()) }
}

/// Runs the body of a function that QuickJS calls. `None` means that an exception is pending.
///
/// # Safety
/// `ctx` must be the context that QuickJS passed.
pub(crate) unsafe fn callback<R>(ctx: *mut qjs::JSContext, body: impl FnOnce(&Ctx<'_>) -> Result<R>) -> Option<R> {
    // SAFETY: QuickJS calls back only while the sandbox's lock is held.
    let ctx = unsafe { Ctx::from_raw(NonNull::new(ctx)?) };
    crate::realm::realm(&ctx).limit_stack(&ctx);
    match catch_unwind(AssertUnwindSafe(|| body(&ctx))) {
        Ok(Ok(result)) => return Some(result),
        Ok(Err(Error::Exception)) => {}
        Ok(Err(error)) => drop(Exception::throw_message(&ctx, &error.to_string())),
        Err(_) => drop(Exception::throw_internal(&ctx, "plugfold's native code panicked")),
    }
    None
}

/// Compiles without running. Unlike rquickjs's `eval`, it leaves the stack limit where it is.
pub(crate) fn compile<'js>(ctx: &Ctx<'js>, name: &str, mut source: String, module: bool) -> Result<Value<'js>> {
    let (name, length) = (CString::new(name)?, source.len());
    source.push('\0');
    let kind = if module { qjs::JS_EVAL_TYPE_MODULE } else { qjs::JS_EVAL_TYPE_GLOBAL };
    let flags = (kind | qjs::JS_EVAL_FLAG_COMPILE_ONLY) as i32;
    // SAFETY: both strings end in a zero byte and outlive the call.
    unsafe { own(ctx, qjs::JS_Eval(raw(ctx), source.as_ptr().cast(), length as _, name.as_ptr(), flags)) }
}

/// Runs what [`compile`] or [`read_bytecode`] gave. A module gives a promise.
pub(crate) fn evaluate<'js>(compiled: &Value<'js>) -> Result<Value<'js>> {
    // SAFETY: the call consumes the reference made for it, and checks the value's type.
    unsafe { own(compiled.ctx(), qjs::JS_EvalFunction(raw(compiled.ctx()), give(compiled))) }
}

pub(crate) fn write_bytecode(compiled: &Value<'_>, keep_source: bool) -> Result<Vec<u8>> {
    let flags = qjs::JS_WRITE_OBJ_BYTECODE | if keep_source { 0 } else { qjs::JS_WRITE_OBJ_STRIP_SOURCE };
    let (ctx, mut length) = (raw(compiled.ctx()), 0);
    // SAFETY: QuickJS returns null or a buffer of `length` bytes, which is copied before it is freed.
    unsafe {
        let buffer = qjs::JS_WriteObject(ctx, &mut length, compiled.as_raw(), flags as i32);
        if buffer.is_null() {
            return Err(Error::Exception);
        }
        let bytes = std::slice::from_raw_parts(buffer, length as usize).to_vec();
        qjs::js_free(ctx, buffer.cast());
        Ok(bytes)
    }
}

/// # Safety
/// `bytes` must have come from [`write_bytecode`] in this version of QuickJS.
pub(crate) unsafe fn read_bytecode<'js>(ctx: &Ctx<'js>, bytes: &[u8]) -> Result<Value<'js>> {
    let flags = qjs::JS_READ_OBJ_BYTECODE as i32;
    // SAFETY: as the caller promises. QuickJS copies what it keeps.
    unsafe { own(ctx, qjs::JS_ReadObject(raw(ctx), bytes.as_ptr(), bytes.len() as _, flags)) }
}

/// Like `Value::as_object`, without the six calls that it makes to learn which kind of object this is.
#[inline]
pub fn as_object<'a, 'js>(value: &'a Value<'js>) -> Option<&'a Object<'js>> {
    // SAFETY: every value with the tag of an object is one.
    value.is_object().then(|| unsafe { value.ref_object() })
}

/// What identifies an object for as long as it lives.
pub(crate) fn address(object: &Value<'_>) -> usize {
    // SAFETY: this only reads the value's payload.
    unsafe { qjs::JS_VALUE_GET_PTR(object.as_raw()) as usize }
}

/// The engine's own name for an object's kind, which no script can change.
pub(crate) fn class_name(object: &Value<'_>) -> Result<String> {
    let ctx = object.ctx();
    // SAFETY: the object is alive, and the atom that is returned is freed once.
    unsafe {
        let atom = qjs::JS_GetClassName(runtime(ctx), qjs::JS_GetClassID(object.as_raw()));
        take_atom(ctx, atom).map(Option::unwrap_or_default)
    }
}

/// The text of an atom, which this frees.
///
/// # Safety
/// `atom` must be null or an owned atom of `ctx`.
pub(crate) unsafe fn take_atom(ctx: &Ctx<'_>, atom: qjs::JSAtom) -> Result<Option<String>> {
    if atom == 0 {
        return Ok(None);
    }
    // SAFETY: as the caller promises.
    unsafe {
        let text = own(ctx, qjs::JS_AtomToString(raw(ctx), atom));
        qjs::JS_FreeAtom(raw(ctx), atom);
        text?.get()
    }
}

/// Keeps a promise's rejection from being reported as stray.
pub(crate) fn mark_handled(promise: &Value<'_>) {
    // SAFETY: the value is alive, and QuickJS checks that it is a promise.
    unsafe { qjs::JS_PromiseMarkAsHandled(raw(promise.ctx()), promise.as_raw()) };
    crate::realm::realm(promise.ctx()).forget_rejection(promise);
}

/// Runs one promise job. `Ok(false)` means that there was none.
pub(crate) fn run_job(ctx: &Ctx<'_>) -> Result<bool> {
    let mut context = std::ptr::null_mut();
    // SAFETY: the runtime is alive and locked.
    match unsafe { qjs::JS_ExecutePendingJob(runtime(ctx), &mut context) } {
        ..0 => Err(Error::Exception),
        ran => Ok(ran > 0),
    }
}

pub(crate) fn has_jobs(ctx: &Ctx<'_>) -> bool {
    // SAFETY: the runtime is alive and locked.
    unsafe { qjs::JS_IsJobPending(runtime(ctx)) }
}
