//! ES modules: QuickJS's loader callbacks, `import()`, and `require` of a module.

use std::{
    ffi::{CStr, c_char, c_void},
    path::Path,
    ptr::null_mut,
};

use foldhash::{HashMap, HashSet};
use plugfold_core::{Location, Problem};
use rquickjs::{Ctx, Error, Function, Object, Promise, Result, Value, function::This, qjs};

use super::{
    commonjs::{self, Format},
    facade, fail, inspect, instantiate,
    resolve::{Found, Style, resolve},
};
use crate::{Text, Thrown, errors, ffi, layer::native, realm::realm};

/// The name of each one-line module through which Rust imports another.
const ENTRY: &str = "<import>";

/// Which modules import which, kept to tell when `require` would enter a cycle.
#[derive(Default)]
pub(super) struct Graph<'js> {
    /// Each module's imports, as specifier and module name.
    edges: HashMap<String, Vec<(String, String)>>,
    /// Modules that are no longer being evaluated.
    finished: HashSet<String>,
    /// Facades whose CommonJS is running, which have no stack frame of their own.
    pub(super) running: Vec<String>,
    /// By source text: the promise of an entry module's evaluation, and its namespace.
    entries: HashMap<String, (Promise<'js>, Object<'js>)>,
}

impl Graph<'_> {
    pub(super) fn is_finished(&self, name: &str) -> bool {
        self.finished.contains(name)
    }

    fn unfinished_from(&self, root: &str) -> HashSet<String> {
        let (mut reached, mut stack) = (HashSet::default(), vec![root]);
        while let Some(name) = stack.pop() {
            if !self.is_finished(name) && reached.insert(name.to_owned()) {
                stack.extend(self.edges.get(name).into_iter().flatten().map(|(_, target)| target.as_str()));
            }
        }
        reached
    }
}

pub(crate) fn install(ctx: &Ctx<'_>) {
    let runtime = ffi::runtime(ctx);
    // SAFETY: the runtime is locked, and the callbacks need no opaque pointer.
    unsafe {
        qjs::JS_SetModuleLoaderFunc2(runtime, None, Some(load), None, null_mut());
        qjs::JS_SetModuleNormalizeFunc2(runtime, Some(normalize));
        qjs::JS_SetDynamicImportFunc(runtime, Some(dynamic_import), null_mut());
    }
}

/// Starts importing a file. The promise is of a holder for [`namespace_in`], since a namespace
/// that exports `then` cannot pass through one.
pub(crate) fn import_file<'js>(ctx: &Ctx<'js>, file: &Path) -> Result<Value<'js>> {
    let file = crate::world(ctx).cwd().join(file);
    let found = Found::file(file.canonicalize().unwrap_or(file));
    Ok(holder_of(ctx, found, None)?.into_value())
}

pub(crate) fn namespace_in(holder: Value<'_>) -> Result<Value<'_>> {
    holder.get::<Object>()?.get("namespace")
}

pub(super) fn import<'js>(
    ctx: &Ctx<'js>,
    specifier: &str,
    importer: &str,
    declared: Option<&str>,
) -> Result<Promise<'js>> {
    let holder = resolve(ctx, specifier, importer, Style::Import).and_then(|found| holder_of(ctx, found, declared));
    let holder = holder.or_else(|error| {
        let thrown = errors::caught(ctx, error);
        let (promise, _, reject) = ctx.promise()?;
        reject.call::<_, ()>((thrown,)).map(|()| promise)
    })?;
    holder.then()?.call((This(holder.clone()), native(ctx, None, namespace_in)?))
}

fn holder_of<'js>(ctx: &Ctx<'js>, found: Found, declared: Option<&str>) -> Result<Promise<'js>> {
    let format = Format::of(ctx, &found.path, declared)?;
    let name = if is_module(ctx, &found, format)? {
        found.name
    } else {
        // Nothing is being linked, so it can run first and show all of its names.
        commonjs::exports(ctx, &found, format)?;
        facade::plan(ctx, found, format, None)?
    };
    let (evaluated, holder) = enter(ctx, &name, "export * as namespace from MODULE")?;
    let give = native(ctx, None, |This(holder): This<Value<'js>>| holder)?;
    let give: Function = give.get::<_, Function>("bind")?.call((This(give.clone()), holder))?;
    evaluated.then()?.call((This(evaluated.clone()), give))
}

