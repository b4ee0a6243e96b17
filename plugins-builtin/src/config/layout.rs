//! Which config files and folders a project has, lowest precedence first.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use plugfold_core::{Location, Problem};

use super::{AgentPatch, CommandPatch, Declared, Document, merged, plugins::declarations, shadowed};
use crate::{
    Options,
    files::{Disk, NOT_IN_OPENCODE, Page, Pages, Trail, parse_jsonc},
};

const FILE_NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

/// Everything that a project's config says, at one moment.
#[derive(Default)]
pub(crate) struct Layout {
    pub items: Vec<Item>,
    /// Tool files, then plugins, each once and in load order.
    pub declared: Vec<Declared>,
    pub merged: merged::Steps,
    pub problems: Vec<Problem>,
    pub trail: Arc<Trail>,
    pub secrets: Vec<String>,
}

pub(crate) enum Item {
    Document { document: Arc<Document>, rank: Rank, folder: Option<PathBuf> },
    Folder(Folder),
}

/// The contents of a config folder.
pub(crate) struct Folder {
    pub path: PathBuf,
    pub rank: Rank,
    pub agents: Found<AgentPatch>,
    pub commands: Found<CommandPatch>,
    pub plugins: Vec<PathBuf>,
    pub tools: Vec<PathBuf>,
    /// What looks like a plugin but is not discovered: it has another extension, or is a subfolder's index.
    pub strays: Vec<PathBuf>,
}

/// The markdown files of one kind in one config folder.
pub(crate) struct Found<T> {
    pub entries: Vec<Arc<T>>,
    pub problems: Vec<Problem>,
}

impl<T> Clone for Found<T> {
    fn clone(&self) -> Self {
        Self { entries: self.entries.clone(), problems: self.problems.clone() }
    }
}

impl<T> Default for Found<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), problems: Vec::new() }
    }
}

/// An item's place among all that a project could have, so the same whichever of the others exist.
pub(crate) type Rank = u32;

/// The last good reading of each file.
#[derive(Default)]
pub(crate) struct Memory {
    documents: HashMap<PathBuf, Arc<Document>>,
    agents: Pages<AgentPatch>,
    commands: Pages<CommandPatch>,
}

/// A place where config may be.
enum Source {
    /// A file, and the config folder that it is in.
    File(PathBuf, Option<PathBuf>),
    Folder(PathBuf),
    /// A variable that holds JSON, and the key that it is the value of.
    Variable(&'static str, Option<&'static str>),
}

fn sources(options: &Options) -> Vec<Source> {
    let dirs = &options.dirs;
    let folder = |path: PathBuf| {
        let files = FILE_NAMES.map(|name| Source::File(path.join(name), Some(path.clone())));
        files.into_iter().chain([Source::Folder(path)])
    };
    let lineage = project_folders(options);
    let mut sources = vec![Source::File(dirs.config.join("config.json"), Some(dirs.config.clone()))];
    sources.extend([dirs.config.clone(), dirs.home.join(".opencode")].into_iter().flat_map(folder));
    sources.extend(options.path_var("OPENCODE_CONFIG").map(|file| Source::File(file, None)));
    sources.extend(lineage.iter().flat_map(|path| FILE_NAMES.map(|name| Source::File(path.join(name), None))));
    // Outside git the walk passes the home, whose `.opencode` has its place already.
    sources.extend(lineage.iter().filter(|path| **path != dirs.home).flat_map(|path| folder(path.join(".opencode"))));
    sources.extend(options.path_var("OPENCODE_CONFIG_DIR").into_iter().flat_map(folder));
    sources.push(Source::Variable("OPENCODE_CONFIG_CONTENT", None));
    sources.push(Source::Variable("OPENCODE_PERMISSION", Some("permission")));

    // What two routes lead to is read once, at its later place.
    let mut seen = HashSet::new();
    sources.reverse();
    sources.retain(|source| match source {
        Source::File(path, _) | Source::Folder(path) => seen.insert(path.clone()),
        Source::Variable(..) => true,
    });
    sources.reverse();
    sources
}

/// The folders whose config counts as the project's, outermost first.
pub(crate) fn project_folders(options: &Options) -> Vec<&Path> {
    let is_off = options.switch("OPENCODE_DISABLE_PROJECT_CONFIG") || options.dirs.directory == options.dirs.config;
    if is_off { Vec::new() } else { options.dirs.lineage() }
}

impl Layout {
    pub fn read(options: &Options, memory: &mut Memory) -> Self {
        let mut disk = Disk::new(options);
        let mut layout = Self::default();
        let mut earlier = std::mem::take(&mut memory.documents);
        for (rank, source) in (0..).zip(sources(options)) {
            let (file, text, base, folder) = match source {
                Source::Folder(path) => {
                    layout
                        .items
                        .extend(disk.is_folder(&path).then(|| Item::Folder(Folder::find(path, rank, &mut disk))));
                    continue;
                }
                Source::File(file, folder) => {
                    (file.clone(), disk.text(&file), file.parent().unwrap_or(&file).to_owned(), folder)
                }
                Source::Variable(name, key) => {
                    let wrap = |text| key.map(|key| format!("{{\"{key}\":{text}\n}}")).unwrap_or(text);
                    (name.into(), Ok(options.var(name).map(wrap)), options.dirs.directory.clone(), None)
                }
            };
            let Some(text) = text.transpose() else { continue };
            let previous = earlier.remove(&file);
            let document = match text.and_then(|text| parse_jsonc(&text, &file, &base, &mut disk)) {
                Ok(tree) => {
                    Some(Document::read(tree, &base, &options.dirs, previous.as_deref(), &mut disk.problems).into())
                }
                Err(problem) => {
                    disk.problems.push(problem);
                    previous
                }
            };
            if let Some(document) = document {
                memory.documents.insert(file, Arc::clone(&document));
                layout.items.push(Item::Document { document, rank, folder });
            }
        }
        layout.check_sources(&mut disk);
        layout.declared = declarations(&layout.items, &mut disk);
        layout.problems = std::mem::take(&mut disk.problems);
        for folder in &mut layout.items {
            if let Item::Folder(folder) = folder {
                folder.agents = memory.read_agents(&folder.path, &mut disk);
                folder.commands = memory.read_commands(&folder.path, &mut disk);
            }
        }
        memory.agents.finish();
        memory.commands.finish();
        layout.merged = merged::merge(&layout);
        Self { trail: Arc::new(disk.trail), secrets: disk.secrets, ..layout }
    }

