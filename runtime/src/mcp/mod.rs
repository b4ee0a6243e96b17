//! A project's tools, commands and skills for a Model Context Protocol client.

mod template;

use std::{borrow::Cow, io, sync::Arc};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use plugfold_core::{
    Event,
    domains::{Callback, Commands, Progress, ToolOutput},
    hooks::{CommandExecuteBefore, CommandInput, PartsOutput},
};
use rmcp::{
    ErrorData, Peer, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, ElicitationAction, GetPromptRequestParams, GetPromptResponse,
        ListPromptsResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams, ProgressToken,
        ProtocolVersion, ReadResourceRequestParams, ReadResourceResponse, ServerConfig,
    },
    service::RequestContext,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::broadcast::{self, error::RecvError},
};

use crate::{Answer, Asker, Call, Error, Kind, PermissionRequest, Runtime};

/// Serves one client over a pair of streams, until it hangs up.
///
/// # Errors
/// If the client does not open the session as the protocol says.
pub async fn serve(
    runtime: Runtime,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> io::Result<()> {
    let events = runtime.engine().events();
    let offer = Offer::of(&runtime).await;
    let service = Handler(runtime.clone()).serve((input, output)).await.map_err(io::Error::other)?;
    let announcer = announce_changes(runtime, service.peer().clone(), events, offer);
    tokio::select! {
        end = service.waiting() => end.map(drop).map_err(io::Error::other),
        () = announcer => Ok(()),
    }
}

/// What the client can list. A reload that leaves it as it was is not announced.
struct Offer([Option<Vec<Value>>; 3]);

impl Offer {
    async fn of(runtime: &Runtime) -> Self {
        let list = async |kind| runtime.list(kind).await.ok();
        Self([list(Kind::Tool).await, list(Kind::Command).await, list(Kind::Skill).await])
    }
}

async fn announce_changes(
    runtime: Runtime,
    peer: Peer<RoleServer>,
    mut events: broadcast::Receiver<Event>,
    mut offer: Offer,
) {
    loop {
        match events.recv().await {
            Err(RecvError::Closed) => return,
            Ok(Event::Custom { .. }) => continue,
            _ => events = events.resubscribe(),
        }
        let before = std::mem::replace(&mut offer, Offer::of(&runtime).await);
        let [tools, prompts, resources] = std::array::from_fn(|list| before.0[list] != offer.0[list]);
        // A notice that cannot be sent means that the client has gone, which ends the service.
        if tools {
            _ = peer.notify_tool_list_changed().await;
        }
        if prompts {
            _ = peer.notify_prompt_list_changed().await;
        }
        if resources {
            _ = peer.notify_resource_list_changed().await;
        }
    }
}

struct Handler(Runtime);

type Page = Option<PaginatedRequestParams>;
type Request = RequestContext<RoleServer>;

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let changing = json!({ "listChanged": true });
        let mut info = ServerConfig::default();
        info.server_info = rmcp::model::Implementation::new("plugfold", env!("CARGO_PKG_VERSION"));
        info.capabilities =
            wire(json!({ "tools": changing, "prompts": changing, "resources": changing })).unwrap_or_default();
        info
    }

    /// Later versions have no requests from the server, and a tool asks for permission while it runs.
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        let known = ProtocolVersion::KNOWN_VERSIONS.iter();
        known.filter(|version| **version <= ProtocolVersion::LATEST_WITH_INITIALIZE).cloned().collect()
    }

    async fn list_tools(&self, _: Page, _: Request) -> Result<ListToolsResult, ErrorData> {
        let tools = self.0.tools(None).await.map_err(protocol_error)?.into_iter().map(|tool| {
            let mut schema = tool.parameters.as_object().cloned().unwrap_or_default();
            schema.entry("type").or_insert("object".into());
            json!({ "name": tool.id, "description": tool.description, "inputSchema": schema })
        });
        wire(json!({ "tools": Value::from_iter(tools) }))
    }

    async fn call_tool(&self, params: CallToolRequestParams, request: Request) -> Result<CallToolResponse, ErrorData> {
        let can_ask = request.peer.peer_info().is_some_and(|client| client.capabilities.elicitation.is_some());
        let call = Call {
            asker: can_ask.then(|| elicit(request.peer.clone())),
            progress: request.meta.get_progress_token().map(|token| report_progress(request.peer.clone(), token)),
            cancel: request.ct.clone(),
            ..Call::new(params.arguments.unwrap_or_default().into())
        };
        // The model should see a tool's failure and may mend its call, so that is a result rather than an error.
        let result = match self.0.call_tool(&params.name, call).await.inspect_err(Error::log) {
            Ok(output) => json!({ "content": content(output) }),
            Err(error @ (Error::Unknown { .. } | Error::Disabled { .. })) => return Err(protocol_error(error)),
            Err(error) => json!({ "content": [text(&error.to_string())], "isError": true }),
        };
        wire(result).map(CallToolResponse::Complete)
    }

    async fn list_prompts(&self, _: Page, _: Request) -> Result<ListPromptsResult, ErrorData> {
        let arguments =
            json!([{ "name": "arguments", "description": "What follows the command's name", "required": false }]);
        let commands = self.0.snapshot().commands().into_iter();
        let prompts =
            commands.map(|it| json!({ "name": it.name, "description": it.description, "arguments": arguments }));
        wire(json!({ "prompts": Value::from_iter(prompts) }))
    }

    async fn get_prompt(&self, params: GetPromptRequestParams, _: Request) -> Result<GetPromptResponse, ErrorData> {
        let commands = self.0.snapshot().table(Commands);
        let unknown = || protocol_error(Error::unknown("command", &params.name, commands.iter().map(|(name, _)| name)));
        let command = commands.get(&params.name).ok_or_else(unknown)?;
        let arguments = params.arguments.as_ref().and_then(|all| all.get("arguments")?.as_str()).unwrap_or_default();
        let output =
            PartsOutput { parts: vec![text(&template::expand(&command.template, arguments))], ..Default::default() };
        let (session_id, arguments) = (self.0.0.session_id.clone(), arguments.to_owned());
        let input = CommandInput { command: params.name.clone(), session_id, arguments, ..Default::default() };
        let parts = self.0.trigger(CommandExecuteBefore, input, output).await.map_err(protocol_error)?.parts;
        let messages = parts
            .iter()
            .filter_map(|part| part["text"].as_str())
            .map(|part| json!({ "role": "user", "content": text(part) }));
        wire(json!({ "description": command.description, "messages": Value::from_iter(messages) }))
            .map(GetPromptResponse::Complete)
    }

    async fn list_resources(&self, _: Page, _: Request) -> Result<ListResourcesResult, ErrorData> {
        let resources = self.0.snapshot().skills().into_iter().map(|skill| {
            json!({ "uri": uri(&skill.name), "name": skill.name, "description": skill.description, "mimeType": "text/markdown" })
        });
        wire(json!({ "resources": Value::from_iter(resources) }))
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        _: Request,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let skill = self.0.snapshot().skills().into_iter().find(|skill| uri(&skill.name) == params.uri);
        let skill =
            skill.ok_or_else(|| ErrorData::resource_not_found(format!("there is no skill at {}", params.uri), None))?;
        let contents = json!([{ "uri": params.uri, "mimeType": "text/markdown", "text": skill.content }]);
        wire(json!({ "contents": contents })).map(ReadResourceResponse::Complete)
    }
}

