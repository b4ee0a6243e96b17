//! The frozen state that readers get.

use std::{any::Any, sync::Arc};

use super::{Birth, Data, Domain, Held, Key, Kind, Position, SETTINGS};
use crate::{Env, Problem};

/// Every domain at one revision. It never changes, and clones share it.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) revision: u64,
    pub(crate) env: Env,
    pub(crate) domains: Arc<[(Kind, Arc<Contents>)]>,
}

impl Snapshot {
    /// The entries and settings of one domain.
    pub fn table<D: Domain>(&self, _domain: D) -> Table<D> {
        let contents = self.contents(Kind::of::<D>()).cloned().unwrap_or_default();
        let settings = contents.held(SETTINGS).map(|held| held.data.clone() as Arc<dyn Any + Send + Sync>);
        Table { settings: settings.and_then(|data| data.downcast().ok()).unwrap_or_default(), contents }
    }

    /// The environment that plugins share. Unlike the domains, it is live.
    pub fn env(&self) -> &Env {
        &self.env
    }

    /// Grows by one with each publication that changes something.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub(crate) fn contents(&self, kind: Kind) -> Option<&Arc<Contents>> {
        self.domains.iter().find(|(other, _)| other.id == kind.id).map(|(_, contents)| contents)
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot").field("revision", &self.revision).finish_non_exhaustive()
    }
}

/// One domain of a [`Snapshot`].
#[derive(Clone)]
pub struct Table<D: Domain> {
    contents: Arc<Contents>,
    settings: Arc<D::Settings>,
}

impl<D: Domain> Table<D> {
    /// One entry.
    pub fn get(&self, key: &str) -> Option<&D::Entry> {
        let held = self.contents.held(key).filter(|_| key != SETTINGS)?;
        (&**held.data as &dyn Any).downcast_ref()
    }

    /// Keys and entries, in insertion order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &D::Entry)> {
        let entries = self.contents.entries.values().filter(|(key, _)| &**key != SETTINGS);
        entries.filter_map(|(key, data)| Some((&**key, (&**data as &dyn Any).downcast_ref()?)))
    }

    /// Entries, in insertion order.
    pub fn values(&self) -> impl Iterator<Item = &D::Entry> {
        self.iter().map(|(_, entry)| entry)
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.contents.births.len() - usize::from(self.contents.births.contains_key(SETTINGS))
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The settings.
    pub fn settings(&self) -> &D::Settings {
        &self.settings
    }
}

/// The result of a replay. It is persistent, so publishing costs only the keys that changed.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    births: im::HashMap<Key, Birth>,
    entries: im::OrdMap<Birth, (Key, Arc<dyn Data>)>,
    pub problems: im::OrdMap<Position, Vec<Problem>>,
}

/// A [`Held`] that borrows.
pub(super) struct Found<'a> {
    birth: &'a Birth,
    data: &'a Arc<dyn Data>,
}

impl Contents {
    fn held(&self, key: &str) -> Option<Found<'_>> {
        let birth = self.births.get(key)?;
        Some(Found { birth, data: &self.entries.get(birth)?.1 })
    }

    pub(super) fn get(&self, key: &str) -> Option<Held> {
        self.held(key).map(|found| Held { birth: found.birth.clone(), data: found.data.clone() })
    }

    pub(super) fn patch(&mut self, changes: Vec<(Key, Option<Held>)>) {
        // One key may take the birth that another gives up, so all are given up first.
        for (key, held) in &changes {
            if self.births.get(key) != held.as_ref().map(|held| &held.birth)
                && let Some(birth) = self.births.remove(key)
            {
                self.entries.remove(&birth);
            }
        }
        for (key, Held { birth, data }) in changes.into_iter().filter_map(|(key, held)| Some((key, held?))) {
            if self.entries.insert(birth.clone(), (key.clone(), data)).is_none() {
                self.births.insert(key, birth);
            }
        }
    }
}
