//! The `PluginV2` service.
//!
//! Calls take the [`Registry`]'s lock, record what they ask for and return. The work happens in tasks of the engine's
//! own, so dropping a caller's future loses only the answer.

mod context;
mod lifecycle;
mod rebuild;
mod registration;
mod registry;
mod scope;
mod seat;
mod waits;

use std::{
    collections::BTreeMap,
    pin::Pin,
    sync::{Arc, atomic::AtomicUsize},
    task::Poll,
    time::Duration,
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{Notify, broadcast, oneshot},
};

pub(crate) use self::scope::Scope;
pub use self::{
    context::Context,
    registration::{Derived, Registration},
    seat::Seat,
};
use self::{
    lifecycle::{Caller, Work},
    rebuild::Stores,
    registry::Registry,
};
use crate::{Domain, Env, Error, Key, Plugin, Problem, Snapshot, Status, Write, replay::Kind};

/// Holds plugins, and publishes what their transforms make. Clones share one engine, which closes when the last is
/// dropped.
///
/// ```
/// # use plugfold_core::{PluginV2, plugin};
/// # #[tokio::main] async fn main() -> Result<(), plugfold_core::Error> {
/// let engine = PluginV2::new();
/// engine.add(plugin("quiet", |_context| async { Ok(()) })).await?;
/// engine.wait("quiet").await?;
/// engine.remove("quiet").await
/// # }
/// ```
#[derive(Clone)]
pub struct PluginV2 {
    shared: Arc<Shared>,
    /// Absent from the handles that plugins get, which would otherwise keep their own engine alive.
    _owner: Option<Arc<Owner>>,
}

struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        let shared = self.0.clone();
        self.0.runtime.spawn(async move { shared.close().await });
    }
}

struct Shared {
    registry: Mutex<Registry>,
    /// Held for the length of a rebuild.
    stores: tokio::sync::Mutex<Stores>,
    snapshot: ArcSwap<Snapshot>,
    /// While a domain is being rebuilt, the state with those that already have been.
    rebuilt: Mutex<Option<Snapshot>>,
    /// The heap or scope whose transform is running, or zero.
    running: AtomicUsize,
    /// Wakes those who wait for an id that nobody has added.
    arrivals: Notify,
    events: broadcast::Sender<Event>,
    runtime: Handle,
    env: Env,
    limits: Limits,
}

/// How long plugins may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// One plugin's setup.
    pub setup: Duration,
    /// One run of a transform.
    pub transform: Duration,
    /// One cleanup.
    pub cleanup: Duration,
    /// One plugin's part in a hook call. Adapters apply it, since only they know when a user is being waited for.
    pub hook: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        let [setup, transform, cleanup, hook] = [15, 5, 5, 60].map(Duration::from_secs);
        Self { setup, transform, cleanup, hook }
    }
}

/// Something that has happened. Changes are announced after the snapshot that shows them.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A plugin was added or replaced. A nested plugin comes before its parent.
    Added {
        /// Its id.
        id: Key,
    },
    /// A plugin was removed.
    Removed {
        /// Its id.
        id: Key,
    },
    /// A plugin failed, or something was reported.
    Problem(Arc<Problem>),
    /// A domain has changed.
    Changed {
        /// Its [name](Domain::NAME).
        domain: &'static str,
        /// The entries that were added, edited, moved or removed. Empty if only the settings changed.
        keys: Vec<Key>,
    },
    /// Passed to [`PluginV2::emit`].
    Custom {
        /// Its type, such as `session.idle`.
        kind: String,
        /// Its data.
        properties: Arc<serde_json::Value>,
    },
}

impl Event {
    /// Its type and properties as OpenCode's plugins hear it, unless OpenCode has no such event.
    pub fn published(&self) -> Option<(&str, serde_json::Value)> {
        let updated = |kind| Some((kind, serde_json::json!({})));
        match self {
            Self::Added { id } => Some(("plugin.added", serde_json::json!({ "id": id }))),
            Self::Changed { domain: "catalog", .. } => updated("catalog.updated"),
            Self::Changed { domain: "integration", .. } => updated("integration.updated"),
            Self::Changed { domain: "reference", .. } => updated("reference.updated"),
            Self::Custom { kind, properties } => Some((kind, serde_json::Value::clone(properties))),
            _ => None,
        }
    }
}

impl PluginV2 {
    /// An engine with this process's environment and the default limits. Call it within the tokio runtime that is to
    /// run its tasks.
    #[expect(clippy::new_without_default, reason = "it needs a runtime, which a default would hide")]
    pub fn new() -> Self {
        Self::with(Env::inherit(), Limits::default())
    }

    /// Like [`Self::new`], with another environment and other limits.
    pub fn with(env: Env, limits: Limits) -> Self {
        let (registry, stores, rebuilt, running, arrivals) = Default::default();
        let snapshot = ArcSwap::from_pointee(Snapshot { revision: 0, env: env.clone(), domains: Arc::new([]) });
        let (events, runtime) = (broadcast::Sender::new(2048), Handle::current());
        let shared =
            Arc::new(Shared { registry, stores, snapshot, rebuilt, running, arrivals, events, runtime, env, limits });
        Self { _owner: Some(Arc::new(Owner(shared.clone()))), shared }
    }

