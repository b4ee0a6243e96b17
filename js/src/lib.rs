//! Loads OpenCode's JavaScript and TypeScript plugins into plugfold.
//!
//! [`JsLoader`] finds each declared plugin's entry, imports it into a sandbox, and adapts whatever shape it has
//! to an ordinary [`Plugin`](plugfold_core::Plugin).

mod active;
mod aisdk;
mod loader;
mod tools;
mod tui;
mod v1;
mod v2;

pub use aisdk::{LanguageModel, ModelError};
pub use loader::{JsLoader, OPENCODE_VERSION, Options};
pub use plugfold_sandbox::{Layer, Output, Stream, executor};
pub use plugfold_web::{Body, Handler};
// Only for `plugfold::tui`, which is what embedders use.
#[doc(hidden)]
pub use {
    loader::TuiLoader,
    tui::{TuiApi, TuiAttach, TuiReply, TuiScript},
};

#[derive(rust_embed::Embed)]
#[folder = "ts"]
struct Glue;

/// The JavaScript half of the adapters.
const LAYER: Layer = Layer {
    name: "adapters",
    files: Glue::get,
    modules: &[
        ("plugfold:stdin", "loader/stdin.ts"),
        ("plugfold:tools", "tools/index.ts"),
        ("plugfold:v1-input", "v1/input.ts"),
        ("plugfold:tui", "tui/index.ts"),
        ("plugfold:solid", "tui/solid.ts"),
        ("plugfold:opentui", "tui/opentui.ts"),
        ("plugfold:aisdk", "aisdk/index.ts"),
        ("plugfold:membrane", "aisdk/membrane.ts"),
    ],
    globals: &[],
    natives: &[("membrane", aisdk::ops)],
};

/// Everything that a plugin's sandbox offers: the Node, Bun and web APIs, and the adapters' own modules.
pub fn layers() -> Vec<Layer> {
    vec![plugfold_web::LAYER, plugfold_node::LAYER, LAYER, v2::LAYER]
}
