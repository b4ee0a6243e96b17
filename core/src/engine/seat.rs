//! What it takes to undo one plugin's dealings with others, which outlive it.

use std::collections::{BTreeMap, HashMap};

use super::{Context, Pending, lifecycle::Work};
use crate::{Key, Plugin, replay::Position};

/// A plugin and the place that it once had.
#[derive(Clone, Debug)]
pub struct Seat(Plugin, Position);

impl Context {
    /// The plugins that are active now, by id.
    pub fn seats(&self) -> HashMap<Key, Seat> {
        let registry = self.shared.registry.lock();
        let active = registry.records.values().filter_map(|record| record.active());
        active.map(|(plugin, scope)| (plugin.id.clone(), Seat(plugin.clone(), scope.position.clone()))).collect()
    }

    /// Sets a plugin up again in its old place, instead of whatever has its id now.
    pub fn restore(&self, Seat(plugin, position): &Seat) -> Pending {
        let work = Work::Add { plugin: plugin.clone(), position: position.clone(), within: position.clone() };
        self.call(|registry, caller| self.shared.enqueue(registry, &caller, plugin.id.clone(), work))
    }

    /// Each id that the plugin `id` has asked to add or remove since its setup began, and whether it ever added it.
    pub fn dealings_of(&self, id: &str) -> BTreeMap<Key, bool> {
        let registry = self.shared.registry.lock();
        let Some(record) = registry.records.get(id) else { return BTreeMap::new() };
        let scopes = record.attempt.iter().chain(record.current.as_ref().map(|(_, scope)| scope));
        scopes.flat_map(|scope| scope.owned.lock().dealings.clone()).collect()
    }

    pub(super) fn note_dealing(&self, id: &Key, adds: bool) {
        *self.scope.owned.lock().dealings.entry(id.clone()).or_default() |= adds;
    }
}
