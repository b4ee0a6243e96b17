//! The merged config as each V1 plugin sees it while it loads.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use plugfold_core::{ConfigAccess, Context, Key, Location, Place, Snapshot, domains::Json};
use serde_json::Value;

use super::slot::Slot;
use crate::{Project, config::Layout, readers::edits};

pub(super) struct Access {
    project: Project,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    layout: Arc<Layout>,
    /// The layout's merged config, made only if some plugin asks.
    base: OnceLock<Json>,
    places: HashMap<Key, Place>,
    /// What each active plugin that asked was given.
    given: HashMap<Key, Json>,
    /// The config as each active hook left it.
    left: BTreeMap<Place, Json>,
}

impl Access {
    pub fn new(project: &Project) -> Self {
        Self { project: project.clone(), state: Arc::default() }
    }

    pub fn rebase<'a>(&self, slots: impl Iterator<Item = &'a Slot>) {
        let (mut state, layout) = (self.state.lock(), self.project.layout());
        if !Arc::ptr_eq(&state.layout, &layout) {
            (state.layout, state.base) = (layout, OnceLock::new());
        }
        state.places = slots.filter_map(|slot| Some((slot.id.clone()?, slot.declared.place.clone()))).collect();
    }

    /// Marks the first plugin that would now be given another config, and every later one that reads it.
    pub fn mark_outdated<'a>(&self, slots: impl Iterator<Item = &'a mut Slot>) {
        let (state, mut is_behind) = (self.state.lock(), false);
        for slot in slots {
            let Some((id, given)) = slot.id.as_ref().and_then(|id| state.given.get_key_value(id)) else { continue };
            is_behind = is_behind || *given != state.before(id);
            slot.is_stale |= is_behind;
        }
    }

    fn on_close(&self, ctx: &Context, forget: impl FnOnce(&mut State) + Send + 'static) {
        let state = self.state.clone();
        ctx.on_close(async move {
            forget(&mut state.lock());
            Ok(())
        });
    }
}

impl State {
    fn before(&self, id: &str) -> Json {
        let left = match self.places.get(id) {
            Some(place) => self.left.range(..place.clone()).next_back(),
            None => self.left.last_key_value(),
        };
        let base = || {
            let last: indexmap::IndexMap<_, _> =
                self.layout.merged.iter().map(|(key, value, _)| (key, value)).collect();
            Json::from(last.into_iter().map(|(key, value)| (key.clone(), Value::clone(value))).collect::<Value>())
        };
        left.map_or_else(|| self.base.get_or_init(base), |(_, config)| config).clone()
    }
}

impl ConfigAccess for Access {
    fn so_far(&self, ctx: &Context) -> Value {
        let (id, mut state) = (Key::from(ctx.id()), self.state.lock());
        let config = state.before(&id);
        let is_first = state.given.insert(id.clone(), config.clone()).is_none();
        drop(state);
        if is_first {
            self.on_close(ctx, move |state| drop(state.given.remove(&id)));
        }
        Value::clone(&config)
    }

    fn edit(&self, ctx: &Context, before: &Value, after: &Value, origin: Location) {
        edits::apply(ctx, self.project.dirs(), before, after, &origin);
        let Some(place) = self.state.lock().places.get(ctx.id()).cloned() else { return };
        let left = Json::from(after.clone());
        self.state.lock().left.insert(place.clone(), left.clone());
        // A plugin that has moved closes after another may have taken its old place.
        self.on_close(ctx, move |state| {
            state.left.retain(|at, config| *at != place || !std::ptr::eq::<Value>(&**config, &*left))
        });
    }

    fn published(&self, snapshot: &Snapshot) -> Value {
        snapshot.config().into()
    }
}
