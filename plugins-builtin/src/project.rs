//! A project's config, and the plugins that follow it.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use plugfold_core::{Context, Declaration, DeclarationKind, Derived, Domain, Draft};
use tokio::sync::Notify;

use crate::{
    Dirs, Options,
    config::{Declared, Layout, Memory},
    files::{Disk, Trail},
};

/// The config of one working directory. Clones share it. [`defaults`](crate::defaults) turns it into plugins.
#[derive(Clone)]
pub struct Project(Arc<Inner>);

struct Inner {
    options: Options,
    /// The options with the environment as it first was, so that a plugin's writes do not alter a later reading.
    frozen: Options,
    layout: Mutex<Arc<Layout>>,
    memory: Mutex<Memory>,
    followers: Mutex<Vec<Weak<dyn Follower>>>,
    trail_moved: Notify,
}

/// A part of a plugin that depends on files.
pub(crate) trait Follower: Send + Sync + 'static {
    /// The paths that it depends on besides the config.
    fn trail(&self) -> Arc<Trail> {
        Arc::default()
    }

    /// Whether a change of the config calls for a refresh.
    fn minds_config(&self) -> bool {
        true
    }

    /// Catches up with the files, as part of `batch`.
    fn refresh<'a>(&'a self, batch: &'a Context) -> BoxFuture<'a, ()>;
}

impl Project {
    /// Reads the config. What cannot be read is reported once the plugins are loaded.
    pub fn new(options: Options) -> Self {
        let env = options.env.vars().iter().collect();
        let (frozen, mut memory) = (Options { env, ..options.clone() }, Memory::default());
        let layout = Mutex::new(Arc::new(Layout::read(&frozen, &mut memory)));
        let (followers, trail_moved) = Default::default();
        Self(Arc::new(Inner { options, frozen, layout, memory: Mutex::new(memory), followers, trail_moved }))
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// The stored credentials.
    pub fn auth(&self) -> &crate::auth::Auth {
        &self.0.options.auth
    }

    /// Its folders and the user's.
    pub fn dirs(&self) -> &Dirs {
        &self.0.options.dirs
    }

    /// The config files that were read, lowest precedence first.
    pub fn config_files(&self) -> Vec<PathBuf> {
        self.layout().documents().map(|document| document.tree.file.clone()).filter(|file| file.is_absolute()).collect()
    }

    /// What each config document says, after substitution and before any merging.
    pub fn documents(&self) -> Vec<serde_json::Value> {
        self.layout().documents().map(|document| document.tree.value.clone()).collect()
    }

    /// The path of each config entry that could not be read, such as `["agent", "review"]`, and why.
    pub fn rejected(&self) -> Vec<(Vec<String>, plugfold_core::Problem)> {
        self.layout().documents().flat_map(|document| document.rejected.clone()).collect()
    }

    /// The config folders that exist, lowest precedence first.
    pub fn folders(&self) -> Vec<PathBuf> {
        self.layout().folders().map(|folder| folder.path.clone()).collect()
    }

    /// The tool files, then the plugins, each once and in load order.
    pub fn declarations(&self) -> Vec<Declaration> {
        self.declared().into_iter().map(|declared| declared.declaration).collect()
    }

    /// The values from `{env:}` and `{file:}` that look like credentials, for masking in output.
    pub fn secrets(&self) -> Vec<String> {
        self.layout().secrets.clone()
    }

    pub(crate) fn layout(&self) -> Arc<Layout> {
        self.0.layout.lock().clone()
    }

    pub(crate) fn declared(&self) -> Vec<Declared> {
        let is_wanted = |it: &&Declared| !self.0.options.pure || it.declaration.kind == DeclarationKind::Tool;
        self.layout().declared.iter().filter(is_wanted).cloned().collect()
    }

    pub(crate) fn disk(&self) -> Disk<'_> {
        Disk::new(&self.0.frozen)
    }

    pub(crate) fn memory(&self) -> parking_lot::MutexGuard<'_, Memory> {
        self.0.memory.lock()
    }

    /// Registers a pure transform whose input is `read` from the config, now and after each change.
    pub(crate) fn feed<D: Domain, I: PartialEq + Send + Sync + 'static>(
        &self,
        ctx: &Context,
        domain: D,
        read: impl Fn(&Self) -> I + Send + Sync + 'static,
        apply: fn(&I, &mut Draft<D>),
    ) -> Derived<I> {
        let (derived, project) = (ctx.derive(domain, read(self), apply), self.clone());
        self.follow(ctx, Arc::new(Feed { derived: derived.clone(), read: Box::new(move || read(&project)) }));
        derived
    }

    /// Has `follower` refreshed after changes, until the scope of `ctx` closes.
    pub(crate) fn follow(&self, ctx: &Context, follower: Arc<dyn Follower>) {
        self.0.followers.lock().push(Arc::downgrade(&follower));
        ctx.on_close(async move {
            drop(follower);
            Ok(())
        });
    }

    /// Tells the watcher that some [`Follower::trail`] is different.
    pub(crate) fn trail_moved(&self) -> &Notify {
        &self.0.trail_moved
    }

    pub(crate) fn trails(&self) -> Vec<Arc<Trail>> {
        self.followers().iter().map(|follower| follower.trail()).chain([self.layout().trail.clone()]).collect()
    }

    /// Reads again what depends on the changed paths, as part of `batch`.
    pub(crate) async fn refresh(&self, batch: &Context, changed: &[&Path]) {
        let is_touched = |trail: &Trail| changed.iter().any(|path| trail.is_touched_by(path));
        let is_config = is_touched(&self.layout().trail);
        if is_config {
            let layout = Layout::read(&self.0.frozen, &mut self.memory());
            *self.0.layout.lock() = Arc::new(layout);
        }
        for follower in self.followers() {
            if is_config && follower.minds_config() || is_touched(&follower.trail()) {
                follower.refresh(batch).await;
            }
        }
    }

    fn followers(&self) -> Vec<Arc<dyn Follower>> {
        let mut followers = self.0.followers.lock();
        followers.retain(|follower| follower.strong_count() > 0);
        followers.iter().filter_map(Weak::upgrade).collect()
    }
}

struct Feed<I> {
    derived: Derived<I>,
    read: Box<dyn Fn() -> I + Send + Sync>,
}

impl<I: PartialEq + Send + Sync + 'static> Follower for Feed<I> {
    fn refresh<'a>(&'a self, batch: &'a Context) -> BoxFuture<'a, ()> {
        drop(self.derived.set_in(batch, (self.read)()));
        Box::pin(async {})
    }
}
