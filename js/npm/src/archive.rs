//! Checking and unpacking package tarballs.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Component, Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::MultiGzDecoder;
use ring::digest::{self, Algorithm};
use serde_json::Value;

use crate::Manifest;

/// The most that one package may hold, unpacked.
const MAX_UNPACKED: u64 = 4 << 30;
const MAX_MANIFEST: u64 = 16 << 20;

/// The hash that a registry promises for a tarball.
#[derive(Clone, Debug)]
pub(crate) struct Integrity {
    algorithm: &'static Algorithm,
    hash: Vec<u8>,
}

impl Integrity {
    /// The strongest hash in a manifest's `dist`.
    pub(crate) fn of(dist: &Value) -> Option<Self> {
        let sha1 = &digest::SHA1_FOR_LEGACY_USE_ONLY;
        let known =
            [("sha512-", &digest::SHA512), ("sha384-", &digest::SHA384), ("sha256-", &digest::SHA256), ("sha1-", sha1)];
        let listed = dist["integrity"].as_str().unwrap_or_default();
        // A hash that does not decode becomes an empty one, which nothing matches.
        let strongest = known.into_iter().find_map(|(prefix, algorithm)| {
            let encoded = listed.split([' ', '?']).find_map(|item| item.strip_prefix(prefix))?;
            Some(Self { algorithm, hash: BASE64_STANDARD.decode(encoded).unwrap_or_default() })
        });
        strongest
            .or_else(|| Some(Self { algorithm: sha1, hash: hex::decode(dist["shasum"].as_str()?).unwrap_or_default() }))
    }

    pub(crate) fn matches(&self, bytes: &[u8]) -> bool {
        digest::digest(self.algorithm, bytes).as_ref() == self.hash
    }

    pub(crate) fn hex(&self) -> String {
        hex::encode(&self.hash)
    }
}

/// Writes the archive's files into `folder`, without their first path component.
pub(crate) fn unpack(bytes: &[u8], folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut made = folder.to_owned();
    each_file(bytes, |path, mode, content| {
        let path = folder.join(path);
        if let Some(parent) = path.parent().filter(|parent| *parent != made) {
            fs::create_dir_all(parent)?;
            parent.clone_into(&mut made);
        }
        let mode = if mode & 0o111 == 0 { 0o644 } else { 0o755 };
        io::copy(content, &mut File::options().write(true).create(true).truncate(true).mode(mode).open(path)?).map(drop)
    })
}

/// The archive's `package.json`.
pub(crate) fn manifest(bytes: &[u8]) -> io::Result<Manifest> {
    let mut text = Vec::new();
    each_file(bytes, |path, _, content| {
        if path == Path::new("package.json") {
            text.clear();
            content.take(MAX_MANIFEST).read_to_end(&mut text)?;
        }
        Ok(())
    })?;
    Manifest::parse(&text).map_err(|error| io::Error::other(format!("its package.json is missing or broken: {error}")))
}

/// Visits regular files alone. Since no link is ever made, no later entry can be written through one.
fn each_file(bytes: &[u8], mut visit: impl FnMut(&Path, u32, &mut dyn Read) -> io::Result<()>) -> io::Result<()> {
    let zipped = bytes.starts_with(&[0x1f, 0x8b]);
    let reader: Box<dyn Read> = if zipped { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    let mut total = 0_u64;
    for entry in tar::Archive::new(reader).entries()? {
        let mut entry = entry?;
        total = total.saturating_add(entry.size());
        if total > MAX_UNPACKED {
            return Err(io::Error::other(format!("it unpacks to more than {} GiB", MAX_UNPACKED >> 30)));
        }
        let path = inside(&entry.path()?)?;
        let is_file = entry.header().entry_type().is_file() && !entry.path_bytes().ends_with(b"/");
        if is_file && !path.as_os_str().is_empty() {
            visit(&path, entry.header().mode().unwrap_or_default(), &mut entry)?;
        }
    }
    Ok(())
}

fn inside(path: &Path) -> io::Result<PathBuf> {
    if path.components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(io::Error::other(format!("its entry {path:?} would leave the package's folder")));
    }
    Ok(path.components().skip(1).collect())
}
