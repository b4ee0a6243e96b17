//! A store and the calls into it.

use std::{
    collections::HashMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use parking_lot::Mutex;
use plugfold_sandbox::{Ops, Serde, Text, Thrown, interrupted, state};
use rquickjs::{Array, ArrayBuffer, ArrayBufferSource, Ctx, FromJs, Function, Object, Result, Value, convert::List};
use wasmi::{
    Extern, ExternRef, ExternType, Func, FuncType, Global, Instance, Memory, MemoryType, Module, Mutability, Nullable,
    Ref, RefType, ResourceLimiter, ResumableCall, Store, Table, TableType, Val, ValType, errors::HostError,
};

use super::{
    Shared, failed,
    values::{self, Plain},
};
use crate::opaque::{LARGEST, Opaque, Outcome};

/// How many instructions run between two looks at the deadline: a few milliseconds' worth.
const SLICE: u64 = 2_000_000;
/// A start function cannot be suspended, so it gets a few seconds' worth at once.
const START_FUEL: u64 = 2_000_000_000;

pub(super) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.pure("machine", |ctx: Ctx<'js>| Opaque::new(Mutex::new(Machine::new(&state(&ctx)))))?;
    ops.pure("call", call)?;
    ops.pure("instantiate", |held: Held<'js>, module: Opaque<Module>, imports: Vec<usize>| {
        held.with(|machine| machine.instantiate(&module, &imports))
    })?;
    ops.pure("describe", |held: Held<'js>, id| {
        held.with(|machine| Ok(Serde(values::describe(&machine.get(id)?.ty(&machine.store)))))
    })?;
    ops.pure("import", |held: Held<'js>, params: Vec<Text>, results: Vec<Text>| {
        held.with(|machine| machine.import(&params, &results))
    })?;
    ops.pure("memory", |held: Held<'js>, initial: u32, maximum: Option<u32>| {
        held.with(|machine| {
            let mut shape = MemoryType::builder();
            shape.min(initial.into()).max(maximum.map(u64::from));
            let memory = Memory::new(&mut machine.store, shape.build().map_err(Thrown::range_error)?);
            Ok(machine.number(memory.map_err(Thrown::range_error)?.into()))
        })
    })?;
    ops.pure("table", |held: Held<'js>, functions: bool, initial: u32, maximum: Option<u32>| {
        held.with(|machine| {
            if maximum.is_some_and(|maximum| maximum < initial) {
                return Err(Thrown::range_error("The table's maximum is below its initial size"));
            }
            let of = if functions { RefType::Func } else { RefType::Extern };
            let table = Table::new(&mut machine.store, TableType::new(of, initial, maximum), Ref::null(of));
            Ok(machine.number(table.map_err(Thrown::range_error)?.into()))
        })
    })?;
    ops.pure("global", |held: Held<'js>, of: Text, mutable: bool, value: Value<'js>| {
        let value = Plain::from_js(&value, type_named(&of).map_err(|thrown| thrown.throw(value.ctx()))?)?;
        held.with(|machine| {
            let value = machine.inward(value)?;
            let global =
                Global::new(&mut machine.store, value, if mutable { Mutability::Var } else { Mutability::Const });
            Ok(machine.number(global.into()))
        })
    })?;
    ops.pure("get", |held: Held<'js>, id, index: u32| held.with(|machine| machine.read(id, index.into())))?;
    ops.pure("set", |held: Held<'js>, id, index: u32, of: Text, value: Value<'js>| {
        let value = Plain::from_js(&value, type_named(&of).map_err(|thrown| thrown.throw(value.ctx()))?)?;
        held.with(|machine| machine.write(id, index.into(), value))
    })?;
    ops.pure("grow", |held: Held<'js>, id, by: u32| held.with(|machine| machine.grow(id, by.into())))?;
    ops.pure("buffer", |held: Held<'js>, id| {
        let (address, length) = held.with(|machine| machine.extent(id))?;
        let buffer = ArrayBuffer::from_source(
            held.lent.ctx().clone(),
            Lent { address, length, _owner: held.machine.0.clone() },
        )?;
        held.lent.set(held.lent.len(), List((id, buffer.clone())))?;
        Result::Ok(buffer)
    })
}

