//! Cached folders that change in one step.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::file::Lock;

const POINTER: &str = "current";

/// A place in the cache for one folder. Each version of the folder has its own name, and the file
/// `current` names the one to use, so a reader needs no lock and never sees half of a version.
#[derive(Clone, Debug)]
pub struct Slot(PathBuf);

impl Slot {
    /// The slot kept in `folder`, which need not exist.
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// The version to use, if one was ever completed.
    pub fn current(&self) -> Option<PathBuf> {
        let version = fs::read_to_string(self.0.join(POINTER)).ok().filter(|name| !name.is_empty())?;
        Some(self.0.join(version)).filter(|folder| folder.is_dir())
    }

    /// Waits until nobody else is filling the slot.
    pub async fn refill(&self) -> io::Result<Refill> {
        let lock = Lock::folder(&self.0).await?;
        let draft = tempfile::Builder::new().prefix("draft-").tempdir_in(&self.0)?;
        Ok(Refill { slot: self.clone(), draft, _lock: lock })
    }
}

/// The sole right to put a new version in a [`Slot`]. Dropping it changes nothing.
#[derive(Debug)]
pub struct Refill {
    slot: Slot,
    draft: TempDir,
    _lock: Lock,
}

impl Refill {
    /// The empty folder to fill.
    pub fn path(&self) -> &Path {
        self.draft.path()
    }

    /// Makes the filled folder current under the name `version`, and returns its path. The version
    /// before it stays for processes that still read it; older ones and abandoned drafts go.
    pub fn publish(self, version: &str) -> io::Result<PathBuf> {
        let (root, previous) = (&self.slot.0, self.slot.current());
        let (folder, pointer) = (root.join(version), root.join(POINTER));
        if folder.exists() {
            fs::rename(&folder, tempfile::tempdir_in(root)?.path())?;
        }
        fs::rename(self.path(), &folder)?;
        // Not `file::write`, which would wait for the lock that this holds.
        let next = root.join("next");
        fs::write(&next, version)?;
        fs::rename(next, &pointer)?;
        for path in fs::read_dir(root)?.flatten().map(|entry| entry.path()) {
            if path != folder && path != pointer && Some(&path) != previous.as_ref() {
                let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            }
        }
        Ok(folder)
    }
}
