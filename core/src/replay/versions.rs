//! Every value that each key has had along the replay, and who has read it.
//!
//! The invariant: a transform is either waiting to run, or last saw exactly what lies before it now. So whatever
//! changes a version must name the readers that it affects.

use std::{
    collections::BTreeSet,
    mem,
    ops::Bound::{Excluded, Included, Unbounded},
    sync::Arc,
};

use foldhash::{HashMap, HashSet};
use slab::Slab;

use super::{Data, Held, Key, Kind, Origin, Position, SETTINGS};
use crate::Problem;

#[derive(Default)]
pub(super) struct Versions {
    /// One for each key that has a reader.
    slots: Slab<Slot>,
    indexes: HashMap<Key, usize>,
    /// The transforms that listed all keys, and so read even those which do not exist yet.
    scanners: BTreeSet<Position>,
    /// The keys whose last version may have changed.
    stale: HashSet<Key>,
    pub open: Open,
    runs: u64,
}

/// The run in progress.
#[derive(Default)]
pub(super) struct Open {
    /// Zero between runs.
    pub run: u64,
    position: Position,
    touched: Footprint,
    births: u32,
    pub origin: Option<Origin>,
    pub problems: Vec<Problem>,
    pub used_reserved_key: bool,
}

/// What a run read. A miss is a read, and so is every write.
#[derive(Default, PartialEq)]
pub(super) struct Footprint {
    slots: Vec<usize>,
    scanned: bool,
}

struct Slot {
    key: Key,
    /// In order of position.
    versions: Vec<Version>,
    readers: BTreeSet<Position>,
    /// The last run that touched it.
    run: u64,
    /// What the run in progress has written.
    staged: Option<Version>,
}

pub(super) struct Version {
    pub position: Position,
    pub held: Option<Held>,
    pub origin: Option<Origin>,
    /// What the same run wrote before, from other origins.
    pub earlier: Vec<Cited>,
}

type Cited = (Option<Origin>, Option<Arc<dyn Data>>);

impl Slot {
    fn before(&self, position: &Position) -> Option<&Held> {
        let count = self.versions.partition_point(|version| version.position < *position);
        self.versions[..count].last()?.held.as_ref()
    }

    fn visible(&self, position: &Position) -> Option<&Held> {
        self.staged.as_ref().map_or_else(|| self.before(position), |staged| staged.held.as_ref())
    }
}

impl Versions {
    pub fn begin(&mut self, position: &Position) -> u64 {
        self.runs += 1;
        (self.open.run, self.open.position, self.open.births) = (self.runs, position.clone(), 0);
        (self.open.origin, self.open.used_reserved_key) = (None, false);
        self.runs
    }

    fn touch<T>(&mut self, key: &str, operation: impl FnOnce(&mut Slot, &mut Open) -> T) -> T {
        let index = self.indexes.get(key).copied().unwrap_or_else(|| {
            let (key, (versions, readers)) = (Key::from(key), Default::default());
            let index = self.slots.insert(Slot { key: key.clone(), versions, readers, run: 0, staged: None });
            self.indexes.insert(key, index);
            index
        });
        let slot = &mut self.slots[index];
        if mem::replace(&mut slot.run, self.open.run) != self.open.run {
            self.open.touched.slots.push(index);
        }
        operation(slot, &mut self.open)
    }

    pub fn read(&mut self, key: &str) -> Option<Arc<dyn Data>> {
        self.touch(key, |slot, open| slot.visible(&open.position).map(|held| held.data.clone()))
    }

    /// Reads a value that is about to be written back. One that this run wrote is given up, so that it can be edited
    /// without a copy.
    pub fn lend(&mut self, key: &str) -> Option<Arc<dyn Data>> {
        self.touch(key, |slot, open| match &mut slot.staged {
            Some(Version { held: Some(held), origin, .. }) if *origin == open.origin => {
                Some(mem::replace(&mut held.data, Arc::new(())))
            }
            _ => slot.visible(&open.position).map(|held| held.data.clone()),
        })
    }

    pub fn write(&mut self, key: &str, data: Option<Arc<dyn Data>>) {
        self.touch(key, |slot, open| {
            if let Some(Version { held: Some(held), origin, .. }) = &mut slot.staged
                && *origin == open.origin
                && let Some(data) = data
            {
                held.data = data;
                return;
            }
            let birth = slot.visible(&open.position).map(|held| held.birth.clone());
            if birth.is_none() && data.is_none() {
                return;
            }
            let birth = birth.unwrap_or_else(|| {
                open.births += 1;
                (open.position.clone(), open.births)
            });
            let earlier = slot.staged.take().map(|Version { held, origin, mut earlier, .. }| {
                if origin != open.origin {
                    earlier.push((origin, held.map(|held| held.data)));
                }
                earlier
            });
            slot.staged = Some(Version {
                position: open.position.clone(),
                held: data.map(|data| Held { birth, data }),
                origin: open.origin.clone(),
                earlier: earlier.unwrap_or_default(),
            });
        });
    }

