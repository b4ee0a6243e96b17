//! Layers: the modules and globals that sandboxes offer, and the native functions under them.

use std::{collections::BTreeMap, marker::PhantomData};

use foldhash::HashMap;
use rquickjs::{
    Ctx, Function, IntoJs, Object, Result, Value,
    function::{IntoJsFunc, ParamRequirement, Params},
};
use rust_embed::EmbeddedFile;

use crate::{builtin, realm::realm};

/// A set of modules and globals. Nothing of it is loaded until a plugin uses it.
///
/// Its files are TypeScript in CommonJS style: `import path = require("node:path")` and
/// `export = {..}`. They reach native code through `require("plugfold:host")`.
#[derive(Clone, Copy)]
pub struct Layer {
    /// Shown in stack traces, as `plugfold:NAME/FILE`.
    pub name: &'static str,
    /// The `get` function of a `rust_embed::Embed` folder.
    pub files: fn(&str) -> Option<EmbeddedFile>,
    /// Module names, each with its file. `node:fs` also answers to `fs`. A package's name, which is
    /// any but `bun` that has no colon, is used only when that package is not installed.
    pub modules: &'static [(&'static str, &'static str)],
    /// Global names, each with its file and the export to take from it, or `""` for the whole.
    /// A name such as `String.prototype.localeCompare` replaces a member of a standard object.
    pub globals: &'static [(&'static str, &'static str, &'static str)],
    /// Tables of native functions, by the name that `native()` takes.
    pub natives: &'static [(&'static str, Natives)],
}

type Natives = for<'js> fn(&mut Ops<'js>) -> Result<()>;

/// A table of native functions in the making.
pub struct Ops<'js> {
    name: &'static str,
    table: Object<'js>,
}

impl<'js> Ops<'js> {
    /// Adds a function that sees or changes the outside world, or returns a
    /// [`promise`](crate::promise). A transform that calls one is never skipped.
    pub fn sync<P: 'js>(&mut self, name: &'static str, op: impl IntoJsFunc<'js, P> + 'js) -> Result<()> {
        self.table.set(name, native(self.ctx(), Some((self.name, name)), op)?)
    }

    /// Adds a function whose result depends only on its arguments.
    pub fn pure<P: 'js>(&mut self, name: &'static str, op: impl IntoJsFunc<'js, P> + 'js) -> Result<()> {
        self.table.set(name, native(self.ctx(), None, op)?)
    }

    /// Adds a constant.
    pub fn value(&mut self, name: &'static str, value: impl IntoJs<'js>) -> Result<()> {
        self.table.set(name, value)
    }

    /// The context that the table is for.
    pub fn ctx(&self) -> &Ctx<'js> {
        self.table.ctx()
    }

    pub(crate) fn build(ctx: &Ctx<'js>, name: &'static str, fill: Natives) -> Result<Object<'js>> {
        let mut ops = Self { name, table: Object::new(ctx.clone())? };
        fill(&mut ops)?;
        Ok(ops.table)
    }
}

/// A native function. One that has a `name` notes the heap, and lends that name to its promises.
pub(crate) fn native<'js, P: 'js>(
    ctx: &Ctx<'js>,
    name: Option<(&'static str, &'static str)>,
    op: impl IntoJsFunc<'js, P> + 'js,
) -> Result<Function<'js>> {
    Function::new(ctx.clone(), Native { op, name, params: PhantomData })
}

struct Native<F, P> {
    op: F,
    name: Option<(&'static str, &'static str)>,
    params: PhantomData<P>,
}

impl<'js, P, F: IntoJsFunc<'js, P>> IntoJsFunc<'js, P> for Native<F, P> {
    fn param_requirements() -> ParamRequirement {
        F::param_requirements()
    }

    fn call(&self, params: Params<'_, 'js>) -> Result<Value<'js>> {
        let realm = realm(params.ctx());
        if self.name.is_some() {
            // A loop around a slow op runs too few instructions for QuickJS to ask.
            realm.control.poll();
        }
        realm.limit_stack(params.ctx());
        let Some(name) = self.name else { return self.op.call(params) };
        realm.control.heap.note();
        realm.op.set(name);
        let _runtime = tokio::runtime::Handle::try_current().is_err().then(|| crate::executor().enter());
        let result = self.op.call(params);
        realm.op.take();
        result
    }
}

/// A host's layers, merged. A layer's file goes by the name `plugfold:LAYER/FILE`.
pub(crate) struct Layers {
    all: Vec<Layer>,
    pub(crate) modules: HashMap<&'static str, String>,
    /// Sorted by name.
    pub(crate) globals: Vec<Global>,
    pub(crate) natives: HashMap<&'static str, Natives>,
}

pub(crate) struct Global {
    pub(crate) name: &'static str,
    pub(crate) file: String,
    pub(crate) export: &'static str,
}

pub(crate) const PREFIX: &str = "plugfold:";

impl Layers {
    pub(crate) fn new(layers: &[Layer]) -> Self {
        let all = [&[builtin::LAYER], layers].concat();
        let (mut modules, mut natives, mut globals) = (HashMap::default(), HashMap::default(), BTreeMap::new());
        for layer in &all {
            let full = |file: &str| format!("{PREFIX}{}/{file}", layer.name);
            modules.extend(layer.modules.iter().map(|&(name, file)| (name, full(file))));
            natives.extend(layer.natives.iter().copied());
            for &(name, file, export) in layer.globals {
                globals.insert(name, Global { name, file: full(file), export });
            }
        }
        Self { all, modules, natives, globals: globals.into_values().collect() }
    }

    pub(crate) fn file(&self, name: &str) -> Option<EmbeddedFile> {
        let (layer, file) = name.strip_prefix(PREFIX)?.split_once('/')?;
        self.all.iter().rev().filter(|each| each.name == layer).find_map(|layer| (layer.files)(file))
    }

    /// The file of a module that no package can replace.
    pub(crate) fn builtin(&self, specifier: &str) -> Option<&str> {
        let file = match specifier {
            // Node keeps these three for packages.
            "test" | "sqlite" | "sea" => None,
            _ if specifier == "bun" || specifier.contains(':') => self.modules.get(specifier),
            _ => self.modules.get(format!("node:{specifier}").as_str()),
        };
        file.map(String::as_str)
    }
}
