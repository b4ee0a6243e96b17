//! What kind of plugin a module's exports make.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use parking_lot::Mutex;
use plugfold_core::{Declaration, DeclarationKind, Location, Problem, Target};
use plugfold_sandbox::{Handle, Text, function_location, state};
use rquickjs::{Ctx, Function, Object, Result, Value};

use crate::tools;

/// A module that has been recognised.
#[derive(Clone)]
pub(super) struct Module {
    /// The id that it declares.
    pub id: Option<String>,
    /// Where its main function is written.
    pub location: Option<Location>,
    pub shape: Shape,
    pub warnings: Vec<Problem>,
    pub import_time: Duration,
}

#[derive(Clone)]
pub(super) enum Shape {
    /// An object with `setup` or `effect`.
    V2(Handle),
    /// Functions that return hooks.
    V1(Vec<Export>),
    /// Tool definitions, named by their ids.
    Tools(Vec<Export>),
    /// An object with `tui`.
    Tui(Handle),
}

/// An exported value.
#[derive(Clone)]
pub(crate) struct Export {
    pub name: String,
    pub value: Handle,
    pub location: Option<Location>,
}

type Recognised = std::result::Result<Module, Problem>;

const OBJECT_FORM: &str = "export default { id: \"my-plugin\", server: MyPlugin }";

pub(super) fn recognise<'js>(namespace: &Object<'js>, declaration: &Declaration, file: &Path) -> Result<Recognised> {
    if declaration.kind == DeclarationKind::Tool {
        return tool_file(namespace, declaration.path().unwrap_or(file)).map(Ok);
    }
    let default = namespace.get::<_, Value>("default")?.into_object().filter(|object| !object.is_function());
    if declaration.kind == DeclarationKind::Tui {
        return tui_form(default, declaration);
    }
    let mut module = match default {
        Some(object) if has_any(&object, &["id", "server", "tui", "setup", "effect"])? => {
            object_form(object, declaration)
        }
        _ => legacy_form(namespace),
    }?;
    if let Ok(module) = &mut module {
        drop_repeats(namespace.ctx(), module, declaration, file)?;
    }
    Ok(module)
}

impl Module {
    fn new(shape: Shape) -> Self {
        Self { id: None, location: None, shape, warnings: Vec::new(), import_time: Duration::ZERO }
    }
}

fn object_form(object: Object<'_>, declaration: &Declaration) -> Result<Recognised> {
    let (server, setup) = (method(&object, "server")?, method(&object, "setup")?.or(method(&object, "effect")?));
    let has_tui = !object.get::<_, Value>("tui")?.is_undefined();
    let Some(main) = server.as_ref().or(setup.as_ref()) else {
        return Ok(Err(if has_tui {
            wrong("this is a TUI plugin").help("declare it in tui.json")
        } else {
            wrong("the default export has no `server`, `setup` or `effect` function")
                .help(format!("write {OBJECT_FORM}"))
        }));
    };
    let location = function_location(main);
    if server.is_some() && has_tui {
        return Ok(Err(both_halves().at(location)));
    }
    let id = match declared_id(&object, declaration)? {
        Ok(id) => id,
        Err(problem) => return Ok(Err(problem.at(location))),
    };
    let shape = match server {
        Some(server) => Shape::V1(vec![export("server", server)]),
        None => Shape::V2(Handle::new(&object.ctx().clone(), object)),
    };
    Ok(Ok(Module { id, location, ..Module::new(shape) }))
}

fn tui_form(default: Option<Object<'_>>, declaration: &Declaration) -> Result<Recognised> {
    let main = default.as_ref().map(|object| method(object, "tui")).transpose()?.flatten();
    let Some((object, main)) = default.zip(main) else {
        let help = "write export default { id: \"my-plugin\", tui }; a server plugin belongs in opencode.json";
        return Ok(Err(wrong("the default export has no `tui` function").help(help)));
    };
    let location = function_location(&main);
    if has_any(&object, &["server"])? {
        return Ok(Err(both_halves().at(location)));
    }
    let shape = Shape::Tui(Handle::new(object.ctx(), object.clone()));
    let id = declared_id(&object, declaration)?.map_err(|problem| problem.at(location.clone()));
    Ok(id.map(|id| Module { id, location, ..Module::new(shape) }))
}

fn both_halves() -> Problem {
    wrong("the default export has both `server` and `tui`")
        .help("put them in two files, named by exports[\"./server\"] and exports[\"./tui\"]")
}

/// `None` for a package that goes by its name.
fn declared_id(object: &Object<'_>, declaration: &Declaration) -> Result<std::result::Result<Option<String>, Problem>> {
    let declared: Value = object.get("id")?;
    let id = if declared.is_string() { Some(declared.get::<Text>()?.0.trim().to_owned()) } else { None };
    let named_by_package = declared.is_undefined() && matches!(declaration.target, Target::Package(_));
    if id.as_ref().is_none_or(String::is_empty) && !named_by_package {
        let problem = Problem::error("plugin-no-id", "the default export needs an `id` that is a string and not blank");
        return Ok(Err(problem.help("add one, such as id: \"my-plugin\"")));
    }
    Ok(Ok(id))
}

