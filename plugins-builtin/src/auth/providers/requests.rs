//! What the providers need of each request.

use std::{collections::HashMap, sync::Arc};

use plugfold_core::{
    BoxError, Env,
    domains::{AuthLoader, Callback, Credential, FetchRequest, FetchResponse, OauthCredential, ProviderOptions},
};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{
    super::{
        now,
        wire::{self, default, set},
    },
    Bearer, Setup,
};
use crate::Attribution;

pub(super) const AZURE_SCOPE: &str = "https://cognitiveservices.azure.com/.default";
const FOUNDRY_SCOPE: &str = "https://ai.azure.com/.default";
pub(super) const GITHUB_API_VERSION: (&str, &str) = ("X-GitHub-Api-Version", "2026-06-01");
const KEY_HEADERS: [&str; 3] = ["authorization", "api-key", "x-api-key"];

/// Whose request it is, and where a subscription's requests go.
pub(super) struct Session<'a> {
    tokens: &'a OauthCredential,
    api: String,
}

/// Sends requests under a subscription's tokens.
struct Sender {
    setup: Arc<Setup>,
    bearer: Bearer,
    client: reqwest::Client,
    /// Tokens with their expiry, by scope.
    azure: Mutex<HashMap<&'static str, (String, u64)>>,
}

impl Setup {
    pub(super) fn loader(self: &Arc<Self>) -> AuthLoader {
        let setup = self.clone();
        Callback::new(move |_| std::future::ready(setup.load()))
    }

    fn load(self: &Arc<Self>) -> Result<ProviderOptions, BoxError> {
        let mut loaded = ProviderOptions::default();
        let (metadata, is_oauth) = match self.options.auth.stored(self.provider.id)? {
            Some(Credential::Key(key)) => (key.metadata, false),
            Some(Credential::Oauth(tokens)) => {
                // SDKs refuse to start without a key. Where there is a `fetch`, it replaces this one.
                let key = if self.provider.bearer.is_some() { "oauth" } else { self.unexpired(&tokens)? };
                loaded.options.insert("apiKey", key);
                (tokens.metadata, true)
            }
            None => return Ok(loaded),
        };
        for ask in self.provider.key.unwrap_or_default() {
            if let Some(answer) = metadata.text(if is_oauth { ask.field } else { ask.key }) {
                loaded.options.insert(ask.key, answer);
            }
        }
        if let Some(bearer) = self.provider.bearer.filter(|_| is_oauth) {
            let client = wire::client(&self.options.env)?;
            let sender = Arc::new(Sender { setup: self.clone(), bearer, client, azure: Mutex::default() });
            loaded.fetch = Some(Callback::new(move |request| sender.clone().send(request)));
        }
        Ok(loaded)
    }
}

impl Sender {
    async fn send(self: Arc<Self>, mut request: FetchRequest) -> Result<FetchResponse, BoxError> {
        let Setup { provider, options, .. } = &*self.setup;
        let Some(Credential::Oauth(tokens)) = options.auth.credential(provider.id).await? else {
            return Err(format!("the OAuth login of {} is gone; run `plugfold auth login {0}`", provider.id).into());
        };
        let token = match self.bearer {
            Bearer::Access => self.setup.unexpired(&tokens)?.to_owned(),
            Bearer::Refresh => tokens.refresh.clone(),
            Bearer::AzureCli => self.azure(&request.url).await?,
        };
        request.headers.retain(|(name, _)| !KEY_HEADERS.iter().any(|header| header.eq_ignore_ascii_case(name)));
        set(&mut request, "authorization", format!("Bearer {token}"));
        if let Some(host) = &options.attribution {
            default(&mut request, "user-agent", user_agent(host));
        }
        (provider.prepare)(
            &mut request,
            &Session { tokens: &tokens, api: self.setup.api(&tokens.metadata).unwrap_or_default() },
        );
        wire::send(&self.client, request).await
    }

    async fn azure(&self, url: &str) -> Result<String, BoxError> {
        let url = url::Url::parse(url)?;
        let is_foundry = url.host_str().is_some_and(|host| host.ends_with(".services.ai.azure.com"))
            && !url.path().starts_with("/models");
        let scope = if is_foundry { FOUNDRY_SCOPE } else { AZURE_SCOPE };
        let mut known = self.azure.lock().await;
        let (token, expires) = known.entry(scope).or_default();
        if *expires < now() + 60_000 {
            (*token, *expires) = azure_token(&self.setup.options.env, scope).await?;
        }
        Ok(token.clone())
    }
}