/// A machine with the two things that JavaScript keeps for it.
struct Held<'js> {
    machine: Opaque<Mutex<Machine>>,
    /// `[memory, ArrayBuffer]` for each buffer that points into a memory.
    lent: Array<'js>,
    /// Calls the import with a given number.
    invoke: Function<'js>,
}

impl<'js> FromJs<'js> for Held<'js> {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let object = Object::from_js(ctx, value)?;
        Ok(Self { machine: object.get("native")?, lent: object.get("lent")?, invoke: object.get("invoke")? })
    }
}

impl Held<'_> {
    /// Uses the machine. Before any JavaScript runs again, each buffer whose memory has grown, and
    /// so may have moved, is detached.
    fn with<T>(&self, work: impl FnOnce(&mut Machine) -> Outcome<T>) -> Result<T> {
        let lent: Vec<List<(usize, ArrayBuffer)>> = self.lent.iter().collect::<Result<_>>()?;
        let mut machine = self.machine.lock();
        let outcome = work(&mut machine);
        let stale = |List((id, buffer)): &List<(usize, ArrayBuffer)>| {
            machine.extent(*id).ok().is_none_or(|(_, length)| length != buffer.len())
        };
        let (stale, fresh): (Vec<_>, Vec<_>) = lent.into_iter().partition(stale);
        drop(machine);
        if !stale.is_empty() {
            stale.into_iter().for_each(|List((_, mut buffer))| buffer.detach());
            self.lent.as_object().set("length", 0)?;
            fresh.into_iter().enumerate().try_for_each(|(index, entry)| self.lent.set(index, entry))?;
        }
        outcome.map_err(|thrown| thrown.throw(self.lent.ctx()))
    }
}

/// A memory's bytes, lent to an `ArrayBuffer`.
struct Lent {
    address: usize,
    length: usize,
    _owner: Arc<Mutex<Machine>>,
}

// SAFETY: `_owner` keeps the memory allocated. It moves only when it grows, which happens only in
// `Held::with`, and that detaches the buffer before JavaScript can use it again.
unsafe impl ArrayBufferSource for Lent {
    fn as_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    fn len(&self) -> usize {
        self.length
    }
}

fn call<'js>(ctx: Ctx<'js>, held: Held<'js>, id: usize, args: Array<'js>) -> Result<Vec<Plain>> {
    let plain = |values: &Array<'js>, types: &[ValType]| -> Result<Vec<Plain>> {
        types.iter().enumerate().map(|(index, &of)| Plain::from_js(&values.get(index)?, of)).collect()
    };
    let trapped = |error| failed("RuntimeError", error);
    let go_on = || if interrupted(&ctx) { Err(Thrown::new("interrupted").throw(&ctx)) } else { Ok(()) };
    go_on()?;
    let (function, signature) = held.with(|machine| machine.function(id))?;
    let args = plain(&args, signature.params())?;
    let mut results: Vec<Val> = signature.results().iter().map(|&of| Val::default_for_ty(of)).collect();
    let mut step = held.with(|machine| {
        let args = machine.all_inward(args)?;
        machine.refuel(SLICE).and_then(|store| function.call_resumable(store, &args, &mut results)).map_err(trapped)
    })?;
    loop {
        go_on()?;
        step = match step {
            ResumableCall::Finished => return held.with(|machine| machine.all_outward(&results)),
            ResumableCall::OutOfFuel(paused) => held.with(|machine| {
                let fuel = SLICE.saturating_add(paused.required_fuel());
                machine.refuel(fuel).and_then(|store| paused.resume(store, &mut results)).map_err(trapped)
            })?,
            ResumableCall::HostTrap(paused) => {
                let Some(Import { id, args }) = paused.host_error().downcast_ref() else {
                    return Err(trapped(paused.into_host_error()).throw(&ctx));
                };
                let (signature, args) =
                    held.with(|machine| Ok((machine.function(*id)?.1, machine.all_outward(args)?)))?;
                let returned = plain(&held.invoke.call((*id, args))?, signature.results())?;
                held.with(|machine| {
                    let returned = machine.all_inward(returned)?;
                    paused.resume(&mut machine.store, &returned, &mut results).map_err(trapped)
                })?
            }
        };
    }
}

