//! The merged V1 config, as `config` hooks and `GET /config` see it.

use std::{ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::same_json;
use crate::{Domain, Draft, Snapshot};

/// The domain of the merged config, keyed by top-level key.
#[derive(Clone, Copy, Debug, Default)]
pub struct Config;

/// A shared JSON value whose equality heeds the order of keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Json(Arc<Value>);

impl Domain for Config {
    const NAME: &'static str = "config";
    type Entry = Json;
    type Settings = ();

    fn fresh(_: &str, _: &mut Draft<Self>) -> Json {
        Json::default()
    }
}

impl Json {
    /// The value, copied first if it is shared.
    pub fn to_mut(&mut self) -> &mut Value {
        Arc::make_mut(&mut self.0)
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self(Arc::new(value))
    }
}

impl Deref for Json {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || same_json(self, other)
    }
}

impl Eq for Json {}

impl Snapshot {
    /// The merged config as one object.
    pub fn config(&self) -> Map<String, Value> {
        let fields = self.table(Config).iter().map(|(key, value)| (key.to_owned(), Value::clone(value))).collect();
        super::object::without_live(fields)
    }
}
