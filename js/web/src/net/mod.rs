//! TCP and Unix sockets, and name look-up.

mod connection;
pub(crate) mod tls;

use std::{
    error::Error,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

pub(crate) use connection::{Connection, Stream};
use futures_util::FutureExt;
use parking_lot::Mutex;
use plugfold_sandbox::{Bytes, Ops, Serde, Text, Thrown, blocking, promise, world};
use rquickjs::{Ctx, IntoJs, Result, Value};
use serde::Deserialize;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio_util::sync::CancellationToken;

use crate::opaque::{Fallible, Opaque, Outcome, record};

pub(crate) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    type Held = Opaque<Connection>;
    ops.sync("connect", |ctx: Ctx<'js>, place: Serde<Place>, token: Opaque<CancellationToken>| {
        let place = place.0.within(&ctx);
        promise(&ctx, async move { token.run_until_cancelled(place.connect()).await.unwrap_or_else(|| Err(aborted())) })
    })?;
    ops.sync("listen", |ctx: Ctx<'js>, place: Serde<Place>| Fallible(place.0.within(&ctx).listen()))?;
    ops.sync("accept", |ctx: Ctx<'js>, listener: Opaque<Listener>| {
        promise(&ctx, async move { Ok(listener.accept().await) })
    })?;
    ops.sync("unlisten", |listener: Opaque<Listener>| listener.close())?;
    ops.pure("pipe", || {
        let (near, far) = tokio::io::duplex(connection::CHUNK);
        vec![Connection::new(near), Connection::new(far)]
    })?;
    ops.sync("read", |ctx: Ctx<'js>, connection: Held| promise(&ctx, async move { connection.read().await }))?;
    ops.sync("write", |ctx: Ctx<'js>, connection: Held, data: Bytes| {
        // As in Node, what is written just before a socket is destroyed still goes out.
        let mut write = Box::pin(async move { connection.write(&data).await });
        match write.as_mut().now_or_never() {
            Some(Ok(())) => Ok(None),
            Some(failed) => promise(&ctx, async { failed }).map(Some),
            None => promise(&ctx, write).map(Some),
        }
    })?;
    ops.sync("shutdown", |ctx: Ctx<'js>, connection: Held| promise(&ctx, async move { connection.shutdown().await }))?;
    ops.sync("close", |connection: Held| connection.close())?;
    ops.sync("lookup", |ctx: Ctx<'js>, host: Text| {
        promise(&ctx, async move {
            let found = lookup(&host, 0).await?;
            Ok(Serde(Vec::from_iter(found.iter().map(|at| json!({"address": at.ip(), "family": version(at.ip())})))))
        })
    })?;
    ops.pure("ipDigits", |text: Text| {
        let address = text.parse().or_else(|_| text.parse::<Ipv4Addr>().map(|address| address.to_ipv6_mapped()));
        address.ok().map(|address: Ipv6Addr| format!("{:032x}", address.to_bits()))
    })?;
    ops.pure("ipVersion", |text: Text| match text.split_once('%') {
        Some((address, zone)) if !zone.is_empty() => address.parse::<Ipv6Addr>().map_or(0, |_| 6),
        _ => text.parse().map_or(0, version),
    })
}

/// The error for work that JavaScript has called off.
pub(crate) fn aborted() -> Thrown {
    Thrown::new("The operation was aborted").code("ABORT_ERR")
}

/// The root cause of a network failure, with the `code` that Node gives it.
pub(crate) fn failure(error: &(dyn Error + 'static)) -> Thrown {
    // An io::Error's `source` skips the error that it wraps.
    let mut cause = error;
    while let Some(inner) =
        cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref).map(|inner| inner as _).or(cause.source())
    {
        cause = inner;
    }
    if let Some(error) = cause.downcast_ref::<rustls::Error>() {
        return tls::failure(error);
    }
    if let Some(number) = cause.downcast_ref::<io::Error>().and_then(io::Error::raw_os_error) {
        return io::Error::from_raw_os_error(number).into();
    }
    match cause.downcast_ref::<hyper::Error>() {
        Some(error) if error.is_parse() => Thrown::new(format!("Parse Error: {error}")).code("HPE_INVALID_CONSTANT"),
        Some(error) if error.is_incomplete_message() || error.is_canceled() => {
            Thrown::new("socket hang up").code("ECONNRESET")
        }
        _ => cause.downcast_ref::<Thrown>().cloned().unwrap_or_else(|| Thrown::new(cause).code("ECONNRESET")),
    }
}

pub(crate) async fn lookup(host: &str, port: u16) -> Outcome<Vec<SocketAddr>> {
    tokio::net::lookup_host((host, port)).await.map(Vec::from_iter).map_err(|_| not_found(host))
}

fn not_found(host: &str) -> Thrown {
    Thrown::new(format!("getaddrinfo ENOTFOUND {host}"))
        .code("ENOTFOUND")
        .with("syscall", "getaddrinfo")
        .with("hostname", host)
}

fn version(address: IpAddr) -> u8 {
    if address.is_ipv4() { 4 } else { 6 }
}

