//! One domain's transforms, and which of them have to run.

use std::{
    collections::BTreeSet,
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use slab::Slab;

use super::{
    Contents, Key, Kind, Origin, Position, Purity, Run, SETTINGS, Step, Write,
    draft::Handle,
    versions::{Footprint, Versions},
    worklist::{Ordered, Worklist},
};
use crate::{BoxError, Heap, error::panicked};

pub(crate) struct Store {
    pub kind: Kind,
    /// Whether it needs a rebuild before it is published.
    pub dirty: bool,
    pub contents: Arc<Contents>,
    nodes: Slab<Node>,
    order: Ordered,
    versions: Arc<Mutex<Versions>>,
    opaque: Ordered,
    groups: HashMap<usize, Group>,
    work: Worklist,
    /// Whether a reload has queued every transform for the next rebuild.
    reloaded: bool,
    /// Counts rebuilds.
    round: u64,
    /// The keys of `contents` that have been patched since they were last asked for.
    patched: HashSet<Key>,
}

struct Node {
    position: Position,
    step: Arc<Step>,
    footprint: Footprint,
    /// Whether it is to read its outside inputs again before it runs.
    reloading: bool,
}

/// The transforms that live in one heap. They may share variables, so they run together or not at all.
struct Group {
    heap: Arc<Heap>,
    members: Ordered,
    /// The last rebuild in which they ran.
    round: u64,
    /// The heap's activity when they began.
    activity: u64,
    /// Whether their last two runs read the same and wrote the same. If not, they may be feeding their own next run.
    agreed: bool,
    /// Whether the members, or anything that they read, changed since they began.
    disturbed: bool,
}

impl Group {
    fn is_quiet(&self, order: &Ordered) -> bool {
        let adjacent = || {
            let run = self.members.keys().take(1).flat_map(|first| order.range(first..));
            self.members.len() == 1 || run.zip(&self.members).all(|((_, node), (_, member))| node == member)
        };
        self.agreed && !self.disturbed && self.heap.activity() == self.activity && adjacent()
    }
}

impl Store {
    pub fn new(kind: Kind) -> Self {
        let (contents, nodes, order, versions, opaque, groups, work, patched) = Default::default();
        let (dirty, reloaded) = (false, false);
        Self { kind, dirty, contents, nodes, order, versions, opaque, groups, work, reloaded, round: 0, patched }
    }

    /// Puts a transform at a position. One that it replaces leaves its writes there, so that an equal result disturbs
    /// nobody.
    pub fn insert(&mut self, position: &Position, step: &Arc<Step>) {
        let footprint = self.detach(position).map(|node| node.footprint).unwrap_or_default();
        let node =
            self.nodes.insert(Node { position: position.clone(), step: step.clone(), footprint, reloading: false });
        match &step.purity {
            Purity::Pure => {}
            Purity::Opaque => drop(self.opaque.insert(position.clone(), node)),
            Purity::Heap(heap) => {
                let group = self.groups.entry(heap.id()).or_insert_with(|| {
                    let (heap, members) = (heap.clone(), Ordered::new());
                    Group { heap, members, round: 0, activity: 0, agreed: false, disturbed: true }
                });
                group.members.insert(position.clone(), node);
                group.disturbed = true;
            }
        }
        self.order.insert(position.clone(), node);
        self.work.insert(position.clone(), node);
    }

    pub fn remove(&mut self, position: &Position) {
        let Some(node) = self.detach(position) else { return };
        let mut affected = Vec::new();
        self.versions.lock().forget(position, &node.footprint, &mut affected);
        self.set_problems(position, Vec::new());
        self.disturb(affected);
    }

    fn detach(&mut self, position: &Position) -> Option<Node> {
        self.dirty = true;
        let node = self.nodes.remove(self.order.remove(position)?);
        self.work.remove(position);
        self.opaque.remove(position);
        if let Some(group) = group_of(&mut self.groups, &node.step) {
            group.members.remove(position);
            group.disturbed = true;
            if group.members.is_empty() {
                let id = group.heap.id();
                self.groups.remove(&id);
            }
        }
        Some(node)
    }

    fn disturb(&mut self, affected: Vec<Position>) {
        for position in affected {
            let node = self.order[&position];
            if let Some(group) = group_of(&mut self.groups, &self.nodes[node].step) {
                group.disturbed = true;
            }
            self.work.insert(position, node);
        }
    }

    /// Makes the next rebuild skip nothing.
    pub fn reload(&mut self) {
        (self.dirty, self.reloaded) = (true, true);
        self.nodes.iter_mut().for_each(|(_, node)| node.reloading = true);
        self.work.extend(&self.order);
    }

    /// Starts a rebuild, by queueing whatever may have seen a change from outside.
    pub fn begin(&mut self) {
        self.round += 1;
        if !mem::take(&mut self.reloaded) {
            let restless = self.groups.values().filter(|group| !group.is_quiet(&self.order));
            for (first, node) in restless.filter_map(|group| group.members.first_key_value()) {
                self.work.insert(first.clone(), *node);
            }
            self.work.extend(&self.opaque);
        }
    }

    /// Takes the next transform to run, with the index of its node. Follow it with [`Self::run`] and [`Self::end`].
    pub fn next(&mut self) -> Option<(usize, Arc<Step>)> {
        loop {
            let index = self.work.pop()?;
            let node = &self.nodes[index];
            if let Some(group) = group_of(&mut self.groups, &node.step).filter(|group| group.round != self.round) {
                // To the heap's transforms in other domains, this run is activity like any other.
                group.heap.note();
                (group.round, group.activity) = (self.round, group.heap.activity());
                group.agreed = !mem::take(&mut group.disturbed);
                let all_queued = || node.reloading && group.members.values().next() == Some(&index);
                if group.members.len() > 1 && !all_queued() {
                    self.work.extend(&group.members);
                    continue;
                }
            }
            return Some((index, node.step.clone()));
        }
    }

    pub fn run(&mut self, index: usize) -> Run {
        let Node { position, step, reloading, .. } = &mut self.nodes[index];
        let handle = Handle { run: self.versions.lock().begin(position), versions: self.versions.clone() };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            if mem::take(reloading) {
                step.transform.refresh();
            }
            step.transform.run(handle)
        }));
        outcome.unwrap_or_else(|payload| Run::Done(Err(panicked(payload))))
    }

    /// Revokes the draft and keeps what it wrote, unless the run failed or wrote something invalid.
    pub fn end(&mut self, index: usize, outcome: Result<(), BoxError>) -> Result<(), BoxError> {
        let node = &mut self.nodes[index];
        let mut versions = self.versions.lock();
        let outcome = outcome.and_then(|()| Ok(versions.check(self.kind)?));
        if outcome.is_err() {
            versions.discard();
        }
        let mut affected = Vec::new();
        if versions.commit(&mut node.footprint, &mut affected)
            && let Some(group) = group_of(&mut self.groups, &node.step)
        {
            group.agreed = false;
        }
        let problems = mem::take(&mut versions.open.problems);
        drop(versions);
        if !problems.is_empty() || !self.contents.problems.is_empty() {
            self.set_problems(&self.nodes[index].position.clone(), problems);
        }
        self.disturb(affected);
        outcome
    }

    fn set_problems(&mut self, position: &Position, problems: Vec<crate::Problem>) {
        if self.contents.problems.get(position).map_or(&[][..], Vec::as_slice) != problems {
            let all = &mut Arc::make_mut(&mut self.contents).problems;
            if problems.is_empty() {
                all.remove(position)
            } else {
                all.insert(position.clone(), problems)
            };
        }
    }

    /// Ends a rebuild, by bringing `contents` up to date.
    pub fn finish(&mut self) {
        let mut versions = self.versions.lock();
        debug_assert!(!self.nodes.is_empty() || versions.is_empty(), "versions outlive their transforms");
        let mut changes = versions.take_stale();
        changes.retain(|(key, held)| self.contents.get(key) != *held);
        if !changes.is_empty() {
            self.patched.extend(changes.iter().map(|(key, _)| key.clone()));
            Arc::make_mut(&mut self.contents).patch(changes);
        }
    }

    /// The keys of the entries that differ from `published`, or `None` if the settings do not differ either.
    pub fn take_changes(&mut self, published: Option<&Arc<Contents>>) -> Option<Vec<Key>> {
        let patched = mem::take(&mut self.patched).into_iter();
        let mut keys: Vec<_> =
            patched.filter(|key| self.contents.get(key) != published.and_then(|old| old.get(key))).collect();
        keys.sort_unstable();
        (!keys.is_empty()).then(|| keys.into_iter().filter(|key| &**key != SETTINGS).collect())
    }

    pub fn history(&self, key: Option<&str>) -> Vec<Write> {
        let mut writes = Vec::new();
        for version in self.versions.lock().of(key.unwrap_or(SETTINGS)) {
            let step = self.step(&version.position);
            let own = || step.transform.origin().or_else(|| step.scope.source.location.clone().map(Origin::new));
            let last = (version.origin.clone(), version.held.as_ref().map(|held| held.data.clone()));
            writes.extend(version.earlier.iter().chain([&last]).map(|(origin, data)| Write {
                plugin: step.scope.id.clone(),
                origin: origin.clone().or_else(own),
                value: data.as_ref().map(|data| data.json()),
            }));
        }
        writes
    }

    /// Each plugin beside each key that it wrote to.
    pub fn writers(&self) -> BTreeSet<(Key, Key)> {
        let versions = self.versions.lock();
        versions.writers().map(|(key, position)| (self.step(position).scope.id.clone(), key.clone())).collect()
    }

    fn step(&self, position: &Position) -> &Step {
        &self.nodes[self.order[position]].step
    }
}

fn group_of<'a>(groups: &'a mut HashMap<usize, Group>, step: &Step) -> Option<&'a mut Group> {
    if let Purity::Heap(heap) = &step.purity { groups.get_mut(&heap.id()) } else { None }
}