/// Evaluates a module now and gives its namespace, marked as Node marks it for compiled importers.
pub(super) fn require<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Value<'js>> {
    let (evaluated, holder) = enter(ctx, name, "export * as namespace from MODULE")?;
    if evaluated.result::<Value>().transpose()?.is_none() {
        let message = format!("{name} uses top-level await, so it can be imported but not required");
        return Err(Thrown::new(message).code("ERR_REQUIRE_ASYNC_MODULE").throw(ctx));
    }
    let namespace: Object = holder.get("namespace")?;
    if namespace.contains_key("module.exports")? {
        return namespace.get("module.exports");
    }
    if !namespace.contains_key("default")? || namespace.contains_key("__esModule")? {
        return Ok(namespace.into_value());
    }
    let marked = "export * from MODULE; export { default } from MODULE; export const __esModule = true";
    Ok(enter(ctx, name, marked)?.1.into_value())
}

/// Links and evaluates a module by way of an entry module made from `template`.
fn enter<'js>(ctx: &Ctx<'js>, name: &str, template: &str) -> Result<(Promise<'js>, Object<'js>)> {
    let graph = &realm(ctx).modules.graph;
    let source = template.replace("MODULE", &serde_json::Value::from(name).to_string());
    if let Some(entry) = graph.borrow().entries.get(&source) {
        return Ok(entry.clone());
    }
    let collector = Collector::pause(ctx);
    let entry = ffi::compile(ctx, ENTRY, source.clone(), true)?;
    drop(collector);
    let members = graph.borrow().unfinished_from(name);
    refuse_cycle(ctx, name, &members)?;
    let evaluated: Promise = ffi::evaluate(&entry).map_err(|error| place_link_error(ctx, error, &members))?.get()?;
    ffi::mark_handled(&evaluated);
    graph.borrow_mut().finished.extend(members);
    // SAFETY: the value is a module that has been linked, and QuickJS returns an owned object.
    let namespace = unsafe { ffi::own(ctx, qjs::JS_GetModuleNamespace(ffi::raw(ctx), definition(&entry))) }?.get()?;
    Ok(graph.borrow_mut().entries.entry(source).or_insert((evaluated, namespace)).clone())
}

/// Holds off the cycle collector, which would walk a growing heap again and again while modules
/// are read, and find nothing.
struct Collector(*mut qjs::JSRuntime, qjs::size_t);

impl Collector {
    fn pause(ctx: &Ctx<'_>) -> Self {
        let runtime = ffi::runtime(ctx);
        // SAFETY: the runtime is alive and locked.
        unsafe {
            let paused = Self(runtime, qjs::JS_GetGCThreshold(runtime));
            qjs::JS_SetGCThreshold(runtime, qjs::size_t::MAX);
            paused
        }
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        // SAFETY: this is dropped within the turn that made it.
        unsafe { qjs::JS_SetGCThreshold(self.0, self.1) }
    }
}

/// QuickJS crashes if it is asked to link a module that is being evaluated. Every such module leads
/// to one whose code is on the stack, so it is enough to look for those.
fn refuse_cycle(ctx: &Ctx<'_>, name: &str, members: &HashSet<String>) -> Result<()> {
    let mut running = realm(ctx).modules.graph.borrow().running.clone();
    // A native frame has no name, and neither has a level beyond the last.
    let (mut level, mut nameless) = (0, 0);
    while nameless < 64 {
        // SAFETY: the context is alive, and QuickJS returns an owned atom or none.
        let file = unsafe { ffi::take_atom(ctx, qjs::JS_GetScriptOrModuleName(ffi::raw(ctx), level)) }?;
        (level, nameless) = (level + 1, if file.is_some() { 0 } else { nameless + 1 });
        running.extend(file);
    }
    if running.iter().any(|module| members.contains(module)) {
        let message = format!("cannot require {name} while it, or a module that it imports, is still loading");
        let problem = Problem::error("require-cycle", &message).help("break the cycle, or use import");
        return Err(errors::throw(ctx, Thrown::new(message).code("ERR_REQUIRE_CYCLE_MODULE"), problem));
    }
    Ok(())
}

