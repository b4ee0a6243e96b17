//! From a specifier to a file, by Bun's rules.

use std::{
    cell::OnceCell,
    path::{Component, Path, PathBuf},
    rc::Rc,
    sync::mpsc,
};

use futures_util::FutureExt;
use oxc_resolver::{ResolveError, ResolveOptions, ResolverGeneric, SideEffects, TsconfigDiscovery};
use plugfold_core::{Location, Problem};
use rquickjs::Ctx;

use super::{disk::Disk, in_package};
use crate::{
    Thrown, blocking, errors, executor, layer,
    realm::{Realm, realm},
};

type Resolver = ResolverGeneric<Disk>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Import,
    Require,
}

#[derive(Clone)]
pub(super) struct Found {
    pub(super) name: String,
    pub(super) path: PathBuf,
    /// Whether its package declares that importing its files has no side effects.
    pub(super) pure: bool,
}

/// One resolver for each style, with and without tsconfig, over one cache of the file system.
#[derive(Default)]
pub(super) struct Resolvers {
    base: OnceCell<Resolver>,
    variants: [[OnceCell<Resolver>; 2]; 2],
}

impl Found {
    pub(super) fn file(path: PathBuf) -> Self {
        Self { name: path.to_string_lossy().into_owned(), path, pure: false }
    }

    pub(super) fn in_layer(&self) -> bool {
        self.name.starts_with(layer::PREFIX)
    }
}

/// Resolves as the module named `importer` would, or throws.
pub(super) fn resolve(ctx: &Ctx<'_>, specifier: &str, importer: &str, style: Style) -> rquickjs::Result<Found> {
    let realm = realm(ctx);
    let alias = realm.host.options().aliases.iter().find(|(name, _)| *name == specifier);
    let (written, specifier) = (specifier, alias.map_or(specifier, |(_, target)| target));
    if let Some(file) = realm.host.0.layers.builtin(specifier) {
        return Ok(Found::file(file.into()));
    }
    if importer.starts_with(layer::PREFIX) && specifier.starts_with('.') {
        return Ok(layer_sibling(&realm, specifier, importer));
    }
    realm.control.heap.note();
    let file = realm.modules.file(importer);
    let from = match &file {
        Some(file) if file.path.is_absolute() => file.path.clone(),
        _ if importer.ends_with('/') => Path::new(importer).join("index.js"),
        _ if importer.starts_with('/') => importer.into(),
        _ => realm.control.world.cwd().join("index.js"),
    };
    on_disk(&realm, specifier, &from, style).map_err(|problem| {
        let line = file.and_then(|file| Some(file.facts.import(written)?.line));
        let code = if style == Style::Import { "ERR_MODULE_NOT_FOUND" } else { "MODULE_NOT_FOUND" };
        let thrown = Thrown::new(format!("{} (imported by {})", problem.message, from.display())).code(code);
        errors::throw(ctx, thrown, problem.at(line.map(|line| Location::line(&from, line))))
    })
}

fn on_disk(realm: &Realm<'_>, specifier: &str, from: &Path, style: Style) -> Result<Found, Problem> {
    let resolvers = || -> Rc<Resolvers> { realm.modules.resolvers.borrow_mut().get_or_insert_default().clone() };
    let missing = |cause: &str| Problem::error("module-not-found", format!("Cannot find module '{specifier}'{cause}"));
    // Refusing only `dlopen` would leave a plugin that catches its error looking healthy, with tools that cannot work.
    if specifier == "bun:ffi" {
        return Err(Problem::error("unsupported", "bun:ffi calls native code, which plugfold cannot load"));
    }
    if specifier.starts_with("node:") || specifier.starts_with("bun:") {
        return Err(missing(": plugfold has no such built-in module"));
    }
    let mut found = resolvers().find(specifier, from, style);
    if let (Err(error), Some(package)) = (&found, package_name(specifier)) {
        if let Some(file) = realm.host.0.layers.modules.get(specifier) {
            return Ok(Found::file(file.into()));
        }
        if matches!(error, ResolveError::NotFound(_))
            && let Some(folder) = locate(realm, package, from)?
        {
            // A package that is used in place has no `node_modules` above it.
            found = resolvers().find_in(&folder, specifier, style).or_else(|error| match error {
                ResolveError::NotFound(_) => {
                    resolvers().find_in(&folder, &format!(".{}", &specifier[package.len()..]), style)
                }
                other => Err(other),
            });
        }
    }
    // The plugin itself may have written the file earlier in this turn.
    let found = found.or_else(|_| Resolvers::default().find(specifier, from, style));
    found.map_err(|error| match (error, package_name(specifier)) {
        (ResolveError::NotFound(_), Some(package)) => {
            missing("").help(format!("add \"{package}\" to the dependencies in the nearest package.json"))
        }
        (ResolveError::NotFound(_) | ResolveError::ExtensionAlias(..), _) => missing(""),
        (other, _) => missing(&format!(": {other}")),
    })
}

