//! What the engine must compute: a fresh list, then every transform in order. It uses nothing of the engine.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use crate::script::{Contents, POISON, Script, Sheet, Variables};

#[derive(Clone, Default)]
pub struct Naive {
    /// Runs of registrations, in order: one for each plugin's setup, and one for each later registration.
    segments: Vec<Segment>,
    /// The scripts of each active plugin's setup, with which it is restored.
    active: BTreeMap<u8, Vec<Step>>,
    pub outside: u64,
}

#[derive(Clone)]
struct Segment {
    plugin: u8,
    late: bool,
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub tag: u32,
    pub script: Script,
}

/// Stands for the settings among the keys that were written.
pub const SETTINGS: u16 = u16::MAX;

/// A cell, and which transform created it after how many others.
type Born = (u64, (u32, u32));

/// One full replay.
#[derive(Default)]
pub struct Fold {
    cells: IndexMap<u16, Born>,
    settings: Option<Born>,
    /// For each key, the plugins that wrote to it, each with what it left there.
    pub writes: BTreeMap<u16, Vec<(u8, Option<u64>)>>,
    /// Each transform in order, with all that it could see of its draft.
    pub seen: IndexMap<u32, Seen>,
    /// For each transform, which one last wrote each key that it read.
    pub writers_before: BTreeMap<u32, BTreeMap<u16, u32>>,
    current: (u32, u32),
    written: BTreeSet<u16>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Seen {
    cells: BTreeMap<u16, Option<Born>>,
    all: Option<Vec<(u16, Born)>>,
    settings: Option<Option<Born>>,
}

impl Naive {
    pub fn is_active(&self, plugin: u8) -> bool {
        self.active.contains_key(&plugin)
    }

    pub fn steps(&self) -> impl Iterator<Item = (u8, &Step)> {
        self.segments.iter().flat_map(|segment| segment.steps.iter().map(|step| (segment.plugin, step)))
    }

    /// Adds or replaces a plugin, and says whether that succeeded. With no steps its setup fails.
    pub fn add(&mut self, plugin: u8, steps: Option<Vec<Step>>) -> bool {
        let old = self.active.get(&plugin).cloned();
        if !self.segments.iter().any(|segment| segment.plugin == plugin) {
            self.segments.push(Segment { plugin, late: false, steps: Vec::new() });
        }
        if let Some(steps) = steps {
            self.set_up(plugin, steps);
            while let Err(culprit) = self.try_fold() {
                self.disable(culprit);
                if culprit == plugin {
                    break;
                }
            }
            if self.is_active(plugin) {
                return true;
            }
        }
        if let Some(old) = old {
            self.set_up(plugin, old);
        }
        false
    }

    fn set_up(&mut self, plugin: u8, steps: Vec<Step>) {
        self.disable(plugin);
        self.segments.iter_mut().find(|segment| segment.plugin == plugin).unwrap().steps.clone_from(&steps);
        self.active.insert(plugin, steps);
    }

    /// A plugin that is down keeps its place.
    fn disable(&mut self, plugin: u8) {
        self.active.remove(&plugin);
        self.segments.retain(|segment| segment.plugin != plugin || !segment.late);
        self.segments.iter_mut().filter(|segment| segment.plugin == plugin).for_each(|segment| segment.steps.clear());
    }

    pub fn remove(&mut self, plugin: u8) {
        self.active.remove(&plugin);
        self.segments.retain(|segment| segment.plugin != plugin);
    }

    pub fn register(&mut self, plugin: u8, step: Step) {
        self.segments.push(Segment { plugin, late: true, steps: vec![step] });
    }

    pub fn dispose(&mut self, tag: u32) {
        self.segments.iter_mut().for_each(|segment| segment.steps.retain(|step| step.tag != tag));
    }

    pub fn set(&mut self, tag: u32, script: Script) {
        let mut steps = self.segments.iter_mut().flat_map(|segment| &mut segment.steps);
        steps.find(|step| step.tag == tag).unwrap().script = script;
    }

    /// Replays, and starts again without its plugin each time that a transform fails.
    pub fn fold(&mut self) -> Fold {
        loop {
            match self.try_fold() {
                Ok(fold) => return fold,
                Err(culprit) => self.disable(culprit),
            }
        }
    }

    fn try_fold(&self) -> Result<Fold, u8> {
        let (mut fold, mut variables) = (Fold::default(), Variables { shared: 0, outside: self.outside });
        let mut writers = BTreeMap::new();
        for (plugin, step) in self.steps() {
            let before: Vec<_> = fold.cells.iter().map(|(key, born)| (*key, *born)).collect();
            fold.current = (step.tag, 0);
            fold.seen.insert(step.tag, Seen::default());
            step.script.run(&mut fold, &mut variables);
            fold.seen[&step.tag].all.iter_mut().for_each(|all| all.clone_from(&before));
            let Seen { cells, all, settings } = &fold.seen[&step.tag];
            let read = writers.iter().filter(|(key, _)| match **key {
                SETTINGS => settings.is_some(),
                key => all.is_some() || cells.contains_key(&key),
            });
            fold.writers_before.insert(step.tag, read.map(|(key, tag)| (*key, *tag)).collect());
            for key in std::mem::take(&mut fold.written) {
                writers.insert(key, step.tag);
                let cell = fold.cells.get(&key).map(|(cell, _)| *cell);
                if cell == Some(POISON) {
                    return Err(plugin);
                }
                fold.writes.entry(key).or_default().push((plugin, cell));
            }
        }
        Ok(fold)
    }
}

impl Fold {
    pub fn contents(&self) -> Contents {
        (self.cells.iter().map(|(key, (cell, _))| (*key, *cell)).collect(), self.settings.unwrap_or_default().0)
    }

    fn settings(&mut self) -> &mut Option<Born> {
        self.seen[&self.current.0].settings.get_or_insert(self.settings);
        &mut self.settings
    }
}

impl Sheet for Fold {
    fn get(&mut self, key: u16) -> Option<u64> {
        let found = self.cells.get(&key).copied();
        self.seen[&self.current.0].cells.entry(key).or_insert(found);
        found.map(|(cell, _)| cell)
    }

    fn list(&mut self) -> Vec<(u16, u64)> {
        self.seen[&self.current.0].all = Some(Vec::new());
        self.contents().0
    }

    fn put(&mut self, key: u16, cell: u64) {
        if self.get(key).is_none() {
            self.current.1 += 1;
        }
        self.cells.entry(key).or_insert((cell, self.current)).0 = cell;
        self.written.insert(key);
    }

    fn update(&mut self, key: u16, edit: impl FnOnce(&mut u64)) {
        let mut cell = self.get(key).unwrap_or_else(|| self.settings().unwrap_or_default().0);
        edit(&mut cell);
        self.put(key, cell);
    }

    fn remove(&mut self, key: u16) {
        if self.get(key).is_some() {
            self.cells.shift_remove(&key);
            self.written.insert(key);
        }
    }

    fn configure(&mut self, edit: impl FnOnce(&mut u64)) {
        self.current.1 += u32::from(self.settings().is_none());
        edit(&mut self.settings.get_or_insert((0, self.current)).0);
        self.written.insert(SETTINGS);
    }
}
