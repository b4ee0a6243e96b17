//! The models of one provider.

use std::{fmt, sync::Arc};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Model;
use crate::domains::{Text, restore};

/// Models by id, in insertion order. Cloning is O(1) and an edit is O(log n); versions share all
/// that was not edited, and comparing them skips what they share.
#[derive(Clone, Default)]
pub struct Models {
    /// A removed model leaves a gap, so that the others keep their indexes.
    slots: im::Vector<Option<Arc<Model>>>,
    index: im::OrdMap<Text, usize>,
}

impl Models {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// One model.
    pub fn get(&self, id: &str) -> Option<&Arc<Model>> {
        self.slots[*self.index.get(id)?].as_ref()
    }

    /// All of them, in order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Model>> {
        self.slots.leaves().flatten().flatten()
    }

    /// Appends a model, or replaces the one with its id in place.
    pub fn insert(&mut self, model: impl Into<Arc<Model>>) {
        let model = model.into();
        if let Some(&slot) = self.index.get(&*model.id) {
            self.slots[slot] = Some(model);
        } else {
            self.index.insert(model.id.clone(), self.slots.len());
            self.slots.push_back(Some(model));
        }
    }

    /// Removes a model, if it exists.
    pub fn remove(&mut self, id: &str) {
        if let Some(slot) = self.index.remove(id) {
            self.slots[slot] = None;
        }
    }

    /// Replaces, in one pass and with no look-ups, each model for which `replace` gives another.
    /// A replacement takes the id of the model that it replaces.
    pub fn replace_each(&mut self, mut replace: impl FnMut(&Arc<Model>) -> Option<Arc<Model>>) {
        for model in self.slots.leaves_mut().flatten().flatten() {
            if let Some(mut replacement) = replace(model) {
                if replacement.id != model.id {
                    Arc::make_mut(&mut replacement).id = model.id.clone();
                }
                *model = replacement;
            }
        }
    }
}

impl PartialEq for Models {
    fn eq(&self, other: &Self) -> bool {
        if self.len() != other.len() {
            return false;
        }
        if self.slots.len() != other.slots.len() {
            return self.iter().eq(other.iter());
        }
        for (ours, theirs) in self.slots.leaves().zip(other.slots.leaves()) {
            if std::ptr::eq(ours, theirs) {
                continue;
            }
            let aligned = ours.iter().map(Option::is_some).eq(theirs.iter().map(Option::is_some));
            if !aligned {
                return self.iter().eq(other.iter());
            }
            if ours != theirs {
                return false;
            }
        }
        true
    }
}

impl Eq for Models {}

impl<M: Into<Arc<Model>>> FromIterator<M> for Models {
    fn from_iter<I: IntoIterator<Item = M>>(models: I) -> Self {
        let mut all = Self::default();
        models.into_iter().for_each(|model| all.insert(model));
        all
    }
}

impl fmt::Debug for Models {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Models {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|model| (&model.id, model)))
    }
}

impl<'de> Deserialize<'de> for Models {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let keyed = |(id, mut model): (String, Model)| {
            restore(&mut model.id, &id);
            model
        };
        Ok(IndexMap::<String, Model>::deserialize(deserializer)?.into_iter().map(keyed).collect())
    }
}