#[derive(Deserialize)]
struct Place {
    host: Option<String>,
    #[serde(default)]
    port: u16,
    path: Option<PathBuf>,
}

struct Opened {
    connection: Opaque<Connection>,
    local: Option<SocketAddr>,
    remote: Option<SocketAddr>,
}

struct Listener {
    socket: Mutex<Option<Socket>>,
    closed: CancellationToken,
}

enum Socket {
    Tcp(TcpListener),
    Unix(UnixListener, PathBuf),
}

struct Listening(Arc<Listener>, Option<SocketAddr>);

impl Place {
    fn within(self, ctx: &Ctx<'_>) -> Self {
        Self { path: self.path.map(|path| world(ctx).cwd().join(path)), ..self }
    }

    async fn connect(self) -> Outcome<Opened> {
        if let Some(path) = &self.path {
            let stream = UnixStream::connect(path).await.map_err(|error| self.failed("connect", error))?;
            return Ok(Opened { connection: Connection::new(stream), local: None, remote: None });
        }
        let addresses = lookup(self.host.as_deref().unwrap_or("localhost"), self.port).await?;
        TcpStream::connect(&*addresses).await.map(Opened::from).map_err(|error| self.failed("connect", error))
    }

    fn listen(self) -> Outcome<Listening> {
        let failed = |error| self.failed("listen", error);
        let socket = match (&self.path, &self.host) {
            (Some(path), _) => Socket::Unix(UnixListener::bind(path).map_err(failed)?, path.clone()),
            (_, Some(host)) => {
                let found = blocking(|| (host.trim_matches(['[', ']']), self.port).to_socket_addrs());
                // Falling back to a second address would hide that the port is taken.
                let address = found.ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
                Socket::Tcp(bind(address.ok_or_else(|| not_found(host))?).map_err(failed)?)
            }
            _ => Socket::Tcp(
                bind((Ipv6Addr::UNSPECIFIED, self.port).into())
                    .or_else(|error| match error.kind() {
                        io::ErrorKind::AddrInUse => Err(error),
                        _ => bind((Ipv4Addr::UNSPECIFIED, self.port).into()),
                    })
                    .map_err(failed)?,
            ),
        };
        let local = if let Socket::Tcp(socket) = &socket { socket.local_addr().ok() } else { None };
        Ok(Listening(Arc::new(Listener { socket: Mutex::new(Some(socket)), closed: CancellationToken::new() }), local))
    }

    fn failed(&self, syscall: &'static str, error: io::Error) -> Thrown {
        let address = self.path.as_ref().map(|path| path.display().to_string()).or(self.host.clone());
        let address = address.unwrap_or_else(|| if syscall == "listen" { "::" } else { "localhost" }.into());
        let place = if self.path.is_some() { address.clone() } else { format!("{address}:{}", self.port) };
        let cause = Thrown::from(error).to_string();
        let (code, _) = cause.split_once(':').unwrap_or(("EINVAL", ""));
        let cause = if syscall == "connect" { code } else { &cause };
        let thrown = Thrown::new(format!("{syscall} {cause} {place}")).code(code);
        thrown.with("syscall", syscall).with("address", address).with("port", self.port)
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = std::net::TcpListener::bind(address)?;
    socket.set_nonblocking(true)?;
    TcpListener::from_std(socket)
}

impl Listener {
    /// Gives `None` once closed. The socket is only locked while polled, so that `close` frees the
    /// port before it returns.
    async fn accept(&self) -> Option<Opened> {
        loop {
            let next = std::future::poll_fn(|context| match &*self.socket.lock() {
                Some(Socket::Tcp(socket)) => socket.poll_accept(context).map_ok(|(stream, _)| Opened::from(stream)),
                Some(Socket::Unix(socket, _)) => socket.poll_accept(context).map_ok(|(stream, _)| Opened {
                    connection: Connection::new(stream),
                    local: None,
                    remote: None,
                }),
                None => std::task::Poll::Pending,
            });
            match self.closed.run_until_cancelled(next).await? {
                Ok(opened) => return Some(opened),
                // A client that left at once, or a shortage of descriptors: both pass.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    fn close(&self) {
        self.socket.lock().take();
        self.closed.cancel();
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if let Self::Unix(_, path) = self {
            _ = std::fs::remove_file(path);
        }
    }
}

impl From<TcpStream> for Opened {
    fn from(stream: TcpStream) -> Self {
        _ = stream.set_nodelay(true);
        Self { local: stream.local_addr().ok(), remote: stream.peer_addr().ok(), connection: Connection::new(stream) }
    }
}

fn described(address: Option<SocketAddr>) -> Option<Serde<serde_json::Value>> {
    address
        .map(|at| Serde(json!({"address": at.ip(), "family": format!("IPv{}", version(at.ip())), "port": at.port()})))
}

impl<'js> IntoJs<'js> for Opened {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        record!(ctx, "connection" => self.connection, "local" => described(self.local), "remote" => described(self.remote))
    }
}

impl<'js> IntoJs<'js> for Listening {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        record!(ctx, "listener" => Opaque(self.0), "local" => described(self.1))
    }
}