    /// Adds a plugin after all others, or replaces the one with its id in its place. If a replacement fails, the old
    /// version is set up again.
    pub fn add(&self, plugin: Plugin) -> Pending {
        let mut registry = self.shared.registry.lock();
        let position = registry.ticket();
        self.shared.enqueue(&mut registry, &Caller::default(), plugin.id.clone(), Work::add(plugin, position))
    }

    /// Removes a plugin and all that it registered. An unknown id is no error.
    pub fn remove(&self, id: &str) -> Pending {
        self.shared.enqueue(&mut self.shared.registry.lock(), &Caller::default(), id.into(), Work::Remove)
    }

    /// Resolves once the plugin is active and published, or fails as it did. An unknown id is waited for until someone
    /// adds it.
    pub fn wait(&self, id: &str) -> Pending {
        self.shared.wait(&mut self.shared.registry.lock(), Caller::default(), id.into())
    }

    /// Replays a domain, skipping nothing.
    pub fn reload<D: Domain>(&self, _domain: D) -> Pending {
        let mut registry = self.shared.registry.lock();
        self.shared.change(&mut registry, &Caller::default(), None, |changes| changes.reloads.push(Kind::of::<D>()))
    }

    /// Adds plugins one after another, publishes once, and returns why each one that failed did.
    pub async fn load(&self, plugins: impl IntoIterator<Item = Plugin>) -> Vec<Problem> {
        let plugins: Vec<_> = plugins.into_iter().collect();
        let ids: indexmap::IndexSet<_> = plugins.iter().map(|plugin| plugin.id.clone()).collect();
        let work = |registry: &mut Registry, plugin: Plugin| (plugin.id.clone(), Work::add(plugin, registry.ticket()));
        self.shared.in_order(plugins, work).settled().await;
        let registry = self.shared.registry.lock();
        ids.iter().filter_map(|id| Some(registry.records.get(id)?.failure()?.problem())).collect()
    }

    /// Removes every plugin, in order, and refuses further ones. Setups in progress are cancelled.
    pub async fn close(&self) {
        self.shared.close().await;
    }

    /// The published state of every domain. This never waits.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::clone(&self.shared.snapshot.load())
    }

    /// Every plugin, in order.
    pub fn statuses(&self) -> Vec<Status> {
        self.shared.registry.lock().statuses()
    }

    /// All that is wrong now: failed plugins, and what plugins and their transforms have reported.
    pub fn problems(&self) -> Vec<Problem> {
        let snapshot = self.snapshot();
        let reported = snapshot.domains.iter().flat_map(|(_, contents)| contents.problems.values().flatten().cloned());
        let plugins = self.statuses().into_iter().flat_map(|status| status.failure.into_iter().chain(status.problems));
        reported.chain(plugins).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// Events from now on.
    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.shared.events.subscribe()
    }

    /// Sends an event of the host's own.
    pub fn emit(&self, kind: impl Into<String>, properties: serde_json::Value) {
        self.shared.announce(Event::Custom { kind: kind.into(), properties: Arc::new(properties) });
    }

    /// Each write to an entry, or with no key to the settings, in order. The last is what is published.
    pub async fn history(&self, domain: &str, key: Option<&str>) -> Vec<Write> {
        let stores = self.shared.published_stores().await;
        stores.iter().filter(|store| store.kind.name == domain).flat_map(|store| store.history(key)).collect()
    }

    /// For each plugin, the domain and key of each entry that it wrote to.
    pub async fn contributions(&self) -> BTreeMap<Key, Vec<(&'static str, Key)>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for store in self.shared.published_stores().await.iter() {
            for (plugin, key) in store.writers() {
                all.entry(plugin).or_default().push((store.kind.name, key));
            }
        }
        all
    }

    /// The environment that plugins share.
    pub fn env(&self) -> &Env {
        &self.shared.env
    }

    /// The limits in force.
    pub fn limits(&self) -> Limits {
        self.shared.limits
    }
}

impl Shared {
    fn announce(&self, event: Event) {
        // Fails only when nobody listens.
        drop(self.events.send(event));
    }
}

/// The answer to an operation that is already under way. Dropping it cancels nothing.
#[derive(Debug)]
pub struct Pending(oneshot::Receiver<Result<(), Error>>);

type Reply = oneshot::Sender<Result<(), Error>>;

impl Pending {
    fn new() -> (Reply, Self) {
        let (reply, answer) = oneshot::channel();
        (reply, Self(answer))
    }

    fn ready(result: Result<(), Error>) -> Self {
        let (reply, pending) = Self::new();
        drop(reply.send(result));
        pending
    }

    /// Waits, for a caller that learns of failures from elsewhere.
    async fn settled(self) {
        drop(self.await);
    }
}

impl Future for Pending {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut std::task::Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or(Err(Error::Closed)))
    }
}
