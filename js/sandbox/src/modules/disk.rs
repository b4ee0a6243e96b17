//! Reading the files that modules are made of, and those that say where they are.

use std::{
    io,
    path::{Path, PathBuf},
};

use oxc_resolver::{FileMetadata, FileSystem, FileSystemOs, ResolveError};
use plugfold_core::{Location, Problem};

/// Its compiled form would not fit in a sandbox.
const LARGEST: u64 = 256 << 20;

/// The file system, without the reads that might never end.
#[derive(Clone, Default)]
pub(super) struct Disk;

/// The text of a module.
pub(super) fn read(path: &Path) -> Result<String, Problem> {
    let mut text = Disk.read_to_string(path).map_err(|error| {
        Problem::error("unreadable", format!("cannot read the file: {error}")).at(Location::file(path))
    })?;
    if text.starts_with('\u{FEFF}') {
        text.remove(0);
    }
    Ok(text)
}

fn readable(path: &Path) -> io::Result<&Path> {
    match path.metadata()? {
        metadata if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        metadata if metadata.len() > LARGEST => Err(io::Error::other(format!("it is over {} MiB", LARGEST >> 20))),
        _ => Ok(path),
    }
}

impl FileSystem for Disk {
    fn new() -> Self {
        Self
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        std::fs::read(readable(path)?)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        std::fs::read_to_string(readable(path)?)
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        FileSystemOs.metadata(path)
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        FileSystemOs.symlink_metadata(path)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf, ResolveError> {
        FileSystemOs.read_link(path)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        FileSystemOs.canonicalize(path)
    }
}
