//! Tools that a model can call.

use std::{future::ready, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::{Callback, Json, Text, restore};
use crate::{BoxError, Domain, Draft, Snapshot};

/// The domain of tools, keyed by id.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tools;

/// A function with a description for a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Tool {
    /// Its key.
    pub id: Text,
    /// What it does.
    pub description: Text,
    /// The JSON Schema of its arguments.
    pub parameters: Json,
    /// Checks the arguments and runs it. Hooks and truncation are the caller's job.
    #[serde(skip)]
    pub execute: Callback<(Value, ToolContext), ToolOutput>,
}

/// What a tool is told about one call. The default has nobody to ask, so it refuses every request.
#[derive(Clone, Debug)]
pub struct ToolContext {
    /// The session that calls.
    pub session_id: String,
    /// The message that calls.
    pub message_id: String,
    /// This call.
    pub call_id: String,
    /// The agent that calls.
    pub agent: String,
    /// The working directory.
    pub directory: PathBuf,
    /// The project root.
    pub worktree: PathBuf,
    /// Cancelled when the caller gives up.
    pub abort: CancellationToken,
    /// Asks for permission. A refusal is an error.
    pub ask: Callback<Ask, ()>,
    /// Tells the caller how the call is going.
    pub metadata: Callback<Progress, ()>,
}

/// A tool's request for permission.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ask {
    /// The action.
    pub permission: String,
    /// The resources, all of which must be allowed.
    pub patterns: Vec<String>,
    /// The patterns to allow from now on, if the user says "always".
    #[serde(default)]
    pub always: Vec<String>,
    /// Details to show.
    #[serde(default)]
    pub metadata: Map<String, Value>,
}

/// News from a tool that is still running.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// A new title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Details so far.
    pub metadata: Map<String, Value>,
}

/// What a tool returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolOutput {
    /// A line for the user.
    pub title: String,
    /// The text for the model.
    pub output: String,
    /// Details for the host.
    pub metadata: Map<String, Value>,
    /// Files for the model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

/// A file in a tool's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "file")]
pub struct Attachment {
    /// Its media type.
    pub mime: String,
    /// Its address, often a `data:` URL.
    pub url: String,
    /// Its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
}

impl Tool {
    /// Makes a tool of an async function. Arguments that do not deserialise as `A` fail the call.
    ///
    /// ```
    /// # use plugfold_core::domains::Tool;
    /// #[derive(serde::Deserialize)]
    /// struct Args {
    ///     text: String,
    /// }
    /// let schema = serde_json::json!({"type": "object", "properties": {"text": {"type": "string"}}});
    /// Tool::new("shout", "Upper-cases text", schema, |args: Args, _| async move { Ok(args.text.to_uppercase()) });
    /// ```
    pub fn new<A, O, F>(
        id: impl Into<Text>,
        description: impl Into<Text>,
        parameters: Value,
        execute: impl Fn(A, ToolContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        O: Into<ToolOutput>,
        F: Future<Output = Result<O, BoxError>> + Send + 'static,
    {
        let execute = Callback::new(move |(args, context): (Value, _)| {
            let call = serde_path_to_error::deserialize(args).map(|args| execute(args, context));
            async move { Ok(call.map_err(|error| format!("invalid arguments: {error}"))?.await?.into()) }
        });
        Self { id: id.into(), description: description.into(), parameters: parameters.into(), execute }
    }
}

impl Domain for Tools {
    const NAME: &'static str = "tool";
    type Entry = Tool;
    type Settings = ();

    fn fresh(key: &str, _: &mut Draft<Self>) -> Tool {
        // One shared callback, so that two fresh tools are equal and a rebuild reports no change.
        static FRESH: std::sync::LazyLock<Tool> = std::sync::LazyLock::new(|| {
            let schema = serde_json::json!({"type": "object", "properties": {}});
            Tool::new("", "", schema, |_: Value, _| ready(Err::<String, _>("this tool has no execute function".into())))
        });
        Tool { id: key.into(), ..FRESH.clone() }
    }

    fn normalise(key: &str, tool: &mut Tool) {
        restore(&mut tool.id, key);
    }
}

impl Draft<Tools> {
    /// Adds a tool, or replaces the one with its id in place.
    pub fn add(&mut self, tool: impl Into<Arc<Tool>>) {
        let tool = tool.into();
        self.put(&tool.id.clone(), tool);
    }
}

impl Default for ToolContext {
    fn default() -> Self {
        let refuse = |ask: Ask| ready(Err(format!("nobody can grant the permission {:?}", ask.permission).into()));
        Self {
            session_id: String::new(),
            message_id: String::new(),
            call_id: String::new(),
            agent: "build".into(),
            directory: PathBuf::new(),
            worktree: PathBuf::new(),
            abort: CancellationToken::new(),
            ask: Callback::new(refuse),
            metadata: Callback::new(|_| ready(Ok(()))),
        }
    }
}

impl From<String> for ToolOutput {
    fn from(output: String) -> Self {
        Self { output, ..Self::default() }
    }
}

impl From<&str> for ToolOutput {
    fn from(output: &str) -> Self {
        output.to_owned().into()
    }
}

impl Snapshot {
    /// All tools as they were registered, before [rules](super::Rule::hides_tool) and `tool.definition` hooks.
    pub fn tools(&self) -> Vec<Tool> {
        self.table(Tools).values().cloned().collect()
    }
}
