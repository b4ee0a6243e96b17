//! `require`.

use std::path::Path;

use plugfold_core::{Location, Problem};
use rquickjs::{Array, Ctx, Function, IntoJs, Object, Result, Value, function::This};

use super::{
    esm, fail, inspect, instantiate, read,
    resolve::{Found, Style, is_script, resolve},
};
use crate::{Text, builtin, ffi, layer::native, realm::realm};

/// How a file that is not an ES module becomes a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Script,
    Json,
    /// Parsed by this member of the `bun` module.
    Data(&'static str),
    Text,
    /// The value is the file's path, as Bun gives for a kind that it does not know.
    Path,
}

impl Format {
    /// `declared` is the `type` of an import's attributes.
    pub(super) fn of(ctx: &Ctx<'_>, path: &Path, declared: Option<&str>) -> Result<Self> {
        let refuse =
            |message: &str| Err(fail(ctx, Problem::error("unsupported", format!("{} {message}", path.display()))));
        match declared.or(path.extension().and_then(|extension| extension.to_str())).unwrap_or_default() {
            "json" | "jsonc" => Ok(Self::Json),
            "text" | "txt" => Ok(Self::Text),
            "toml" => Ok(Self::Data("TOML")),
            "yaml" | "yml" => Ok(Self::Data("YAML")),
            "file" => Ok(Self::Path),
            "node" | "napi" => refuse("is a native addon, which plugfold cannot load"),
            kind @ ("sqlite" | "html") => refuse(&format!("cannot be imported as {kind}")),
            _ => Ok(if is_script(path) { Self::Script } else { Self::Path }),
        }
    }
}

pub(super) fn require<'js>(ctx: &Ctx<'js>, specifier: &str, importer: &str) -> Result<Value<'js>> {
    let found = resolve(ctx, specifier, importer, Style::Require)?;
    exports(ctx, &found, Format::of(ctx, &found.path, None)?)
}

pub(super) fn exports<'js>(ctx: &Ctx<'js>, found: &Found, format: Format) -> Result<Value<'js>> {
    match format {
        Format::Text => return read(&found.path).map_err(|problem| fail(ctx, problem))?.into_js(ctx),
        Format::Path => return found.path.to_string_lossy().as_ref().into_js(ctx),
        Format::Script if found.in_layer() => return require_layer_file(ctx, &found.name),
        Format::Script | Format::Json | Format::Data(_) => {}
    }
    let cache = cache(ctx)?;
    if let Some(module) = cache.get::<_, Option<Object>>(&found.name)? {
        return module.get("exports");
    }
    if format == Format::Script && inspect(ctx, &found.name, &found.path)?.facts.module {
        return esm::require(ctx, &found.name);
    }
    let module = new_module(ctx, &found.name)?;
    cache.set(&found.name, module.clone())?;
    let loaded = match format {
        Format::Json => load_json(&module, &found.path),
        Format::Data(parser) => load_data(&module, &found.path, parser),
        _ => load_script(&module, found),
    };
    if let Err(error) = loaded {
        let thrown = crate::errors::caught(ctx, error);
        cache.remove(&found.name)?;
        return Err(ctx.throw(thrown));
    }
    module.set("loaded", true)?;
    module.get("exports")
}

pub(crate) fn require_layer_file<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Value<'js>> {
    let loaded = &realm(ctx).modules.layer_files;
    let known = loaded.borrow().get(name).cloned();
    if let Some(module) = known {
        return module.get("exports");
    }
    let body: Function = ffi::evaluate(&instantiate(ctx, name, Path::new(name))?)?.get()?;
    let module = new_module(ctx, name)?;
    if name == builtin::HOST_FILE {
        module.set("natives", builtin::natives(ctx)?)?;
    }
    loaded.borrow_mut().insert(name.to_owned(), module.clone());
    let ran = body.call::<_, ()>((module.get::<_, Value>("exports")?, bare_require(ctx, name)?, module.clone()));
    ran.inspect_err(|_| drop(loaded.borrow_mut().remove(name)))?;
    module.get("exports")
}

