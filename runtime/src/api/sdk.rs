//! The routes outside `/api`, in the shapes that OpenCode's V1 client expects.

use std::sync::Weak;

use axum::{
    Json, Router,
    extract::Path,
    routing::{get, post, put},
};
use plugfold_core::domains::{Agent, Catalog, Command, Integration, Integrations, Method, Provider};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Body, Failure};
use crate::{Runtime, runtime::Shared};

pub(super) fn routes() -> Router<Weak<Shared>> {
    Router::new()
        .route("/config", get(async |runtime: Runtime| Json(runtime.view().await.config())))
        .route("/agent", get(agents))
        .route(
            "/command",
            get(async |runtime: Runtime| Json(Value::from_iter(runtime.view().await.commands().iter().map(command)))),
        )
        .route("/skill", get(async |runtime: Runtime| Json(runtime.view().await.skills())))
        .route("/provider", get(all_providers))
        .route("/config/providers", get(connected_providers))
        .route("/provider/auth", get(login_methods))
        .route("/auth/{id}", put(set_auth).delete(remove_auth))
        .route("/experimental/tool", get(async |runtime: Runtime| tools(&runtime).await.map(Json)))
        .route("/experimental/tool/ids", get(tool_ids))
        .route("/path", get(paths))
        .route("/project", get(async |runtime: Runtime| Json([runtime.loader().project()])))
        .route("/project/current", get(async |runtime: Runtime| Json(runtime.loader().project())))
        .route(
            "/global/health",
            get(async || Json(json!({ "healthy": true, "version": plugfold_js::OPENCODE_VERSION }))),
        )
        .route("/log", post(log))
        .route("/tui/show-toast", post(toast))
}

async fn agents(runtime: Runtime) -> Json<Value> {
    let shape = |agent: Agent| {
        let rule = |rule: &plugfold_core::domains::Rule| json!({ "permission": rule.action, "pattern": rule.resource, "action": rule.effect });
        let mut options = Map::clone(&agent.request.body);
        let (temperature, top_p) = (options.shift_remove("temperature"), options.shift_remove("top_p"));
        without_nulls(json!({
            "name": agent.id, "description": agent.description, "mode": agent.mode, "hidden": agent.hidden,
            "color": agent.color, "prompt": agent.system, "steps": agent.steps,
            "temperature": temperature, "topP": top_p, "options": options,
            "permission": Value::from_iter(agent.permissions.iter().map(rule)),
            "model": agent.model.as_ref().map(|model| json!({ "providerID": model.provider_id, "modelID": model.id })),
            "variant": agent.model.and_then(|model| model.variant),
        }))
    };
    Json(runtime.view().await.agents().into_iter().map(shape).collect())
}

fn command(command: &Command) -> Value {
    let mut shape = json!(command);
    shape["model"] = command.model.as_ref().map(|model| format!("{}/{}", model.provider_id, model.id)).into();
    without_nulls(shape)
}

async fn all_providers(runtime: Runtime) -> Json<Value> {
    let snapshot = runtime.view().await;
    let all: Value = snapshot.table(Catalog).values().map(|entry| entry.to_v1()).collect();
    let connected: Vec<_> = snapshot.providers().into_iter().map(|provider| provider.id).collect();
    Json(Value::from_iter([("all", all), ("default", default_models(&snapshot)), ("connected", json!(connected))]))
}

async fn connected_providers(runtime: Runtime) -> Json<Value> {
    let snapshot = runtime.view().await;
    let catalog = snapshot.table(Catalog);
    let shape = |provider: Provider| Some(catalog.get(&provider.id)?.to_v1());
    let providers: Value = snapshot.providers().into_iter().filter_map(shape).collect();
    Json(Value::from_iter([("providers", providers), ("default", default_models(&snapshot))]))
}

/// For each provider its newest model, or the default model if that is one of its own.
fn default_models(snapshot: &plugfold_core::Snapshot) -> Value {
    let mut defaults = Map::new();
    for model in snapshot.default_model().into_iter().chain(snapshot.models()) {
        defaults.entry(&*model.provider_id).or_insert_with(|| json!(model.id));
    }
    defaults.into()
}

async fn login_methods(runtime: Runtime) -> Json<Value> {
    let method = |method: &Method| match method {
        Method::Key(key) => {
            Some(json!({ "type": "api", "label": key.label.as_deref().unwrap_or("API key"), "prompts": key.prompts }))
        }
        Method::Oauth(oauth) => Some(json!({ "type": "oauth", "label": oauth.label, "prompts": oauth.prompts })),
        Method::Env { .. } => None,
    };
    let methods = |it: &Integration| (it.id.to_string(), Value::from_iter(it.methods.iter().filter_map(method)));
    Json(runtime.view().await.table(Integrations).values().map(methods).collect())
}

async fn set_auth(runtime: Runtime, Path(id): Path<String>, Body(entry): Body<Value>) -> Result<Json<bool>, Failure> {
    runtime.project().auth().set(&id, entry).await.map_err(Failure::bad_request)?;
    Ok(Json(true))
}

async fn remove_auth(runtime: Runtime, Path(id): Path<String>) -> Result<Json<bool>, Failure> {
    runtime.project().auth().logout(&id).await.map_err(Failure::internal)?;
    Ok(Json(true))
}

async fn tools(runtime: &Runtime) -> Result<Vec<crate::ToolDefinition>, Failure> {
    Ok(runtime.definitions(&runtime.view().await, None).await?)
}

async fn tool_ids(runtime: Runtime) -> Result<Json<Value>, Failure> {
    Ok(Json(tools(&runtime).await?.into_iter().map(|tool| tool.id).collect()))
}

async fn paths(runtime: Runtime) -> Json<Value> {
    let dirs = runtime.dirs();
    let [home, state, config, directory] =
        [&dirs.home, &dirs.state, &dirs.config, &dirs.directory].map(|it| it.to_string_lossy());
    let worktree = runtime.worktree().to_string_lossy();
    Json(json!({ "home": home, "state": state, "config": config, "worktree": worktree, "directory": directory }))
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    service: String,
    #[serde(default)]
    level: String,
    message: String,
    extra: Option<Value>,
}

async fn log(Body(Entry { service, level, message, extra }): Body<Entry>) -> Json<bool> {
    let text = format!("{service}: {message}{}", extra.map(|extra| format!(" {extra}")).unwrap_or_default());
    match &*level {
        "error" => tracing::error!(target: "plugfold::plugin", "{text}"),
        "warn" => tracing::warn!(target: "plugfold::plugin", "{text}"),
        "debug" => tracing::debug!(target: "plugfold::plugin", "{text}"),
        _ => tracing::info!(target: "plugfold::plugin", "{text}"),
    }
    Json(true)
}

/// A host with a screen shows the event.
async fn toast(runtime: Runtime, Body(toast): Body<Map<String, Value>>) -> Json<bool> {
    runtime.engine().emit("tui.toast.show", toast.into());
    Json(true)
}

fn without_nulls(mut record: Value) -> Value {
    if let Some(fields) = record.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    record
}
