//! Generated transforms, which run on the engine's drafts and on the naive fold's alike.

use std::sync::Arc;

use parking_lot::Mutex;
use plugfold_core::{Context, Derived, Domain, Draft, Heap, Registration, Run, Snapshot, Transform};
use proptest::prelude::*;

use crate::support::Log;

/// Enough that the engine's persistent maps have several levels.
const KEYS: u16 = 400;

/// The one invalid value.
pub const POISON: u64 = u64::MAX;

/// A domain of numbers. A new entry starts from the settings.
#[derive(Clone, Copy, Default)]
pub struct Cells;

impl Domain for Cells {
    const NAME: &'static str = "cell";
    type Entry = u64;
    type Settings = u64;

    fn fresh(_: &str, draft: &mut Draft<Self>) -> u64 {
        *draft.settings()
    }

    fn check(cell: &u64) -> Result<(), String> {
        if *cell == POISON { Err("poisoned".into()) } else { Ok(()) }
    }
}

/// The entries in order, and the settings.
pub type Contents = (Vec<(u16, u64)>, u64);

pub fn contents(snapshot: &Snapshot) -> Contents {
    let table = snapshot.table(Cells);
    let cells: Vec<_> = table.iter().map(|(key, cell)| (key.parse().unwrap(), *cell)).collect();
    assert_eq!(table.len(), cells.len());
    assert!(table.iter().all(|(key, cell)| table.get(key) == Some(cell)));
    (cells, *table.settings())
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Put(u16, u64),
    Mix(u16, u64),
    Remove(u16),
    /// Writes only if the source exists, so that a miss matters.
    Copy(u16, u16),
    /// Writes a digest of all entries and their order.
    Scan(u16),
    Fill(u16, u16),
    Configure(u64),
    /// Fails the transform for some values of this key.
    Trip(u16),
    /// Copies an entry to the variable that opaque transforms share.
    Save(u16),
    /// Copies that variable to an entry.
    Load(u16),
    /// Copies a value from outside the engine to an entry.
    Peek(u16),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Pure,
    Opaque,
    /// May peek outside, and its heap is noted whenever that value changes.
    Heap,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    pub kind: Kind,
    pub ops: Vec<Op>,
}

/// What impure scripts see besides their draft.
#[derive(Clone, Copy, Default)]
pub struct Variables {
    pub shared: u64,
    pub outside: u64,
}

/// What a script needs of a draft.
pub trait Sheet {
    fn get(&mut self, key: u16) -> Option<u64>;
    fn list(&mut self) -> Vec<(u16, u64)>;
    fn put(&mut self, key: u16, cell: u64);
    fn update(&mut self, key: u16, edit: impl FnOnce(&mut u64));
    fn remove(&mut self, key: u16);
    fn configure(&mut self, edit: impl FnOnce(&mut u64));
}

/// Has few results, so that a changed input often gives an unchanged output.
fn mix(a: u64, b: u64) -> u64 {
    (a * 3 + b) % 11
}

impl Script {
    pub fn run(&self, sheet: &mut impl Sheet, variables: &mut Variables) {
        for op in &self.ops {
            match *op {
                Op::Put(key, cell) => sheet.put(key, cell),
                Op::Mix(key, with) => sheet.update(key, |cell| *cell = mix(*cell, with)),
                Op::Remove(key) => sheet.remove(key),
                Op::Copy(from, to) => sheet.get(from).into_iter().for_each(|cell| sheet.put(to, cell)),
                Op::Scan(key) => {
                    let cells = sheet.list().into_iter();
                    sheet.put(key, cells.fold(0, |sum, (key, cell)| (sum * 31 + u64::from(key) + cell) % 1009));
                }
                Op::Fill(start, count) => (start..start + count).for_each(|key| sheet.put(key % KEYS, 1)),
                Op::Configure(with) => sheet.configure(|settings| *settings = mix(*settings, with)),
                Op::Trip(key) if sheet.get(key).is_none_or(|cell| cell % 3 == 0) => return sheet.put(key, POISON),
                Op::Save(key) if self.kind == Kind::Opaque => variables.shared = sheet.get(key).unwrap_or(7),
                Op::Load(key) if self.kind == Kind::Opaque => sheet.put(key, variables.shared),
                Op::Peek(key) if self.kind != Kind::Pure => sheet.put(key, variables.outside),
                Op::Trip(_) | Op::Save(_) | Op::Load(_) | Op::Peek(_) => {}
            }
        }
    }
}

