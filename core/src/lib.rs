//! The plugfold engine: plugins, scopes, and domains that are replayed from transforms.

mod env;
mod heap;
mod problem;

pub use env::{Env, Vars};
pub use heap::Heap;
pub use problem::{BoxError, Location, Problem, Severity, Stage};