/// QuickJS names a missing export, and the start of its module's name, but not who asked for it.
fn place_link_error(ctx: &Ctx<'_>, error: Error, members: &HashSet<String>) -> Error {
    let thrown = errors::caught(ctx, error);
    let message = errors::describe(&thrown).message;
    let modules = &realm(ctx).modules;
    let placed = message.strip_prefix("Could not find export '").and_then(|rest| {
        let (export, module) = rest.strip_suffix('\'')?.split_once("' in module '")?;
        let graph = modules.graph.borrow();
        members.iter().find_map(|importer| {
            let file = modules.file(importer)?;
            let edges = graph.edges.get(importer)?.iter().filter(|(_, target)| target.starts_with(module));
            let mut imports = edges.filter_map(|(specifier, _)| file.facts.import(specifier));
            let import = imports.find(|import| import.names.iter().any(|name| name == export))?;
            Some(facade::no_export(&import.specifier, export).at(Location::line(&file.path, import.line)))
        })
    });
    placed.map_or_else(|| ctx.throw(thrown), |problem| fail(ctx, problem))
}

fn is_module(ctx: &Ctx<'_>, found: &Found, format: Format) -> Result<bool> {
    Ok(format == Format::Script && !found.in_layer() && inspect(ctx, &found.name, &found.path)?.facts.module)
}

/// The name of the module that a declaration in `importer` refers to.
fn link(ctx: &Ctx<'_>, specifier: &str, importer: &str) -> Result<String> {
    if importer == ENTRY {
        return Ok(specifier.to_owned());
    }
    let modules = &realm(ctx).modules;
    let found = resolve(ctx, specifier, importer, Style::Import)?;
    let file = modules.file(importer);
    let import = file.as_deref().and_then(|file| Some((file, file.facts.import(specifier)?)));
    let format = Format::of(ctx, &found.path, import.and_then(|(_, import)| import.declared.as_deref()))?;
    let name = if is_module(ctx, &found, format)? {
        let target = inspect(ctx, &found.name, &found.path)?;
        let trimmed = import.filter(|_| !target.facts.barrel.is_empty());
        let trimmed = trimmed.map(|(_, import)| facade::trim_barrel(ctx, &found, &target, import));
        trimmed.transpose()?.flatten().unwrap_or(found.name)
    } else {
        facade::plan(ctx, found, format, import)?
    };
    modules.graph.borrow_mut().edges.entry(importer.to_owned()).or_default().push((specifier.into(), name.clone()));
    Ok(name)
}

fn declare(ctx: &Ctx<'_>, name: &str) -> Result<*mut qjs::JSModuleDef> {
    let modules = &realm(ctx).modules;
    let facade = modules.facades.borrow().get(name).cloned();
    if let Some(facade) = facade {
        return facade::declare(ctx, name, &facade);
    }
    let path = modules.file(name).ok_or(Error::Unknown)?.path.clone();
    let module = instantiate(ctx, name, &path)?;
    if !module.is_module() {
        return Err(Thrown::new(format!("{name} has stopped being an ES module")).throw(ctx));
    }
    if modules.file(name).is_some_and(|file| file.facts.meta) {
        // SAFETY: the value is a module, and QuickJS returns an owned object.
        let meta = unsafe { ffi::own(ctx, qjs::JS_GetImportMeta(ffi::raw(ctx), definition(&module))) }?;
        fill_meta(&meta.get()?, name, &path)?;
    }
    Ok(definition(&module))
}

fn definition(module: &Value<'_>) -> *mut qjs::JSModuleDef {
    // SAFETY: this only reads the value's payload.
    unsafe { qjs::JS_VALUE_GET_PTR(module.as_raw()).cast() }
}