/// Scripts of the given kinds, which can fail only if they are `fallible`.
pub fn scripts(kinds: &'static [Kind], fallible: bool) -> impl Strategy<Value = Script> + Clone {
    let key = || prop_oneof![4 => 0..6u16, 1 => 0..KEYS];
    let op = prop_oneof![
        6 => (key(), 0..4u64).prop_map(|(key, cell)| Op::Put(key, cell)),
        6 => (key(), 0..4u64).prop_map(|(key, with)| Op::Mix(key, with)),
        4 => key().prop_map(Op::Remove),
        4 => (key(), key()).prop_map(|(from, to)| Op::Copy(from, to)),
        2 => key().prop_map(Op::Scan),
        1 => (0..KEYS, 100..300u16).prop_map(|(start, count)| Op::Fill(start, count)),
        1 => (0..4u64).prop_map(Op::Configure),
        2 => key().prop_map(move |key| if fallible { Op::Trip(key) } else { Op::Remove(key) }),
        2 => key().prop_map(Op::Save),
        2 => key().prop_map(Op::Load),
        2 => key().prop_map(Op::Peek),
    ];
    (prop::sample::select(kinds), prop::collection::vec(op.boxed(), 1..4)).prop_map(|(kind, ops)| Script { kind, ops })
}

pub const ALL_KINDS: &[Kind] = &[Kind::Pure, Kind::Pure, Kind::Opaque, Kind::Heap];

impl Sheet for Draft<Cells> {
    fn get(&mut self, key: u16) -> Option<u64> {
        self.get(&key.to_string()).map(|cell| *cell)
    }

    fn list(&mut self) -> Vec<(u16, u64)> {
        self.list().into_iter().map(|(key, cell)| (key.parse().unwrap(), *cell)).collect()
    }

    fn put(&mut self, key: u16, cell: u64) {
        self.put(&key.to_string(), cell);
    }

    fn update(&mut self, key: u16, edit: impl FnOnce(&mut u64)) {
        self.update(&key.to_string(), edit);
    }

    fn remove(&mut self, key: u16) {
        self.remove(&key.to_string());
    }

    fn configure(&mut self, edit: impl FnOnce(&mut u64)) {
        self.configure(edit);
    }
}

/// Registers scripts with an engine, and logs each of their runs by its tag.
#[derive(Clone, Default)]
pub struct Bench {
    pub variables: Arc<Mutex<Variables>>,
    pub runs: Log<u32>,
}

pub enum Handle {
    Pure(Derived<(Script, u32, Log<u32>)>),
    Impure(Registration),
}

impl Bench {
    /// Registers the opaque transform that must come first. Each rebuild then starts with the same variables, so that
    /// the result does not depend on how many there have been.
    pub fn reset(&self, ctx: &Context) {
        let variables = self.variables.clone();
        ctx.transform(Cells, move |_| {
            variables.lock().shared = 0;
            Ok(())
        });
    }

    pub fn register(&self, ctx: &Context, heap: &Arc<Heap>, script: &Script, tag: u32) -> Handle {
        let impure = Impure { bench: self.clone(), script: script.clone(), tag };
        match script.kind {
            Kind::Opaque => Handle::Impure(ctx.register(Cells, impure)),
            Kind::Heap => Handle::Impure(ctx.in_heap(heap.clone()).register(Cells, impure)),
            Kind::Pure => Handle::Pure(ctx.derive(
                Cells,
                (script.clone(), tag, self.runs.clone()),
                |(script, tag, runs), draft| {
                    runs.push(*tag);
                    script.run(draft, &mut Variables::default());
                },
            )),
        }
    }
}

struct Impure {
    bench: Bench,
    script: Script,
    tag: u32,
}

impl Transform<Cells> for Impure {
    fn run(&self, mut draft: Draft<Cells>) -> Run {
        self.bench.runs.push(self.tag);
        self.script.run(&mut draft, &mut self.bench.variables.lock());
        Run::Done(Ok(()))
    }
}
