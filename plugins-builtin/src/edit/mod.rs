//! Adding plugins to config files and removing them, with comments and layout kept.

mod config;

use std::{
    io,
    path::{Path, PathBuf},
};

use config::{Config, Entry};
use plugfold_core::{DeclarationKind, Location, Problem, Target};
use plugfold_io::file::{self, Access};
use plugfold_npm::{Manifest, Npm, Spec};
use serde::Serialize;
use serde_json::Value;

use crate::{Dirs, dirs::tidy};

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
    let (place, package) = match local(spec, &dirs.directory, dirs) {
        Some(path) if !path.exists() => {
            return Err(Problem::error("plugin-missing", format!("{} does not exist", path.display())));
        }
        Some(path) => (path, None),
        None => {
            let package = Spec::parse(spec, &dirs.directory)?;
            let installed = npm.package(&package).await.map_err(|problem| match dirs.directory.join(spec).exists() {
                true => problem.help(format!("to add the local one, write ./{spec}")),
                false => problem,
            });
            (installed?, Some(package))
        }
    };
    let entries = entry_points(&place)?;
    if entries.is_empty() {
        let problem = Problem::error("plugin-no-entry", format!("{spec} has no plugin entry point"));
        return Err(problem.help(r#"its package.json needs "main", exports["./server"] or exports["./tui"]"#));
    }

    let (dirs, typed) = (dirs.clone(), spec.to_owned());
    plugfold_io::blocking(move || {
        let wanted = Wanted::new(&typed, &dirs);
        // Every file is read before any is written, so that a broken one leaves the others as they were.
        // A second entry would override the first and its options, so a file that lists the plugin comes first.
        let file =
            |kind| wanted.listings(kind, how.global)?.pop().map_or_else(|| choose(&folder, kind, how.global), Ok);
        let files = entries.iter().map(|(kind, _)| file(*kind)).collect::<Result<Vec<_>, _>>()?;
        let insert = |(file, (_, options)): (&PathBuf, &(_, Option<Value>))| {
            let portable = |path: &Path| spell(path, folder_of(file), !how.global && path.starts_with(dirs.root()));
            let spec = match package.as_ref().map(|package| (package.name(), package.path())) {
                None => portable(&place),
                Some((Some(name), Some(path))) => format!("{name}@file:{}", portable(&tidy(path))),
                Some((None, Some(path))) => format!("file:{}", portable(&tidy(path))),
                Some((_, None)) => typed.clone(),
            };
            rewrite(file, |config| {
                let (spec, outcome) = config.insert(&spec, options.as_ref(), how.force, wanted.entries(config))?;
                Ok(vec![Edit { file: file.clone(), spec, outcome }])
            })
        };
        Ok(files.iter().zip(&entries).map(insert).collect::<Result<Vec<_>, _>>()?.concat())
    })
    .await
}

/// Removes a plugin, at any version, from the project's config files or from the global ones.
pub fn remove(dirs: &Dirs, spec: &str, global: bool) -> Result<Vec<Edit>, Problem> {
    let wanted = Wanted { or_as_written: Some(spec.trim()), ..Wanted::new(spec.trim(), dirs) };
    let mut edits = Vec::new();
    for file in
        [wanted.listings(DeclarationKind::Plugin, global)?, wanted.listings(DeclarationKind::Tui, global)?].concat()
    {
        edits.extend(rewrite(&file, |config| {
            let remove = |entry: Entry| Edit { file: file.clone(), spec: entry.remove(), outcome: Outcome::Removed };
            Ok(wanted.entries(config).into_iter().map(remove).collect())
        })?);
    }
    if edits.is_empty() {
        let (scope, other) = if global { ("global", "without") } else { ("project's", "with") };
        let problem = Problem::error("plugin-not-listed", format!("the {scope} config does not list {spec}"));
        return Err(problem.help(format!("try {other} --global; a file in a plugins folder loads until it is deleted")));
    }
    Ok(edits)
}

/// The plugin that the user means.
struct Wanted<'a> {
    dirs: &'a Dirs,
    identity: Identity,
    /// A spec that also counts where a file has it letter for letter.
    or_as_written: Option<&'a str>,
}

impl<'a> Wanted<'a> {
    fn new(spec: &str, dirs: &'a Dirs) -> Self {
        Self { dirs, identity: Identity::of(spec, &dirs.directory, dirs), or_as_written: None }
    }

    fn entries(&self, config: &Config) -> Vec<Entry> {
        let is_it = |entry: &Entry| {
            self.or_as_written == Some(&entry.spec)
                || Identity::of(&entry.spec, folder_of(&config.file), self.dirs) == self.identity
        };
        config.entries().into_iter().filter(is_it).collect()
    }

    /// The project's files that list it, or the global ones, lowest precedence first.
    fn listings(&self, kind: DeclarationKind, global: bool) -> Result<Vec<PathBuf>, Problem> {
        let project = self.dirs.lineage().into_iter().filter(|folder| folder.starts_with(self.dirs.root()));
        let project = project.clone().map(Path::to_owned).chain(project.map(|folder| folder.join(".opencode")));
        let folders = if global { vec![self.dirs.config.clone()] } else { project.collect() };
        let configs =
            folders.iter().flat_map(|folder| candidates(folder, kind, global)).map(|file| Config::read(&file));
        let configs = configs.collect::<Result<Vec<_>, _>>()?;
        Ok(configs.into_iter().filter(|config| !self.entries(config).is_empty()).map(|config| config.file).collect())
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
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
    match crate::config::target(spec, base, dirs) {
        Ok(Target::Path(path)) => Some(path),
        _ => None,
    }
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
        || (!is_tui && json["exports"].is_null() && (json["module"].is_string() || has_index()));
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

/// The file in `folder` for a new entry.
fn choose(folder: &Path, kind: DeclarationKind, global: bool) -> Result<PathBuf, Problem> {
    let files = candidates(folder, kind, global);
    let configs = files.iter().map(|file| Config::read(file)).collect::<Result<Vec<_>, _>>()?;
    // Of the global files, OpenCode heeds only the last that has a list.
    let heeded = configs.iter().rposition(|config| global && config.has_list());
    let json = files.len() - 2;
    let existing = || (json..files.len()).find(|&index| files[index].exists());
    Ok(files[heeded.or_else(existing).unwrap_or(json)].clone())
}

fn rewrite(path: &Path, change: impl FnOnce(&Config) -> Result<Vec<Edit>, Problem>) -> Result<Vec<Edit>, Problem> {
    let mut outcome = Ok(Vec::new());
    let written = file::update(path, Access::Keep, |old| {
        let mut text = None;
        outcome = Config::parse(path, old).and_then(|config| {
            let edits = change(&config)?;
            text = edits.iter().any(|edit| edit.outcome != Outcome::Unchanged).then(|| config.text());
            Ok(edits)
        });
        io::Result::Ok(text.map(String::into_bytes))
    });
    written.map_err(|error| {
        Problem::error("file-unwritable", format!("cannot change the file: {error}")).at(Location::file(path))
    })?;
    outcome
}
