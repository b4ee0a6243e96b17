//! The transforms that are waiting to run.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, VecDeque},
};

use super::Position;

/// Some of a store's transforms in order, each with the index of its node.
pub(super) type Ordered = BTreeMap<Position, usize>;

/// Hands out transforms in order of position, each once. A long run of them is queued without a comparison.
#[derive(Default)]
pub(super) struct Worklist {
    run: VecDeque<(Position, usize)>,
    others: Ordered,
}

impl Worklist {
    pub fn insert(&mut self, position: Position, node: usize) {
        self.others.insert(position, node);
    }

    pub fn extend(&mut self, more: &Ordered) {
        let more = more.iter().map(|(position, node)| (position.clone(), *node));
        if self.run.is_empty() { self.run.extend(more) } else { self.others.extend(more) }
    }

    pub fn remove(&mut self, position: &Position) {
        self.others.remove(position);
        if let Ok(index) = self.run.binary_search_by(|(other, _)| other.cmp(position)) {
            self.run.remove(index);
        }
    }

    pub fn pop(&mut self) -> Option<usize> {
        let order = match (self.run.front(), self.others.first_key_value()) {
            (Some((ahead, _)), Some((other, _))) => ahead.cmp(other),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let ahead = order.is_le().then(|| self.run.pop_front()).flatten();
        let other = order.is_ge().then(|| self.others.pop_first()).flatten();
        ahead.or(other).map(|(_, node)| node)
    }
}