    pub fn scan(&mut self) -> Vec<(Key, Arc<dyn Data>)> {
        self.open.touched.scanned = true;
        let mut found: Vec<_> =
            self.entries().filter_map(|slot| Some((&slot.key, slot.visible(&self.open.position)?))).collect();
        found.sort_unstable_by_key(|(_, held)| &held.birth);
        found.into_iter().map(|(key, held)| (key.clone(), held.data.clone())).collect()
    }

    /// Judges what the run in progress has written.
    pub fn check(&self, kind: Kind) -> Result<(), String> {
        if self.open.used_reserved_key {
            return Err(format!("a NUL character is not a valid {} id", kind.name));
        }
        let touched = self.open.touched.slots.iter().map(|index| &self.slots[*index]);
        touched.filter(|slot| &*slot.key != SETTINGS).try_for_each(|Slot { key, staged, .. }| {
            let written = staged.as_ref().and_then(|staged| staged.held.as_ref());
            let verdict = written.map_or(Ok(()), |held| (kind.check)(&*held.data));
            verdict.map_err(|reason| format!("{} {key:?} is invalid: {reason}", kind.name))
        })
    }

    /// Ends the run in progress, whose last footprint was `footprint`, and says whether it differed from the last.
    pub fn commit(&mut self, footprint: &mut Footprint, affected: &mut Vec<Position>) -> bool {
        let (run, position) = (mem::take(&mut self.open.run), self.open.position.clone());
        let mut touched = mem::take(&mut self.open.touched);
        let mut differs = touched != *footprint;
        if differs {
            footprint.slots.retain(|index| self.slots[*index].run != run);
            self.forget(&position, footprint, affected);
            for &index in &touched.slots {
                self.slots[index].readers.insert(position.clone());
            }
            if touched.scanned {
                self.scanners.insert(position.clone());
            }
            mem::swap(footprint, &mut touched);
        }
        for &index in &footprint.slots {
            differs |= self.settle(index, &position, affected);
        }
        // Keeps the allocation for the next run.
        touched.slots.clear();
        self.open.touched.slots = touched.slots;
        differs
    }

    /// Takes back the reads and writes of a run.
    pub fn forget(&mut self, position: &Position, footprint: &Footprint, affected: &mut Vec<Position>) {
        if footprint.scanned {
            self.scanners.remove(position);
        }
        for &index in &footprint.slots {
            self.settle(index, position, affected);
            let readers = &mut self.slots[index].readers;
            if readers.remove(position) && readers.is_empty() {
                self.indexes.remove(&self.slots.remove(index).key);
            }
        }
    }

    /// Drops what the run in progress has written, so that committing it records its reads alone.
    pub fn discard(&mut self) {
        self.open.problems.clear();
        for &index in &self.open.touched.slots {
            self.slots[index].staged = None;
        }
    }

    /// Makes the staged value, or the lack of one, the version at `position`. Says whether later readers can tell.
    fn settle(&mut self, slot: usize, position: &Position, affected: &mut Vec<Position>) -> bool {
        let slot = &mut self.slots[slot];
        let found = slot.versions.binary_search_by(|version| version.position.cmp(position));
        let (Ok(index) | Err(index)) = found;
        let mut staged = slot.staged.take();
        if staged.is_none() && found.is_err() {
            return false;
        }
        let inherited = slot.versions[..index].last().and_then(|version| version.held.as_ref());
        let was = found.map_or(inherited, |index| slot.versions[index].held.as_ref());
        let differs = was != staged.as_ref().map_or(inherited, |staged| staged.held.as_ref());
        if let Some(staged) = staged.as_mut().filter(|_| !differs) {
            // Later values share structure with the old one, which keeps their comparisons short.
            staged.held = was.cloned();
        }
        let next = index + usize::from(staged.is_some());
        match (staged, found) {
            (Some(staged), Ok(_)) => slot.versions[index] = staged,
            (Some(staged), Err(_)) => slot.versions.insert(index, staged),
            (None, _) => drop(slot.versions.remove(index)),
        }
        if differs {
            let next = slot.versions.get(next).map(|version| &version.position);
            let range = (Excluded(position), next.map_or(Unbounded, Included));
            affected.extend(slot.readers.range::<Position, _>(range).cloned());
            if &*slot.key != SETTINGS {
                affected.extend(self.scanners.range::<Position, _>(range).cloned());
            }
            if next.is_none() {
                self.stale.insert(slot.key.clone());
            }
        }
        differs
    }

    /// The keys whose last version may have changed since this was last asked, each with that version.
    pub fn take_stale(&mut self) -> Vec<(Key, Option<Held>)> {
        let stale = mem::take(&mut self.stale).into_iter();
        stale.map(|key| (key.clone(), self.of(&key).last().and_then(|last| last.held.clone()))).collect()
    }

    pub fn of(&self, key: &str) -> &[Version] {
        self.indexes.get(key).map_or(&[], |index| &self.slots[*index].versions)
    }

    /// Each entry's key beside each position that wrote to it.
    pub fn writers(&self) -> impl Iterator<Item = (&Key, &Position)> {
        self.entries().flat_map(|slot| slot.versions.iter().map(|version| (&slot.key, &version.position)))
    }

    fn entries(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().map(|(_, slot)| slot).filter(|slot| &*slot.key != SETTINGS)
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.scanners.is_empty()
    }
}
