//! The JSON files in the state folder, which several processes share.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use plugfold_core::{BoxError, Location, Problem};
use plugfold_io::file::{self, Access};
use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

/// Edits a file's object under its lock, and replaces the file atomically. One that cannot be read is left alone.
pub(super) fn update<T>(path: &Path, edit: impl FnOnce(&mut Object) -> T) -> Result<T, Problem> {
    let mut result = None;
    let written = file::update::<BoxError>(path, Access::Private, |old| {
        let mut object = parse(path, old)?;
        result = Some(edit(&mut object));
        Ok(Some(serde_json::to_vec_pretty(&object)?))
    });
    written.and_then(|()| result.ok_or_else(|| "it was not read".into())).map_err(|error| unusable(path, error))
}

pub(super) fn read(path: &Path) -> Result<Object, Problem> {
    parse(path, file::read(path).map_err(|error| unusable(path, error.into()))?)
}

fn parse(path: &Path, bytes: Option<Vec<u8>>) -> Result<Object, Problem> {
    let Some(bytes) = bytes.filter(|bytes| !bytes.trim_ascii().is_empty()) else { return Ok(Object::new()) };
    file::json(&bytes).map_err(|error| {
        let problem = Problem::error("tui-state", format_args!("this is not a JSON object: {error}"));
        problem.at(Location::line(path, error.line() as u32)).help("mend or delete it; until then it is not written to")
    })
}

fn unusable(path: &Path, error: BoxError) -> Problem {
    Problem::from_error("tui-state", error).at(Location::file(path))
}

/// `kv.json`. A write acts at once, and reaches the file soon after.
pub(super) struct Kv {
    path: PathBuf,
    state: Mutex<State>,
    /// Held while saving, so that edits reach the file in order.
    saving: tokio::sync::Mutex<()>,
}

struct State {
    values: Object,
    /// Only these are laid over the file, so that what another process has written meanwhile stays.
    unsaved: Vec<Edit>,
}

#[derive(Clone)]
struct Edit {
    key: String,
    /// Set if only this field of the key's object changes.
    field: Option<String>,
    value: Value,
}

impl Kv {
    pub fn new(path: PathBuf, values: Object) -> Arc<Self> {
        Arc::new(Self { path, state: Mutex::new(State { values, unsaved: Vec::new() }), saving: Default::default() })
    }

    pub fn get(&self, key: &str) -> Value {
        self.state.lock().values.get(key).cloned().unwrap_or_default()
    }

    /// Sets a key, or one field of it; null removes a key. Says whether a [`save`](Self::save) must be started.
    pub fn set(&self, key: &str, field: Option<&str>, value: Value) -> bool {
        let (edit, mut state) = (Edit { key: key.into(), field: field.map(Into::into), value }, self.state.lock());
        let idle = state.unsaved.is_empty();
        edit.clone().apply(&mut state.values);
        state.unsaved.retain(|old| old.key != edit.key || (edit.field.is_some() && old.field != edit.field));
        state.unsaved.push(edit);
        idle
    }

    pub async fn save(&self) -> Result<(), Problem> {
        let _turn = self.saving.lock().await;
        let (path, edits) = (self.path.clone(), std::mem::take(&mut self.state.lock().unsaved));
        if edits.is_empty() {
            return Ok(());
        }
        plugfold_io::blocking(move || update(&path, |values| edits.into_iter().for_each(|edit| edit.apply(values))))
            .await
    }
}

impl Edit {
    fn apply(self, values: &mut Object) {
        match self.field {
            None if self.value.is_null() => drop(values.shift_remove(&self.key)),
            None => drop(values.insert(self.key, self.value)),
            Some(field) => {
                let object = values.entry(self.key).or_insert(Value::Null);
                if !object.is_object() {
                    *object = Value::Null;
                }
                object[field] = self.value;
            }
        }
    }
}
