//! OpenCode's plugin system as a library, with no Bun or Node.
//!
//! [`Runtime::open`] loads a project's config, markdown, plugins and custom tools. The host then reads what they
//! made, triggers their hooks and calls their tools. The model loop is the host's own.
//!
//! ```no_run
//! use plugfold::{Call, Runtime};
//!
//! # async fn example() -> Result<(), plugfold::Error> {
//! let runtime = Runtime::open(".").await?;
//! for agent in runtime.snapshot().agents() {
//!     println!("{}", agent.id);
//! }
//! let result = runtime.call_tool("count", Call::new(serde_json::json!({ "text": "one two" }))).await?;
//! println!("{}", result.output);
//! runtime.close().await;
//! # Ok(())
//! # }
//! ```

mod api;
mod builder;
mod credentials;
mod error;
mod explain;
#[cfg(feature = "http")]
pub mod http;
mod id;
mod install;
mod listing;
#[cfg(feature = "mcp")]
pub mod mcp;
mod runtime;
mod tools;
pub mod tui;

pub use builder::Builder;
pub use error::Error;
pub use explain::{Explanation, Writer};
pub use install::{Fetched, FetchedItem};
pub use listing::{Kind, PluginInfo};
pub use plugfold_builtin as builtin;
pub use plugfold_core as engine;
pub use plugfold_core::{BoxError, Context, Env, Limits, Plugin, Problem, Snapshot, domains, hooks, plugin};
pub use plugfold_js as js;
pub use runtime::Runtime;
pub use tools::{Answer, Asker, Call, PermissionRequest, ToolDefinition};
