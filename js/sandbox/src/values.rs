//! Argument, result and error types for native functions.

use std::{fmt, io, ops::Deref};

use rquickjs::{
    ArrayBuffer, Coerced, Ctx, Error, FromJs, IntoJs, Object, Result, TypedArray, Value, function::Constructor, qjs,
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{ffi, json};

/// An error for JavaScript, made without a context: return it from a [`promise`](crate::promise)'s
/// future, or [`throw`](Self::throw) it.
#[derive(Clone, Debug)]
pub struct Thrown {
    class: &'static str,
    message: String,
    fields: Vec<(&'static str, serde_json::Value)>,
}

impl Thrown {
    /// A plain `Error`.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { class: "Error", message: message.to_string(), fields: Vec::new() }
    }

    /// A `TypeError`.
    pub fn type_error(message: impl fmt::Display) -> Self {
        Self::new(message).class("TypeError")
    }

    /// A `RangeError`.
    pub fn range_error(message: impl fmt::Display) -> Self {
        Self::new(message).class("RangeError")
    }

    /// Makes it with the global constructor of this name.
    #[must_use]
    pub fn class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    /// Sets its `code`.
    #[must_use]
    pub fn code(self, code: impl Into<String>) -> Self {
        self.with("code", code.into())
    }

    /// Sets any property, such as `name`, `path` or `syscall`.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl Into<serde_json::Value>) -> Self {
        self.fields.push((name, value.into()));
        self
    }

    /// Throws it. Return the result from the native function.
    pub fn throw(self, ctx: &Ctx<'_>) -> Error {
        self.into_js(ctx).map_or_else(|error| error, |value| ctx.throw(value))
    }
}

/// The error object, not thrown.
impl<'js> IntoJs<'js> for Thrown {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let error: Object = ctx.globals().get::<_, Constructor>(self.class)?.construct((self.message,))?;
        for (name, value) in &self.fields {
            error.set(*name, json::to_js(ctx, value)?)?;
        }
        Ok(error.into_value())
    }
}

/// Gives `code` and `errno` as Node does, and a message such as `ENOENT: no such file or directory`.
impl From<io::Error> for Thrown {
    fn from(error: io::Error) -> Self {
        let Some(number) = error.raw_os_error() else { return Self::new(error) };
        let errno = nix::errno::Errno::from_raw(number);
        let message = format!("{errno:?}: {}", errno.desc().to_lowercase());
        Self::new(message).code(format!("{errno:?}")).with("errno", -number)
    }
}

impl From<plugfold_core::Problem> for Thrown {
    fn from(problem: plugfold_core::Problem) -> Self {
        Self::new(&problem).code(problem.code)
    }
}

impl fmt::Display for Thrown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Thrown {}

/// A copy of an `ArrayBuffer` or of any view of one on the way in; a `Uint8Array` on the way out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    /// Lends `read` the bytes without copying them.
    ///
    /// # Safety
    /// `read` must not run JavaScript, which could free or resize them.
    pub unsafe fn borrow<R>(value: &Value<'_>, read: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        let wrong = || Error::new_from_js(value.type_name(), "ArrayBuffer or view");
        let object = value.as_object().ok_or_else(wrong)?;
        // SAFETY: these only look at the class of a live value.
        let (whole, view) = unsafe {
            let raw = value.as_raw();
            (qjs::JS_IsArrayBuffer(raw), qjs::JS_GetTypedArrayType(raw) >= 0 || qjs::JS_IsDataView(raw))
        };
        let (buffer, range) = match (whole, view) {
            (true, _) => (value.clone(), None),
            (_, true) => {
                let (start, length): (usize, usize) = (object.get("byteOffset")?, object.get("byteLength")?);
                (object.get("buffer")?, Some(start..start.saturating_add(length)))
            }
            _ => return Err(wrong()),
        };
        let Some(mut memory) = ArrayBuffer::from_value(buffer.clone()).and_then(|buffer| buffer.as_raw()) else {
            // A detached buffer reads as empty; asking for its memory has thrown.
            value.ctx().catch();
            return Ok(read(&mut []));
        };
        // SAFETY: `buffer` keeps the memory alive, and no JavaScript runs while it is lent.
        let memory = unsafe { memory.as_mut() };
        let range = range.unwrap_or(0..memory.len());
        Ok(read(memory.get_mut(range).ok_or_else(wrong)?))
    }
}

impl<'js> FromJs<'js> for Bytes {
    fn from_js(_: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        // SAFETY: copying runs no JavaScript.
        unsafe { Self::borrow(&value, |bytes| Self(bytes.to_vec())) }
    }
}

impl<'js> IntoJs<'js> for Bytes {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        // Copied into the sandbox's own heap, so that its memory limit counts them.
        // SAFETY: the pointer and length describe a live slice.
        let array = unsafe { qjs::JS_NewUint8ArrayCopy(ffi::raw(ctx), self.0.as_ptr(), self.0.len() as _) };
        // SAFETY: the call returned an owned value.
        unsafe { ffi::own(ctx, array) }.and_then(TypedArray::<u8>::from_value).map(TypedArray::into_value)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl From<bytes::Bytes> for Bytes {
    fn from(bytes: bytes::Bytes) -> Self {
        Self(bytes.into())
    }
}

/// Any value as `String(value)` gives it, with U+FFFD for half a surrogate pair, on which Rust's
/// `String` would fail.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text(pub String);

impl<'js> FromJs<'js> for Text {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let Coerced(string) = Coerced::<rquickjs::String>::from_js(ctx, value)?;
        Ok(Self(well_formed(string.to_cstring()?.as_bytes())))
    }
}

/// QuickJS writes a lone surrogate as three bytes, starting with 0xED, that UTF-8 forbids.
pub(crate) fn well_formed(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let mark = |invalid: &[u8]| if invalid.first() == Some(&0xED) { "\u{FFFD}" } else { "" };
    bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), mark(chunk.invalid())]).collect()
}

impl<'js> IntoJs<'js> for Text {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        self.0.into_js(ctx)
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Any serde type, converted as JSON would be but with no text in between.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Serde<T>(pub T);

impl<'js, T: DeserializeOwned> FromJs<'js> for Serde<T> {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        serde_json::from_value(json::from_js(&value)?).map(Self).map_err(|error| Thrown::type_error(error).throw(ctx))
    }
}

impl<'js, T: Serialize> IntoJs<'js> for Serde<T> {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        json::to_js(ctx, &serde_json::to_value(self.0).map_err(|error| Thrown::type_error(error).throw(ctx))?)
    }
}
