//! The server's side of one HTTP connection.

use std::pin::Pin;

use axum::body::Body;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use plugfold_sandbox::{Ops, Thrown, executor, promise};
use rquickjs::{Ctx, IntoJs, Result, Value};
use tokio::{
    io::AsyncReadExt,
    sync::{Mutex as AsyncMutex, mpsc, oneshot},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    body::{Caller, Reader, Waiting},
    wire::{self, Response},
};
use crate::{
    net::{Connection, aborted, failure},
    opaque::{Fallible, Opaque, Outcome},
};

pub(super) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.sync("serve", |connection: Opaque<Connection>| Fallible(Session::start(&connection).map(Opaque::new)))?;
    ops.sync("next", |ctx: Ctx<'js>, session: Opaque<Session>| {
        promise(&ctx, async move { session.requests.lock().await.recv().await.transpose() })
    })?;
    ops.sync("respond", |reply: Opaque<Reply>, response: Response| {
        // A client that has left gets no answer.
        _ = reply.lock().take().map(|reply| reply.send(response));
    })?;
    ops.sync("close", |session: Opaque<Session>, force: bool| {
        _ = session.orders.send(if force { Order::Drop } else { Order::Drain })
    })?;
    ops.sync("hijack", |ctx: Ctx<'js>, session: Opaque<Session>| {
        let (sender, connection) = oneshot::channel();
        _ = session.orders.send(Order::Hijack(sender));
        promise(&ctx, async move {
            let _running = session;
            connection.await.map_err(|_| aborted())
        })
    })
}

struct Session {
    requests: AsyncMutex<mpsc::UnboundedReceiver<Outcome<Exchange>>>,
    orders: mpsc::UnboundedSender<Order>,
    _task: AbortOnDropHandle<()>,
}

enum Order {
    /// Answer the request in flight, then close.
    Drain,
    Drop,
    Hijack(oneshot::Sender<Opaque<Connection>>),
}

type Reply = Mutex<Option<oneshot::Sender<Response>>>;

struct Exchange {
    request: http::Request<Incoming>,
    reply: oneshot::Sender<Response>,
    caller: Opaque<Caller>,
}

impl Session {
    fn start(connection: &Connection) -> Outcome<Self> {
        // hyper takes one request at a time, so neither queue grows.
        let ((arrivals, requests), (orders, mut inbox)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let failures = arrivals.clone();
        let service = service_fn(move |request| {
            let ((reply, answer), (waiting, caller)) = (oneshot::channel(), Waiting::new());
            _ = arrivals.send(Ok(Exchange { request, reply, caller }));
            Box::pin(async move {
                // A handler that forgets its response leaves the client waiting, as in Node.
                let Ok(Response(response)) = answer.await else { return std::future::pending().await };
                Ok::<_, Thrown>(response.map(|body| waiting.until_read(body)))
            })
        });
        let mut server =
            http1::Builder::new().title_case_headers(true).serve_connection(TokioIo::new(connection.take()?), service);
        let task = executor().spawn(async move {
            loop {
                let order = tokio::select! {
                    biased;
                    ended = &mut server => return ended.unwrap_or_else(|error| if error.is_parse() { _ = failures.send(Err(failure(&error))) }),
                    order = inbox.recv() => order,
                };
                match order {
                    Some(Order::Drain) => Pin::new(&mut server).graceful_shutdown(),
                    Some(Order::Hijack(taker)) => {
                        let parts = server.into_parts();
                        let (read, write) = tokio::io::split(parts.io.into_inner());
                        _ = taker.send(Connection::new(tokio::io::join(std::io::Cursor::new(parts.read_buf).chain(read), write)));
                        return;
                    }
                    Some(Order::Drop) | None => return,
                }
            }
        });
        Ok(Self { requests: AsyncMutex::new(requests), orders, _task: AbortOnDropHandle::new(task) })
    }
}

impl<'js> IntoJs<'js> for Exchange {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let (head, body) = self.request.into_parts();
        let record = wire::incoming(ctx, &head, Reader::new(Body::new(body)))?;
        record.set("reply", Opaque::<Reply>::new(Mutex::new(Some(self.reply))))?;
        record.set("caller", self.caller)?;
        Ok(record.into_value())
    }
}
