//! Adding plugins to config files and removing them, with comments and layout kept.

use std::{
    io,
    path::{Path, PathBuf},
};

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode, CstStringLit};
use plugfold_core::{DeclarationKind, Location, Problem};
use plugfold_io::file::{self, Access};
use plugfold_npm::{Manifest, Npm, Spec};
use serde::Serialize;
use serde_json::Value;

use crate::{Dirs, dirs::tidy, files::SYNTAX};

const BOM: &str = "\u{feff}";

/// How to add a plugin.
#[derive(Clone, Copy, Debug, Default)]
pub struct Add {
    /// Uses the global config instead of the project's `.opencode` folder.
    pub global: bool,
    /// Rewrites the spec of an entry for the same package.
    pub force: bool,
}

/// What happened to one config file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Edit {
    /// The file.
    pub file: PathBuf,
    /// The entry's spec, as the file has or had it.
    pub spec: String,
    /// What was done.
    pub outcome: Outcome,
}

/// What was done to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It is new.
    Added,
    /// Its spec changed, and its options did not.
    Replaced,
    /// It was there already.
    Unchanged,
    /// It is gone.
    Removed,
}

/// Installs a plugin and lists it in `opencode.json`, in `tui.json` or in both, as its entry points
/// call for. None of its code runs. A path in `spec` starts at the working directory.
pub async fn add(dirs: &Dirs, npm: &Npm, spec: &str, how: Add) -> Result<Vec<Edit>, Problem> {
    let spec = spec.trim();
    let folder = if how.global { dirs.config.clone() } else { dirs.root().join(".opencode") };
    let portable = |path: &Path| spell(path, &folder, !how.global && path.starts_with(dirs.root()));
    let (place, spec) = match local(spec, &dirs.directory, dirs) {
        Some(path) if !path.exists() => {
            return Err(Problem::error("plugin-missing", format!("{} does not exist", path.display())));
        }
        Some(path) => (path.clone(), portable(&path)),
        None => {
            let package = Spec::parse(spec, &dirs.directory)?;
            let name = package.name().map(|name| format!("{name}@")).unwrap_or_default();
            let rebased = package.path().map(|path| format!("{name}file:{}", portable(&tidy(path))));
            (npm.package(&package).await?, rebased.unwrap_or_else(|| spec.to_owned()))
        }
    };
    let entries = entry_points(&place)?;
    if entries.is_empty() {
        let problem = Problem::error("plugin-no-entry", format!("{spec} has no plugin entry point"));
        return Err(problem.help(r#"its package.json needs "main", exports["./server"] or exports["./tui"]"#));
    }

    let dirs = dirs.clone();
    plugfold_io::blocking(move || {
        let identity = Identity::of(&spec, &folder, &dirs);
        let is_same = |other: &str| Identity::of(other, &folder, &dirs) == identity;
        // Every file is read before any is written, so that a broken one leaves the others as they were.
        let files = entries.iter().map(|(kind, _)| choose(&folder, *kind, how.global, &is_same));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        let insert = |(file, (_, options)): (&PathBuf, &(_, Option<Value>))| {
            rewrite(file, |config| {
                let (spec, outcome) = config.insert(&spec, options.as_ref(), how.force, &is_same)?;
                Ok(vec![Edit { file: file.clone(), spec, outcome }])
            })
        };
        Ok(files.iter().zip(&entries).map(insert).collect::<Result<Vec<_>, _>>()?.concat())
    })
    .await
}

/// Removes a plugin, at any version, from the project's config files or from the global ones.
pub fn remove(dirs: &Dirs, spec: &str, global: bool) -> Result<Vec<Edit>, Problem> {
    let project = dirs.lineage().into_iter().filter(|folder| folder.starts_with(dirs.root()));
    let folders = project.flat_map(|folder| [folder.to_owned(), folder.join(".opencode")]);
    let folders: Vec<_> = if global { vec![dirs.config.clone()] } else { folders.collect() };
    let identity = Identity::of(spec.trim(), &dirs.directory, dirs);

    let mut found = Vec::new();
    for folder in &folders {
        let is_same = |other: &str| other == spec || Identity::of(other, folder, dirs) == identity;
        for file in [DeclarationKind::Plugin, DeclarationKind::Tui]
            .into_iter()
            .flat_map(|kind| candidates(folder, kind, global))
        {
            if !Config::read(&file)?.matching(&is_same).is_empty() {
                found.push((file, folder));
            }
        }
    }
    let mut edits = Vec::new();
    for (file, folder) in found {
        let is_same = |other: &str| other == spec || Identity::of(other, folder, dirs) == identity;
        edits.extend(rewrite(&file, |config| {
            let remove = |entry: Entry| {
                entry.node.remove();
                Edit { file: file.clone(), spec: entry.spec, outcome: Outcome::Removed }
            };
            Ok(config.matching(&is_same).into_iter().map(remove).collect())
        })?);
    }
    if edits.is_empty() {
        let (scope, other) = if global { ("global", "without") } else { ("project's", "with") };
        let problem = Problem::error("plugin-not-listed", format!("the {scope} config does not list {spec}"));
        return Err(problem.help(format!("try {other} --global; a file in a plugins folder loads until it is deleted")));
    }
    Ok(edits)
}

/// What makes two entries the same plugin.
#[derive(PartialEq)]
enum Identity {
    Path(PathBuf),
    Package(String),
}

impl Identity {
    fn of(spec: &str, base: &Path, dirs: &Dirs) -> Self {
        let name =
            || Spec::parse(spec, base).ok().map(|spec| spec.name().map_or_else(|| spec.to_string(), str::to_owned));
        local(spec, base, dirs).map_or_else(|| Self::Package(name().unwrap_or_else(|| spec.to_owned())), Self::Path)
    }
}

fn local(spec: &str, base: &Path, dirs: &Dirs) -> Option<PathBuf> {
    if spec.starts_with("file://") {
        return url::Url::parse(spec).ok()?.to_file_path().ok();
    }
    (spec.starts_with(['.', '/']) || spec.starts_with("~/")).then(|| dirs.resolve(base, spec))
}

/// `path` as a config file in `folder` must write it. A relative one survives a move of the project.
fn spell(path: &Path, folder: &Path, relative: bool) -> String {
    let shared =
        folder.ancestors().enumerate().find_map(|(up, ancestor)| Some((up, path.strip_prefix(ancestor).ok()?)));
    match shared {
        Some((0, rest)) => format!("./{}", rest.display()),
        Some((up, rest)) if relative => format!("{}{}", "../".repeat(up), rest.display()),
        _ => path.display().to_string(),
    }
}

/// The lists that a package belongs in, each with the options that it asks to start with.
fn entry_points(place: &Path) -> Result<Vec<(DeclarationKind, Option<Value>)>, Problem> {
    let manifest = if place.is_dir() { Manifest::read(place)? } else { None };
    let json = manifest.unwrap_or_default().json;
    let (server, tui) = (&json["exports"]["./server"], &json["exports"]["./tui"]);
    let has_index =
        || ["ts", "tsx", "js", "mjs", "cjs"].iter().any(|ending| place.join("index").with_extension(ending).is_file());
    let has_themes = json["oc-themes"].as_array().is_some_and(|themes| !themes.is_empty());
    let is_tui = !tui.is_null() || has_themes;
    let is_server = !server.is_null()
        || json["main"].is_string()
        || place.is_file()
        || (!is_tui && json["exports"].is_null() && has_index());
    let kinds = [(is_server, DeclarationKind::Plugin, server), (is_tui, DeclarationKind::Tui, tui)];
    let options = |export: &Value| Some(export["config"].clone()).filter(Value::is_object);
    Ok(kinds.into_iter().filter(|(present, ..)| *present).map(|(_, kind, export)| (kind, options(export))).collect())
}

/// The files in `folder` that can hold a list of this kind, lowest precedence first.
fn candidates(folder: &Path, kind: DeclarationKind, global: bool) -> Vec<PathBuf> {
    let names: &[_] = match kind {
        DeclarationKind::Tui => &["tui.json", "tui.jsonc"],
        _ if global => &["config.json", "opencode.json", "opencode.jsonc"],
        _ => &["opencode.json", "opencode.jsonc"],
    };
    names.iter().map(|name| folder.join(name)).collect()
}

fn choose(
    folder: &Path,
    kind: DeclarationKind,
    global: bool,
    is_same: &dyn Fn(&str) -> bool,
) -> Result<PathBuf, Problem> {
    let files = candidates(folder, kind, global);
    let configs = files.iter().map(|file| Config::read(file)).collect::<Result<Vec<_>, _>>()?;
    let listing = configs.iter().rposition(|config| !config.matching(is_same).is_empty());
    // Of the global files, OpenCode heeds only the last that has a list.
    let heeded = || configs.iter().rposition(|config| global && !config.lists().is_empty());
    let json = files.len() - 2;
    let existing = || (json..files.len()).find(|&index| files[index].exists());
    Ok(files[listing.or_else(heeded).or_else(existing).unwrap_or(json)].clone())
}

fn rewrite(path: &Path, change: impl FnOnce(&Config) -> Result<Vec<Edit>, Problem>) -> Result<Vec<Edit>, Problem> {
    let mut outcome = Ok(Vec::new());
    let written = file::update(path, Access::Keep, |old| {
        let mut text = None;
        outcome = Config::parse(path, old).and_then(|config| {
            let edits = change(&config)?;
            text = edits
                .iter()
                .any(|edit| edit.outcome != Outcome::Unchanged)
                .then(|| format!("{}{}", config.bom, config.root));
            Ok(edits)
        });
        io::Result::Ok(text.map(String::into_bytes))
    });
    written.map_err(|error| {
        Problem::error("file-unwritable", format!("cannot change the file: {error}")).at(Location::file(path))
    })?;
    outcome
}

/// A config file with all its comments and spacing.
struct Config {
    file: PathBuf,
    bom: &'static str,
    root: CstRootNode,
    object: CstObject,
}

struct Entry {
    node: CstNode,
    literal: CstStringLit,
    spec: String,
}

impl Config {
    fn read(path: &Path) -> Result<Self, Problem> {
        let unreadable =
            |error| Problem::error("file-unreadable", format!("cannot read it: {error}")).at(Location::file(path));
        Self::parse(path, file::read(path).map_err(unreadable)?)
    }

    fn parse(path: &Path, bytes: Option<Vec<u8>>) -> Result<Self, Problem> {
        let text = String::from_utf8(bytes.unwrap_or_default()).map_err(|_| {
            Problem::error("file-encoding", "the file is not UTF-8 text")
                .at(Location::file(path))
                .help("save it as UTF-8")
        })?;
        let bom = if text.starts_with(BOM) { BOM } else { "" };
        let root = CstRootNode::parse(&text[bom.len()..], &SYNTAX).map_err(|error| {
            let at = Location {
                column: Some(error.column_display() as u32),
                ..Location::line(path, error.line_display() as u32)
            };
            Problem::error("config-syntax", format!("the file is not valid JSON: {}", error.kind())).at(at)
        })?;
        let object = root.object_value_or_create();
        let object = object
            .ok_or_else(|| Problem::error("config-syntax", "the file is not a JSON object").at(Location::file(path)))?;
        Ok(Self { file: path.to_owned(), bom, root, object })
    }

    /// The `plugin` list, then V2's `plugins`. Where a key is given twice, the last counts.
    fn lists(&self) -> Vec<(&'static str, Option<CstArray>)> {
        let properties = self.object.properties();
        let last = |key| properties.iter().rfind(|property| property.decoded_name().as_deref() == Some(key));
        ["plugin", "plugins"].into_iter().filter_map(|key| Some((key, last(key)?.array_value()))).collect()
    }

    fn matching(&self, is_same: &dyn Fn(&str) -> bool) -> Vec<Entry> {
        let entry = |node: CstNode| {
            let inner = node.as_array().and_then(|pair| pair.elements().into_iter().next());
            let inner = inner.or_else(|| node.as_object()?.get("package")?.value());
            let literal = inner.as_ref().unwrap_or(&node).as_string_lit()?;
            Some(Entry { spec: literal.decoded_value().ok()?, literal, node })
        };
        let nodes = self.lists().into_iter().filter_map(|(_, list)| list).flat_map(|list| list.elements());
        nodes.filter_map(entry).filter(|entry| is_same(&entry.spec)).collect()
    }

    fn insert(
        &self,
        spec: &str,
        options: Option<&Value>,
        force: bool,
        is_same: &dyn Fn(&str) -> bool,
    ) -> Result<(String, Outcome), Problem> {
        let mut listed = self.matching(is_same).into_iter();
        let text = CstInputValue::String(spec.to_owned());
        if let Some(first) = listed.next() {
            if !force || (first.spec == spec && listed.len() == 0) {
                return Ok((first.spec, Outcome::Unchanged));
            }
            first.literal.replace_with(text);
            listed.for_each(|entry| entry.node.remove());
            return Ok((spec.to_owned(), Outcome::Replaced));
        }
        let first = self.lists().into_iter().next();
        let (key, list) = first.unwrap_or_else(|| ("plugin", self.object.array_value_or_create("plugin")));
        let list = list.ok_or_else(|| {
            Problem::error("invalid-value", format!("`{key}` is not a list")).at(Location::file(&self.file))
        })?;
        list.append(match options.map(input) {
            None => text,
            Some(options) if key == "plugin" => CstInputValue::Array(vec![text, options]),
            Some(options) => CstInputValue::Object(vec![("package".into(), text), ("options".into(), options)]),
        });
        Ok((spec.to_owned(), Outcome::Added))
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