fn fill_meta<'js>(meta: &Object<'js>, name: &str, path: &Path) -> Result<()> {
    let ctx = meta.ctx();
    let url = |path: &Path| url::Url::from_file_path(path).map(String::from).unwrap_or_default();
    let (file, folder) = (path.to_string_lossy(), path.parent().unwrap_or(path).to_string_lossy());
    let base = path.file_name().unwrap_or_default().to_string_lossy();
    for (key, value) in [("filename", &file), ("path", &file), ("dirname", &folder), ("dir", &folder), ("file", &base)]
    {
        meta.set(key, &**value)?;
    }
    meta.set("url", url(path) + name.strip_prefix(&*file).unwrap_or_default())?;
    meta.set("main", false)?;
    meta.set("require", commonjs::create_require(ctx, name)?)?;
    let (importer, own_url) = (name.to_owned(), url::Url::from_file_path(path).ok());
    let locate = move |ctx: Ctx<'js>, Text(specifier): Text| {
        // A relative path need not exist.
        if let Some(joined) =
            own_url.as_ref().filter(|_| specifier.starts_with('.')).and_then(|url| url.join(&specifier).ok())
        {
            return Ok(joined.into());
        }
        resolve(&ctx, &specifier, &importer, Style::Import)
            .map(|found| if found.in_layer() { specifier } else { url(&found.path) })
    };
    meta.set("resolve", native(ctx, None, locate)?)?;
    let env = |ctx: Ctx<'js>| ctx.globals().get::<_, Object>("process")?.get::<_, Value>("env");
    meta.prop("env", rquickjs::object::Accessor::new_get(env).configurable())
}

unsafe extern "C" fn normalize(
    ctx: *mut qjs::JSContext,
    importer: *const c_char,
    specifier: *const c_char,
    _: qjs::JSValue,
    _: *mut c_void,
) -> *mut c_char {
    // SAFETY: the arguments are QuickJS's own, and it frees the copy of the name.
    unsafe {
        let name = ffi::callback(ctx, |ctx| {
            link(ctx, &CStr::from_ptr(specifier).to_string_lossy(), &CStr::from_ptr(importer).to_string_lossy())
        });
        name.map_or(null_mut(), |name| qjs::js_strndup(ctx, name.as_ptr().cast(), name.len() as _))
    }
}

unsafe extern "C" fn load(
    ctx: *mut qjs::JSContext,
    name: *const c_char,
    _: *mut c_void,
    _: qjs::JSValue,
) -> *mut qjs::JSModuleDef {
    // SAFETY: the arguments are QuickJS's own.
    unsafe { ffi::callback(ctx, |ctx| declare(ctx, &CStr::from_ptr(name).to_string_lossy())).unwrap_or(null_mut()) }
}

unsafe extern "C" fn dynamic_import(
    ctx: *mut qjs::JSContext,
    importer: *const c_char,
    specifier: *const c_char,
    token: qjs::JSValue,
    attributes: qjs::JSValue,
    _: *mut c_void,
) {
    // SAFETY: the arguments are QuickJS's own. It takes back the token, and the promise or the exception.
    unsafe {
        let promise = ffi::callback(ctx, |ctx| {
            let [specifier, importer] = [specifier, importer].map(|text| CStr::from_ptr(text).to_string_lossy());
            let attributes = ffi::own(ctx, qjs::JS_DupValue(ffi::raw(ctx), attributes))?.into_object();
            let declared: Option<String> = attributes.map_or(Ok(None), |attributes| attributes.get("type"))?;
            Ok(ffi::give(import(ctx, &specifier, &importer, declared.as_deref())?.as_value()))
        });
        match promise {
            Some(promise) => qjs::JS_FinishDynamicImport(ctx, token, promise, qjs::JS_UNINITIALIZED),
            None => qjs::JS_FinishDynamicImport(ctx, token, qjs::JS_EXCEPTION, qjs::JS_GetException(ctx)),
        };
    }
}
