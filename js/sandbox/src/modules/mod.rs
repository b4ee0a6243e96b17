//! Loading modules: resolving names, compiling and caching files, and linking ES modules with CommonJS.
//!
//! A loaded file goes by a *name*: its real path, with any `?query`, or `plugfold:LAYER/FILE`.

mod cache;
mod commonjs;
mod compile;
mod disk;
mod esm;
mod facade;
mod resolve;
mod scan;

use std::{
    cell::{OnceCell, RefCell},
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

pub(crate) use cache::Cache;
pub(crate) use commonjs::{create_require, require_layer_file};
pub(crate) use esm::{import_file, install, namespace_in};
use foldhash::{HashMap, HashSet};
use plugfold_core::Problem;
use rquickjs::{Ctx, Object, Promise, Result, Value};

use self::{
    compile::Compiled,
    disk::read,
    resolve::{Resolvers, Style},
    scan::Facts,
};
use crate::{Host, Thrown, errors, layer, realm::realm};

/// What `require(specifier)` gives in the working directory: the way to a layer's module from Rust.
pub fn require<'js>(ctx: &Ctx<'js>, specifier: &str) -> Result<Value<'js>> {
    commonjs::require(ctx, specifier, "")
}

/// What `import(specifier)` gives in the file `importer`.
pub fn import<'js>(ctx: &Ctx<'js>, specifier: &str, importer: &str) -> Result<Promise<'js>> {
    esm::import(ctx, specifier, importer, None)
}

/// The module that an `import` in the file `importer` would get, loaded at once. It cannot have a top-level `await`.
pub fn import_now<'js>(ctx: &Ctx<'js>, specifier: &str, importer: &Path) -> Result<Value<'js>> {
    let found = resolve::resolve(ctx, specifier, &importer.to_string_lossy(), Style::Import)?;
    commonjs::exports(ctx, &found, commonjs::Format::of(ctx, &found.path, None)?)
}

/// The modules of one sandbox.
#[derive(Default)]
pub(crate) struct Registry<'js> {
    /// Every file that has been compiled for this sandbox, by name.
    files: RefCell<HashMap<String, Rc<File>>>,
    /// Compiled files that have been looked at and not yet loaded.
    staged: RefCell<HashMap<String, Arc<Compiled>>>,
    /// Made anew in each turn that resolves, so that they never remember a file system that has changed.
    resolvers: RefCell<Option<Rc<Resolvers>>>,
    /// `require.cache`.
    commonjs: OnceCell<Object<'js>>,
    /// The `module` objects of layer files, which plugins cannot evict.
    layer_files: RefCell<HashMap<String, Object<'js>>>,
    graph: RefCell<esm::Graph<'js>>,
    facades: RefCell<HashMap<String, Rc<facade::Facade>>>,
}

struct File {
    path: PathBuf,
    facts: Arc<Facts>,
}

impl Registry<'_> {
    /// Where a position in compiled code is in the file that the user wrote.
    pub(crate) fn source_position(&self, name: &str, position: (u32, u32)) -> (u32, u32) {
        self.file(name).map_or(position, |file| file.facts.source_position(position))
    }

    pub(crate) fn end_turn(&self) {
        self.resolvers.take();
        if !self.staged.borrow().is_empty() {
            self.staged.take();
        }
    }

    fn file(&self, name: &str) -> Option<Rc<File>> {
        self.files.borrow().get(name).cloned()
    }

    fn stage(&self, name: &str, path: &Path, compiled: Arc<Compiled>) -> Rc<File> {
        let file = Rc::new(File { path: path.to_owned(), facts: compiled.facts.clone() });
        self.files.borrow_mut().insert(name.to_owned(), file.clone());
        self.staged.borrow_mut().insert(name.to_owned(), compiled);
        file
    }
}

/// What is known of a file without running it.
fn inspect(ctx: &Ctx<'_>, name: &str, path: &Path) -> Result<Rc<File>> {
    let realm = realm(ctx);
    match realm.modules.file(name) {
        Some(file) => Ok(file),
        None => Ok(realm.modules.stage(name, path, fetch(ctx, name, path)?)),
    }
}

/// Turns a file into a module or a function in this sandbox.
fn instantiate<'js>(ctx: &Ctx<'js>, name: &str, path: &Path) -> Result<Value<'js>> {
    let modules = &realm(ctx).modules;
    let staged = modules.staged.borrow_mut().remove(name);
    let compiled = staged.map_or_else(|| fetch(ctx, name, path), Ok)?;
    modules
        .files
        .borrow_mut()
        .insert(name.to_owned(), Rc::new(File { path: path.into(), facts: compiled.facts.clone() }));
    if compiled.facts.regexp_statics {
        require_layer_file(ctx, crate::builtin::REGEXP_STATICS_FILE)?;
    }
    if compiled.facts.call_sites && name != crate::builtin::CALL_SITES_FILE {
        require_layer_file(ctx, crate::builtin::CALL_SITES_FILE)?;
    }
    // SAFETY: the bytecode was written by this process, or has passed the cache's checksum.
    unsafe { crate::ffi::read_bytecode(ctx, compiled.bytecode()) }
}

fn fetch(ctx: &Ctx<'_>, name: &str, path: &Path) -> Result<Arc<Compiled>> {
    let realm = realm(ctx);
    let compiled = if name.starts_with(layer::PREFIX) {
        realm.host.0.cache.layer_file(name, &realm.host.0.layers)
    } else {
        realm.control.heap.note();
        // No JavaScript runs while a large package is read, so nothing else would hand the worker off.
        realm.control.poll();
        realm.host.0.cache.file(name, path)
    };
    compiled.map_err(|problem| fail(ctx, problem))
}

/// Throws a problem of loading, as the kind of error that a script would expect.
fn fail(ctx: &Ctx<'_>, problem: Problem) -> rquickjs::Error {
    let thrown = match problem.code.as_str() {
        "syntax" => Thrown::new(&problem).class("SyntaxError"),
        _ => Thrown::new(&problem),
    };
    errors::throw(ctx, thrown, problem)
}

pub(crate) fn in_package(path: &Path) -> bool {
    path.iter().any(|part| part == "node_modules")
}

pub(crate) fn local_files(host: &Host, entry: &Path) -> Vec<PathBuf> {
    let mut files = vec![entry.canonicalize().unwrap_or_else(|_| entry.to_owned())];
    let mut seen: HashSet<_> = files.iter().cloned().collect();
    let resolvers = Resolvers::default();
    let mut next = 0;
    while let Some(file) = files.get(next).cloned() {
        next += 1;
        let compiled = resolve::is_script(&file).then(|| host.0.cache.file(&file.to_string_lossy(), &file));
        for import in compiled.iter().flatten().flat_map(|compiled| &compiled.facts.imports) {
            let style = if import.required { Style::Require } else { Style::Import };
            let (layers, specifier) = (&host.0.layers, import.specifier.as_str());
            if layers.builtin(specifier).is_none() && !layers.modules.contains_key(specifier) {
                let found = resolvers.find(specifier, &file, style).map(|found| vec![found.path]);
                let paths = found.unwrap_or_else(|_| resolve::sought(specifier, &file));
                files.extend(paths.into_iter().filter(|path| !in_package(path) && seen.insert(path.clone())));
            }
        }
    }
    files
}
