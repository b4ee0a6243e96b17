//! Compiled files, in memory and on disk.
//!
//! A file on disk is a checksum of all that follows, the key, the length of the facts, the facts
//! and the bytecode. It is named after the module, so an edit replaces it and the folder does not
//! grow.

use std::{
    ffi::CStr,
    io::Write,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, OnceLock},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use plugfold_core::{Location, Problem};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

use super::{
    compile::{Compiled, compile},
    in_package, read,
};
use crate::layer::Layers;

/// Changes whenever the same source could compile to something else.
static ENGINE: LazyLock<u64> = LazyLock::new(|| {
    // SAFETY: QuickJS returns a static C string.
    let quickjs = unsafe { CStr::from_ptr(rquickjs::qjs::JS_GetVersion()) }.to_string_lossy();
    let compiler = [include_str!("compile.rs"), include_str!("scan.rs"), include_str!("cache.rs")];
    let version = [&quickjs, env!("CARGO_PKG_VERSION"), std::env::consts::ARCH];
    xxh3_64([version, compiler].concat().concat().as_bytes())
});

/// Larger files are read from disk again rather than kept for the life of the host.
const MAX_KEPT: usize = 64 << 10;

pub(crate) struct Cache {
    folder: Option<PathBuf>,
    /// Layer files, which every sandbox needs, and the user's own, which are scanned before they are loaded.
    kept: Mutex<HashMap<String, (u128, Arc<Compiled>)>>,
    unwritable: OnceLock<Problem>,
}

type Outcome = Result<Arc<Compiled>, Problem>;

impl Cache {
    pub(crate) fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, kept: Mutex::default(), unwritable: OnceLock::new() }
    }

    pub(crate) fn problem(&self) -> Option<Problem> {
        self.unwritable.get().cloned()
    }

    pub(super) fn layer_file(&self, name: &str, layers: &Layers) -> Outcome {
        if let Some((_, compiled)) = self.kept.lock().get(name) {
            return Ok(compiled.clone());
        }
        let file = layers.file(name).ok_or_else(|| Problem::error("module-not-found", format!("{name} is missing")))?;
        self.source(name, Path::new(name), &String::from_utf8_lossy(&file.data), true)
    }

    pub(super) fn file(&self, name: &str, path: &Path) -> Outcome {
        let source = read(path)?;
        if path.to_string_lossy() != name {
            // A query is how scripts ask for a fresh copy, so its name will not be seen again.
            return compile(name, path, &source).map(Arc::new);
        }
        self.source(name, path, &source, source.len() <= MAX_KEPT && !in_package(path))
    }

    pub(super) fn source(&self, name: &str, path: &Path, source: &str, keep: bool) -> Outcome {
        let key = xxh3_128_with_seed(source.as_bytes(), *ENGINE ^ xxh3_64(name.as_bytes()));
        if let Some((_, compiled)) = self.kept.lock().get(name).filter(|(kept, _)| *kept == key) {
            return Ok(compiled.clone());
        }
        let file = self.folder.as_ref().map(|folder| folder.join(format!("{:032x}", xxh3_128(name.as_bytes()))));
        let stored = file.as_ref().and_then(|file| decode(std::fs::read(file).ok()?, key));
        let compiled = Arc::new(match stored {
            Some(compiled) => compiled,
            None => compile(name, path, source).inspect(|compiled| self.store(file.as_deref(), key, compiled))?,
        });
        if keep {
            self.kept.lock().insert(name.to_owned(), (key, compiled.clone()));
        }
        Ok(compiled)
    }

    fn store(&self, file: Option<&Path>, key: u128, compiled: &Compiled) {
        let (Some(folder), Some(file), None) = (&self.folder, file, self.unwritable.get()) else { return };
        let write = || {
            std::fs::create_dir_all(folder)?;
            let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
            temporary.write_all(&encode(compiled, key).map_err(std::io::Error::other)?)?;
            temporary.persist(file).map(drop).map_err(std::io::Error::from)
        };
        if let Err(error) = write() {
            let message = format!("cannot save compiled plugins here ({}), so each start compiles them", error.kind());
            let problem = Problem::warning("cache-unwritable", message).at(Location::file(folder));
            let _ = self.unwritable.set(problem.help("make the folder writable, or set XDG_CACHE_HOME to one that is"));
        }
    }
}

fn encode(compiled: &Compiled, key: u128) -> Result<Vec<u8>, String> {
    let facts = postcard::to_allocvec(&compiled.facts).map_err(|error| error.to_string())?;
    let length = (facts.len() as u64).to_le_bytes();
    let mut bytes = [&[0; 8][..], &key.to_le_bytes(), &length, &facts, compiled.bytecode()].concat();
    let checksum = xxh3_64(&bytes[8..]);
    bytes[..8].copy_from_slice(&checksum.to_le_bytes());
    Ok(bytes)
}

fn decode(bytes: Vec<u8>, key: u128) -> Option<Compiled> {
    let (checksum, checked) = bytes.split_first_chunk()?;
    let (stored_key, rest) = checked.split_first_chunk()?;
    if u128::from_le_bytes(*stored_key) != key || u64::from_le_bytes(*checksum) != xxh3_64(checked) {
        return None;
    }
    let (length, rest) = rest.split_first_chunk()?;
    let (facts, bytecode) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
    Some(Compiled { facts: postcard::from_bytes(facts).ok()?, start: bytes.len() - bytecode.len(), bytes })
}
