//! The API on a loopback port.
//!
//! Whoever can call it can run the project's tools. So it listens on loopback only, refuses the `Host` and `Origin`
//! headers of any web page that is not its own, and always wants a password.

use std::{io, net::Ipv4Addr, sync::Arc};

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use base64::prelude::*;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use crate::{
    Runtime,
    api::{self, Failure},
};

/// The user name for basic auth.
pub const USER: &str = "opencode";

/// A bound port. Requests that arrive before [`serve`](Self::serve) wait, so bind first and load afterwards.
pub struct Server {
    listener: TcpListener,
    port: u16,
    password: String,
}

impl Server {
    /// Binds a loopback port, or any free one for 0. Without a password, or with an empty one, it makes a random one.
    ///
    /// # Errors
    /// If the port cannot be had.
    pub async fn bind(port: u16, password: Option<String>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let password = password.filter(|password| !password.is_empty());
        let password = password.unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string());
        Ok(Self { port: listener.local_addr()?.port(), listener, password })
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        format!("http://{}:{}", Ipv4Addr::LOCALHOST, self.port)
    }

    /// The password that goes with [`USER`].
    pub fn password(&self) -> &str {
        &self.password
    }

    /// Answers requests until the future is dropped.
    ///
    /// # Errors
    /// If the listener fails.
    pub async fn serve(self, runtime: Runtime) -> io::Result<()> {
        let access = Arc::new(Access { port: self.port, credentials: format!("{USER}:{}", self.password) });
        let guard = middleware::from_fn(move |request: Request, next: Next| {
            let refusal = access.refusal(request.headers());
            async move {
                match refusal {
                    Some(refusal) => refusal,
                    None => next.run(request).await,
                }
            }
        });
        let listener = self.listener.tap_io(|stream| _ = stream.set_nodelay(true));
        axum::serve(listener, api::router(&runtime).layer(guard)).await
    }
}

struct Access {
    port: u16,
    credentials: String,
}

impl Access {
    fn refusal(&self, headers: &HeaderMap) -> Option<Response> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let forbid = |what| {
            Some(Failure(StatusCode::FORBIDDEN, format!("the {what} header names another site")).into_response())
        };
        // The port in Host may be a tunnel's. A page that rebinds its own name to loopback still sends that name.
        if text(header::HOST).and_then(loopback_port).is_none() {
            return forbid("Host");
        }
        if text(header::ORIGIN)
            .is_some_and(|origin| origin.strip_prefix("http://").and_then(loopback_port) != Some(self.port))
        {
            return forbid("Origin");
        }
        let basic = text(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let given = basic.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
        let given = given.and_then(|(_, encoded)| BASE64_STANDARD.decode(encoded.trim()).ok());
        if given.is_some_and(|given| given.ct_eq(self.credentials.as_bytes()).into()) {
            return None;
        }
        let challenge = [(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"plugfold\""))];
        let message = format!("use basic auth, with the user {USER} and the server's password");
        Some((challenge, Failure(StatusCode::UNAUTHORIZED, message)).into_response())
    }
}

/// The port of `host[:port]`, if the host is a name for loopback.
fn loopback_port(authority: &str) -> Option<u16> {
    let authority = authority.to_ascii_lowercase();
    match ["localhost", "127.0.0.1", "[::1]"].iter().find_map(|host| authority.strip_prefix(host))? {
        "" => Some(80),
        rest => rest.strip_prefix(':')?.parse().ok(),
    }
}