/// Suspends the interpreter so that JavaScript can run an imported function.
#[derive(Debug)]
struct Import {
    id: usize,
    args: Vec<Val>,
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("calling JavaScript from a start function, or by a tail call, is not supported")
    }
}

impl HostError for Import {}

struct Machine {
    store: Store<Budget>,
    items: Vec<Extern>,
    /// wasmi's handles have no equality, but print their identity.
    numbers: HashMap<String, usize>,
    references: HashMap<u32, ExternRef>,
}

impl Machine {
    fn new(shared: &Arc<Shared>) -> Self {
        let mut store = Store::new(&shared.engine, Budget { all: shared.used.clone(), own: 0 });
        store.limiter(|budget| budget);
        Self { store, items: Vec::new(), numbers: HashMap::new(), references: HashMap::new() }
    }

    fn number(&mut self, item: Extern) -> usize {
        *self.numbers.entry(format!("{item:?}")).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }

    fn get(&self, id: usize) -> Outcome<Extern> {
        self.items.get(id).copied().ok_or_else(mismatch)
    }

    fn function(&self, id: usize) -> Outcome<(Func, FuncType)> {
        let function = self.get(id)?.into_func().ok_or_else(mismatch)?;
        Ok((function, function.ty(&self.store)))
    }

    fn extent(&self, id: usize) -> Outcome<(usize, usize)> {
        let memory = self.get(id)?.into_memory().ok_or_else(mismatch)?;
        Ok((memory.data_ptr(&self.store).expose_provenance(), memory.data_size(&self.store)))
    }

    fn refuel(&mut self, fuel: u64) -> std::result::Result<&mut Store<Budget>, wasmi::Error> {
        self.store.set_fuel(fuel).map(|()| &mut self.store)
    }

    fn import(&mut self, params: &[Text], results: &[Text]) -> Outcome<usize> {
        let types = |names: &[Text]| names.iter().map(|name| type_named(name)).collect::<Outcome<Vec<_>>>();
        let (signature, id) = (FuncType::new(types(params)?, types(results)?), self.items.len());
        let function = Func::new(&mut self.store, signature, move |_, args, _| {
            Err(wasmi::Error::host(Import { id, args: args.to_vec() }))
        });
        Ok(self.number(function.into()))
    }

    /// Gives the name and number of each export.
    fn instantiate(&mut self, module: &Module, imports: &[usize]) -> Outcome<Vec<List<(String, usize)>>> {
        let imports = imports.iter().map(|&id| self.get(id)).collect::<Outcome<Vec<_>>>()?;
        let instance = self.refuel(START_FUEL).and_then(|store| Instance::new(store, module, &imports));
        let instance = instance.map_err(|error| {
            failed(if error.as_trap_code().is_some() { "RuntimeError" } else { "LinkError" }, error)
        })?;
        let exports: Vec<_> =
            instance.exports(&self.store).map(|export| (export.name().to_owned(), export.into_extern())).collect();
        Ok(exports.into_iter().map(|(name, item)| List((name, self.number(item)))).collect())
    }

    /// The value of a global, or an element of a table.
    fn read(&mut self, id: usize, index: u64) -> Outcome<Plain> {
        self.outward(&match self.get(id)? {
            Extern::Global(global) => global.get(&self.store),
            Extern::Table(table) => table
                .get(&self.store, index)
                .ok_or_else(|| Thrown::range_error("The index is outside the table"))?
                .into(),
            _ => return Err(mismatch()),
        })
    }

    fn write(&mut self, id: usize, index: u64, value: Plain) -> Outcome<()> {
        match (self.get(id)?, self.inward(value)?) {
            (Extern::Global(global), value) => global.set(&mut self.store, value).map_err(Thrown::type_error),
            (Extern::Table(table), Val::FuncRef(value)) => {
                table.set(&mut self.store, index, Ref::Func(value)).map_err(Thrown::range_error)
            }
            (Extern::Table(table), Val::ExternRef(value)) => {
                table.set(&mut self.store, index, Ref::Extern(value)).map_err(Thrown::range_error)
            }
            _ => Err(mismatch()),
        }
    }

