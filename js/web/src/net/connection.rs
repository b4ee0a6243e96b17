//! A two-way byte stream that JavaScript reads and writes at the same time.

use std::{
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll},
};

use parking_lot::Mutex;
use plugfold_sandbox::{Bytes, Thrown};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::sync::CancellationToken;

use super::failure;
use crate::opaque::{Opaque, Outcome};

/// The most that one read gives.
pub(super) const CHUNK: usize = 64 << 10;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + 'static> Stream for T {}

pub(crate) struct Connection {
    /// Locked only while polled, so that `close` and `take` never wait.
    stream: Mutex<Option<Pin<Box<dyn Stream>>>>,
    closed: CancellationToken,
}

impl Connection {
    pub(crate) fn new(stream: impl Stream) -> Opaque<Self> {
        Opaque::new(Self { stream: Mutex::new(Some(Box::pin(stream))), closed: CancellationToken::new() })
    }

    /// Hands the stream to a protocol. For JavaScript the connection is then closed.
    pub(crate) fn take(&self) -> Outcome<Pin<Box<dyn Stream>>> {
        self.closed.cancel();
        self.stream.lock().take().ok_or_else(closed)
    }

    pub(super) fn close(&self) {
        _ = self.take();
    }

    /// Gives `None` at the end, and once closed.
    pub(super) async fn read(&self) -> Outcome<Option<Bytes>> {
        let mut bytes = Vec::with_capacity(CHUNK);
        let read = self.poll(|stream, context| {
            let mut buffer = ReadBuf::uninit(bytes.spare_capacity_mut());
            stream.poll_read(context, &mut buffer).map_ok(|()| buffer.filled().to_vec())
        });
        match read.await {
            Some(Ok(chunk)) if !chunk.is_empty() => Ok(Some(Bytes(chunk))),
            // Many peers end TLS by closing the socket, which Node accepts too.
            Some(Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => Err(failure(&error)),
            _ => Ok(None),
        }
    }

    pub(super) async fn write(&self, mut data: &[u8]) -> Outcome<()> {
        while !data.is_empty() {
            data = &data[settled(self.poll(|stream, context| stream.poll_write(context, data)).await)?..];
        }
        settled(self.poll(|stream, context| stream.poll_flush(context)).await)
    }

    /// A peer that has already left needs no notice.
    pub(super) async fn shutdown(&self) -> Outcome<()> {
        self.poll(|stream, context| stream.poll_shutdown(context)).await;
        Ok(())
    }

    async fn poll<T>(&self, mut step: impl FnMut(Pin<&mut dyn Stream>, &mut Context<'_>) -> Poll<T>) -> Option<T> {
        let ready = poll_fn(|context| {
            self.stream.lock().as_mut().map_or(Poll::Pending, |stream| step(stream.as_mut(), context))
        });
        self.closed.run_until_cancelled(ready).await
    }
}

fn settled<T>(step: Option<io::Result<T>>) -> Outcome<T> {
    step.ok_or_else(closed)?.map_err(|error| failure(&error))
}

fn closed() -> Thrown {
    Thrown::new("Socket is closed").code("ERR_SOCKET_CLOSED")
}
