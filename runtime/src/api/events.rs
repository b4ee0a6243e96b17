//! The engine's events as server-sent events.

use std::{convert::Infallible, future::ready, sync::Weak};

use axum::{
    Router,
    response::sse::{self, Sse},
    routing::{MethodRouter, get},
};
use futures_util::{StreamExt, stream};
use plugfold_core::Event;
use serde_json::{Value, json};
use tokio_stream::wrappers::{BroadcastStream, errors::BroadcastStreamRecvError::Lagged};

use crate::{Runtime, id, runtime::Shared};

pub(super) fn routes() -> Router<Weak<Shared>> {
    Router::new().route("/api/event", events("data")).route("/event", events("properties"))
}

/// OpenCode's two generations of API differ in the name of the `payload` field.
fn events(payload: &'static str) -> MethodRouter<Weak<Shared>> {
    get(async move |runtime: Runtime| {
        let events = BroadcastStream::new(runtime.engine().events()).map(|event| match event {
            Ok(event) => describe(&event),
            Err(Lagged(count)) => ("server.lagged".into(), json!({ "count": count })),
        });
        Sse::new(stream::once(ready(("server.connected".into(), json!({})))).chain(events).map(move |(kind, value)| {
            let event = json!({ "id": id::new("evt"), "type": kind, payload: value });
            Ok::<_, Infallible>(sse::Event::default().data(event.to_string()))
        }))
    })
}

pub(crate) fn describe(event: &Event) -> (String, Value) {
    match event {
        Event::Added { id } => ("plugin.added".into(), json!({ "id": id })),
        Event::Removed { id } => ("plugin.removed".into(), json!({ "id": id })),
        Event::Problem(problem) => ("problem.found".into(), json!(problem)),
        Event::Changed { domain, keys } => (format!("{domain}.updated"), json!({ "keys": keys })),
        Event::Custom { kind, properties } => (kind.to_string(), json!(properties)),
    }
}
