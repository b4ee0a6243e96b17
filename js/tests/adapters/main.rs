//! The loader and the adapters, on real files and a bare engine.

mod aisdk;
mod auth;
mod containment;
mod hooks;
mod loader;
mod rig;
mod support_table;
mod tools;
