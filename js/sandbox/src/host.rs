//! What all sandboxes have in common.

use std::{
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use plugfold_core::{Env, Problem};

use crate::{
    Layer, Sandbox,
    layer::Layers,
    modules::{self, Cache},
};

/// Makes [`Sandbox`]es, and holds what they share. Clones are the same host.
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) options: HostOptions,
    pub(crate) layers: Layers,
    pub(crate) cache: Cache,
}

/// How to set up a [`Host`].
#[derive(Clone)]
pub struct HostOptions {
    /// What plugins see as `process.env`.
    pub env: Env,
    /// What plugins see as `process.cwd()`.
    pub cwd: PathBuf,
    /// The folder for compiled modules. Without one, every process compiles them again.
    pub cache: Option<PathBuf>,
    /// What one sandbox may use.
    pub limits: Limits,
    /// The modules and globals on offer. Where two layers have one name, the later wins.
    pub layers: Vec<Layer>,
    /// Specifiers that stand for others, whatever is installed.
    pub aliases: Vec<(&'static str, &'static str)>,
    /// Where to get a package that no `node_modules` folder has.
    pub packages: Option<Arc<dyn Packages>>,
    /// Where plugins' output goes. The default is this process's stderr.
    pub output: Output,
}

/// Takes a plugin's name, the stream that it wrote to, and what it wrote.
pub type Output = Arc<dyn Fn(&str, Stream, &[u8]) + Send + Sync>;

/// One of a plugin's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// `process.stdout` and `console.log`.
    Stdout,
    /// `process.stderr` and `console.error`.
    Stderr,
}

/// What one sandbox may use. Past either limit it faults.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bytes of JavaScript heap.
    pub memory: usize,
    /// How long code may compute without a break while no [`Deadline`](crate::Deadline) covers it,
    /// as in a timer.
    pub turn: Duration,
}

/// A source of packages besides the `node_modules` folders above the importing file.
pub trait Packages: Send + Sync {
    /// The folder of `package`, installed first if need be, or `None` if the importer has no claim
    /// to it. Deadlines are paused while this waits.
    fn locate(&self, package: &str, importer: &Path) -> BoxFuture<'static, Result<Option<PathBuf>, Problem>>;
}

/// What a sandbox's native code knows of its surroundings.
pub struct World {
    /// The variables that all plugins share.
    pub env: Env,
    /// The name of the plugin in this sandbox, for messages.
    pub plugin: String,
    cwd: Mutex<PathBuf>,
    output: Output,
}

impl Host {
    /// Starts no thread and touches no file.
    pub fn new(options: HostOptions) -> Self {
        let (layers, cache) = (Layers::new(&options.layers), Cache::new(options.cache.clone()));
        Self(Arc::new(Shared { options, layers, cache }))
    }

    /// A new sandbox. Its problems and output carry the name `plugin`.
    pub fn sandbox(&self, plugin: &str) -> Result<Sandbox, Problem> {
        let HostOptions { env, cwd, output, .. } = self.options();
        let world =
            World { env: env.clone(), cwd: cwd.clone().into(), plugin: plugin.to_owned(), output: output.clone() };
        Sandbox::new(self, world)
    }

    /// What this host was made with.
    pub fn options(&self) -> &HostOptions {
        &self.0.options
    }

    /// The real paths of `entry` and of every file outside `node_modules` that it imports, directly
    /// or not, found without running any. A relative import that is missing gives the paths where
    /// it was sought. Sandboxes reuse what this compiles.
    pub fn local_files(&self, entry: &Path) -> Vec<PathBuf> {
        modules::local_files(self, entry)
    }

    /// The warning that the cache folder cannot be written, once that has happened.
    pub fn cache_problem(&self) -> Option<Problem> {
        self.0.cache.problem()
    }

    /// The names of the modules and of the globals that the layers supply, each sorted.
    pub fn supplied(&self) -> (Vec<&'static str>, Vec<&'static str>) {
        let mut modules: Vec<_> = self.0.layers.modules.keys().copied().collect();
        modules.sort_unstable();
        (modules, self.0.layers.globals.iter().map(|global| global.name).collect())
    }
}

impl World {
    /// The folder that this sandbox's relative paths start from.
    pub fn cwd(&self) -> PathBuf {
        self.cwd.lock().clone()
    }

    /// Changes that folder, for this sandbox alone.
    pub fn set_cwd(&self, folder: PathBuf) {
        *self.cwd.lock() = folder;
    }

    /// Writes the plugin's output.
    pub fn write(&self, stream: Stream, bytes: &[u8]) {
        (self.output)(&self.plugin, stream, bytes);
    }
}

impl Default for HostOptions {
    fn default() -> Self {
        Self {
            env: Env::inherit(),
            cwd: std::env::current_dir().unwrap_or_else(|_| "/".into()),
            cache: None,
            limits: Limits::default(),
            layers: Vec::new(),
            aliases: Vec::new(),
            packages: None,
            output: Arc::new(|_, _, bytes| drop(std::io::stderr().write_all(bytes))),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 512 << 20, turn: Duration::from_secs(15) }
    }
}
