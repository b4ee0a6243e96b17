//! Domains, and the replay of their transforms at the cost of what changed.
//!
//! Only the public face is generic. Below it entries are [`Data`], so the algorithm is compiled once.

mod draft;
mod origin;
mod position;
mod snapshot;
mod store;
mod transform;
mod versions;
mod worklist;

use std::{
    any::{Any, TypeId},
    sync::Arc,
};

use serde::Serialize;

pub use self::{
    draft::Draft,
    origin::{Origin, Write},
    position::Place,
    snapshot::{Snapshot, Table},
    transform::{Run, Transform},
};
pub(crate) use self::{
    position::Position,
    snapshot::Contents,
    store::Store,
    transform::{Opaque, Pure, Purity, Step},
};

/// The id of an entry or a plugin.
pub type Key = Arc<str>;

/// A kind of state that plugins build together: an insertion-ordered map of entries, and one value of settings.
///
/// Implement it on a unit struct, which callers pass by value.
pub trait Domain: Copy + Default + Send + Sync + 'static {
    /// Its name in events and explanations.
    const NAME: &'static str;
    /// Whether it is rebuilt before the others, because their transforms may [preview](crate::Context::preview) it.
    const EARLY: bool = false;
    /// One entry. Replay stops where entries compare equal, so equality must see all that a reader can, key order
    /// included.
    type Entry: Clone + PartialEq + Serialize + Send + Sync + 'static;
    /// What belongs to no one entry, such as which is the default.
    type Settings: Clone + Default + PartialEq + Serialize + Send + Sync + 'static;

    /// The entry that [`Draft::update`] starts from when there is none.
    fn fresh(key: &str, draft: &mut Draft<Self>) -> Self::Entry;

    /// Runs after each [`Draft::update`], to restore what an edit may not change.
    fn normalise(_key: &str, _entry: &mut Self::Entry) {}

    /// Judges each entry that a transform leaves behind.
    ///
    /// # Errors
    /// The reason why the entry is invalid, which fails the transform.
    fn check(_entry: &Self::Entry) -> Result<(), String> {
        Ok(())
    }
}

/// Settings are versioned like an entry, under a key that drafts refuse.
const SETTINGS: &str = "\0";

/// A [`Domain`] without its types.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub id: TypeId,
    pub name: &'static str,
    pub early: bool,
    check: fn(&dyn Data) -> Result<(), String>,
}

impl Kind {
    pub fn of<D: Domain>() -> Self {
        let check = |data: &dyn Data| (data as &dyn Any).downcast_ref().map_or(Ok(()), D::check);
        Self { id: TypeId::of::<D>(), name: D::NAME, early: D::EARLY, check }
    }
}

/// An entry, or settings, without its type.
trait Data: Any + Send + Sync {
    fn equals(&self, other: &dyn Data) -> bool;
    fn json(&self) -> serde_json::Value;
}

impl<T: PartialEq + Serialize + Send + Sync + 'static> Data for T {
    fn equals(&self, other: &dyn Data) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }

    fn json(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_else(|error| format!("not serialisable: {error}").into())
    }
}

/// When an entry was created: by which transform, and after how many others. Sorting by it gives insertion order.
type Birth = (Position, u32);

/// The value of a key that is present.
#[derive(Clone)]
struct Held {
    birth: Birth,
    data: Arc<dyn Data>,
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        self.birth == other.birth && (Arc::ptr_eq(&self.data, &other.data) || self.data.equals(&*other.data))
    }
}
