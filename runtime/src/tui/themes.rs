//! Copies plugins' themes into the state folder.

use std::path::{Path, PathBuf};

use plugfold_core::{BoxError, Location, Problem};
use serde_json::{Value, json};

use super::{Theme, meta, store};

/// The files that a package's `oc-themes` lists. One that is not inside the package voids them all.
pub(super) fn declared(folder: &Path, manifest: &Value) -> Result<Vec<PathBuf>, Problem> {
    let invalid = |cause: String| {
        let problem = Problem::error("theme-invalid", format_args!("its oc-themes are left out: {cause}"));
        problem.at(Location::file(folder.join("package.json"))).help("list the files by paths inside the package")
    };
    let inside = |item: &Value| {
        let relative = item.as_str().map(Path::new).filter(|path| path.is_relative())?;
        let root = folder.canonicalize().ok()?;
        root.join(relative).canonicalize().ok().filter(|file| file.starts_with(&root))
    };
    match &manifest["oc-themes"] {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => items
            .iter()
            .map(|item| inside(item).ok_or_else(|| invalid(format!("{item} is no file of the package"))))
            .collect(),
        _ => Err(invalid("it is not a list".into())),
    }
}

/// Reads a theme, brings its copy up to date, and notes it in the plugin's entry of `meta_file`.
pub(super) fn install(source: &Path, plugin: &str, folder: &Path, meta_file: &Path) -> Result<Theme, Problem> {
    let copy = || -> Result<Theme, BoxError> {
        let bytes = std::fs::read(source)?;
        let content: Value = plugfold_io::file::json(&bytes)?;
        if !content["theme"].is_object() {
            return Err("it has no \"theme\" object".into());
        }
        let name = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        // Each plugin has a folder, since two projects may use one name for different themes.
        let owner: String = url::form_urlencoded::byte_serialize(plugin.as_bytes()).collect();
        let file = folder.join(owner.replace('.', "%2E")).join(format!("{name}.json"));
        if plugfold_io::file::read(&file)?.as_ref() != Some(&bytes) {
            plugfold_io::file::write(&file, &bytes)?;
            let note = json!({"src": source.to_string_lossy(), "dest": file.to_string_lossy(), "mtime": meta::modified(source), "size": bytes.len()});
            // An unusable file of entries was reported when the plugin was loaded, and the theme works without it.
            _ = store::update(meta_file, |all| {
                if let Some(entry) = all.get_mut(plugin).filter(|entry| entry.is_object()) {
                    entry["themes"][&name] = note;
                }
            });
        }
        Ok(Theme { name, plugin: plugin.into(), file, content: content.into() })
    };
    copy().map_err(|error| {
        Problem::error("theme-invalid", format_args!("this theme is left out: {error}")).at(Location::file(source))
    })
}