fn elicit(peer: Peer<RoleServer>) -> Asker {
    Callback::new(move |request: PermissionRequest| {
        let mut fields = json!({});
        if !request.ask.always.is_empty() {
            let title = format!("Always allow {}", request.ask.always.join(", "));
            fields["always"] = json!({ "type": "boolean", "title": title, "default": false });
        }
        let form = json!({ "type": "object", "properties": fields });
        let (peer, message) = (peer.clone(), format!("Allow the tool to {request}?"));
        async move {
            let reply = peer
                .create_elicitation(wire(json!({ "mode": "form", "message": message, "requestedSchema": form }))?)
                .await?;
            Ok(match reply.action {
                ElicitationAction::Accept if reply.content.is_some_and(|form| form["always"] == true) => Answer::Always,
                ElicitationAction::Accept => Answer::Once,
                _ => Answer::Reject,
            })
        }
    })
}

fn report_progress(peer: Peer<RoleServer>, token: ProgressToken) -> Callback<Progress, ()> {
    let steps = Arc::new(std::sync::atomic::AtomicU32::new(1));
    Callback::new(move |progress: Progress| {
        let step = steps.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let (peer, notice) =
            (peer.clone(), json!({ "progressToken": token, "progress": step, "message": progress.title }));
        async move { Ok(peer.notify_progress(wire(notice)?).await?) }
    })
}

fn content(output: ToolOutput) -> Vec<Value> {
    let attachments = output.attachments.iter().map(|file| {
        let (name, mime) = (file.filename.as_deref().unwrap_or("attachment"), &file.mime);
        match file.url.strip_prefix("data:").and_then(|url| url.split_once(";base64,")) {
            Some((_, data)) if mime.starts_with("image/") => json!({ "type": "image", "data": data, "mimeType": mime }),
            Some((_, data)) => {
                let uri = format!("attachment:///{}", utf8_percent_encode(name, RESERVED));
                json!({ "type": "resource", "resource": { "uri": uri, "mimeType": mime, "blob": data } })
            }
            None => json!({ "type": "resource_link", "uri": file.url, "name": name, "mimeType": mime }),
        }
    });
    std::iter::once(text(&output.output)).chain(attachments).collect()
}

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

fn uri(skill: &str) -> String {
    format!("skill://{}/SKILL.md", utf8_percent_encode(skill, RESERVED))
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// Makes a message from its JSON, which is how the specification writes it.
fn wire<T: DeserializeOwned>(message: Value) -> Result<T, ErrorData> {
    serde_json::from_value(message).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

fn protocol_error(error: Error) -> ErrorData {
    error.log();
    match error {
        Error::Unknown { .. } | Error::Disabled { .. } => ErrorData::invalid_params(error.to_string(), None),
        _ => ErrorData::internal_error(error.to_string(), None),
    }
}
