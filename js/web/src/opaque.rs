//! How Rust values and failures cross into JavaScript.

use std::{any::Any, ops::Deref, sync::Arc};

use plugfold_sandbox::Thrown;
use rquickjs::{
    Class, Ctx, Error, FromJs, IntoJs, JsLifetime, Result, Value,
    class::{JsClass, Readable, Trace, Tracer},
    function::Constructor,
};

/// The most that one native call gathers for JavaScript. No sandbox has room for more by default.
pub(crate) const LARGEST: usize = 512 << 20;

/// A Rust value that JavaScript holds but cannot look into. It is dropped when nothing refers to
/// it any more, which is with its sandbox at the latest.
pub(crate) struct Opaque<T>(pub(crate) Arc<T>);

/// A result that throws when it is returned to JavaScript, for functions that have no context.
pub(crate) struct Fallible<T>(pub(crate) Outcome<T>);

pub(crate) type Outcome<T> = std::result::Result<T, Thrown>;

/// A zeroed buffer of a length that JavaScript chose.
pub(crate) fn zeroed(length: usize) -> Outcome<Vec<u8>> {
    if length > LARGEST { Err(too_large(LARGEST)) } else { Ok(vec![0; length]) }
}

pub(crate) fn too_large(limit: usize) -> Thrown {
    Thrown::range_error(format!("Cannot create a Buffer larger than {limit} bytes")).code("ERR_BUFFER_TOO_LARGE")
}

struct Erased(Arc<dyn Any + Send + Sync>);

impl<T> Opaque<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Deref for Opaque<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'js, T: Any + Send + Sync> IntoJs<'js> for Opaque<T> {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        Class::instance(ctx.clone(), Erased(self.0)).map(Class::into_value)
    }
}

impl<'js, T: Any + Send + Sync> FromJs<'js> for Opaque<T> {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let erased = Class::<Erased>::from_js(ctx, value)?.borrow().0.clone();
        erased.downcast().map(Self).map_err(|_| Error::new_from_js("object", std::any::type_name::<T>()))
    }
}

impl<'js, T: IntoJs<'js>> IntoJs<'js> for Fallible<T> {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        self.0.map_err(|thrown| thrown.throw(ctx))?.into_js(ctx)
    }
}

impl<'js> JsClass<'js> for Erased {
    const NAME: &'static str = "Native";
    type Mutable = Readable;

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }
}

impl<'js> Trace<'js> for Erased {
    fn trace<'a>(&self, _: Tracer<'a, 'js>) {}
}

// SAFETY: the type has no JavaScript lifetime to replace.
unsafe impl JsLifetime<'_> for Erased {
    type Changed<'to> = Erased;
}

/// Builds a JavaScript object from `"name" => value` pairs, as a `Result<Value>`.
macro_rules! record {
    ($ctx:expr, $($name:literal => $value:expr),* $(,)?) => {{
        let object = rquickjs::Object::new($ctx.clone())?;
        $(object.set($name, $value)?;)*
        rquickjs::Result::Ok(object.into_value())
    }};
}
pub(crate) use record;
