//! One declaration, and the version of it that was last imported.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    time::SystemTime,
};

use plugfold_core::{Context, Declaration, Key, Problem};

use crate::{config::Declared, files::Stamp};

pub(super) struct Slot {
    pub declared: Declared,
    /// The id that its module gave.
    pub id: Option<Key>,
    /// The ids that it and the plugins that it added have added or removed, and whether they added them.
    pub dealings: BTreeMap<Key, bool>,
    pub is_stale: bool,
    pub has_failed: bool,
    /// What its status cannot say.
    pub problem: Option<Problem>,
    /// The local modules that it imports.
    modules: Vec<PathBuf>,
    /// Each file that bears on it, as it was when imported.
    stamps: BTreeMap<PathBuf, Option<Stamp>>,
}

impl Slot {
    pub fn new(declared: Declared) -> Self {
        let (id, dealings, problem, modules, stamps) = Default::default();
        Self { declared, id, dealings, is_stale: true, has_failed: false, problem, modules, stamps }
    }

    /// Takes the config's current declaration, and finds out whether it or a file has changed.
    pub fn redeclared(self, declared: Declared) -> Self {
        let (old, new) = (&self.declared.declaration, &declared.declaration);
        // A line added above a declaration matters only to a failure, which names the line.
        let location = if self.has_failed { &new.location } else { &old.location };
        let is_same =
            *old == Declaration { location: location.clone(), ..new.clone() } && self.declared.place == declared.place;
        let is_stale = !is_same || self.stamps.iter().any(|(path, stamp)| Stamp::of(path) != *stamp);
        Self { declared, is_stale, ..self }
    }

    pub fn modules(&self) -> impl Iterator<Item = &PathBuf> {
        self.modules.iter()
    }

    /// Every id whose fate it has a part in.
    pub fn ids(&self) -> impl Iterator<Item = &Key> {
        self.id.iter().chain(self.dealings.keys())
    }

    pub fn watched(&self) -> impl Iterator<Item = &PathBuf> {
        self.stamps.keys()
    }

    /// Notes the files that are about to be imported. Stamped now, a write during the import is not missed.
    pub fn expect(&mut self, files: Vec<PathBuf>) {
        self.modules.extend(files);
        self.stamps = self.modules.iter().map(|path| (path.clone(), Stamp::of(path))).collect();
    }

    pub fn imported(&mut self, files: Vec<PathBuf>, started: SystemTime, is_watched: bool) {
        (self.is_stale, self.modules) = (false, files);
        if !is_watched {
            return;
        }
        let declaration = &self.declared.declaration;
        let manifest = declaration.folder.iter().map(|folder| folder.join("package.json"));
        let sought = self.modules.iter().map(PathBuf::as_path).chain(declaration.path()).flat_map(spellings);
        let stamp = |path: PathBuf| {
            let now = || Stamp::of(&path).filter(|stamp| stamp.changed < started);
            let stamp = self.stamps.get(&path).copied().filter(|_| self.modules.contains(&path)).unwrap_or_else(now);
            (path, stamp)
        };
        self.stamps = manifest.chain(sought).map(stamp).collect();
    }

    /// Brings `dealings` up to date. The engine forgets them when a plugin is removed, as another may do to this one.
    pub fn note_dealings(&mut self, ctx: &Context) {
        let (mut open, mut seen) = (Vec::from_iter(self.id.clone()), HashSet::new());
        while let Some(dealer) = open.pop() {
            for (id, is_added) in ctx.dealings_of(&dealer) {
                *self.dealings.entry(id.clone()).or_default() |= is_added;
                open.extend((is_added && seen.insert(id.clone())).then_some(id));
            }
        }
    }
}

/// A file, or each file whose creation would satisfy an import of this path.
fn spellings(path: &Path) -> Vec<PathBuf> {
    let mut paths = vec![path.to_owned()];
    if !path.is_file() {
        let stems = [path.to_owned(), path.join("index")];
        paths.extend(
            stems
                .iter()
                .flat_map(|stem| ["ts", "tsx", "js", "mjs", "cjs", "json"].map(|it| stem.with_added_extension(it))),
        );
        paths.extend([path.with_extension("ts"), path.join("package.json")]);
    }
    paths
}
