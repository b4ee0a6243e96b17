//! The built-in plugins, on real files in temporary folders.

mod edits;
mod files;
mod loading;
mod problems;
mod properties;
mod providers;
mod reload;
mod support;
