//! OpenCode's config discovery and built-in plugins, for plugfold.

mod dirs;

pub use dirs::Dirs;
