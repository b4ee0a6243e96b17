//! What lets the engine skip transforms that are not pure.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Private memory that changes only while its own code runs, such as a JavaScript heap.
///
/// The engine skips the transforms that live in a heap while it is *quiet*: nothing has been
/// [noted](Heap::note) since they last ran, and their last two runs agreed. The owner notes every
/// entry into the heap other than a transform, and everything that its code asks of the outside
/// world: a file, the clock, a random number.
#[derive(Debug, Default)]
pub struct Heap {
    activity: AtomicU64,
}

impl Heap {
    /// Records that the heap may have changed, or that its code has looked outside.
    #[inline]
    pub fn note(&self) {
        self.activity.fetch_add(1, Relaxed);
    }

    /// How many notes there have been.
    #[inline]
    pub fn activity(&self) -> u64 {
        self.activity.load(Relaxed)
    }

    /// Tells it from other live heaps.
    pub(crate) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}
