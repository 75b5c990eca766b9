//! A socket that gives up on a peer that stops reading.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Sleep;

/// Fails a write that makes no progress for `longest_wait`. A write that does not block sets no timer.
pub(super) struct WriteTimeout<'a> {
    stream: Pin<&'a mut TcpStream>,
    longest_wait: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
    /// Once it is set, the peer seems to have no more to send.
    is_deaf: &'a AtomicBool,
}

type Written = Poll<io::Result<usize>>;

impl<'a> WriteTimeout<'a> {
    pub(super) fn new(
        stream: &'a mut TcpStream,
        longest_wait: Duration,
        is_deaf: &'a AtomicBool,
    ) -> Self {
        WriteTimeout { stream: Pin::new(stream), longest_wait, stalled: None, is_deaf }
    }

    fn watch(&mut self, written: Written, cx: &mut Context<'_>) -> Written {
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let timer =
            self.stalled.get_or_insert_with(|| Box::pin(tokio::time::sleep(self.longest_wait)));
        ready!(timer.as_mut().poll(cx));
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the client stopped reading")))
    }
}

impl AsyncRead for WriteTimeout<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.is_deaf.load(Ordering::Relaxed) {
            return Poll::Ready(Ok(()));
        }
        self.stream.as_mut().poll_read(cx, buffer)
    }
}

impl AsyncWrite for WriteTimeout<'_> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Written {
        let written = self.stream.as_mut().poll_write(cx, bytes);
        self.watch(written, cx)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Written {
        let written = self.stream.as_mut().poll_write_vectored(cx, slices);
        self.watch(written, cx)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_shutdown(cx)
    }
}