fn legacy_form(namespace: &Object<'_>) -> Result<Recognised> {
    let (mut seen, mut factories) = (Vec::new(), Vec::new());
    for (name, value) in exports(namespace)? {
        let server = value.as_object().map(|object| method(object, "server")).transpose()?.flatten();
        let Some(factory) = value.as_function().cloned().or(server) else {
            let problem = wrong(format!("the export {name:?} is not a function, and every export is run as a plugin"));
            return Ok(Err(match tools::is_definition(&value)? {
                true => problem.help("it is a tool: move the file to tools/, or return it under a plugin's `tool` key"),
                false => problem.help(format!("stop exporting it, or hide the other exports with {OBJECT_FORM}")),
            }));
        };
        if !seen.contains(&factory) {
            seen.push(factory.clone());
            factories.push(export(&name, factory));
        }
    }
    let empty = Problem::warning("plugin-empty", "it exports nothing, so only its top-level code runs");
    let warnings = Vec::from_iter(factories.is_empty().then(|| empty.help(format!("write {OBJECT_FORM}"))));
    let location = factories.first().and_then(|factory| factory.location.clone());
    Ok(Ok(Module { location, warnings, ..Module::new(Shape::V1(factories)) }))
}

/// The V1 functions that a sandbox's scripts have brought so far.
#[derive(Default)]
struct Factories(Mutex<Vec<Brought>>);

/// A function, with its options, its id and its file.
type Brought = (Handle, Option<serde_json::Value>, Option<String>, PathBuf);

/// Leaves out a function that another file has already brought with the same options, as an index file does.
fn drop_repeats(ctx: &Ctx<'_>, module: &mut Module, declaration: &Declaration, file: &Path) -> Result<()> {
    let Shape::V1(factories) = &mut module.shape else { return Ok(()) };
    let earlier = state::<Factories>(ctx);
    let mut earlier = earlier.0.lock();
    for factory in std::mem::take(factories) {
        let function: Value = factory.value.get(ctx)?;
        // Of two files with one id only the later stays, so that one must keep its function.
        let first = earlier.iter().find(|(other, options, id, source)| {
            let same_id = id.is_some() && *id == module.id;
            *options == declaration.options
                && !same_id
                && source != file
                && other.get(ctx).ok() == Some(function.clone())
        });
        if let Some((.., source)) = first {
            let (name, source, file) = (&factory.name, source.display(), file.display());
            let message = format!("the plugin {name:?} is exported by both {source} and {file}");
            let help = "it runs once here and twice in OpenCode: remove one of the exports";
            module.warnings.push(Problem::warning("plugin-duplicate", message).help(help));
        } else {
            earlier.push((factory.value.clone(), declaration.options.clone(), module.id.clone(), file.to_owned()));
            factories.push(factory);
        }
    }
    Ok(())
}

fn tool_file(namespace: &Object<'_>, path: &Path) -> Result<Module> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let (mut definitions, mut warnings) = (Vec::new(), Vec::new());
    for (name, value) in exports(namespace)? {
        let Some(object) = value.as_object() else { continue };
        let execute = method(object, "execute")?;
        let location = execute.as_ref().and_then(|it| function_location(it));
        if tools::is_definition(&value)? {
            let name = if name == "default" { stem.to_string() } else { format!("{stem}_{name}") };
            definitions.push(Export { name, location, value: Handle::new(namespace.ctx(), value) });
        } else if execute.is_some() && has_any(object, &["description", "args"])? {
            let message =
                format!("the export {name:?} is passed over: a tool needs `description`, `args` and `execute`");
            let help = "a tool without arguments has args: {}";
            warnings.push(Problem::warning("tool-incomplete", message).at(location).help(help));
        }
    }
    if definitions.is_empty() && warnings.is_empty() && exports(namespace)?.iter().all(|(name, _)| name == "default") {
        let help = "write export default tool({ description, args, execute })";
        warnings.push(Problem::warning("tool-incomplete", "the file exports no tool").help(help));
    }
    Ok(Module { warnings, ..Module::new(Shape::Tools(definitions)) })
}

/// In the order of their names.
fn exports<'js>(namespace: &Object<'js>) -> Result<Vec<(String, Value<'js>)>> {
    let mut all = namespace.props::<String, Value>().collect::<Result<Vec<_>>>()?;
    all.retain(|(name, _)| name != "__esModule");
    all.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(all)
}

fn export(name: &str, function: Function<'_>) -> Export {
    let location = function_location(&function);
    Export { name: name.to_owned(), location, value: Handle::new(&function.ctx().clone(), function) }
}

pub(crate) fn method<'js>(object: &Object<'js>, name: &str) -> Result<Option<Function<'js>>> {
    Ok(object.get::<_, Value>(name)?.into_function())
}

fn has_any(object: &Object<'_>, keys: &[&str]) -> Result<bool> {
    keys.iter().try_fold(false, |found, key| Ok(found || object.contains_key(*key)?))
}

fn wrong(message: impl std::fmt::Display) -> Problem {
    Problem::error("plugin-shape", message)
}
