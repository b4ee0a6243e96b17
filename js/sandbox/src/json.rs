//! JSON values to and from JavaScript, with no text in between.

use rquickjs::{Ctx, Error, Object, Result, Type, Value, atom::PredefinedAtom, function::This, qjs};
use serde_json::{Map, Number, Value as Json};

use crate::{Thrown, ffi, values::well_formed};

const MAX_DEPTH: usize = 128;
/// A few shared references can stand for more data than the host has memory.
const MAX_BYTES: usize = 256 << 20;

/// Builds the JavaScript form of a JSON value.
pub fn to_js<'js>(ctx: &Ctx<'js>, value: &Json) -> Result<Value<'js>> {
    to_js_with(ctx, value, &mut |_| Ok(None))
}

/// Like [`to_js`], but `revive` may supply the value for any object: the way back for what
/// [`from_js_with`] replaced.
pub fn to_js_with<'js>(
    ctx: &Ctx<'js>,
    value: &Json,
    revive: &mut impl FnMut(&Map<String, Json>) -> Result<Option<Value<'js>>>,
) -> Result<Value<'js>> {
    let (raw, flags) = (ffi::raw(ctx), qjs::JS_PROP_C_W_E as i32);
    let check = |status: i32| if status < 0 { Err(Error::Exception) } else { Ok(()) };
    Ok(match value {
        Json::Null => Value::new_null(ctx.clone()),
        Json::Bool(value) => Value::new_bool(ctx.clone(), *value),
        Json::Number(number) => Value::new_number(ctx.clone(), number.as_f64().unwrap_or(f64::NAN)),
        Json::String(text) => rquickjs::String::from_str(ctx.clone(), text)?.into_value(),
        Json::Array(items) => {
            let array = rquickjs::Array::new(ctx.clone())?.into_value();
            for (index, item) in (0..).zip(items) {
                let item = ffi::give(&to_js_with(ctx, item, revive)?);
                // SAFETY: the array is alive, and the call consumes the reference to the item.
                check(unsafe { qjs::JS_DefinePropertyValueUint32(raw, array.as_raw(), index, item, flags) })?;
            }
            array
        }
        Json::Object(fields) => {
            if let Some(revived) = revive(fields)? {
                return Ok(revived);
            }
            let object = Object::new(ctx.clone())?.into_value();
            for (name, field) in fields {
                let field = to_js_with(ctx, field, revive)?;
                // Defined, not assigned, so that a key named `__proto__` stays data.
                // SAFETY: the object is alive, the call consumes the field, and the atom is freed once.
                unsafe {
                    let atom = qjs::JS_NewAtomLen(raw, name.as_ptr().cast(), name.len() as _);
                    check(if atom == 0 { -1 } else { 0 })?;
                    let status = qjs::JS_DefinePropertyValue(raw, object.as_raw(), atom, ffi::give(&field), flags);
                    qjs::JS_FreeAtom(raw, atom);
                    check(status)?;
                }
            }
            object
        }
    })
}

/// What `JSON.stringify` would describe, with `null` for nothing at all.
///
/// Throws a `TypeError` that gives the path for a cycle or a BigInt, and a `RangeError` past 128
/// levels or 256 MiB. Half a surrogate pair becomes U+FFFD.
pub fn from_js(value: &Value<'_>) -> Result<Json> {
    from_js_with(value, &mut |_| Ok(None))
}

/// Like [`from_js`], but `replace` sees every function, and every object that is neither an array
/// nor plain, and may give the JSON to stand for it.
pub fn from_js_with<'js>(
    value: &Value<'js>,
    replace: &mut dyn FnMut(&Value<'js>) -> Result<Option<Json>>,
) -> Result<Json> {
    let ctx = value.ctx();
    let plain = value.is_object().then(|| crate::realm::realm(ctx).originals.object_prototype.clone());
    let mut reader = Reader { ctx, replace, plain, parents: Vec::new(), room: MAX_BYTES };
    match reader.read(value) {
        Ok(json) => Ok(json.unwrap_or_default()),
        Err(Failure::Thrown(error)) => Err(error),
        Err(Failure::Unfit(class, cause, path)) => {
            let mut message = format!("cannot pass {cause} to the host");
            if !path.is_empty() {
                message.push_str(", at ");
                message.extend(path.into_iter().rev().take(12));
            }
            Err(Thrown::new(message).class(class).throw(ctx))
        }
    }
}

struct Reader<'a, 'js> {
    ctx: &'a Ctx<'js>,
    replace: &'a mut dyn FnMut(&Value<'js>) -> Result<Option<Json>>,
    /// The prototype of plain objects, unless the value is a primitive.
    plain: Option<Object<'js>>,
    parents: Vec<usize>,
    room: usize,
}

