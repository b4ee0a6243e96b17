//! Where credentials are kept.

use std::{
    io,
    path::{Path, PathBuf},
};

use futures_util::future::BoxFuture;
use plugfold_core::{BoxError, Env, Location, Problem};
use plugfold_io::file::{self, Access, Lock};
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_128;

use crate::Dirs;

const CONTENT: &str = "OPENCODE_AUTH_CONTENT";

/// Keeps one JSON entry per integration, in the format of `auth.json`.
pub trait CredentialStore: Send + Sync + 'static {
    /// Every entry, by integration id. It is called for each use of a credential, so it should be quick.
    fn read(&self) -> Result<Map<String, Value>, BoxError>;

    /// Lets `change` edit one entry, with no other change in between. `None` is no entry. It may block.
    fn update(&self, id: &str, change: &mut dyn FnMut(&mut Option<Value>)) -> Result<(), BoxError>;

    /// Waits until no other process is renewing this entry, and keeps them waiting until the result
    /// is dropped. A store that one process has to itself needs none.
    fn renewing<'a>(&'a self, _id: &'a str) -> BoxFuture<'a, Result<Box<dyn Send>, BoxError>> {
        Box::pin(async { Ok(Box::new(()) as Box<dyn Send>) })
    }

    /// A file to watch for changes that other processes make.
    fn path(&self) -> Option<&Path> {
        None
    }
}

/// OpenCode's `auth.json`.
pub struct AuthFile {
    path: PathBuf,
    /// What stands in for the file until something is written.
    seed: Option<String>,
    locks: PathBuf,
}

impl AuthFile {
    /// The file in OpenCode's data folder, unless `OPENCODE_AUTH_CONTENT` stands in for it.
    pub fn new(dirs: &Dirs, env: &Env) -> Self {
        let seed = env.get(CONTENT).filter(|content| !content.trim().is_empty());
        // A token that rotates must outlive the process, yet must not replace the user's own entry.
        let own = |seed: &String| dirs.own_state.join(format!("auth-{}.json", hash(seed)));
        Self {
            path: seed.as_ref().map_or_else(|| dirs.data.join("auth.json"), own),
            seed,
            locks: dirs.own_state.join("renewing"),
        }
    }

    fn parse(&self, content: Option<Vec<u8>>) -> Result<Map<String, Value>, Problem> {
        let (source, bytes) = match (&content, &self.seed) {
            (None, Some(seed)) => (CONTENT.into(), seed.as_bytes()),
            _ => (self.path.clone(), content.as_deref().unwrap_or_default()),
        };
        // Read as any value, since the error for a wrong type would quote it.
        match file::json(if bytes.trim_ascii().is_empty() { b"{}" } else { bytes }) {
            Ok(Value::Object(entries)) => Ok(entries),
            Ok(_) => Err(unreadable("it is not a JSON object", source)),
            Err(error) => Err(unreadable(error, source)),
        }
    }
}

impl CredentialStore for AuthFile {
    fn read(&self) -> Result<Map<String, Value>, BoxError> {
        let entries = self.parse(file::read(&self.path).map_err(|error| unreadable(error, self.path.clone()))?)?;
        Ok(entries.into_iter().map(|(id, entry)| (id.trim_end_matches('/').to_owned(), entry)).collect())
    }

    fn update(&self, id: &str, change: &mut dyn FnMut(&mut Option<Value>)) -> Result<(), BoxError> {
        let written = file::update(&self.path, Access::Private, |content| -> Result<_, BoxError> {
            let mut entries = self.parse(content)?;
            let is_it = |key: &String| key.trim_end_matches('/') == id;
            let old = entries.iter().rfind(|(key, _)| is_it(key)).map(|(_, entry)| entry.clone());
            let mut new = old.clone();
            change(&mut new);
            if new == old {
                return Ok(None);
            }
            entries.retain(|key, _| !is_it(key) || (key == id && new.is_some()));
            entries.extend(new.map(|entry| (id.to_owned(), entry)));
            Ok(Some(format!("{:#}\n", Value::Object(entries)).into_bytes()))
        });
        let unwritable = |error| {
            Problem::error("auth-unwritable", format!("cannot save credentials: {error}"))
                .at(Location::file(&self.path))
        };
        written
            .map_err(|error| error.downcast::<io::Error>().map_or_else(|other| other, |error| unwritable(error).into()))
    }

    fn renewing<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Box<dyn Send>, BoxError>> {
        Box::pin(async move { Ok(Box::new(Lock::folder(&self.locks.join(hash(id))).await?) as Box<dyn Send>) })
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

fn hash(text: &str) -> String {
    format!("{:032x}", xxh3_128(text.as_bytes()))
}

/// It has no line, so that no excerpt of the secrets is printed; a syntax error names its own.
fn unreadable(cause: impl std::fmt::Display, file: PathBuf) -> Problem {
    Problem::error("auth-unreadable", format!("cannot read the stored credentials: {cause}"))
        .at(Location::file(file))
        .help("repair or move the file; plugfold will not overwrite it")
}
