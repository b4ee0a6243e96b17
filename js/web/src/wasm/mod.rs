//! WebAssembly on wasmi.
//!
//! JavaScript knows each function, memory, table and global of a [`Machine`] by its number. A call
//! to an import suspends the interpreter, so no JavaScript runs while a store is borrowed.

mod machine;
mod values;

use std::sync::{Arc, atomic::AtomicUsize};

use plugfold_sandbox::{Bytes, Ops, Serde, Text, Thrown, state};
use rquickjs::{Ctx, Result};
use serde_json::json;
use wasmi::{CompilationMode, Config, Engine, ExternType, Module};

use crate::opaque::{Fallible, Opaque};

pub(crate) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    let engine = |ctx: &Ctx<'_>| state::<Shared>(ctx).engine.clone();
    ops.pure("validate", move |ctx: Ctx<'js>, bytes: Bytes| Module::validate(&engine(&ctx), &bytes).is_ok())?;
    ops.pure("compile", move |ctx: Ctx<'js>, bytes: Bytes| {
        Fallible(Module::new(&engine(&ctx), bytes).map(Opaque::new).map_err(|error| failed("CompileError", error)))
    })?;
    ops.pure("imports", |module: Opaque<Module>| {
        let imports = module.imports().map(
            |import| json!({"module": import.module(), "name": import.name(), "type": values::describe(import.ty())}),
        );
        Serde(Vec::from_iter(imports))
    })?;
    ops.pure("exports", |module: Opaque<Module>| {
        Serde(Vec::from_iter(
            module.exports().map(|export| json!({"name": export.name(), "type": values::describe(export.ty())})),
        ))
    })?;
    ops.pure("customSections", |module: Opaque<Module>, name: Text| {
        Vec::from_iter(
            module
                .custom_sections()
                .filter(|section| section.name() == &*name)
                .map(|section| Bytes(section.data().into())),
        )
    })?;
    machine::ops(ops)
}

/// What the machines of one sandbox share.
struct Shared {
    engine: Engine,
    /// Bytes in all their memories and tables.
    used: Arc<AtomicUsize>,
}

impl Default for Shared {
    fn default() -> Self {
        let mut config = Config::default();
        // A function is checked and translated when first called. Fuel lets a deadline stop a loop.
        config
            .compilation_mode(CompilationMode::Lazy)
            .consume_fuel(true)
            .set_max_recursion_depth(20_000)
            .set_max_stack_height(16 << 20);
        Self { engine: Engine::new(&config), used: Arc::default() }
    }
}

/// An error that JavaScript turns into the `WebAssembly` class of this name.
fn failed(class: &str, error: impl std::fmt::Display) -> Thrown {
    Thrown::new(error).with("wasm", class)
}

fn kind(of: &ExternType) -> &'static str {
    match of {
        ExternType::Func(_) => "function",
        ExternType::Memory(_) => "memory",
        ExternType::Table(_) => "table",
        ExternType::Global(_) => "global",
    }
}
