//! The cache of installed trees, and filling it.

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use plugfold_core::{Env, Location, Problem, Severity};
use plugfold_io::{Slot, blocking};

use crate::{
    Spec, archive, fingerprint, inventory,
    manifest::Need,
    npmrc::Npmrc,
    problem,
    registry::{Content, Registry, Traffic, existing_folder},
    resolve::{Failure, Node, Tree},
    shared::Shared,
    spec::Source,
};

/// How many packages one install downloads and unpacks at a time.
const AT_ONCE: usize = 12;

/// The installer. It reads no settings and builds no HTTP client until something is missing from the cache.
#[derive(Clone)]
pub struct Npm {
    env: Env,
    cache: Arc<Path>,
    project: Arc<Path>,
    observer: Arc<dyn Fn(Progress<'_>) + Send + Sync>,
    traffic: Arc<Traffic>,
    installs: Arc<Shared<Result<PathBuf, Problem>>>,
    /// What has been found in the cache, by its slot.
    used: Arc<Mutex<BTreeMap<PathBuf, Request>>>,
}

/// A step of an install. Several installs can be under way, each with its own `label`.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// Versions are being chosen.
    Resolving {
        /// What is being installed.
        label: &'a str,
    },
    /// A package is in place.
    Unpacked {
        /// What is being installed.
        label: &'a str,
        /// Packages in place so far.
        done: usize,
        /// Packages in all.
        total: usize,
    },
    /// An optional dependency was left out, for this reason.
    Skipped(&'a Problem),
    /// The install is over, whether or not it succeeded.
    Finished {
        /// What was being installed.
        label: &'a str,
    },
}

/// Packages that are installed together, in one tree.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) wanted: Vec<(Spec, Need)>,
    /// The folder whose `package.json` lists them.
    pub(crate) folder: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Whatever the cache holds will do.
    Reuse,
    /// Ask the registry again.
    Update,
}

impl Npm {
    /// An installer that keeps packages under `cache`, and honours the `.npmrc` in `project`.
    pub fn new(env: Env, cache: impl Into<PathBuf>, project: impl Into<PathBuf>) -> Self {
        let (cache, project) = (cache.into().into(), project.into().into());
        let (traffic, installs, used) = Default::default();
        Self { env, cache, project, observer: Arc::new(|_| ()), traffic, installs, used }
    }

