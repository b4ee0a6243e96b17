//! Which plugins and tool files a project asks for, and in what order.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use plugfold_core::{Declaration, DeclarationKind, Location, Place, Problem, Target};
use serde_json::Value;

use super::Item;
use crate::{
    Dirs,
    files::{Disk, NOT_IN_OPENCODE, Node},
};

/// Packages whose work OpenCode now does itself.
const RETIRED: [&str; 2] = ["opencode-openai-codex-auth", "opencode-copilot-auth"];

/// A declaration that has survived dedup.
#[derive(Clone)]
pub(crate) struct Declared {
    pub declaration: Declaration,
    pub identity: Identity,
    pub place: Place,
}

/// Equal for two declarations of the same code.
pub(crate) type Identity = (DeclarationKind, Target);

/// One item of `plugin` or `plugins`: `"spec"`, `["spec", options]` or `{package, options}`.
pub(super) fn read(node: &Node, base: &Path, dirs: &Dirs) -> Result<Declaration, Problem> {
    let (spec, options): (&str, _) = match (node.value, &node.items().unwrap_or_default()[..]) {
        (Value::String(spec), _) => (spec, None),
        (Value::Object(_), _) => (node.required("package")?, node.get("options")),
        (_, [spec]) => (spec.parse()?, None),
        (_, [spec, options]) => (spec.parse()?, Some(options.clone())),
        _ => return Err(node.expected("\"spec\", [\"spec\", options] or {package, options}")),
    };
    options.as_ref().map(Node::entries).transpose()?;
    let target = target(spec, base, dirs).map_err(|cause| node.invalid(cause))?;
    let (options, location) = (options.map(|options| options.value.clone()), node.location());
    Ok(Declaration { spec: spec.to_owned(), target, options, location, kind: DeclarationKind::Plugin, folder: None })
}

/// What a spec means in the folder `base`.
pub(crate) fn target(spec: &str, base: &Path, dirs: &Dirs) -> Result<Target, &'static str> {
    Ok(match spec.trim() {
        "" => return Err("the plugin has no name"),
        url if url.starts_with("file://") => {
            let path = url::Url::parse(url).ok().and_then(|url| url.to_file_path().ok());
            Target::Path(path.ok_or("a `file://` address must hold an absolute path")?)
        }
        path if path.starts_with(['.', '/']) || path.starts_with("~/") => Target::Path(dirs.resolve(base, path)),
        package => Target::Package(package_name(package).to_owned()),
    })
}

/// The part before the range. A bare address is its own name.
fn package_name(spec: &str) -> &str {
    let name = spec.match_indices('@').find(|(at, _)| *at > 0).map_or(spec, |(at, _)| &spec[..at]);
    if name.contains(':') || spec.starts_with("git@") { spec } else { name }
}

/// Tool files, then plugins. Code that is asked for twice gets its last place, and its last entry's options.
pub(super) fn declarations(items: &[Item], disk: &mut Disk) -> Vec<Declared> {
    let mut list = Declarations::default();
    for item in items {
        match item {
            Item::Document { document, rank, folder } => {
                for (index, declaration) in (0..).zip(&document.plugins) {
                    let place = Place::default().then(1).then((*rank).into()).then(index);
                    list.add(Declaration { folder: folder.clone(), ..declaration.clone() }, place, disk);
                }
            }
            Item::Folder(folder) => {
                let kinds = [(DeclarationKind::Tool, &folder.tools), (DeclarationKind::Plugin, &folder.plugins)];
                for (step, (kind, files)) in (0..).zip(kinds) {
                    for file in files {
                        let name = file.strip_prefix(&folder.path).unwrap_or(file).to_string_lossy();
                        let place = Place::default().then(step).then(folder.rank.into()).then_text(&name);
                        list.add(discovered(file, kind, &folder.path), place, disk);
                    }
                }
            }
        }
    }
    list.finish()
}

fn discovered(file: &Path, kind: DeclarationKind, folder: &Path) -> Declaration {
    let (spec, target) = (file.to_string_lossy().into_owned(), Target::Path(file.to_owned()));
    Declaration { spec, target, options: None, location: Location::file(file), kind, folder: Some(folder.to_owned()) }
}

#[derive(Default)]
pub(super) struct Declarations(IndexMap<Identity, Declared>);

impl Declarations {
    pub fn add(&mut self, mut declaration: Declaration, place: Place, disk: &mut Disk) {
        let at = declaration.location.clone();
        let is_written = |declaration: &Declaration| declaration.location.line.is_some();
        let target = match &declaration.target {
            Target::Package(name) if RETIRED.contains(&name.as_str()) => {
                let problem = Problem::warning("plugin-retired", format!("{name} is retired, and is not loaded"));
                return disk.problems.push(problem.at(at).help("remove it: its logins are built in"));
            }
            // A tool takes its id from its file's name, so a link is a tool of its own.
            Target::Path(path) if declaration.kind != DeclarationKind::Tool => {
                Target::Path(entry_file(path).and_then(|file| file.canonicalize().ok()).unwrap_or_else(|| path.clone()))
            }
            target => target.clone(),
        };
        let identity = (declaration.kind, target);
        match self.0.swap_remove(&identity).map(|earlier| earlier.declaration) {
            Some(earlier) if is_written(&earlier) && !is_written(&declaration) => {
                if earlier.options.is_some() {
                    let message =
                        format!("OpenCode 1.19 drops the options of {}, which it also discovers", earlier.spec);
                    let problem = Problem::warning(NOT_IN_OPENCODE, message).at(earlier.location.clone());
                    disk.problems.push(problem.help("move the file out of the plugins folder"));
                }
                (declaration.spec, declaration.options) = (earlier.spec, earlier.options);
            }
            Some(earlier) if earlier.location.file == at.file || !is_written(&earlier) && !is_written(&declaration) => {
                let message = format!("{} is also at {}; it loads once, from here", declaration.spec, earlier.location);
                disk.problems.push(Problem::warning("plugin-duplicate", message).at(at).help("remove one of the two"));
            }
            _ => {}
        }
        self.0.insert(identity.clone(), Declared { declaration, identity, place });
    }

    pub fn finish(self) -> Vec<Declared> {
        let mut all: Vec<_> = self.0.into_values().collect();
        all.sort_by(|a, b| a.place.cmp(&b.place));
        all
    }
}

/// What a declared path leads to: itself, itself with an extension, or a plain folder's index.
pub(crate) fn entry_file(path: &Path) -> Option<PathBuf> {
    if path.is_file() || path.join("package.json").is_file() {
        return Some(path.to_owned());
    }
    let variants =
        |stem: &Path| ["ts", "tsx", "js", "mjs", "cjs"].map(|extension| stem.with_added_extension(extension));
    let typescript = path.extension().is_some_and(|extension| extension == "js").then(|| path.with_extension("ts"));
    variants(path).into_iter().chain(variants(&path.join("index"))).chain(typescript).find(|file| file.is_file())
}
