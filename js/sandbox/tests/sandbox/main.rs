//! The sandbox, through its public API.

mod modules;
mod support;
