//! The plugfold engine: plugins, scopes, and domains that are replayed from transforms.
//!
//! [`PluginV2`] gives each [`plugin`] a [`Context`] whose scope owns what it registers. Each [`Domain`] is the
//! replay of its transforms from a fresh state, in registration order, and readers get a [`Snapshot`] of them all.

pub mod domains;
mod engine;
mod env;
mod error;
mod heap;
pub mod hooks;
mod loader;
mod plugin;
mod problem;
mod replay;

pub use engine::{Context, Derived, Event, Limits, Pending, PluginV2, Registration, Seat};
pub use env::{Env, Vars};
pub use error::Error;
pub use heap::Heap;
pub use hooks::{Handler, Hook};
pub use loader::{ConfigAccess, Declaration, DeclarationKind, Loaded, Loader, Target};
pub use plugin::{Plugin, Source, State, Status, plugin};
pub use problem::{BoxError, Location, Problem, Severity, Stage};
pub use replay::{Domain, Draft, Key, Origin, Place, Run, Snapshot, Table, Transform, Write};
