//! What a transform edits.

use std::{any::Any, marker::PhantomData, sync::Arc};

use parking_lot::Mutex;

use super::{Data, Domain, Key, Origin, SETTINGS, versions::Versions};
use crate::Problem;

/// A domain as the transforms before this one left it. Every read is recorded, so that the engine knows when to run
/// the transform again.
pub struct Draft<D: Domain> {
    handle: Handle,
    domain: PhantomData<D>,
}

/// Access to the versions for the length of one run.
pub(super) struct Handle {
    pub versions: Arc<Mutex<Versions>>,
    pub run: u64,
}

impl<D: Domain> Draft<D> {
    /// One entry.
    pub fn get(&mut self, key: &str) -> Option<Arc<D::Entry>> {
        typed(self.entry(key, |versions| versions.read(key))?)
    }

    /// Keys and entries, in insertion order. The transform then runs again whenever any earlier entry changes.
    pub fn list(&mut self) -> Vec<(Key, Arc<D::Entry>)> {
        let entries = self.with(Versions::scan).into_iter();
        entries.filter_map(|(key, data)| Some((key, typed(data)?))).collect()
    }

    /// Edits an entry, creating it at the end if need be.
    pub fn update(&mut self, key: &str, edit: impl FnOnce(&mut D::Entry)) {
        let found = self.entry(key, |versions| versions.lend(key)).and_then(typed);
        let mut entry = found.unwrap_or_else(|| Arc::new(D::fresh(key, self)));
        let edited = Arc::make_mut(&mut entry);
        edit(edited);
        D::normalise(key, edited);
        self.put(key, entry);
    }

    /// Replaces an entry in its place, or adds it at the end.
    pub fn put(&mut self, key: &str, entry: impl Into<Arc<D::Entry>>) {
        let entry: Arc<D::Entry> = entry.into();
        self.entry(key, |versions| versions.write(key, Some(entry)));
    }

    /// Removes an entry, if there is one.
    pub fn remove(&mut self, key: &str) {
        self.entry(key, |versions| versions.write(key, None));
    }

    /// The settings.
    pub fn settings(&mut self) -> Arc<D::Settings> {
        self.with(|versions| versions.read(SETTINGS)).and_then(typed).unwrap_or_default()
    }

    /// Edits the settings.
    pub fn configure(&mut self, edit: impl FnOnce(&mut D::Settings)) {
        let mut settings = self.settings();
        edit(Arc::make_mut(&mut settings));
        self.with(|versions| versions.write(SETTINGS, Some(settings)));
    }

    /// Says where the values that are written from now on came from.
    pub fn cite(&mut self, origin: &Origin) {
        self.with(|versions| versions.open.origin = Some(origin.clone()));
    }

    /// Reports a problem, which stands for as long as the result of this run does.
    pub fn report(&mut self, problem: Problem) {
        self.with(|versions| versions.open.problems.push(problem));
    }

    /// Whether its run is over. A revoked draft is empty and ignores edits.
    pub fn is_revoked(&self) -> bool {
        self.handle.versions.lock().open.run != self.handle.run
    }

    pub(super) fn new(handle: Handle) -> Self {
        Self { handle, domain: PhantomData }
    }

    fn with<T: Default>(&self, operation: impl FnOnce(&mut Versions) -> T) -> T {
        let mut versions = self.handle.versions.lock();
        if versions.open.run == self.handle.run { operation(&mut versions) } else { T::default() }
    }

    fn entry<T: Default>(&self, key: &str, operation: impl FnOnce(&mut Versions) -> T) -> T {
        self.with(|versions| {
            versions.open.used_reserved_key |= key == SETTINGS;
            if key == SETTINGS { T::default() } else { operation(versions) }
        })
    }
}

fn typed<T: Send + Sync + 'static>(data: Arc<dyn Data>) -> Option<Arc<T>> {
    (data as Arc<dyn Any + Send + Sync>).downcast().ok()
}
