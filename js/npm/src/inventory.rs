//! The files of an installed tree with their hashes, by which damage to the cache is found.

use std::{collections::BTreeMap, fs, io, path::Path};

use xxhash_rust::xxh3::xxh3_64;

const FILE: &str = "inventory.json";
/// Most of a package's bytes, and never run.
const UNREAD: [&str; 4] = [".map", ".d.ts", ".d.cts", ".d.mts"];

/// Hashes by path from the top of the tree.
type Files = BTreeMap<String, u64>;

pub(crate) fn take(tree: &Path) -> io::Result<()> {
    let mut files = Files::new();
    for entry in walkdir::WalkDir::new(tree) {
        let entry = entry?;
        let name = entry.path().strip_prefix(tree).ok().and_then(Path::to_str).filter(|_| entry.file_type().is_file());
        if let Some(name) = name.filter(|name| !UNREAD.iter().any(|ending| name.ends_with(ending))) {
            files.insert(name.to_owned(), xxh3_64(&fs::read(entry.path())?));
        }
    }
    fs::write(tree.join(FILE), serde_json::to_vec(&files)?)
}

/// Whether every file is as it was unpacked. Files that a plugin has added are no damage.
pub(crate) fn holds(tree: &Path) -> bool {
    let read = |name: &str| fs::read(tree.join(name)).ok();
    let listed = read(FILE).and_then(|bytes| serde_json::from_slice::<Files>(&bytes).ok());
    listed.is_some_and(|files| files.iter().all(|(name, hash)| read(name).is_some_and(|it| xxh3_64(&it) == *hash)))
}
