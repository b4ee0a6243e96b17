//! WebAssembly's types and numbers, as JavaScript sees them.

use rquickjs::{BigInt, Coerced, Ctx, IntoJs, Result, Value};
use serde_json::json;
use wasmi::{ExternType, ValType};

const TYPES: [(&str, ValType); 7] = [
    ("i32", ValType::I32),
    ("i64", ValType::I64),
    ("f32", ValType::F32),
    ("f64", ValType::F64),
    ("v128", ValType::V128),
    ("anyfunc", ValType::FuncRef),
    ("externref", ValType::ExternRef),
];

pub(super) fn named(name: &str) -> Option<ValType> {
    TYPES.iter().find(|(known, _)| *known == name).map(|&(_, of)| of)
}

/// The `kind`, with a function's `params` and `results`. What a global or table holds is its one result.
pub(super) fn describe(of: &ExternType) -> serde_json::Value {
    let names = |types: &[ValType]| {
        Vec::from_iter(types.iter().filter_map(|of| Some(TYPES.iter().find(|(_, known)| known == of)?.0)))
    };
    let (params, results) = match of {
        ExternType::Func(function) => (names(function.params()), names(function.results())),
        ExternType::Global(global) => (Vec::new(), names(&[global.content()])),
        ExternType::Table(table) => (Vec::new(), names(&[table.element().into()])),
        ExternType::Memory(_) => (Vec::new(), Vec::new()),
    };
    json!({"kind": super::kind(of), "params": params, "results": results})
}

/// A value between the two worlds. Converting from JavaScript can run any code, so it is done
/// before the store is locked. A reference is a number, or nothing for null.
pub(super) enum Plain {
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
    Function(Option<usize>),
    Extern(Option<u32>),
}

impl Plain {
    pub(super) fn from_js(value: &Value<'_>, of: ValType) -> Result<Self> {
        Ok(match of {
            ValType::I32 => Self::I32(value.get::<Coerced<i32>>()?.0),
            ValType::I64 => Self::I64(value.get::<BigInt>()?.to_i64()?),
            ValType::F32 => Self::F32(value.get::<Coerced<f64>>()?.0 as f32),
            ValType::F64 => Self::F64(value.get::<Coerced<f64>>()?.0),
            ValType::FuncRef => Self::Function(value.get()?),
            ValType::ExternRef => Self::Extern(value.get()?),
            ValType::V128 => return Err(rquickjs::Error::new_from_js(value.type_name(), "v128")),
        })
    }
}

impl<'js> IntoJs<'js> for Plain {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        match self {
            Self::I32(number) => number.into_js(ctx),
            Self::I64(number) => BigInt::from_i64(ctx.clone(), number).map(BigInt::into_value),
            Self::F32(number) => Ok(Value::new_float(ctx.clone(), number.into())),
            Self::F64(number) => Ok(Value::new_float(ctx.clone(), number)),
            Self::Function(number) => number.into_js(ctx),
            Self::Extern(number) => number.into_js(ctx),
        }
    }
}
