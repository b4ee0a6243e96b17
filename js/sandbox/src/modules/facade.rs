//! ES modules that stand for something else: a layer's module, CommonJS, JSON, text, or the part of
//! a barrel that one importer uses.
//!
//! A facade has only the names that its importer asks for. So a layer's lazy getters stay unread,
//! and a named import from CommonJS works however the export is made.

use std::{
    collections::BTreeSet,
    ffi::{CString, c_int},
    fmt::Write,
    rc::Rc,
};

use plugfold_core::{Location, Problem};
use rquickjs::{Ctx, Error, Object, Result, Value, qjs};

use super::{
    File,
    commonjs::{self, Format},
    fail, inspect,
    resolve::{Found, Style, is_script, resolve},
    scan::Import,
};
use crate::{ffi, realm::realm};

pub(super) struct Facade {
    pub(super) target: Found,
    format: Format,
    names: BTreeSet<String>,
    /// The names that must exist, and the import that says so.
    demanded: Option<(Vec<String>, String, Location)>,
}

/// Registers a facade and gives its module name. With no `import`, it has every name.
pub(super) fn plan(ctx: &Ctx<'_>, target: Found, format: Format, import: Option<(&File, &Import)>) -> Result<String> {
    let mut names = BTreeSet::new();
    if let Some((_, import)) = import {
        names.extend(import.names.iter().chain(&import.members).cloned());
    }
    if import.is_none_or(|(_, import)| import.whole) {
        names.insert("default".to_owned());
        all_names(ctx, &target, format, &mut names, &mut BTreeSet::new())?;
    }
    names.retain(|name| !name.contains('\0'));
    let name = format!("{format:?} {} {names:?}", target.name);
    let demanded = import.map(|(file, import)| {
        (import.names.clone(), import.specifier.clone(), Location::line(&file.path, import.line))
    });
    let facade = || Rc::new(Facade { target, format, names, demanded });
    realm(ctx).modules.facades.borrow_mut().entry(name.clone()).or_insert_with(facade);
    Ok(name)
}

/// A plugin's CommonJS cannot be run to learn its names: it might require a module that is half linked.
fn all_names(
    ctx: &Ctx<'_>,
    target: &Found,
    format: Format,
    names: &mut BTreeSet<String>,
    seen: &mut BTreeSet<String>,
) -> Result<()> {
    let modules = &realm(ctx).modules;
    let loaded = modules.commonjs.get().map_or(Ok(false), |cache| cache.contains_key(&target.name))?;
    let file = (format == Format::Script && !target.in_layer()).then(|| inspect(ctx, &target.name, &target.path));
    let Some(file) = file.filter(|_| !loaded).transpose()? else {
        let exports = commonjs::exports(ctx, target, format)?.into_object().filter(|exports| !exports.is_array());
        let keys = exports.iter().flat_map(Object::keys::<String>).collect::<Result<Vec<_>>>()?;
        names.extend(keys);
        return Ok(());
    };
    names.extend(file.facts.exports.iter().cloned());
    for specifier in &file.facts.forwards {
        match resolve(ctx, specifier, &target.name, Style::Require) {
            Ok(next) if is_script(&next.path) && seen.insert(next.name.clone()) => {
                all_names(ctx, &next, format, names, seen)?
            }
            Ok(_) => {}
            // If it is ever required, that will say so.
            Err(_) => drop(ctx.catch()),
        }
    }
    Ok(())
}

pub(super) fn declare(ctx: &Ctx<'_>, name: &str, facade: &Facade) -> Result<*mut qjs::JSModuleDef> {
    // SAFETY: the context is alive, and QuickJS copies the name.
    let module = unsafe { qjs::JS_NewCModule(ffi::raw(ctx), CString::new(name)?.as_ptr(), Some(initialise)) };
    for name in &facade.names {
        let name = CString::new(name.as_str())?;
        // SAFETY: the module has just been made, and QuickJS copies the name.
        if module.is_null() || unsafe { qjs::JS_AddModuleExport(ffi::raw(ctx), module, name.as_ptr()) } < 0 {
            return Err(Error::Exception);
        }
    }
    Ok(module)
}

