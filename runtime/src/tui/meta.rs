//! What tells a plugin whether it is new, changed or the same as last time.

use std::{
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use plugfold_core::{Declaration, Target};
use serde::Serialize;
use serde_json::{Value, json};

use super::store::Object;

/// How a plugin compares with the last one that was loaded under its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    /// There was none.
    First,
    /// Its fingerprint differs.
    Updated,
    /// Its fingerprint is equal.
    Same,
}

/// The fields of an entry of `plugin-meta.json` that follow from the plugin alone. `place` is its file or folder,
/// and `files` are its local modules.
pub(super) fn identify(
    id: &str,
    declaration: &Declaration,
    place: &Path,
    files: &[PathBuf],
    version: Option<&str>,
) -> Value {
    let spec = &declaration.spec;
    match &declaration.target {
        Target::Path(_) => {
            let target = url::Url::from_file_path(place).map_or_else(|()| place.display().to_string(), String::from);
            // A folder's own time does not move when a file in it is edited.
            let own = place.is_file().then(|| modified(place)).flatten();
            let modified = own.or_else(|| files.iter().filter_map(|file| modified(file)).max()).unwrap_or_default();
            let fingerprint = format!("{target}|{modified}");
            json!({"id": id, "source": "file", "spec": spec, "target": target, "modified": modified, "fingerprint": fingerprint})
        }
        Target::Package(name) => {
            let requested = spec.strip_prefix(name).and_then(|rest| rest.strip_prefix('@')).unwrap_or("latest");
            let (target, version) = (place.display().to_string(), version.unwrap_or_default());
            let fingerprint = format!("{target}|{requested}|{version}");
            json!({"id": id, "source": "npm", "spec": spec, "target": target, "requested": requested, "version": version, "fingerprint": fingerprint})
        }
    }
}

/// Counts a load in the file's content, and gives the new entry.
pub(super) fn touch(all: &mut Object, id: &str, mut entry: Value) -> (Value, Freshness) {
    let (now, old) = (milliseconds(SystemTime::now()), all.get(id).unwrap_or(&Value::Null));
    let freshness = match &old["fingerprint"] {
        Value::Null => Freshness::First,
        fingerprint if *fingerprint == entry["fingerprint"] => Freshness::Same,
        _ => Freshness::Updated,
    };
    entry["first_time"] = old["first_time"].as_u64().unwrap_or(now).into();
    entry["last_time"] = now.into();
    entry["time_changed"] = old["time_changed"].as_u64().filter(|_| freshness == Freshness::Same).unwrap_or(now).into();
    entry["load_count"] = old["load_count"].as_u64().unwrap_or(0).saturating_add(1).into();
    if old["themes"].is_object() {
        entry["themes"] = old["themes"].clone();
    }
    all.insert(id.into(), entry.clone());
    (entry, freshness)
}

pub(super) fn modified(path: &Path) -> Option<u64> {
    path.metadata().and_then(|metadata| metadata.modified()).ok().map(milliseconds)
}

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
