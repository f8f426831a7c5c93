//! tokio's `AsyncWrite` over a [`FileWriter`].

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use dfs_proto::{Error, Result, error};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::io::AsyncWrite;

use super::FileWriter;
use crate::transfer::PACKET_BYTES;

impl FileWriter {
    /// An [`AsyncWrite`] whose `flush` flushes the file, and whose `shutdown` closes it.
    pub fn into_async_write(self) -> AsyncWriter {
        AsyncWriter { state: State::Idle(Box::new(self)), flushed: false }
    }
}

/// See [`FileWriter::into_async_write`]. A write's error comes out of the next call.
pub struct AsyncWriter {
    state: State,
    /// Nothing has been written since the last flush began.
    flushed: bool,
}

enum State {
    Idle(Box<FileWriter>),
    Busy(BoxFuture<'static, Result<State>>),
    Closed,
    Failed(Error),
}

impl AsyncWriter {
    /// Finishes the step that is under way.
    fn poll_settled(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if let State::Busy(step) = &mut self.state {
            self.state = ready!(step.poll_unpin(context)).unwrap_or_else(State::Failed);
        }
        match &self.state {
            State::Failed(error) => Poll::Ready(Err(error.clone())),
            _ => Poll::Ready(Ok(())),
        }
    }

    /// Starts a step, unless the file is closed, and says whether it did.
    fn start<F>(&mut self, step: impl FnOnce(Box<FileWriter>) -> F) -> bool
    where
        F: Future<Output = Result<State>> + Send + 'static,
    {
        if let State::Idle(writer) = std::mem::replace(&mut self.state, State::Closed) {
            self.state = State::Busy(step(writer).boxed());
        }
        matches!(self.state, State::Busy(_))
    }
}

impl AsyncWrite for AsyncWriter {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_settled(context))?;
        let count = bytes.len().min(PACKET_BYTES);
        let bytes = Bytes::copy_from_slice(&bytes[..count]);
        let started = self.start(|mut writer| async move {
            writer.write_bytes(bytes).await.map(|()| State::Idle(writer))
        });
        self.flushed = false;
        Poll::Ready(if started { Ok(count) } else { Err(error!(Io, "the file is closed").into()) })
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_settled(context))?;
        if !std::mem::replace(&mut self.flushed, true) {
            self.start(|mut writer| async { writer.flush().await.map(|()| State::Idle(writer)) });
        }
        self.poll_settled(context).map_err(Into::into)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_settled(context))?;
        self.start(|writer| async { writer.close().await.map(|_| State::Closed) });
        self.poll_settled(context).map_err(Into::into)
    }
}
