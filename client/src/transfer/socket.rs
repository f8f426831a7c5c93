//! A TCP or Unix socket, on which system calls are made when it is ready for them.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use dfs_proto::{Result, error};
use tokio::io::Interest;
use tokio::net::{TcpStream, UnixStream};

pub(super) enum Socket {
    Tcp(TcpStream),
    Unix(UnixStream),
}

impl Socket {
    /// Repeats the call, whenever the socket is ready, until it no longer finds that it would block.
    pub async fn when_ready<T>(
        &self,
        interest: Interest,
        mut call: impl FnMut(BorrowedFd<'_>) -> rustix::io::Result<T>,
    ) -> Result<T> {
        let call = || call(self.as_fd()).map_err(io::Error::from);
        let outcome = match self {
            Self::Tcp(stream) => stream.async_io(interest, call).await,
            Self::Unix(stream) => stream.async_io(interest, call).await,
        };
        outcome.map_err(|cause| error!(Unavailable, "{cause}"))
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Tcp(stream) => stream.as_fd(),
            Self::Unix(stream) => stream.as_fd(),
        }
    }
}