    /// Gives the earlier size.
    fn grow(&mut self, id: usize, by: u64) -> Outcome<u64> {
        let item = self.get(id)?;
        match (item, item.ty(&self.store)) {
            (Extern::Memory(memory), _) => memory.grow(&mut self.store, by).map_err(Thrown::range_error),
            (Extern::Table(table), ExternType::Table(of)) => {
                table.grow(&mut self.store, by, Ref::null(of.element())).map_err(Thrown::range_error)
            }
            _ => Err(mismatch()),
        }
    }

    fn inward(&mut self, value: Plain) -> Outcome<Val> {
        Ok(match value {
            Plain::I32(number) => number.into(),
            Plain::I64(number) => number.into(),
            Plain::F32(number) => Val::F32(number.into()),
            Plain::F64(number) => Val::F64(number.into()),
            Plain::Function(None) => Val::FuncRef(Nullable::Null),
            Plain::Function(Some(id)) => Val::FuncRef(Nullable::Val(self.function(id)?.0)),
            Plain::Extern(None) => Val::ExternRef(Nullable::Null),
            Plain::Extern(Some(id)) => Val::ExternRef(Nullable::Val(
                *self.references.entry(id).or_insert_with(|| ExternRef::new(&mut self.store, id)),
            )),
        })
    }

    fn outward(&mut self, value: &Val) -> Outcome<Plain> {
        Ok(match value {
            Val::I32(number) => Plain::I32(*number),
            Val::I64(number) => Plain::I64(*number),
            Val::F32(number) => Plain::F32(number.to_float()),
            Val::F64(number) => Plain::F64(number.to_float()),
            Val::FuncRef(function) => Plain::Function(function.val().map(|&function| self.number(function.into()))),
            Val::ExternRef(reference) => {
                Plain::Extern(reference.val().and_then(|reference| reference.data(&self.store).downcast_ref().copied()))
            }
            Val::V128(_) => return Err(Thrown::type_error("A v128 cannot be passed to JavaScript")),
        })
    }

    fn all_inward(&mut self, values: Vec<Plain>) -> Outcome<Vec<Val>> {
        values.into_iter().map(|value| self.inward(value)).collect()
    }

    fn all_outward(&mut self, values: &[Val]) -> Outcome<Vec<Plain>> {
        values.iter().map(|value| self.outward(value)).collect()
    }
}

fn type_named(name: &str) -> Outcome<ValType> {
    values::named(name).ok_or_else(|| Thrown::type_error(format!("{name} is not a WebAssembly type")))
}

fn mismatch() -> Thrown {
    Thrown::type_error("The WebAssembly object is of the wrong kind")
}

/// Memories are outside the JavaScript heap, so a sandbox has a second allowance for them.
struct Budget {
    all: Arc<AtomicUsize>,
    own: usize,
}

impl Budget {
    fn claim(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> bool {
        let bytes = (desired - current).saturating_mul(unit);
        let fits = maximum.is_none_or(|maximum| desired <= maximum)
            && self.all.load(Ordering::Relaxed).saturating_add(bytes) <= LARGEST;
        if fits {
            self.all.fetch_add(bytes, Ordering::Relaxed);
            self.own += bytes;
        }
        fits
    }
}

type Allowed = std::result::Result<bool, wasmi_core::LimiterError>;

impl ResourceLimiter for Budget {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Allowed {
        Ok(self.claim(current, desired, maximum, 1))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Allowed {
        Ok(self.claim(current, desired, maximum, size_of::<u64>()))
    }

    fn instances(&self) -> usize {
        usize::MAX
    }

    fn tables(&self) -> usize {
        usize::MAX
    }

    fn memories(&self) -> usize {
        usize::MAX
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        self.all.fetch_sub(self.own, Ordering::Relaxed);
    }
}