/// Asks the host's [`Packages`](crate::Packages). If that has to wait, so does this thread.
fn locate(realm: &Realm<'_>, package: &str, from: &Path) -> Result<Option<PathBuf>, Problem> {
    let Some(packages) = &realm.host.options().packages else { return Ok(None) };
    let _paused = realm.control.pause_all();
    let runtime = executor().enter();
    let mut locating = packages.locate(package, from);
    if let Some(known) = (&mut locating).now_or_never() {
        return known;
    }
    drop(runtime);
    let (done, outcome) = mpsc::channel();
    executor().spawn(async move { done.send(locating.await) });
    realm.modules.resolvers.take();
    blocking(|| outcome.recv()).map_err(|_| Problem::error("panic", format!("installing {package} panicked")))?
}

fn layer_sibling(realm: &Realm<'_>, specifier: &str, importer: &str) -> Found {
    let path = beside(Path::new(importer), specifier);
    let path = path.to_string_lossy();
    let stem = path.trim_end_matches(".ts");
    let (file, index) = (format!("{stem}.ts"), format!("{stem}/index.ts"));
    let exists = |name: &str| realm.modules.file(name).is_some() || realm.host.0.layers.file(name).is_some();
    Found::file(if exists(&file) || !exists(&index) { file } else { index }.into())
}

/// The files whose creation would most likely mend a relative import that is not found.
pub(super) fn sought(specifier: &str, from: &Path) -> Vec<PathBuf> {
    let path = beside(from, specifier);
    match path.extension().and_then(|extension| extension.to_str()) {
        _ if !specifier.starts_with('.') => Vec::new(),
        None | Some("js") => vec![path.with_extension("ts"), path.with_extension("js")],
        Some(_) => vec![path],
    }
}

fn beside(file: &Path, relative: &str) -> PathBuf {
    let mut path = file.parent().unwrap_or(file).to_owned();
    for part in Path::new(relative).components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            Component::Normal(part) => path.push(part),
            _ => {}
        }
    }
    path
}

impl Resolvers {
    pub(super) fn find(&self, specifier: &str, from: &Path, style: Style) -> Result<Found, ResolveError> {
        if specifier.starts_with("file:") {
            return find_url(specifier).ok_or_else(|| ResolveError::NotFound(specifier.to_owned()));
        }
        let plain = || self.find_in(from.parent().unwrap_or(from), specifier, style);
        if in_package(from) || specifier.starts_with(['.', '/']) {
            return plain();
        }
        // A tsconfig that extends a package which is not installed must not stop every import.
        self.variant(style, true).resolve_file(from, specifier).map(found).or_else(|error| match error {
            ResolveError::NotFound(_) => Err(error),
            _ => plain(),
        })
    }

    fn find_in(&self, folder: &Path, specifier: &str, style: Style) -> Result<Found, ResolveError> {
        self.variant(style, false).resolve(folder, specifier).map(found)
    }

    fn variant(&self, style: Style, tsconfig: bool) -> &Resolver {
        let strings = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>();
        let alias = |from: &str, to: &[&str]| (from.to_owned(), strings(to));
        let options = || ResolveOptions {
            tsconfig: tsconfig.then_some(TsconfigDiscovery::Auto),
            condition_names: strings(&["bun", "node", if style == Style::Import { "import" } else { "require" }]),
            extensions: strings(&[".js", ".ts", ".tsx", ".jsx", ".mjs", ".mts", ".cjs", ".cts", ".json"]),
            extension_alias: vec![
                alias(".js", &[".js", ".ts", ".tsx"]),
                alias(".jsx", &[".jsx", ".tsx"]),
                alias(".mjs", &[".mjs", ".mts"]),
                alias(".cjs", &[".cjs", ".cts"]),
            ],
            main_fields: strings(&["main", "module"]),
            node_path: false,
            ..ResolveOptions::default()
        };
        let base = self.base.get_or_init(|| Resolver::new(ResolveOptions { node_path: false, ..Default::default() }));
        self.variants[style as usize][usize::from(tsconfig)].get_or_init(|| base.clone_with_options(options()))
    }
}

fn found(resolution: oxc_resolver::Resolution) -> Found {
    let pure = match resolution.package_json().and_then(|package| package.side_effects()) {
        Some(SideEffects::Bool(any)) => !any,
        Some(SideEffects::Array(files)) => files.is_empty(),
        _ => false,
    };
    Found { name: resolution.full_path().to_string_lossy().into_owned(), path: resolution.into_path_buf(), pure }
}

fn find_url(specifier: &str) -> Option<Found> {
    let url = url::Url::parse(specifier).ok()?;
    let mut found = Found::file(url.to_file_path().ok()?.canonicalize().ok()?);
    found.name.push_str(&url[url::Position::AfterPath..]);
    Some(found)
}

fn package_name(specifier: &str) -> Option<&str> {
    let end = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
    let name = end.map_or(specifier, |(end, _)| &specifier[..end]);
    (!name.is_empty() && !name.starts_with(['.', '#']) && !name.contains(':')).then_some(name)
}

/// Whether a file is JavaScript or TypeScript, going by its name.
pub(super) fn is_script(path: &Path) -> bool {
    let known = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
    path.extension().is_none_or(|extension| known.iter().any(|known| extension == *known))
}
