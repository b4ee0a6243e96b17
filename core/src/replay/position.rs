//! The order of transforms.

use std::{cmp::Ordering, sync::Arc};

/// A path, compared lexicographically. A plugin's registrations and children lie under its own position, so how
/// fast a setup finishes never affects the order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Position(Arc<[u64]>);

impl Ord for Position {
    fn cmp(&self, other: &Self) -> Ordering {
        // A transform mostly meets its own position, and paths are long.
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Position {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Position {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Position {}

/// Above every ticket and index.
const LAST: u64 = u64::MAX;

impl Position {
    pub fn under(&self, steps: &[u64]) -> Self {
        Self(self.0.iter().chain(steps).copied().collect())
    }

    /// The counterpart of this position that comes after all ordinary ones.
    pub fn finishing(&self) -> Self {
        Self([LAST].iter().chain(&*self.0).copied().collect())
    }

    /// Where `place` lies under this position, after the indexes.
    pub fn at(&self, place: &Place) -> Self {
        Self(self.0.iter().chain(&[LAST]).chain(&place.0).chain(&[0]).copied().collect())
    }

    pub fn is_under(&self, parent: &Self) -> bool {
        self.0.starts_with(&parent.0)
    }
}

/// A place among the children of one plugin, for [`Context::add_at`](crate::Context::add_at). Places sort by their
/// parts, whenever their plugins are added.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(Vec<u64>);

impl Place {
    /// Adds a part that sorts by number.
    #[must_use]
    pub fn then(mut self, number: u64) -> Self {
        // Zero ends a place, so that one which is the start of another comes first.
        self.0.push(number.saturating_add(1));
        self
    }

    /// Adds a part that sorts as JavaScript sorts text: by UTF-16 code unit.
    #[must_use]
    pub fn then_text(mut self, text: &str) -> Self {
        let units: Vec<u64> = text.encode_utf16().map(|unit| u64::from(unit) + 1).collect();
        let pack = |three: &[u64]| three.iter().zip([40, 20, 0]).map(|(unit, shift)| unit << shift).sum::<u64>();
        self.0.extend(units.chunks(3).map(pack));
        self.then(0)
    }
}
