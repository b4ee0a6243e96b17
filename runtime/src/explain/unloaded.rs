//! Explains what no transform wrote: plugins, and entries that never loaded.

use std::path::Path;

use plugfold_core::{Problem, Severity};
use serde_json::{Value, json};

use super::{
    Explanation, field_path, get,
    path::{self, Step},
};
use crate::{Error, Kind, PluginInfo, Runtime};

impl Runtime {
    /// A plugin goes by its id, its spec, or the end of its file's path.
    pub(super) async fn explain_plugin(&self, steps: &[Step]) -> Result<Explanation, Error> {
        let (plugins, typed) = (self.plugins().await, Vec::from_iter(path::candidates(steps)));
        let is_at = |plugin: &PluginInfo, name: &str| {
            let file = plugin.source.location.as_ref().map(|at| &*at.file).into_iter().chain([Path::new(&*plugin.id)]);
            let mut files = file.flat_map(|file| [file.to_owned(), file.with_extension("")]);
            plugin.source.spec.as_deref() == Some(name) || !name.is_empty() && files.any(|file| file.ends_with(name))
        };
        let found = typed.iter().find_map(|(name, rest)| {
            let by_id = plugins.iter().find(|plugin| *plugin.id == **name);
            Some((by_id.or_else(|| plugins.iter().rfind(|plugin| is_at(plugin, name)))?, *rest))
        });
        let Some((plugin, rest)) = found else {
            return Err(Error::unknown("plugin", &typed[0].0, plugins.iter().map(|plugin| &plugin.id)));
        };
        let whole = json!(plugin);
        let field = field_path(&[Some(whole.clone())], rest);
        let value: Option<Value> = get(&whole, &field).cloned();
        Ok(Explanation {
            path: path::spell(["plugin", &*plugin.id].into_iter().chain(field.iter().map(String::as_str))),
            writers: Vec::new(),
            field,
            value,
            siblings: Vec::new(),
            absent: None,
        })
    }

    pub(super) fn explain_left_out(&self, kind: Kind, steps: &[Step]) -> Option<Explanation> {
        let (id, why) = path::candidates(steps).find_map(|(id, _)| self.left_out(kind, &id).map(|why| (id, why)))?;
        let (field, writers, siblings) = Default::default();
        Some(Explanation {
            path: path::spell([kind.name(), &id]),
            field,
            value: None,
            writers,
            siblings,
            absent: Some(why),
        })
    }

    /// The problem of the config entry or file that would have given this id.
    pub(super) fn left_out(&self, kind: Kind, id: &str) -> Option<String> {
        let is_entry = |path: &[String]| match (kind, path) {
            (Kind::Model, [key, provider]) => names(key, Kind::Provider) && id.starts_with(&format!("{provider}/")),
            (_, [key, name]) => names(key, kind) && name == id,
            _ => false,
        };
        let in_config = self.project().rejected().into_iter().rfind(|(path, _)| is_entry(path));
        let is_cause = |problem: &Problem| {
            problem.severity == Severity::Error || ["not-discovered", "tool-incomplete"].contains(&&*problem.code)
        };
        // A tool file's plugin goes by that file, wherever its fault lies.
        let is_about = |problem: &Problem| {
            let files = problem.location.iter().map(|at| &*at.file).chain(problem.plugin.iter().map(Path::new));
            files.into_iter().any(|file| gives(file, kind, id))
        };
        let in_file = || self.problems().into_iter().rfind(|problem| is_cause(problem) && is_about(problem));
        in_config.map(|(_, problem)| problem).or_else(in_file).map(|problem| format!("left out because of {problem}"))
    }
}

/// Whether a config key or a folder holds entries of this kind.
fn names(key: &str, kind: Kind) -> bool {
    key.parse::<Kind>().is_ok_and(|named| named == kind) || kind == Kind::Agent && ["mode", "modes"].contains(&key)
}

/// Whether an id comes from a file, going by its path.
fn gives(file: &Path, kind: Kind, id: &str) -> bool {
    let stem = file.with_extension("");
    let is_skill = kind == Kind::Skill && stem.file_name().is_some_and(|name| name.eq_ignore_ascii_case("skill"));
    let entry = if is_skill { stem.parent().unwrap_or(&stem) } else { &stem };
    let folders = entry.ancestors().skip(1);
    let mut folders =
        folders.filter(|folder| folder.file_name().is_some_and(|name| names(&name.to_string_lossy(), kind)));
    folders.any(|folder| {
        let name = entry.strip_prefix(folder).unwrap_or(entry).to_string_lossy();
        id == name || kind == Kind::Tool && id.starts_with(&format!("{name}_"))
    })
}