    fn check_sources(&self, disk: &mut Disk) {
        for name in ["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"] {
            if let Some(path) = disk.options.path_var(name).filter(|path| !path.exists()) {
                let problem = Problem::warning("file-missing", format!("{name} names this, but it does not exist"));
                disk.problems.push(problem.at(Location::file(path)).help(format!("correct or unset {name}")));
            }
        }
        let global = self.documents().filter(|it| it.tree.file.parent() == Some(&disk.options.dirs.config));
        for node in global.filter_map(|document| document.tree.root().get("permissions")) {
            let problem = Problem::warning(NOT_IN_OPENCODE, "`permissions` in the global config stops OpenCode 1.19");
            disk.problems.push(problem.at(node.location()).help("write the rules under `permission`"));
        }
    }

    pub fn documents(&self) -> impl DoubleEndedIterator<Item = &Document> {
        self.items.iter().filter_map(|item| match item {
            Item::Document { document, .. } => Some(&**document),
            Item::Folder(_) => None,
        })
    }

    pub fn folders(&self) -> impl Iterator<Item = &Folder> {
        self.items.iter().filter_map(|item| match item {
            Item::Folder(folder) => Some(folder),
            Item::Document { .. } => None,
        })
    }
}

impl Folder {
    fn find(path: PathBuf, rank: Rank, disk: &mut Disk) -> Self {
        let tools = ["tool", "tools"].map(|name| disk.list(&path.join(name), 1, &["ts", "js"]));
        let (mut tools, mut plugins, mut strays) = (tools.concat(), Vec::new(), Vec::new());
        for root in ["plugin", "plugins"].map(|name| path.join(name)) {
            for file in disk.list(&root, 2, &["ts", "js", "mts", "mjs", "cjs"]) {
                let is_on_top = file.parent() == Some(&root);
                if is_on_top && file.extension().is_some_and(|extension| extension.len() == 2) {
                    plugins.push(file);
                } else if is_on_top || file.file_stem().is_some_and(|stem| stem == "index") {
                    strays.push(file);
                }
            }
        }
        for files in [&mut plugins, &mut tools] {
            files.retain(|file| !file.to_string_lossy().ends_with(".d.ts"));
        }
        Self { path, rank, plugins, tools, strays, agents: Found::default(), commands: Found::default() }
    }
}

impl Memory {
    pub fn read_agents(&mut self, folder: &Path, disk: &mut Disk) -> Found<AgentPatch> {
        let mut files = markdown(folder, ["agent", "agents"], usize::MAX, disk);
        let modes = markdown(folder, ["mode", "modes"], 1, disk).into_iter();
        files.extend(modes.map(|(file, id)| (file, AgentPatch::mode_name(&id))));
        read_all(&mut self.agents, files, disk)
    }

    pub fn read_commands(&mut self, folder: &Path, disk: &mut Disk) -> Found<CommandPatch> {
        let files = markdown(folder, ["command", "commands"], usize::MAX, disk);
        let mut found = read_all(&mut self.commands, files, disk);
        // A second file of one name replaces the first whole.
        let mut by_name = IndexMap::new();
        for command in found.entries {
            let earlier = by_name.insert(command.name.clone(), command.clone());
            found.problems.extend(earlier.and_then(|it| shadowed("command", &it.name, &it.origin, &command.origin)));
        }
        Found { entries: by_name.into_values().collect(), problems: found.problems }
    }
}

fn read_all<T: Page>(pages: &mut Pages<T>, files: Vec<(PathBuf, String)>, disk: &mut Disk) -> Found<T> {
    let entries = files.into_iter().filter_map(|(file, name)| pages.read(&file, &name, disk)).collect();
    Found { entries, problems: std::mem::take(&mut disk.problems) }
}

/// The markdown files below two sibling folders, each with its path there as its name.
fn markdown(folder: &Path, names: [&str; 2], depth: usize, disk: &mut Disk) -> Vec<(PathBuf, String)> {
    let mut named = Vec::new();
    for root in names.map(|name| folder.join(name)) {
        for file in disk.list(&root, depth, &["md"]) {
            let relative = file.strip_prefix(&root).unwrap_or(&file).to_string_lossy();
            let name = relative.strip_suffix(".md").unwrap_or(&relative).to_owned();
            if file.file_name().is_some_and(|name| name == ".md") {
                let problem = Problem::error("nameless", "the file has no name before `.md`").help("rename it");
                disk.problems.push(problem.at(Location::file(file)));
            } else {
                named.push((file, name));
            }
        }
    }
    named
}