enum Failure {
    Thrown(Error),
    /// The class of error, what was found, and the path to it, innermost step first.
    Unfit(&'static str, &'static str, Vec<String>),
}

type Read<T> = std::result::Result<T, Failure>;

impl<'js> Reader<'_, 'js> {
    fn read(&mut self, value: &Value<'js>) -> Read<Option<Json>> {
        let Some(object) = ffi::as_object(value) else { return self.primitive(value) };
        let array = value.is_array();
        let ordinary =
            array || (!value.is_proxy() && object.get_prototype().is_none_or(|it| Some(&it) == self.plain.as_ref()));
        if !ordinary && let Some(json) = (self.replace)(value)? {
            return Ok(Some(json));
        }
        if let Some(convert) = object.get::<_, Value>(PredefinedAtom::ToJSON)?.as_function() {
            let converted: Value = convert.call((This(value.clone()), ""))?;
            return match converted.as_object() {
                Some(object) => self.contents(object, false),
                None => self.primitive(&converted),
            };
        }
        self.contents(object, ordinary)
    }

    fn primitive(&mut self, value: &Value<'js>) -> Read<Option<Json>> {
        self.spend(size_of::<Json>())?;
        Ok(match value.type_of() {
            Type::Null => Some(Json::Null),
            Type::Bool => value.as_bool().map(Json::Bool),
            Type::Int => value.as_int().map(Json::from),
            Type::Float => value.as_float().map(number),
            Type::BigInt => return Err(Failure::Unfit("TypeError", "a BigInt", Vec::new())),
            _ => value.as_string().map(|text| self.text(text.clone())).transpose()?.map(Json::String),
        })
    }

    fn text(&mut self, string: rquickjs::String<'js>) -> Read<String> {
        let bytes = string.to_cstring()?;
        self.spend(bytes.len())?;
        Ok(well_formed(bytes.as_bytes()))
    }

    fn contents(&mut self, object: &Object<'js>, ordinary: bool) -> Read<Option<Json>> {
        let mut array = object.is_array();
        if !ordinary {
            if object.is_function() {
                return Ok(None);
            }
            array = crate::realm::realm(self.ctx).originals.is_array.call((object.clone(),))?;
            if matches!(ffi::class_name(object)?.as_str(), "Number" | "String" | "Boolean") {
                return self.primitive(&object.get::<_, rquickjs::Function>("valueOf")?.call((This(object.clone()),))?);
            }
        }
        let address = ffi::address(object);
        if self.parents.contains(&address) {
            return Err(Failure::Unfit("TypeError", "a circular structure", Vec::new()));
        }
        if self.parents.len() == MAX_DEPTH {
            return Err(Failure::Unfit("RangeError", "a value nested more than 128 deep", Vec::new()));
        }
        self.spend(size_of::<Json>())?;
        self.parents.push(address);
        let json = if array { self.items(object) } else { self.fields(object) }?;
        self.parents.pop();
        Ok(Some(json))
    }

    fn items(&mut self, array: &Object<'js>) -> Read<Json> {
        let length = array.get::<_, f64>(PredefinedAtom::Length)? as u32;
        if length as usize > self.room / size_of::<Json>() {
            self.spend(usize::MAX)?;
        }
        let mut items = Vec::with_capacity(length.min(1024) as usize);
        for index in 0..length {
            let item = self.read(&array.get(index)?).map_err(|failure| failure.under(format!("[{index}]")))?;
            items.push(item.unwrap_or_default());
        }
        Ok(Json::Array(items))
    }

    fn fields(&mut self, object: &Object<'js>) -> Read<Json> {
        let keys = object.keys::<rquickjs::Atom>();
        let mut fields = Map::with_capacity(keys.len());
        for key in keys {
            let key = key?;
            let name = self.text(key.to_js_string()?)?;
            if let Some(field) = self.read(&object.get(key)?).map_err(|failure| failure.under(format!(".{name}")))? {
                fields.insert(name, field);
            }
        }
        Ok(Json::Object(fields))
    }

    fn spend(&mut self, bytes: usize) -> Read<()> {
        let too_large = || Failure::Unfit("RangeError", "a value larger than 256 MiB", Vec::new());
        self.room = self.room.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

/// Whole numbers become integers, as they would by way of text.
fn number(value: f64) -> Json {
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        return Json::from(value as i64);
    }
    Number::from_f64(value).map_or(Json::Null, Json::Number)
}

impl Failure {
    fn under(mut self, step: String) -> Self {
        if let Self::Unfit(_, _, path) = &mut self {
            path.push(step);
        }
        self
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Thrown(error)
    }
}