    /// Tells `observer` how installs are getting on.
    #[must_use]
    pub fn on_progress(self, observer: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// The package's folder, installed first if the cache lacks it. A `file:` folder is used where it is.
    pub async fn package(&self, spec: &Spec) -> Result<PathBuf, Problem> {
        self.one(spec, None, Mode::Reuse).await
    }

    /// Like [`package`](Self::package), but moves it and its dependencies to the newest versions
    /// that the spec allows. If that fails, the installed ones stay.
    pub async fn update(&self, spec: &Spec) -> Result<PathBuf, Problem> {
        self.one(spec, None, Mode::Update).await
    }

    /// Compares the trees that it has found in the cache so far with what was unpacked, and installs those that
    /// differ again. Says whether there were any. This reads every file, so it is for when something has failed.
    pub async fn repair(&self) -> Result<bool, Problem> {
        let (used, mut repaired) = (self.used.lock().clone(), false);
        for (slot, request) in used {
            if !is_whole(&slot).await {
                tracing::warn!("the cached copy of {} is damaged, so it is installed again", request.label());
                self.install(&request, Mode::Update).await?;
                repaired = true;
            }
        }
        Ok(repaired)
    }

    /// The package's folder, if nothing has to be installed for it.
    pub fn cached(&self, spec: &Spec) -> Option<PathBuf> {
        match &spec.source {
            Source::Folder(path) => existing_folder(path).ok(),
            _ => Some(self.installed(&Request::one(spec, None))?.join(spec.folder_name())),
        }
    }

    pub(crate) async fn one(&self, spec: &Spec, folder: Option<&Path>, mode: Mode) -> Result<PathBuf, Problem> {
        match &spec.source {
            Source::Folder(path) => existing_folder(path),
            _ => Ok(self.install(&Request::one(spec, folder), mode).await?.join(spec.folder_name())),
        }
    }

    /// The request's `node_modules`, if the cache has it.
    pub(crate) fn installed(&self, request: &Request) -> Option<PathBuf> {
        let slot = self.slot_folder(request);
        let modules = Slot::new(slot.clone()).current()?.join("node_modules");
        self.used.lock().entry(slot).or_insert_with(|| request.clone());
        // Cache cleaners delete files and leave folders.
        let first = request
            .wanted
            .iter()
            .find(|(spec, need)| *need != Need::Optional && !matches!(spec.source, Source::Folder(_)));
        first.is_none_or(|(spec, _)| modules.join(spec.folder_name()).join("package.json").exists()).then_some(modules)
    }

    pub(crate) async fn install(&self, request: &Request, mode: Mode) -> Result<PathBuf, Problem> {
        if let Some(modules) = self.installed(request).filter(|_| mode == Mode::Reuse) {
            return Ok(modules);
        }
        let cell = self.installs.cell(&format!("{mode:?} {}", self.slot_folder(request).display()));
        let work = || async {
            let label = &request.label();
            (self.observer)(Progress::Resolving { label });
            let result = Box::pin(self.fill(request, mode)).await;
            (self.observer)(Progress::Finished { label });
            result
        };
        cell.get_or_init(work).await.clone()
    }

    async fn fill(&self, request: &Request, mode: Mode) -> Result<PathBuf, Problem> {
        let folder = self.slot_folder(request);
        let unwritable = |error| unwritable(&folder, &error);
        let folders: Vec<_> = [&*self.project].into_iter().chain(request.folder.as_deref()).collect();
        let registry = Registry::new(&self.env, Npmrc::load(&self.env, &folders)?, &self.cache, &self.traffic);
        let mut given_up = HashSet::new();
        loop {
            let refill = Slot::new(folder.clone()).refill().await.map_err(unwritable)?;
            let installed = self.installed(request);
            if let Some(modules) = installed.clone().filter(|_| mode == Mode::Reuse) {
                return Ok(modules);
            }
            let attempt = async {
                let tree = Tree::resolve(&registry, &request.wanted, &given_up).await?;
                let listing: String =
                    tree.nodes.iter().map(|node| format!("{} {}\n", node.path.display(), node.release.id)).collect();
                let version = fingerprint(listing);
                let unchanged = installed.filter(|modules| modules.starts_with(folder.join(&version)));
                let unchanged = if unchanged.is_some() && is_whole(&folder).await { unchanged } else { None };
                if unchanged.is_none() {
                    self.lay_out(&registry, &tree, refill.path(), &request.label()).await?;
                }
                Ok((version, unchanged))
            };
            match attempt.await {
                Ok((_, Some(unchanged))) => return Ok(unchanged),
                Ok((version, None)) => {
                    let publish = move || inventory::take(refill.path()).and_then(|()| refill.publish(&version));
                    return Ok(blocking(publish).await.map_err(unwritable)?.join("node_modules"));
                }
                Err(Failure { problem, optional }) => {
                    if !optional.is_some_and(|optional| given_up.insert(optional)) {
                        return Err(problem);
                    }
                    (self.observer)(Progress::Skipped(&Problem { severity: Severity::Warning, ..problem }));
                }
            }
        }
    }

    async fn lay_out(&self, registry: &Registry<'_>, tree: &Tree, root: &Path, label: &str) -> Result<(), Failure> {
        let total = tree.nodes.len();
        let mut placed = stream::iter(0..total)
            .map(|index| async move {
                let node = &tree.nodes[index];
                put(registry, tree, node, root).await.map_err(|problem| node.failure(problem))
            })
            .buffer_unordered(AT_ONCE)
            .enumerate();
        // Every unpacking is seen through, so that none still writes to the draft when that is removed.
        let mut outcome = Ok(());
        while let Some((index, result)) = placed.next().await {
            outcome = outcome.and(result);
            (self.observer)(Progress::Unpacked { label, done: index + 1, total });
        }
        outcome
    }

    /// The registry is no part of the name, so a filled cache needs no settings.
    fn slot_folder(&self, request: &Request) -> PathBuf {
        let key: String =
            request.wanted.iter().map(|(spec, need)| format!("{} {need:?}\n", spec.cache_key())).collect();
        let name = match request.wanted.as_slice() {
            [(spec, _)] => spec.folder_name().replace('/', "+"),
            _ => "dependencies".into(),
        };
        self.cache.join("packages").join(format!("{name}-{}", fingerprint(key)))
    }
}

fn unwritable(folder: &Path, error: &io::Error) -> Problem {
    problem("cache", format!("cannot write to the cache: {error}")).at(Location::file(folder))
}

async fn is_whole(slot: &Path) -> bool {
    let tree = Slot::new(slot.to_owned()).current();
    blocking(move || tree.is_some_and(|tree| inventory::holds(&tree))).await
}

async fn put(registry: &Registry<'_>, tree: &Tree, node: &Node, root: &Path) -> Result<(), Problem> {
    let folder = root.join(&node.path);
    let bytes = match (&node.release.content, node.repeats) {
        (_, Some(outer)) => {
            let depth = node.path.components().count() - tree.nodes[outer].path.components().count();
            return link(&std::iter::repeat_n("..", depth - 1).collect::<PathBuf>(), &folder);
        }
        (Content::Folder(target), _) => return link(target, &folder),
        (Content::Packed(bytes), _) => bytes.clone(),
        (Content::Published { package }, _) => registry.tarball(package, &node.release.manifest).await?,
    };
    let unpacked = blocking(move || archive::unpack(&bytes, &folder)).await;
    // Errors of the archive itself have no code from the system.
    unpacked.map_err(|error| match error.raw_os_error() {
        Some(_) => unwritable(root, &error),
        None => problem("package-archive", error),
    })
}

fn link(target: &Path, path: &Path) -> Result<(), Problem> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| std::os::unix::fs::symlink(target, path));
    made.map_err(|error| problem("cache", format!("cannot make a link in the cache: {error}")))
}

impl Request {
    pub(crate) fn one(spec: &Spec, folder: Option<&Path>) -> Self {
        Self { wanted: vec![(spec.clone(), Need::Required)], folder: folder.map(Into::into) }
    }

    fn label(&self) -> String {
        match (self.wanted.as_slice(), self.folder.as_deref()) {
            ([(spec, _)], _) => spec.to_string(),
            (_, folder) => folder.unwrap_or(Path::new("")).join("package.json").display().to_string(),
        }
    }
}
