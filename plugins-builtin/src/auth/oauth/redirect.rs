//! The loopback page that a browser returns to.

use std::{collections::HashMap, net::Ipv4Addr};

use axum::{Router, extract::Query, http::StatusCode};
use plugfold_core::BoxError;
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
};
use url::Url;

const ANY_PORT: &str = "http://127.0.0.1:0/callback";

/// Waits for one authorization code. Dropping it frees the port.
pub(super) struct Listener {
    pub uri: String,
    outcomes: mpsc::Receiver<Result<String, String>>,
    _open: oneshot::Sender<()>,
}

impl Listener {
    pub async fn bind(registered: Option<&str>, state: &str) -> Result<Self, BoxError> {
        let text = registered.unwrap_or(ANY_PORT);
        let url = Url::parse(text)
            .ok()
            .filter(|url| url.scheme() == "http" && matches!(url.host_str(), Some("127.0.0.1" | "localhost")));
        let mut url = url.ok_or("redirectUri must start with http://127.0.0.1 or http://localhost")?;
        let port = url.port().unwrap_or(80);
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(|error| format!("cannot listen on port {port}: {error}"))?;
        let _ = url.set_port(Some(socket.local_addr()?.port()));

        let ((sender, outcomes), (open, closed), state) = (mpsc::channel(1), oneshot::channel(), state.to_owned());
        let page = async move |Query(mut query): Query<HashMap<String, String>>| {
            // Any web page can make the browser call this port, so a stranger must not end the login.
            if query.get("state") != Some(&state) {
                return (StatusCode::BAD_REQUEST, "This request is not part of the login that is waiting.");
            }
            let refusal = query.remove("error_description").or(query.remove("error"));
            let outcome = query.remove("code").ok_or_else(|| refusal.unwrap_or_else(|| "it sent no code".into()));
            let text = if outcome.is_ok() { "You can close this page." } else { "The login was refused." };
            let _ = sender.try_send(outcome);
            (StatusCode::OK, text)
        };
        let server =
            axum::serve(socket, Router::new().fallback(page)).with_graceful_shutdown(async { _ = closed.await });
        tokio::spawn(server.into_future());
        Ok(Self { uri: if port == 0 { url.into() } else { text.to_owned() }, outcomes, _open: open })
    }

    pub async fn code(mut self) -> Result<String, BoxError> {
        let outcome = self.outcomes.recv().await.ok_or("the loopback server stopped")?;
        Ok(outcome.map_err(|cause| format!("the server refused: {cause}"))?)
    }
}
