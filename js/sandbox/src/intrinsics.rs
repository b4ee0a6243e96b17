//! What is changed in a new context before any plugin sees it. Every sandbox pays for this, so
//! anything that can wait is a lazy global instead.

use std::ffi::c_int;

use rquickjs::{
    Ctx, Error, Function, IntoJs, Object, Result, Value,
    function::{FuncArg, Opt, This},
    object::Property,
    qjs,
};

use crate::{errors, ffi, layer::native, modules, realm::realm};

/// Standard functions as they were before a plugin or this module could replace them.
pub(crate) struct Originals<'js> {
    pub(crate) object_prototype: Object<'js>,
    pub(crate) is_array: Function<'js>,
    pub(crate) date: Function<'js>,
    pub(crate) weak_ref: Function<'js>,
    pub(crate) get_stack: Function<'js>,
    set_stack: Function<'js>,
    pub(crate) capture_stack: Function<'js>,
}

impl<'js> Originals<'js> {
    pub(crate) fn take(ctx: &Ctx<'js>) -> Result<Self> {
        let global = |name| ctx.globals().get::<_, Object>(name);
        let describe: Function = global("Object")?.get("getOwnPropertyDescriptor")?;
        let stack: Object = describe.call((global("Error")?.get::<_, Object>("prototype")?, "stack"))?;
        Ok(Self {
            object_prototype: global("Object")?.get("prototype")?,
            is_array: global("Array")?.get("isArray")?,
            date: ctx.globals().get("Date")?,
            weak_ref: ctx.globals().get("WeakRef")?,
            get_stack: stack.get("get")?,
            set_stack: stack.get("set")?,
            capture_stack: global("Error")?.get("captureStackTrace")?,
        })
    }
}

pub(crate) fn install<'js>(ctx: &Ctx<'js>) -> Result<()> {
    let (realm, globals) = (realm(ctx), ctx.globals());
    define(&globals, "global", globals.clone())?;
    define(&globals, "self", globals.clone())?;
    define(&globals.get("Math")?, "random", native(ctx, Some(("Math", "random")), fastrand::f64)?)?;

    let error: Object = globals.get("Error")?;
    let get_stack = native(ctx, None, errors::stack)?;
    accessor(&error.get("prototype")?, "stack", &get_stack, &realm.originals.set_stack)?;
    let capture = |this: FuncArg<Value<'js>>, target: Object<'js>, above: Opt<Value<'js>>| {
        errors::capture(target, above.0.filter(Value::is_function).unwrap_or(this.0))
    };
    define(&error, "captureStackTrace", native(ctx, None, capture)?)?;

    // Members come first, while their holders are still the standard objects.
    let lazy = &realm.host.0.layers.globals;
    for members in [true, false] {
        for (index, global) in (0..).zip(lazy).filter(|(_, global)| global.name.contains('.') == members) {
            let mut path = global.name.split('.');
            let name = path.next_back().unwrap_or_default();
            let holder = path.try_fold(globals.clone(), |holder, step| holder.get::<_, Object>(step))?;
            // SAFETY: QuickJS copies the one value of data, and returns an owned function.
            let function = unsafe {
                let data = &mut holder.as_raw();
                ffi::own(ctx, qjs::JS_NewCFunctionData(ffi::raw(ctx), Some(lazy_global), 0, index, 1, data))?
            };
            accessor(&holder, name, &function, &function)?;
        }
    }
    Ok(())
}

/// Both the getter and the setter of a lazy global. Either replaces itself with a plain property.
unsafe extern "C" fn lazy_global(
    ctx: *mut qjs::JSContext,
    this: qjs::JSValue,
    count: c_int,
    arguments: *mut qjs::JSValue,
    index: c_int,
    data: *mut qjs::JSValue,
) -> qjs::JSValue {
    let body = |ctx: &Ctx<'_>| {
        // SAFETY: QuickJS lends `this`, `count` arguments, and the holder that `install` stored.
        let borrow = |value| unsafe { ffi::own(ctx, qjs::JS_DupValue(ffi::raw(ctx), value)) };
        // SAFETY: as above.
        let (holder, assigned) = unsafe { (*data, (count > 0).then(|| *arguments)) };
        let assigned = assigned.map(borrow).transpose()?.map(|value| Ok::<_, Error>((This(borrow(this)?), value)));
        Ok(ffi::give(&materialise(&borrow(holder)?.get()?, index as usize, assigned.transpose()?)?))
    };
    // SAFETY: the context is the one that QuickJS passed.
    unsafe { ffi::callback(ctx, body) }.unwrap_or(qjs::JS_EXCEPTION)
}

fn materialise<'js>(
    holder: &Object<'js>,
    index: usize,
    assigned: Option<(This<Value<'js>>, Value<'js>)>,
) -> Result<Value<'js>> {
    let realm = realm(holder.ctx());
    let global = &realm.host.0.layers.globals[index];
    let name = global.name.rsplit('.').next().unwrap_or_default();
    if let Some((This(receiver), value)) = assigned {
        define(receiver.as_object().unwrap_or(holder), name, value.clone())?;
        return Ok(value);
    }
    let exports = modules::require_layer_file(holder.ctx(), &global.file)?;
    let value = if global.export.is_empty() { exports } else { exports.get::<Object>()?.get(global.export)? };
    // A file that is still loading has not exported it yet.
    if !value.is_undefined() {
        define(holder, name, value.clone())?;
    }
    Ok(value)
}

fn define<'js>(holder: &Object<'js>, name: &str, value: impl IntoJs<'js>) -> Result<()> {
    holder.prop(name, Property::from(value.into_js(holder.ctx())?).writable().configurable())
}

fn accessor<'js>(holder: &Object<'js>, name: &str, get: &Value<'js>, set: &Value<'js>) -> Result<()> {
    let ctx = ffi::raw(holder.ctx());
    // SAFETY: all the values are alive, the call consumes the two references made for it, and the
    // atom is freed once.
    let status = unsafe {
        let (atom, flags) =
            (qjs::JS_NewAtomLen(ctx, name.as_ptr().cast(), name.len() as _), qjs::JS_PROP_CONFIGURABLE as c_int);
        let status = qjs::JS_DefinePropertyGetSet(ctx, holder.as_raw(), atom, ffi::give(get), ffi::give(set), flags);
        qjs::JS_FreeAtom(ctx, atom);
        status
    };
    if status < 0 { Err(Error::Exception) } else { Ok(()) }
}
