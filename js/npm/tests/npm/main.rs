//! The installer, against a registry on loopback.

mod cache;
mod registry;
mod resolution;
mod settings;
mod sources;
mod spec;

use std::{
    fs,
    path::{Path, PathBuf},
};

use plugfold_core::{Env, Problem};
use plugfold_npm::{Manifest, Npm, Spec};
use registry::Registry;
use tempfile::TempDir;

/// A registry, and a home whose `.npmrc` points at it.
struct World {
    registry: Registry,
    env: Env,
    root: TempDir,
}

impl World {
    async fn new() -> Self {
        let (registry, root) = (Registry::start().await, tempfile::tempdir().unwrap());
        let env = [("HOME", root.path().join("home").to_str().unwrap()), ("PATH", &std::env::var("PATH").unwrap())]
            .into_iter()
            .collect();
        let world = Self { registry, env, root };
        world.write("home/.npmrc", format!("registry={}\n", world.registry.url));
        world
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(path)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    /// An installer that shares only the disk with the others, as one in another process would.
    fn npm(&self) -> Npm {
        Npm::new(self.env.clone(), self.path("cache"), self.path("project"))
    }

    fn spec(&self, text: &str) -> Spec {
        Spec::parse(text, &self.path("project")).unwrap()
    }

    async fn install(&self, spec: &str) -> Result<PathBuf, Problem> {
        self.npm().package(&self.spec(spec)).await
    }

    fn requests(&self) -> usize {
        self.registry.content().log.len()
    }
}

/// The package that Node would reach from `start` by importing each of `names` from the one before.
fn reach(start: &Path, names: &[&str]) -> Option<PathBuf> {
    names.iter().try_fold(start.to_owned(), |from, name| {
        from.ancestors().find_map(|folder| folder.join("node_modules").join(name).canonicalize().ok())
    })
}

fn version(start: &Path, names: &[&str]) -> String {
    Manifest::read(&reach(start, names).unwrap()).unwrap().unwrap().version().unwrap().to_owned()
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