unsafe extern "C" fn initialise(ctx: *mut qjs::JSContext, module: *mut qjs::JSModuleDef) -> c_int {
    let body = |ctx: &Ctx<'_>| {
        // SAFETY: QuickJS passes a live module, and returns an owned atom.
        let name = unsafe { ffi::take_atom(ctx, qjs::JS_GetModuleName(ffi::raw(ctx), module)) }?.unwrap_or_default();
        let modules = &realm(ctx).modules;
        let facade = modules.facades.borrow().get(&name).cloned().ok_or(Error::Unknown)?;
        modules.graph.borrow_mut().running.push(name);
        let exports = commonjs::exports(ctx, &facade.target, facade.format);
        modules.graph.borrow_mut().running.pop();
        let exports = exports?;
        for name in &facade.names {
            let (value, name) = (export(&facade, &exports, name)?, CString::new(name.as_str())?);
            // SAFETY: the name was declared on this module, and the call consumes the reference.
            unsafe { qjs::JS_SetModuleExport(ffi::raw(ctx), module, name.as_ptr(), ffi::give(&value)) };
        }
        Ok(0)
    };
    // SAFETY: the context is the one that QuickJS passed.
    unsafe { ffi::callback(ctx, body) }.unwrap_or(-1)
}

fn export<'js>(facade: &Facade, exports: &Value<'js>, name: &str) -> Result<Value<'js>> {
    let ctx = exports.ctx();
    let holder = exports.as_object().map(|object| object.contains_key(name).map(|has| has.then_some(object)));
    match (name, holder.transpose()?.flatten()) {
        ("default", Some(object)) if object.get::<_, rquickjs::Coerced<bool>>("__esModule")?.0 => object.get(name),
        ("default", _) => Ok(exports.clone()),
        (_, Some(object)) => object.get(name),
        (_, None) => match &facade.demanded {
            Some((names, specifier, place)) if names.iter().any(|demanded| demanded == name) => {
                Err(fail(ctx, no_export(specifier, name).at(place.clone())))
            }
            _ => Ok(Value::new_undefined(ctx.clone())),
        },
    }
}

pub(super) fn no_export(specifier: &str, name: &str) -> Problem {
    Problem::error("syntax", format!("'{specifier}' has no export named '{name}'"))
}

/// If `target` only re-exports, in a package that has no side effects, stages a module with just
/// the names that `import` uses and gives its name. The other re-exported modules are never loaded.
pub(super) fn trim_barrel(ctx: &Ctx<'_>, target: &Found, barrel: &File, import: &Import) -> Result<Option<String>> {
    let wanted: BTreeSet<_> = import.names.iter().chain(&import.members).collect();
    let kept: Vec<_> = barrel.facts.barrel.iter().filter(|each| wanted.contains(&each.name)).collect();
    if !target.pure || import.whole || kept.is_empty() || kept.len() != wanted.len() {
        return Ok(None);
    }
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let mut source = String::new();
    for each in kept {
        let (name, from) = (quoted(&each.name), quoted(&each.specifier));
        let _ = match &each.imported {
            Some(imported) => writeln!(source, "export {{ {} as {name} }} from {from};", quoted(imported)),
            None => writeln!(source, "export * as {name} from {from};"),
        };
    }
    let (realm, name) = (realm(ctx), format!("{} {wanted:?}", target.name));
    if realm.modules.file(&name).is_none() || !realm.modules.graph.borrow().is_finished(&name) {
        let compiled = realm.host.0.cache.source(&name, &target.path, &source, false);
        realm.modules.stage(&name, &target.path, compiled.map_err(|problem| fail(ctx, problem))?);
    }
    Ok(Some(name))
}
