//! Doing a piece of work once for everyone who wants it at the same time.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

/// Cells that last as long as somebody holds them, so that no answer outlives the installs that asked.
pub(crate) struct Shared<T>(Mutex<HashMap<String, Weak<OnceCell<T>>>>);

impl<T> Shared<T> {
    pub(crate) fn cell(&self, key: &str) -> Arc<OnceCell<T>> {
        let mut cells = self.0.lock();
        cells.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let cell = Arc::default();
            cells.retain(|_, cell| cell.strong_count() > 0);
            cells.insert(key.to_owned(), Arc::downgrade(&cell));
            cell
        })
    }
}

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
