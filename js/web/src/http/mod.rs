//! HTTP: `fetch`, and clients and servers on a connection that JavaScript supplies.

pub(crate) mod body;
pub(crate) mod bridge;
pub(crate) mod fetch;
pub(crate) mod multipart;
mod session;
mod wire;

use std::collections::BTreeMap;

use http::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use plugfold_sandbox::{Ops, Serde, promise};
use rquickjs::{Ctx, Result};
use tokio_util::task::AbortOnDropHandle;

use self::wire::{Arrived, Request};
use crate::{
    net::{Connection, failure},
    opaque::{Opaque, Outcome},
};

pub(crate) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.sync("request", |ctx: Ctx<'js>, connection, message| promise(&ctx, request(connection, message)))?;
    ops.pure("reasons", || {
        let reasons = (100..600).filter_map(|code| Some((code, StatusCode::from_u16(code).ok()?.canonical_reason()?)));
        Serde(BTreeMap::from_iter(reasons))
    })?;
    session::ops(ops)
}

/// Makes one exchange on a connection.
async fn request(connection: Opaque<Connection>, Request(request): Request) -> Outcome<Arrived> {
    let tunnels = request.method() == Method::CONNECT;
    let mut builder = hyper::client::conn::http1::Builder::new();
    let handshake = builder.title_case_headers(true).handshake(TokioIo::new(connection.take()?));
    let (mut sender, driver) = handshake.await.map_err(|error| failure(&error))?;
    let driver = AbortOnDropHandle::new(tokio::spawn(driver.with_upgrades()));
    let mut response = sender.send_request(request).await.map_err(|error| failure(&error))?;
    let mut upgraded = None;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS || (tunnels && response.status().is_success()) {
        upgraded = Some(Connection::new(TokioIo::new(
            hyper::upgrade::on(&mut response).await.map_err(|error| failure(&error))?,
        )));
    }
    Ok(Arrived { response: response.map(|incoming| body::guarded(incoming, driver, drop)), upgraded })
}
