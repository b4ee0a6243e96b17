//! The one router, behind both `serve` and the SDK client that plugins are given.

pub(crate) mod events;
mod sdk;

use std::{
    future::ready,
    sync::{Arc, Weak},
};

use axum::{
    Json, Router,
    body::{Bytes, HttpBody},
    extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Path, Query, Request},
    http::{self, StatusCode, request::Parts},
    middleware::map_request,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use plugfold_core::domains::{Callback, ToolOutput};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Call, Error, Explanation, Kind, Runtime, runtime::Shared};

/// The embedder's answer to the routes that plugfold does not serve.
pub(crate) type Sessions = Callback<http::Request<Bytes>, http::Response<Bytes>>;

/// It holds the runtime weakly, since plugins hold it.
pub(crate) fn router(runtime: &Runtime) -> Router {
    let limit = runtime.0.body_limit;
    Router::new()
        .route("/api/{kind}", get(list))
        .route("/api/{kind}/{id}", get(one))
        .route("/api/tool/{id}/call", post(call))
        .route("/api/hook/{name}", post(hook))
        .route("/api/explain", get(explain))
        .route("/api/problem", get(async |runtime: Runtime| located(&runtime, runtime.check().await)))
        .route("/api/location", get(async |runtime: Runtime| Json(location(&runtime))))
        .route("/api/health", get(async || Json(json!({ "healthy": true }))))
        .route("/api/session", axum::routing::any(elsewhere))
        .route("/api/session/{id}", axum::routing::any(elsewhere))
        .merge(events::routes())
        .merge(sdk::routes())
        .fallback(elsewhere)
        .method_not_allowed_fallback(elsewhere)
        .layer(DefaultBodyLimit::max(limit))
        .layer(map_request(move |request: Request| ready(refuse_oversized(request, limit))))
        .with_state(Arc::downgrade(&runtime.0))
}

/// Spares reading a body up to the limit when its length is declared.
fn refuse_oversized(request: Request, limit: usize) -> Result<Request, Failure> {
    if request.body().size_hint().lower() > limit as u64 {
        return Err(Failure(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the request body is over the limit of {limit} bytes"),
        ));
    }
    Ok(request)
}

#[derive(Deserialize)]
struct ListQuery {
    agent: Option<String>,
}

async fn list(
    runtime: Runtime,
    Path(kind): Path<String>,
    Params(query): Params<ListQuery>,
) -> Result<Response, Failure> {
    let listing = runtime.listing(&runtime.view().await, kind.parse()?, query.agent.as_deref()).await?;
    Ok(located(&runtime, listing))
}

async fn one(runtime: Runtime, Path((kind, id)): Path<(String, String)>) -> Result<Response, Failure> {
    let kind: Kind = kind.parse()?;
    let mut others = Vec::new();
    for entry in runtime.listing(&runtime.view().await, kind, None).await?.into_values() {
        match kind.id_of(&entry) {
            found if found == id => return Ok(located(&runtime, entry)),
            other => others.push(other),
        }
    }
    Err(Error::unknown(kind.name(), &id, others).into())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallBody {
    #[serde(default)]
    args: Value,
    agent: Option<String>,
    #[serde(rename = "sessionID")]
    session_id: Option<String>,
    #[serde(rename = "messageID")]
    message_id: Option<String>,
    #[serde(rename = "callID")]
    call_id: Option<String>,
}

async fn call(
    runtime: Runtime,
    Path(id): Path<String>,
    Body(body): Body<CallBody>,
) -> Result<Json<ToolOutput>, Failure> {
    let CallBody { args, agent, session_id, message_id, call_id } = body;
    Ok(Json(runtime.call_tool(&id, Call { args, agent, session_id, message_id, call_id, ..Call::default() }).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HookBody {
    input: Option<Value>,
    output: Option<Value>,
}

async fn hook(runtime: Runtime, Path(name): Path<String>, Body(body): Body<HookBody>) -> Result<Json<Value>, Failure> {
    let [input, output] = [body.input, body.output].map(|value| value.unwrap_or_else(|| json!({})));
    Ok(Json(Value::from_iter([("output", runtime.trigger_json(&name, input, output).await?)])))
}

#[derive(Deserialize)]
struct ExplainQuery {
    path: String,
}

async fn explain(runtime: Runtime, Params(query): Params<ExplainQuery>) -> Result<Json<Explanation>, Failure> {
    Ok(Json(runtime.explain(&query.path).await?))
}

/// Sessions, messages, files and the like belong to the host.
async fn elsewhere(runtime: Runtime, request: Request) -> Result<Response, Failure> {
    let Some(handler) = &runtime.0.sessions else {
        let message =
            format!("{} {} is not served: plugfold leaves it to the host", request.method(), request.uri().path());
        return Err(Failure(StatusCode::NOT_FOUND, message));
    };
    let (parts, body) = request.into_parts();
    let body = read(Request::from_parts(parts.clone(), body)).await?;
    let response = handler.call(http::Request::from_parts(parts, body)).await.map_err(Failure::internal)?;
    Ok(response.map(axum::body::Body::from))
}

fn location(runtime: &Runtime) -> Value {
    let project = runtime.loader().project();
    let directory = runtime.dirs().directory.to_string_lossy();
    json!({ "directory": directory, "project": { "id": project["id"], "directory": project["worktree"] } })
}

/// The envelope of OpenCode's `/api` routes.
fn located(runtime: &Runtime, data: impl Serialize) -> Response {
    #[derive(Serialize)]
    struct Located<T> {
        location: Value,
        data: T,
    }
    Json(Located { location: location(runtime), data }).into_response()
}

/// An answer that is an error. Its body has `error` for people, and `name` and `data` for OpenCode's SDK.
pub(crate) struct Failure(pub StatusCode, pub String);

impl Failure {
    fn bad_request(error: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, error.to_string())
    }

    fn internal(error: impl ToString) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, message) = self;
        let name = match status {
            StatusCode::NOT_FOUND => "NotFoundError",
            _ if status.is_client_error() => "BadRequest",
            _ => "UnknownError",
        };
        (status, Json(json!({ "error": message, "name": name, "data": { "message": message } }))).into_response()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        error.log();
        let status = match error {
            Error::Unknown { .. } => StatusCode::NOT_FOUND,
            Error::Disabled { .. } => StatusCode::FORBIDDEN,
            Error::Path { .. } => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl FromRequestParts<Weak<Shared>> for Runtime {
    type Rejection = Response;

    async fn from_request_parts(_: &mut Parts, runtime: &Weak<Shared>) -> Result<Self, Response> {
        let gone = || Failure(StatusCode::SERVICE_UNAVAILABLE, "plugfold is closing".into()).into_response();
        runtime.upgrade().map(|shared: Arc<Shared>| Self(shared)).ok_or_else(gone)
    }
}

/// A JSON body. Unlike axum's, it needs no content type, may be empty, and is refused in JSON.
struct Body<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        let bytes = read(request).await?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let body = serde_json::from_slice(if json.is_empty() { b"{}" } else { json });
        body.map(Self).map_err(|error| Failure::bad_request(format!("cannot read the request body: {error}")))
    }
}

async fn read(request: Request) -> Result<Bytes, Failure> {
    Bytes::from_request(request, &()).await.map_err(|refusal| Failure(refusal.status(), refusal.body_text()))
}

/// A query string that is refused in JSON.
struct Params<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        Query::try_from_uri(&parts.uri)
            .map(|query| Self(query.0))
            .map_err(|refusal| Failure::bad_request(refusal.body_text()))
    }
}