/// The `require` of the file at a path or `file:` URL.
pub(crate) fn create_require<'js>(ctx: &Ctx<'js>, file: &str) -> Result<Function<'js>> {
    let path = url::Url::parse(file).ok().filter(|url| url.scheme() == "file").and_then(|url| {
        let slash = if url.path().ends_with('/') { "/" } else { "" };
        Some(format!("{}{slash}", url.to_file_path().ok()?.display()))
    });
    let importer = path.unwrap_or_else(|| file.to_owned());
    let require = bare_require(ctx, &importer)?;
    let locate = move |ctx: Ctx<'js>, Text(specifier): Text, options: rquickjs::function::Opt<Option<Object<'js>>>| {
        let folders = options.0.flatten().map(|options| options.get::<_, Option<Vec<Text>>>("paths")).transpose()?;
        let mut importers = folders.flatten().map_or_else(
            || vec![importer.clone()],
            |folders| folders.iter().map(|folder| format!("{}/", folder.0)).collect(),
        );
        let last = importers.pop().unwrap_or_default();
        let attempt =
            |from: &String| resolve(&ctx, &specifier, from, Style::Require).inspect_err(|_| drop(ctx.catch())).ok();
        let found =
            importers.iter().find_map(attempt).map_or_else(|| resolve(&ctx, &specifier, &last, Style::Require), Ok)?;
        Ok::<_, rquickjs::Error>(if found.in_layer() { specifier } else { found.name })
    };
    require.set("resolve", native(ctx, None, locate)?)?;
    require.set("cache", cache(ctx)?)?;
    Ok(require)
}

fn bare_require<'js>(ctx: &Ctx<'js>, importer: &str) -> Result<Function<'js>> {
    let importer = importer.to_owned();
    native(ctx, None, move |ctx: Ctx<'js>, specifier: Text| require(&ctx, &specifier, &importer))
}

fn cache<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let cache = &realm(ctx).modules.commonjs;
    if let Some(cache) = cache.get() {
        return Ok(cache.clone());
    }
    let fresh = Object::new(ctx.clone())?;
    fresh.set_prototype(None)?;
    Ok(cache.get_or_init(|| fresh).clone())
}

fn new_module<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Object<'js>> {
    let module = Object::new(ctx.clone())?;
    module.set("id", name)?;
    module.set("exports", Object::new(ctx.clone())?)?;
    Ok(module)
}

fn load_script<'js>(module: &Object<'js>, found: &Found) -> Result<()> {
    let ctx = module.ctx();
    let body: Function = ffi::evaluate(&instantiate(ctx, &found.name, &found.path)?)?.get()?;
    let (file, folder) = (found.path.to_string_lossy(), found.path.parent().unwrap_or(&found.path).to_string_lossy());
    let (exports, require) = (module.get::<_, Value>("exports")?, create_require(ctx, &found.name)?);
    module.set("filename", &*file)?;
    module.set("path", &*folder)?;
    module.set("loaded", false)?;
    module.set("require", require.clone())?;
    // Scripts run their command line when they have no parent.
    module.set("parent", new_module(ctx, ".")?)?;
    for list in ["children", "paths"] {
        module.set(list, Array::new(ctx.clone())?)?;
    }
    body.call((This(exports.clone()), exports, require, module.clone(), &*file, &*folder))
}

/// Comments and trailing commas are allowed, as in Bun.
fn load_json(module: &Object<'_>, path: &Path) -> Result<()> {
    let ctx = module.ctx();
    let text = read(path).map_err(|problem| fail(ctx, problem))?;
    let value = ctx.json_parse(text.as_str()).or_else(|_| {
        ctx.catch();
        let lenient =
            jsonc_parser::parse_to_serde_value::<serde_json::Value>(&text, &Default::default()).map_err(|error| {
                let place = Location::line(path, error.line_display() as u32);
                fail(ctx, Problem::error("syntax", error.kind()).at(place))
            });
        crate::to_js(ctx, &lenient?)
    });
    module.set("exports", value?)
}

fn load_data(module: &Object<'_>, path: &Path, parser: &str) -> Result<()> {
    let ctx = module.ctx();
    let text = read(path).map_err(|problem| fail(ctx, problem))?;
    let parse: Function = require(ctx, "bun", "")?.get::<Object>()?.get::<_, Object>(parser)?.get("parse")?;
    let value = parse.call::<_, Value>((text,)).map_err(|error| {
        fail(ctx, Problem::error("syntax", crate::problem(ctx, error).message).at(Location::file(path)))
    });
    module.set("exports", value?)
}
