//! The environment variables that plugins share.

use std::sync::Arc;

use arc_swap::ArcSwap;

/// Variables at one moment, sorted by name.
pub type Vars = im::OrdMap<String, String>;

/// A private copy of the environment. Clones share it: a write is seen by every plugin and by the
/// processes that they start, and never by the embedding process.
#[derive(Clone, Default)]
pub struct Env(Arc<ArcSwap<Vars>>);

impl Env {
    /// Copies this process's environment.
    pub fn inherit() -> Self {
        std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
            .collect()
    }

    /// The value of a variable, which may be empty.
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.load().get(name).cloned()
    }

    /// Sets a variable.
    pub fn set(&self, name: &str, value: &str) {
        self.0.rcu(|vars| vars.update(name.to_owned(), value.to_owned()));
    }

    /// Unsets a variable.
    pub fn remove(&self, name: &str) {
        self.0.rcu(|vars| vars.without(name));
    }

    /// All variables as they are now.
    pub fn vars(&self) -> Arc<Vars> {
        self.0.load_full()
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(vars: I) -> Self {
        let vars = vars.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self(Arc::new(ArcSwap::from_pointee(vars.collect::<Vars>())))
    }
}

/// Shows no values, since they hold keys.
impl std::fmt::Debug for Env {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.load().keys()).finish()
    }
}
