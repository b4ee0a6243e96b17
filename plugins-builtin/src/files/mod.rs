//! From bytes on disk to values that know their lines. Nothing here knows what a key means.

mod disk;
mod front_matter;
mod jsonc;
mod pages;
mod substitute;
mod tree;

pub(crate) use disk::{Disk, Stamp, Trail};
pub(crate) use front_matter::Markdown;
pub(crate) use jsonc::{SYNTAX, parse_jsonc};
pub(crate) use pages::{Page, Pages};
pub(crate) use tree::{Node, Tree, closest};

/// The code of every warning about something that plugfold accepts and OpenCode 1.19 does not.
pub(crate) const NOT_IN_OPENCODE: &str = "not-in-opencode";
