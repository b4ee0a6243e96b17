//! Functions inside entries, such as a `fetch` in a request body. JSON holds the marker `{"$live": id}` in their place.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use plugfold_core::domains::Object;
use plugfold_sandbox::{
    Handle, Sandbox, WeakSandbox,
    rquickjs::{Ctx, Result, Value},
};
use serde_json::{Map, Value as Json, json};

static FUNCTIONS: Mutex<BTreeMap<u64, (WeakSandbox, Handle)>> = Mutex::new(BTreeMap::new());

/// The function behind a marker, while its transform is registered.
pub(crate) fn find(marker: &Map<String, Json>) -> Option<(Sandbox, Handle)> {
    let id = marker.get(Object::LIVE).filter(|_| marker.len() == 1)?.as_u64()?;
    let (sandbox, handle) = FUNCTIONS.lock().get(&id)?.clone();
    Some((sandbox.upgrade()?, handle))
}

/// The functions that one transform has written.
#[derive(Default)]
pub(super) struct Lives {
    current: Vec<Arc<Kept>>,
    /// Those of the run before, which the published snapshot may still hold.
    previous: Vec<Arc<Kept>>,
}

impl Lives {
    pub fn begin_run(&mut self) {
        self.previous = std::mem::take(&mut self.current);
    }

    /// A function that is written again keeps its id, so that the entry is seen not to have changed.
    fn keep(&mut self, function: &Value<'_>) -> u64 {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let ctx = function.ctx();
        let same = |kept: &&Arc<Kept>| kept.function.get::<Value>(ctx).is_ok_and(|known| known == *function);
        if let Some(kept) = self.current.iter().find(same) {
            return kept.id;
        }
        let kept = self.previous.iter().find(same).cloned().unwrap_or_else(|| {
            let kept = Kept { id: LAST.fetch_add(1, Relaxed), function: Handle::new(ctx, function.clone()) };
            FUNCTIONS.lock().insert(kept.id, (WeakSandbox::of(ctx), kept.function.clone()));
            Arc::new(kept)
        });
        self.current.push(kept.clone());
        kept.id
    }
}

struct Kept {
    id: u64,
    function: Handle,
}

impl Drop for Kept {
    fn drop(&mut self) {
        FUNCTIONS.lock().remove(&self.id);
    }
}

pub(super) fn from_js(value: &Value<'_>, lives: &mut Lives) -> Result<Json> {
    let mut mark = |value: &Value<'_>| Ok(value.is_function().then(|| json!({ Object::LIVE: lives.keep(value) })));
    plugfold_sandbox::from_js_with(value, &mut mark)
}

/// A function of another sandbox stays a marker, which survives being copied.
pub(super) fn to_js<'js>(ctx: &Ctx<'js>, json: &Json) -> Result<Value<'js>> {
    plugfold_sandbox::to_js_with(ctx, json, &mut |object| Ok(find(object).and_then(|(_, it)| it.get(ctx).ok())))
}
