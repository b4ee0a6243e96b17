//! One hop of `fetch`. Redirects are followed in JavaScript.

use std::{net::IpAddr, time::Duration};

use axum::body::Body;
use hyper::body::Body as _;
use parking_lot::Mutex;
use plugfold_core::Env;
use plugfold_sandbox::{Ops, Serde, Text, Thrown, promise, state, world};
use reqwest::{Client, dns, redirect};
use rquickjs::{Ctx, Promise, Result};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{
    bridge::{Handler, Routes},
    wire::{Arrived, Request},
};
use crate::{
    net::{self, aborted, failure, tls},
    opaque::{Opaque, Outcome},
};

/// How many clients, each with its open connections, a sandbox keeps.
const CLIENTS: usize = 8;
/// Bun gives up on a silent server after as long.
const SILENCE: Duration = Duration::from_secs(300);

pub(crate) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.sync("send", |ctx: Ctx<'js>, Request(request), token, transport: Serde<Transport>| {
        let client = client(&ctx, transport.0, request.uri().host().unwrap_or_default());
        unless_aborted(&ctx, token, async move { send(&client?, request).await })
    })?;
    ops.sync("handle", |ctx: Ctx<'js>, Request(request), token, handler: Opaque<Handler>| {
        unless_aborted(&ctx, token, async move { handler.call(request).await.map_err(Thrown::new) })
    })?;
    ops.sync("route", |ctx: Ctx<'js>, origin: Text| state::<Routes>(&ctx).get(&origin).map(Opaque::new))
}

fn unless_aborted<'js>(
    ctx: &Ctx<'js>,
    token: Opaque<CancellationToken>,
    exchange: impl Future<Output = Outcome<http::Response<Body>>> + Send + 'static,
) -> Result<Promise<'js>> {
    promise(ctx, async move { token.run_until_cancelled(exchange).await.ok_or_else(aborted)?.map(Arrived::from) })
}

async fn send(client: &Client, request: http::Request<Body>) -> Outcome<http::Response<Body>> {
    let (head, body) = request.into_parts();
    let expects_length = [http::Method::POST, http::Method::PUT, http::Method::PATCH].contains(&head.method);
    let mut headers = head.headers;
    // A plugin that rewrites a body often passes the old length on.
    match body.size_hint().exact() {
        Some(0) if !expects_length => _ = headers.remove(http::header::CONTENT_LENGTH),
        Some(length) => _ = headers.insert(http::header::CONTENT_LENGTH, length.into()),
        None => {}
    }
    let builder = client.request(head.method, head.uri.to_string()).headers(headers);
    let builder = match body.size_hint().exact() {
        Some(0) => builder,
        _ => builder.body(reqwest::Body::wrap_stream(body.into_data_stream())),
    };
    let response = builder.send().await.map_err(|error| failure(&error))?;
    Ok(http::Response::from(response).map(Body::new))
}

#[derive(Clone, Deserialize, PartialEq)]
struct Transport {
    proxy: Option<String>,
    unix: Option<String>,
    #[serde(default)]
    tls: tls::Options,
}

/// A sandbox's clients, by all that they were made from. Their connections close with the sandbox.
#[derive(Default)]
struct Clients(Mutex<Vec<(Settings, Client)>>);

type Settings = (Transport, Vec<(String, String)>);

fn client(ctx: &Ctx<'_>, transport: Transport, host: &str) -> Outcome<Client> {
    // To a proxy, loopback would be its own machine.
    let local =
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let proxies = match &transport.proxy {
        Some(proxy) => vec![("all_proxy".into(), proxy.clone())],
        None if local || transport.unix.is_some() => Vec::new(),
        None => {
            let vars = world(ctx).env.vars();
            let proxies = vars.iter().filter(|(name, _)| name.ends_with("_proxy") || name.ends_with("_PROXY"));
            proxies.map(|(name, value)| (name.clone(), value.clone())).collect()
        }
    };
    let settings = (Transport { tls: transport.tls.with_defaults(ctx), ..transport }, proxies);
    let clients = state::<Clients>(ctx);
    let mut clients = clients.0.lock();
    if let Some((_, client)) = clients.iter().find(|(known, _)| *known == settings) {
        return Ok(client.clone());
    }
    let (transport, proxies) = &settings;
    let mut builder = plugfold_io::http::builder(&Env::from_iter(proxies.clone()))
        .map_err(Thrown::new)?
        .tls_backend_preconfigured(transport.tls.client(ctx)?)
        .dns_resolver(Resolver)
        .redirect(redirect::Policy::none())
        .http1_title_case_headers()
        .read_timeout(SILENCE);
    if let Some(path) = &transport.unix {
        builder = builder.unix_socket(world(ctx).cwd().join(path));
    }
    let client = builder.build().map_err(|error| failure(&error))?;
    clients.truncate(CLIENTS - 1);
    clients.insert(0, (settings, client.clone()));
    Ok(client)
}

/// The system's resolver, failing with Node's `ENOTFOUND`.
struct Resolver;

impl dns::Resolve for Resolver {
    fn resolve(&self, name: dns::Name) -> dns::Resolving {
        Box::pin(async move { Ok(Box::new(net::lookup(name.as_str(), 0).await?.into_iter()) as dns::Addrs) })
    }
}
