//! QuickJS sandboxes that run TypeScript, ES modules and CommonJS.
//!
//! A [`Host`] makes [`Sandbox`]es. Each is one QuickJS runtime that contains its own faults: endless
//! loops, allocation bombs, `process.exit`. A [`Layer`] gives sandboxes modules and globals, written
//! in TypeScript over native [`Ops`].

mod builtin;
mod control;
mod deadline;
mod engine;
mod errors;
mod executor;
mod ffi;
mod handle;
mod host;
mod intrinsics;
mod json;
mod layer;
mod memory;
mod modules;
mod pending;
mod realm;
mod sandbox;
mod script;
mod stack;
mod timers;
mod values;

pub use deadline::{Deadline, Pause};
pub use errors::{function_location, location_here, problem};
pub use executor::{blocking, executor};
pub use ffi::as_object;
pub use handle::Handle;
pub use host::{Host, HostOptions, Limits, Output, Packages, Stream, World};
pub use json::{from_js, from_js_with, to_js, to_js_with};
pub use layer::{Layer, Ops};
pub use modules::{import, import_now, require};
pub use pending::{hold, promise};
pub use realm::{exit, interrupted, note, state, world};
pub use rquickjs;
pub use sandbox::{Sandbox, WeakSandbox};
pub use script::run_script;
pub use values::{Bytes, Serde, Text, Thrown};
