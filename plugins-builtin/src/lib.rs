//! OpenCode's config discovery and built-in plugins, for plugfold.
//!
//! A [`Project`] reads the config, and [`defaults`] gives the plugins that apply it. All of them use only the public
//! API of `plugfold-core`, so a host can drop or swap any.

pub mod auth;
mod check;
mod config;
mod defaults;
mod dirs;
pub mod edit;
mod external;
mod files;
mod options;
mod project;
mod readers;
pub mod remote;
mod watch;

pub use check::check;
pub use config::{TuiConfig, tui_config};
pub use defaults::{Defaults, defaults};
pub use dirs::Dirs;
pub use options::{Attribution, FileLimits, Options};
pub use project::Project;
pub use watch::RELOADED;
