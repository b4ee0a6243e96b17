//! A shared JSON object whose equality heeds the order of keys.

use std::{
    fmt,
    ops::Deref,
    sync::{Arc, LazyLock},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Map, Value};

type Fields = Map<String, Value>;

/// A JSON object that is shared when cloned and allocates nothing when empty. Read it as a
/// [`serde_json::Map`].
///
/// Two objects are equal only if their keys are in the same order, since plugins can see it.
/// A JavaScript function inside one is the marker `{"$live": id}`.
#[derive(Clone, Default)]
pub struct Object(Option<Arc<Fields>>);

impl Object {
    /// The only key of a marker that stands for a value inside a sandbox.
    pub const LIVE: &'static str = "$live";

    /// Whether there are no fields.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether both are the same allocation, or both empty.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        std::ptr::eq::<Fields>(&**self, &**other)
    }

    /// The field `key`, if it is a string.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.as_ref()?.get(key)?.as_str()
    }

    /// Sets a field. One that exists keeps its place.
    pub fn insert(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        Arc::make_mut(self.0.get_or_insert_default()).insert(key.into(), value.into());
    }

    /// Removes a field, keeping the order of the others.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let fields = Arc::make_mut(self.0.as_mut().filter(|fields| fields.contains_key(key))?);
        let removed = fields.shift_remove(key);
        self.0.take_if(|fields| fields.is_empty());
        removed
    }

    /// Lays the fields of `other` over these, one level deep.
    pub fn merge(&mut self, other: &Self) {
        if self.is_empty() {
            self.clone_from(other);
        } else {
            other.iter().for_each(|(key, value)| self.insert(key, value.clone()));
        }
    }

    /// Drops every live marker, as `JSON.stringify` drops functions.
    pub(super) fn drop_live(&mut self) {
        if self.0.as_ref().is_some_and(|fields| fields.values().any(holds_live)) {
            *self = without_live(Fields::clone(self)).into();
        }
    }

    /// Reads an object whose values must all be strings.
    pub(super) fn headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let headers = Self::deserialize(deserializer)?;
        match headers.iter().find(|(_, value)| !value.is_string()) {
            Some((name, _)) => Err(D::Error::custom(format_args!("the header {name:?} must be a string"))),
            None => Ok(headers),
        }
    }
}

/// Whether two values are equal, with the keys of every object in the same order.
pub fn same_json(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => same_fields(a, b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b)),
        _ => a == b,
    }
}

fn same_fields(a: &Fields, b: &Fields) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && same_json(a.1, b.1))
}

fn is_live(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| fields.len() == 1 && fields.keys().all(|key| key == Object::LIVE))
}

fn holds_live(value: &Value) -> bool {
    match value {
        Value::Object(fields) => is_live(value) || fields.values().any(holds_live),
        Value::Array(items) => items.iter().any(holds_live),
        _ => false,
    }
}

pub(super) fn without_live(mut fields: Fields) -> Fields {
    fields.retain(|_, value| !is_live(value));
    fields.values_mut().for_each(drop_live_inside);
    fields
}

fn drop_live_inside(value: &mut Value) {
    match value {
        // Only an array item gets here as a marker, and the later items must keep their indexes.
        marker if is_live(marker) => *marker = Value::Null,
        Value::Object(fields) => *fields = without_live(std::mem::take(fields)),
        Value::Array(items) => items.iter_mut().for_each(drop_live_inside),
        _ => {}
    }
}

impl Deref for Object {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        static EMPTY: LazyLock<Fields> = LazyLock::new(Fields::new);
        self.0.as_deref().unwrap_or_else(|| &EMPTY)
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Some(a), Some(b)) => Arc::ptr_eq(a, b) || same_fields(a, b),
            (a, b) => a.is_none() && b.is_none(),
        }
    }
}

impl Eq for Object {}

impl From<Fields> for Object {
    fn from(fields: Fields) -> Self {
        Self((!fields.is_empty()).then(|| Arc::new(fields)))
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Object(object.0.map(Arc::unwrap_or_clone).unwrap_or_default())
    }
}

impl<K: Into<String>, V: Into<Value>> FromIterator<(K, V)> for Object {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(fields: I) -> Self {
        fields.into_iter().map(|(key, value)| (key.into(), value.into())).collect::<Fields>().into()
    }
}

/// Shows no values, since they hold keys.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.keys()).finish()
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Fields::deserialize(deserializer).map(Self::from)
    }
}
