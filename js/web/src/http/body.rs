//! Streaming bodies, in both directions.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
};

use axum::body::Body;
use hyper::body::{Body as HttpBody, Frame, SizeHint};
use parking_lot::Mutex;
use plugfold_core::BoxError;
use plugfold_sandbox::{Bytes, Ops, Text, Thrown, hold, promise};
use rquickjs::{Ctx, Result, convert::List};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    net::{aborted, failure},
    opaque::{LARGEST, Opaque, Outcome, too_large},
};

pub(crate) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.sync("read", |ctx: Ctx<'js>, body: Opaque<Reader>| {
        promise(&ctx, async move { Ok(body.read().await?.map(Bytes::from)) })
    })?;
    ops.sync("readAll", |ctx: Ctx<'js>, body: Opaque<Reader>| promise(&ctx, async move { body.read_all().await }))?;
    ops.sync("cancel", |body: Opaque<Reader>| drop(body.take()))?;
    ops.pure("channel", channel)?;
    ops.sync("write", |ctx: Ctx<'js>, body: Opaque<Writer>, chunk: Bytes| {
        let sender = body.sender.lock().clone();
        promise(&ctx, async move {
            let Some(sender) = sender else { return Ok(false) };
            Ok(sender.send(chunk.0.into()).await.is_ok())
        })
    })?;
    ops.sync("end", |body: Opaque<Writer>, error: Option<Text>| body.end(error))?;
    ops.sync("closed", |ctx: Ctx<'js>, body: Opaque<Writer>| {
        let closed = body.closed.clone();
        unheld(promise(&ctx, async move {
            closed.cancelled().await;
            Ok(())
        }))
    })?;
    ops.pure("token", || Opaque::new(CancellationToken::new()))?;
    ops.sync("abort", |token: Opaque<CancellationToken>| token.cancel())?;
    ops.sync("abandoned", |ctx: Ctx<'js>, caller: Opaque<Caller>| {
        let served = caller.0.0.lock().take();
        unheld(promise(&ctx, async move { Ok(if let Some(served) = served { served.await.is_err() } else { false }) }))
    })
}

fn unheld(promise: Result<rquickjs::Promise<'_>>) -> Result<rquickjs::Promise<'_>> {
    promise.inspect(|promise| hold(promise, false))
}

/// A body that JavaScript reads.
pub(super) struct Reader {
    /// Locked only while polled, so that `take` never waits.
    body: Mutex<Option<Body>>,
    taken: CancellationToken,
}

impl Reader {
    pub(super) fn new(body: Body) -> Opaque<Self> {
        Opaque::new(Self { body: Mutex::new(Some(body)), taken: CancellationToken::new() })
    }

    /// Takes the rest away from JavaScript, whose reads then fail.
    pub(super) fn take(&self) -> Option<Body> {
        self.taken.cancel();
        self.body.lock().take()
    }

    async fn read(&self) -> Outcome<Option<bytes::Bytes>> {
        loop {
            let next = poll_fn(|context| {
                self.body.lock().as_mut().map_or(Poll::Pending, |body| Pin::new(body).poll_frame(context))
            });
            let Some(frame) = self.taken.run_until_cancelled(next).await.ok_or_else(aborted)? else { return Ok(None) };
            if let Some(chunk) =
                frame.map_err(|error| failure(&error))?.into_data().ok().filter(|chunk| !chunk.is_empty())
            {
                return Ok(Some(chunk));
            }
        }
    }

    async fn read_all(&self) -> Outcome<Bytes> {
        let mut all = Vec::new();
        while let Some(chunk) = self.read().await? {
            if all.len() + chunk.len() > LARGEST {
                return Err(too_large(LARGEST));
            }
            all.extend_from_slice(&chunk);
        }
        Ok(Bytes(all))
    }
}

/// A body that JavaScript writes.
struct Writer {
    sender: Mutex<Option<mpsc::Sender<bytes::Bytes>>>,
    ending: Mutex<Option<oneshot::Sender<Option<Text>>>>,
    closed: CancellationToken,
}

impl Writer {
    fn end(&self, error: Option<Text>) {
        if let Some(ending) = self.ending.lock().take() {
            _ = ending.send(error);
        }
        self.sender.lock().take();
        self.closed.cancel();
    }
}

/// A body whose writer goes without ending it, as when its plugin is unloaded, fails: it must not
/// look complete.
fn channel() -> List<(Opaque<Writer>, Opaque<Reader>)> {
    let ((sender, mut chunks), (ending, ended)) = (mpsc::channel(1), oneshot::channel::<Option<Text>>());
    let (closed, mut ended) = (CancellationToken::new(), Some(ended));
    let stream = futures_util::stream::poll_fn(move |context| {
        Poll::Ready(match ready!(chunks.poll_recv(context)) {
            Some(chunk) => Some(Ok(chunk)),
            None => match ended.take().map(|mut ended| ended.try_recv()) {
                Some(Ok(error)) => error.map(|error| Err(Thrown::new(error.0))),
                Some(Err(_)) => Some(Err(Thrown::new("the plugin stopped before it had sent the whole body"))),
                None => None,
            },
        })
    });
    let body = guarded(Body::from_stream(stream), closed.clone().drop_guard(), drop);
    List((
        Opaque::new(Writer { sender: Mutex::new(Some(sender)), ending: Mutex::new(Some(ending)), closed }),
        Reader::new(body),
    ))
}

/// Lets JavaScript learn whether Rust took the whole of its answer.
pub(super) struct Caller(Mutex<Option<oneshot::Receiver<()>>>);

/// Rust's side of a [`Caller`]. Dropping it abandons the request.
pub(super) struct Waiting(oneshot::Sender<()>);

impl Waiting {
    pub(super) fn new() -> (Self, Opaque<Caller>) {
        let (sender, receiver) = oneshot::channel();
        (Self(sender), Opaque::new(Caller(Mutex::new(Some(receiver)))))
    }

    /// Goes on waiting for as long as `body` is being read.
    pub(super) fn until_read(self, body: Body) -> Body {
        guarded(body, self, |waiting| _ = waiting.0.send(()))
    }
}

/// Keeps `guard` for as long as the body. It is passed to `complete` if all of the body is read.
pub(super) fn guarded<B, G>(body: B, guard: G, complete: fn(G)) -> Body
where
    B: HttpBody<Data = bytes::Bytes, Error: Into<BoxError>> + Send + 'static,
    G: Send + Unpin + 'static,
{
    Body::new(Guarded { body: Body::new(body), guard: Some(guard), complete })
}

struct Guarded<G> {
    body: Body,
    guard: Option<G>,
    complete: fn(G),
}

impl<G: Unpin> HttpBody for Guarded<G> {
    type Data = bytes::Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<std::result::Result<Frame<Self::Data>, Self::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if frame.is_none() {
            self.body = Body::empty();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<G> Drop for Guarded<G> {
    fn drop(&mut self) {
        if let Some(guard) = self.guard.take().filter(|_| self.body.is_end_stream()) {
            (self.complete)(guard);
        }
    }
}
