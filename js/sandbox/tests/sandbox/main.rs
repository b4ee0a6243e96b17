//! The sandbox, through its public API.

mod containment;
mod host;
mod modules;
mod support;
mod values;
