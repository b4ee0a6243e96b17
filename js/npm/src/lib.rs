//! Installs npm packages into plugfold's cache, without npm and without running any of their code.

mod archive;
mod install;
mod inventory;
mod manifest;
mod npmrc;
mod registry;
mod resolve;
mod shared;
mod spec;
mod supply;

pub use install::{Npm, Progress};
pub use manifest::Manifest;
use nodejs_semver::{Range, Version};
use plugfold_core::{Problem, Stage};
pub use spec::Spec;

/// Whether `version` is in an npm `range`, or `None` if either is not semver.
pub fn satisfies(version: &str, range: &str) -> Option<bool> {
    Some(Range::parse(range).ok()?.satisfies(&Version::parse(version).ok()?))
}

fn problem(code: &str, message: impl std::fmt::Display) -> Problem {
    Problem::error(code, message).during(Stage::Install)
}

/// A short name for some content, fit for a folder.
fn fingerprint(content: impl AsRef<[u8]>) -> String {
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, content.as_ref()).as_ref()[..12])
}
