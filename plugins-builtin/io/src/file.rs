//! Writes that leave the old content or the new, whole, wherever the process is killed.

use std::{
    ffi::OsString,
    fs::{self, File, Permissions, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
    time::Duration,
};

const MAX_SIZE: u64 = 128 << 20;
const MAX_LINKS: usize = 40;
const LOCK_POLL: Duration = Duration::from_millis(20);

/// Who may read a file after it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Whoever could before. A new file follows the umask.
    Keep,
    /// Its owner alone.
    Private,
}

/// Reads, changes and replaces a file while other callers, in any process, wait.
///
/// `change` gets `None` for a file that does not exist, and returns `None` to leave it alone.
/// A symlink stays one, and its target is replaced.
pub fn update<E: From<io::Error>>(
    path: &Path,
    access: Access,
    change: impl FnOnce(Option<Vec<u8>>) -> Result<Option<Vec<u8>>, E>,
) -> Result<(), E> {
    let target = Target::lock(path)?;
    if let Some(content) = change(read(&target.path)?)? {
        target.replace(&content, access)?;
    }
    Ok(())
}

/// Replaces a file as [`update`] does, whatever it held.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    Target::lock(path)?.replace(content.as_ref(), Access::Keep)
}

/// A file's content, or `None` if it does not exist.
pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match found(fs::metadata(path))? {
        // `/dev/null` is the usual way to say "no settings", and other devices may never end.
        Some(file) if file.file_type().is_char_device() => Ok(Some(Vec::new())),
        // Opening a FIFO would wait for a writer.
        Some(file) if !file.is_file() => Err(io::Error::other("it is not a regular file")),
        Some(file) if file.len() > MAX_SIZE => {
            Err(io::Error::other(format!("it is larger than {} MiB", MAX_SIZE >> 20)))
        }
        Some(_) => found(fs::read(path)),
        None => Ok(None),
    }
}

/// Parses JSON as editors save it, with or without a byte order mark.
pub fn json<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

/// Keeps other holders of the same path out until it is dropped or the process ends.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for the lock on a folder, which is created if need be.
    pub async fn folder(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let handle = File::open(folder)?;
        // Polled, because a thread that blocks on a lock cannot be cancelled.
        loop {
            match handle.try_lock() {
                Ok(()) => return Ok(Self(handle)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started still shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// A file whose folder is locked. Locking the folder leaves no lock file in a user's project.
struct Target {
    path: PathBuf,
    folder: Lock,
}

impl Target {
    fn lock(path: &Path) -> io::Result<Self> {
        let path = follow_links(path)?;
        let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
        fs::create_dir_all(folder)?;
        let handle = File::open(folder)?;
        handle.lock()?;
        Ok(Self { path, folder: Lock(handle) })
    }

    fn replace(&self, content: &[u8], access: Access) -> io::Result<()> {
        let old = found(fs::metadata(&self.path))?;
        if old.as_ref().is_some_and(|old| old.permissions().readonly() || !old.is_file()) {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is not a writable file"));
        }
        let mode = match access {
            Access::Private => Some(0o600),
            Access::Keep => old.as_ref().map(|old| old.mode() & 0o777),
        };

        // One fixed name is safe under the lock, and lets the next write clear what a killed one left.
        let mut name = OsString::from(".");
        name.extend([self.path.file_name().unwrap_or_default(), ".tmp".as_ref()]);
        let draft = self.path.with_file_name(name);
        found(fs::remove_file(&draft))?;
        let mut file = File::options().write(true).create_new(true).mode(mode.unwrap_or(0o666)).open(&draft)?;
        let draft = tempfile::TempPath::try_from_path(draft)?;

        if let Some(old) = old {
            // Only root can give a file away, and only root could have taken it.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        if let Some(mode) = mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        file.write_all(content)?;
        file.sync_all()?;
        draft.persist(&self.path)?;
        self.folder.0.sync_all()
    }
}

/// Unlike `canonicalize`, also follows a link whose target does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().mode() & 0o777
    }

    #[test]
    fn keeps_links_and_modes() {
        let dir = tempfile::tempdir().unwrap();
        let (link, real) = (dir.path().join("link"), dir.path().join("dotfiles/real"));
        std::os::unix::fs::symlink("dotfiles/real", &link).unwrap();
        write(&link, "one").unwrap();
        fs::set_permissions(&real, Permissions::from_mode(0o664)).unwrap();
        write(&link, "two").unwrap();
        assert!(link.is_symlink());
        assert_eq!((fs::read_to_string(&real).unwrap().as_str(), mode(&real)), ("two", 0o664));

        update(&link, Access::Private, io::Result::Ok).unwrap();
        assert_eq!(mode(&real), 0o600);
        assert_eq!(fs::read_dir(real.parent().unwrap()).unwrap().count(), 1);
    }

    #[test]
    fn refuses_a_read_only_file() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        write(&path, "old").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
        assert_eq!(write(&path, "new").unwrap_err().kind(), ErrorKind::PermissionDenied);
        assert_eq!(fs::read(&path).unwrap(), b"old");
    }

    #[test]
    fn loses_no_concurrent_update() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        let append = |old: Option<Vec<u8>>| io::Result::Ok(Some([old.unwrap_or_default(), vec![b'x']].concat()));
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (0..5).for_each(|_| update(&path, Access::Keep, append).unwrap()));
            }
        });
        assert_eq!(fs::read(&path).unwrap().len(), 40);
    }
}
