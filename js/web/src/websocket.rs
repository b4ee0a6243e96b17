//! WebSocket messages on a connection whose HTTP handshake is over.

use std::pin::Pin;

use futures_util::{
    FutureExt, SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use plugfold_sandbox::{Bytes, Ops, Text, promise};
use rquickjs::{Ctx, IntoJs, Result, Value};
use tokio::sync::Mutex;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        protocol::{CloseFrame, Role},
    },
};
use tokio_util::sync::CancellationToken;

use crate::{
    net::{Connection, Stream, aborted, failure},
    opaque::{Fallible, Opaque, Outcome, record},
};

type Framed = WebSocketStream<Pin<Box<dyn Stream>>>;

struct Socket {
    incoming: Mutex<SplitStream<Framed>>,
    outgoing: Mutex<SplitSink<Framed, Message>>,
    dropped: CancellationToken,
}

struct Received(Message);

pub(crate) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    type Held = Opaque<Socket>;
    ops.sync("open", |connection: Opaque<Connection>, server: bool| {
        Fallible(Socket::new(&connection, if server { Role::Server } else { Role::Client }))
    })?;
    ops.sync("read", |ctx: Ctx<'js>, socket: Held| promise(&ctx, async move { Ok(socket.read().await) }))?;
    ops.sync("send", |ctx: Ctx<'js>, socket: Held, kind: Text, Bytes(data): Bytes, code: Option<u16>| {
        let text = || String::from_utf8_lossy(&data).as_ref().into();
        let message = match kind.as_ref() {
            "text" => Message::Text(text()),
            "close" => Message::Close(code.map(|code| CloseFrame { code: code.into(), reason: text() })),
            "ping" => Message::Ping(data.into()),
            "pong" => Message::Pong(data.into()),
            _ => Message::Binary(data.into()),
        };
        promise(&ctx, async move { socket.send(message).await })
    })?;
    ops.sync("drop", |socket: Held| socket.dropped.cancel())
}

impl Socket {
    fn new(connection: &Connection, role: Role) -> Outcome<Opaque<Self>> {
        let framed = Framed::from_raw_socket(connection.take()?, role, None).now_or_never();
        let (outgoing, incoming) = framed.ok_or_else(aborted)?.split();
        Ok(Opaque::new(Self {
            incoming: incoming.into(),
            outgoing: outgoing.into(),
            dropped: CancellationToken::new(),
        }))
    }

    /// Gives `None` once the connection has ended or broken. Reading also answers pings and a close.
    async fn read(&self) -> Option<Received> {
        self.dropped.run_until_cancelled(self.incoming.lock().await.next()).await??.ok().map(Received)
    }

    async fn send(&self, message: Message) -> Outcome<()> {
        let sent = self.dropped.run_until_cancelled(self.outgoing.lock().await.send(message)).await;
        sent.ok_or_else(aborted)?.map_err(|error| failure(&error))
    }
}

impl<'js> IntoJs<'js> for Received {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let binary = |kind, data: bytes::Bytes| record!(ctx, "kind" => kind, "data" => Bytes(data.into()));
        match self.0 {
            Message::Text(text) => record!(ctx, "kind" => "text", "data" => text.as_str()),
            Message::Close(frame) => record!(ctx,
                "kind" => "close",
                "data" => frame.as_ref().map_or("", |frame| frame.reason.as_str()),
                "code" => frame.as_ref().map_or(1005, |frame| u16::from(frame.code)),
            ),
            Message::Ping(data) => binary("ping", data),
            Message::Pong(data) => binary("pong", data),
            other => binary("binary", other.into_data()),
        }
    }
}