/// A token and its expiry, from the Azure CLI.
pub(super) async fn azure_token(env: &Env, scope: &str) -> Result<(String, u64), BoxError> {
    let args = ["account", "get-access-token", "--scope", scope, "--output", "json"];
    let answer: Value = serde_json::from_str(&wire::token_command(env, "az", &args).await?).unwrap_or_default();
    let token = answer["accessToken"].as_str().ok_or("az gave no token")?;
    Ok((token.to_owned(), answer["expires_on"].as_u64().unwrap_or_default().saturating_mul(1000)))
}

/// A ChatGPT subscription is served by the Codex endpoint alone.
pub(super) fn codex(request: &mut FetchRequest, session: &Session<'_>) {
    if let Some(account) = session.tokens.metadata.text("accountId") {
        set(request, "chatgpt-account-id", account.into());
    }
    let path = request.url.split('?').next().unwrap_or_default();
    if path.ends_with("/responses") || path.ends_with("/chat/completions") {
        request.url = format!("{}/responses", session.api);
    }
}

/// Copilot bills by who began the turn, and must be told of images.
pub(super) fn copilot(request: &mut FetchRequest, _: &Session<'_>) {
    fn parts(message: &Value) -> &[Value] {
        message["content"].as_array().map_or(&[], Vec::as_slice)
    }
    fn has_image(message: &Value) -> bool {
        parts(message)
            .iter()
            .any(|part| matches!(part["type"].as_str(), Some("image" | "image_url" | "input_image")) || has_image(part))
    }
    let body = body(request);
    let messages = body["messages"].as_array().or(body["input"].as_array()).map_or(&[][..], Vec::as_slice);
    let only_results =
        |message| !parts(message).is_empty() && parts(message).iter().all(|part| part["type"] == "tool_result");
    let by_agent = messages.last().is_some_and(|last| last["role"] != "user" || only_results(last));
    default(request, "x-initiator", if by_agent { "agent" } else { "user" }.into());
    set(request, "openai-intent", "conversation-edits".into());
    if messages.iter().any(has_image) {
        set(request, "copilot-vision-request", "true".into());
    }
}

pub(super) fn snowflake(request: &mut FetchRequest, _: &Session<'_>) {
    let mut body = body(request);
    if let Some(limit) = body.as_object_mut().and_then(|fields| fields.shift_remove("max_tokens")) {
        body["max_completion_tokens"] = limit;
        request.body = Some(body.to_string().into_bytes());
    }
}

pub(super) fn openai_headers(input: &Value, host: Option<&Attribution>) -> Vec<(&'static str, String)> {
    let named = host.into_iter().flat_map(|host| [("originator", host.id.clone()), ("User-Agent", user_agent(host))]);
    named.chain(session(input, "session-id")).collect()
}

pub(super) fn copilot_headers(input: &Value, _: Option<&Attribution>) -> Vec<(&'static str, String)> {
    let fixed = [
        Some(GITHUB_API_VERSION),
        (input["agent"] == "title").then_some(("X-Interaction-Type", "agent-session-name-generation")),
        (input["agent"] == "compaction").then_some(("x-initiator", "agent")),
        (input["model"]["api"]["npm"] == "@ai-sdk/anthropic")
            .then_some(("anthropic-beta", "interleaved-thinking-2025-05-14")),
    ];
    fixed
        .into_iter()
        .flatten()
        .map(|(name, value)| (name, value.to_owned()))
        .chain(session(input, "X-Interaction-Id"))
        .collect()
}

fn session(input: &Value, header: &'static str) -> Option<(&'static str, String)> {
    Some((header, input["sessionID"].as_str()?.to_owned()))
}

fn user_agent(host: &Attribution) -> String {
    format!("{}/{}", host.id, host.version)
}

fn body(request: &FetchRequest) -> Value {
    serde_json::from_slice(request.body.as_deref().unwrap_or_default()).unwrap_or_default()
}
