//! The V1 hooks, typed. Each is a unit struct to pass to `hook` and `trigger`.
//!
//! Messages, parts, models and providers belong to the host, so they stay JSON. Every record keeps
//! the fields that it does not know in `extra`, so a Rust hook loses nothing that a script added.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Hook, domains::Effect};

macro_rules! hooks {
    ($($(#[$doc:meta])* $hook:ident = $name:literal, $input:ty => $output:ty;)*) => {
        $(
            $(#[$doc])*
            #[doc = concat!("\n\nScripts call it `", $name, "`.")]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $hook;

            impl Hook for $hook {
                const NAME: &'static str = $name;
                type Input = $input;
                type Output = $output;
            }
        )*

        /// The names of the hooks that are triggered with an input and an output.
        pub const TRIGGERED: &[&str] = &[$($name),*];

        /// Every key that a V1 plugin's hooks object may have.
        pub const KNOWN: &[&str] = &["dispose", "event", "config", "tool", "auth", "provider", $($name),*];
    };
}

hooks! {
    /// Before a user's message is stored.
    ChatMessage = "chat.message", MessageInput => MessageOutput;
    /// Before each model request, to set its parameters.
    ChatParams = "chat.params", ChatInput => ParamsOutput;
    /// Before each model request, to add headers.
    ChatHeaders = "chat.headers", ChatInput => HeadersOutput;
    /// When the rules say to ask the user.
    PermissionAsk = "permission.ask", PermissionInput => PermissionOutput;
    /// After a command's template is expanded.
    CommandExecuteBefore = "command.execute.before", CommandInput => PartsOutput;
    /// Before a tool runs. An error stops the call.
    ToolExecuteBefore = "tool.execute.before", ToolCallInput => ArgsOutput;
    /// Before a shell starts, to add variables.
    ShellEnv = "shell.env", ShellInput => EnvOutput;
    /// After a tool has succeeded and its output has been truncated.
    ToolExecuteAfter = "tool.execute.after", ToolResultInput => ToolResultOutput;
    /// Before the history goes to a model.
    MessagesTransform = "experimental.chat.messages.transform", EmptyInput => MessagesOutput;
    /// Before the system prompt goes to a model.
    SystemTransform = "experimental.chat.system.transform", SystemInput => SystemOutput;
    /// When a small model is needed and none is configured.
    SmallModel = "experimental.provider.small_model", ProviderInput => ModelOutput;
    /// Before a session is compacted.
    SessionCompacting = "experimental.session.compacting", SessionInput => CompactingOutput;
    /// After an automatic compaction, to decide whether the session goes on.
    CompactionAutocontinue = "experimental.compaction.autocontinue", AutocontinueInput => AutocontinueOutput;
    /// When a text part ends.
    TextComplete = "experimental.text.complete", TextInput => TextOutput;
    /// Before a tool is described to a model.
    ToolDefinition = "tool.definition", DefinitionInput => DefinitionOutput;
}

/// Each field is given with its name in JSON; one marked `?` is optional and left out when absent.
macro_rules! records {
    ($($(#[$doc:meta])* $record:ident { $($json:literal $field:ident: $type:ty,)* $(? $key:literal $optional:ident: $inner:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $record {
            $(
                #[doc = concat!("`", $json, "` in JSON.")]
                #[serde(rename = $json)]
                pub $field: $type,
            )*
            $(
                #[doc = concat!("`", $key, "` in JSON, where it may be absent.")]
                #[serde(rename = $key, skip_serializing_if = "Option::is_none")]
                pub $optional: Option<$inner>,
            )*
            /// All other fields.
            #[serde(flatten)]
            pub extra: Map<String, Value>,
        }
    )*};
}

records! {
    /// The input of [`ChatMessage`].
    MessageInput {
        "sessionID" session_id: String,
        ? "agent" agent: String,
        ? "model" model: ModelChoice,
        ? "messageID" message_id: String,
        ? "variant" variant: String,
    }
    /// The model that a message is for.
    ModelChoice { "providerID" provider_id: String, "modelID" model_id: String, }
    /// The output of [`ChatMessage`].
    MessageOutput { "message" message: Value, "parts" parts: Vec<Value>, }

    /// The input of [`ChatParams`] and [`ChatHeaders`].
    ChatInput {
        "sessionID" session_id: String,
        "agent" agent: String,
        "model" model: Value,
        "provider" provider: Value,
        "message" message: Value,
    }
    /// The output of [`ChatParams`].
    ParamsOutput {
        "options" options: Map<String, Value>,
        ? "temperature" temperature: f64,
        ? "topP" top_p: f64,
        ? "topK" top_k: f64,
        ? "maxOutputTokens" max_output_tokens: u64,
    }
    /// The output of [`ChatHeaders`].
    HeadersOutput { "headers" headers: IndexMap<String, String>, }

    /// The input of [`PermissionAsk`]. `pattern` is one string or a list.
    PermissionInput {
        "id" id: String,
        "type" kind: String,
        "sessionID" session_id: String,
        "messageID" message_id: String,
        "title" title: String,
        "metadata" metadata: Map<String, Value>,
        "time" time: PermissionTime,
        ? "pattern" pattern: Value,
        ? "callID" call_id: String,
    }
    /// When a permission was asked for, in milliseconds since 1970.
    PermissionTime { "created" created: u64, }
    /// The output of [`PermissionAsk`].
    PermissionOutput { "status" status: Effect, }

    /// The input of [`CommandExecuteBefore`].
    CommandInput { "command" command: String, "sessionID" session_id: String, "arguments" arguments: String, }
    /// The output of [`CommandExecuteBefore`].
    PartsOutput { "parts" parts: Vec<Value>, }

    /// The input of [`ToolExecuteBefore`].
    ToolCallInput { "tool" tool: String, "sessionID" session_id: String, "callID" call_id: String, }
    /// The output of [`ToolExecuteBefore`].
    ArgsOutput { "args" args: Value, }
    /// The input of [`ToolExecuteAfter`].
    ToolResultInput { "tool" tool: String, "sessionID" session_id: String, "callID" call_id: String, "args" args: Value, }
    /// The output of [`ToolExecuteAfter`].
    ToolResultOutput { "title" title: String, "output" output: String, "metadata" metadata: Value, }
    /// The input of [`ToolDefinition`].
    DefinitionInput { "toolID" tool_id: String, }
    /// The output of [`ToolDefinition`]. Scripts written for OpenCode change the schema through `jsonSchema`.
    DefinitionOutput { "description" description: String, "parameters" parameters: Value, ? "jsonSchema" json_schema: Value, }

    /// The input of [`ShellEnv`].
    ShellInput { "cwd" cwd: String, ? "sessionID" session_id: String, ? "callID" call_id: String, }
    /// The output of [`ShellEnv`].
    EnvOutput { "env" env: IndexMap<String, String>, }

    /// The input of [`MessagesTransform`].
    EmptyInput {}
    /// The output of [`MessagesTransform`].
    MessagesOutput { "messages" messages: Vec<Message>, }
    /// One message of a history.
    Message { "info" info: Value, "parts" parts: Vec<Value>, }
    /// The input of [`SystemTransform`].
    SystemInput { "model" model: Value, ? "sessionID" session_id: String, }
    /// The output of [`SystemTransform`].
    SystemOutput { "system" system: Vec<String>, }

    /// The input of [`SmallModel`].
    ProviderInput { "provider" provider: Value, }
    /// The output of [`SmallModel`].
    ModelOutput { ? "model" model: Value, }

    /// The input of [`SessionCompacting`].
    SessionInput { "sessionID" session_id: String, }
    /// The output of [`SessionCompacting`]: `context` is appended to the prompt, and `prompt` replaces it.
    CompactingOutput { "context" context: Vec<String>, ? "prompt" prompt: String, }
    /// The input of [`CompactionAutocontinue`].
    AutocontinueInput {
        "sessionID" session_id: String,
        "agent" agent: String,
        "model" model: Value,
        "provider" provider: Value,
        "message" message: Value,
        "overflow" overflow: bool,
    }
    /// The output of [`CompactionAutocontinue`].
    AutocontinueOutput { "enabled" enabled: bool, }

    /// The input of [`TextComplete`].
    TextInput { "sessionID" session_id: String, "messageID" message_id: String, "partID" part_id: String, }
    /// The output of [`TextComplete`].
    TextOutput { "text" text: String, }
}
