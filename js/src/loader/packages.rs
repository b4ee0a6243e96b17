//! Packages that no `node_modules` folder has, and those that the adapters need themselves.

use std::{
    collections::HashMap,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use plugfold_core::Problem;
use plugfold_npm::{Npm, Spec};
use plugfold_sandbox::import_now;
use rquickjs::{Ctx, Object};
use xxhash_rust::xxh3::xxh3_128;

use super::Options;

/// Knows whose `package.json` speaks for each file, and gets what it lists from the cache.
pub(crate) struct Packages {
    npm: Npm,
    /// A file or folder, and the folder with the manifest for it and all below it.
    owners: Arc<Mutex<HashMap<PathBuf, PathBuf>>>,
    /// A file that belongs to nobody, so that its imports come from the cache.
    neutral: PathBuf,
    /// Names and specs of further packages that scripts may import without depending on them.
    built_in: &'static [(&'static str, &'static str)],
}

/// A package that OpenCode has built in, and that plugfold loads into a sandbox when it is needed.
#[derive(Clone, Copy)]
pub(crate) enum Library {
    Zod,
    /// The SDK's client, by its module.
    Sdk(&'static str),
}

impl Packages {
    pub(super) fn new(options: &Options, built_in: &'static [(&'static str, &'static str)]) -> Self {
        Self { npm: options.npm.clone(), owners: Arc::default(), neutral: options.cache.join("host.js"), built_in }
    }

    /// Lets the local files of a script use the dependencies of the config folder that declares it.
    pub(super) fn claim_files(&self, files: &[PathBuf], folder: Option<&Path>) {
        let Some(folder) = folder else { return };
        let mut owners = self.owners.lock();
        if !owners.contains_key(folder) {
            owners.extend([folder.to_owned()].into_iter().chain(folder.canonicalize()).map(|it| (it, folder.into())));
        }
        for file in files {
            if !file.ancestors().any(|above| owners.contains_key(above)) {
                owners.insert(file.clone(), folder.to_owned());
            }
        }
    }

    /// Lets a package that is used where it lies have its own dependencies.
    pub(super) fn claim_package(&self, folder: &Path) {
        claim_package(&self.owners, folder);
    }

    /// Loads a library for the script `user`, from wherever needs no install, if it can.
    pub fn load<'js>(&self, ctx: &Ctx<'js>, library: Library, user: &Path) -> rquickjs::Result<Object<'js>> {
        let near = |package: &str| user.ancestors().any(|above| above.join("node_modules").join(package).is_dir());
        let attempt = |specifier: &str, from: &Path| import_now(ctx, specifier, from)?.get::<Object>();
        let recover = |result: rquickjs::Result<Object<'js>>| result.inspect_err(|_| drop(ctx.catch())).ok();
        match library {
            // The copy that the script has imported costs nothing more.
            Library::Zod => {
                let of_api = |from| attempt("@opencode-ai/plugin", from)?.get::<_, Object>("tool")?.get("schema");
                let own = match near("zod") && !near("@opencode-ai/plugin") {
                    true => recover(attempt("zod/v4", user)),
                    false => recover(of_api(user)),
                };
                own.map_or_else(|| of_api(&self.neutral), Ok)
            }
            // The host's own version comes first, since a plugin may have pinned a far older one.
            Library::Sdk(module) => {
                let cached = matches!(self.npm.supplied("@opencode-ai/sdk", None), Ok(Some(_)));
                let own = (!cached && near("@opencode-ai/sdk")).then(|| recover(attempt(module, user)));
                own.flatten().map_or_else(|| attempt(module, &self.neutral), Ok)
            }
        }
    }
}

impl plugfold_sandbox::Packages for Packages {
    fn locate(&self, package: &str, importer: &Path) -> BoxFuture<'static, Result<Option<PathBuf>, Problem>> {
        let owner = Some(self.owners.lock()).and_then(|all| importer.ancestors().find_map(|it| all.get(it)).cloned());
        let (npm, owners, package) = (self.npm.clone(), self.owners.clone(), package.to_owned());
        let links = self.neutral.with_file_name("links");
        let built_in = self.built_in.iter().find(|(name, _)| *name == package);
        Box::pin(async move {
            let folder = match (npm.supply(&package, owner.as_deref()).await?, built_in) {
                (Some(folder), _) => folder,
                (None, Some((_, spec))) => npm.package(&Spec::parse(spec, &links)?).await?,
                (None, None) => return Ok(None),
            };
            claim_package(&owners, &folder);
            if folder.ends_with(Path::new("node_modules").join(&package)) {
                return Ok(Some(folder));
            }
            link(&links, &package, &folder).map(Some).map_err(|error| {
                Problem::error("cache-unwritable", format!("cannot link {package} into {}: {error}", links.display()))
            })
        })
    }
}

/// A package is found by name only inside a `node_modules`, so one that is used where it lies gets a link in one.
fn link(links: &Path, package: &str, folder: &Path) -> io::Result<PathBuf> {
    let home = links.join(format!("{:032x}", xxh3_128(folder.as_os_str().as_encoded_bytes())));
    let link = home.join("node_modules").join(package);
    fs::create_dir_all(link.parent().unwrap_or(&home))?;
    match symlink(folder, link) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(home),
    }
}

fn claim_package(owners: &Mutex<HashMap<PathBuf, PathBuf>>, folder: &Path) {
    if folder.join("package.json").is_file()
        && let Ok(real) = folder.canonicalize()
        && !real.iter().any(|part| part == "node_modules")
    {
        owners.lock().insert(real.clone(), real);
    }
}
