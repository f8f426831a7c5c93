//! What every server process does: log, listen, and stop on a signal.

use std::io::{self, IoSlice, IoSliceMut, IsTerminal};
use std::mem::MaybeUninit;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use dfs_proto::{Context, Result, bail, error};
use rustix::net::{self, RecvAncillaryMessage, RecvFlags, SendAncillaryMessage, SendFlags};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// In place of an address: take the next socket that the parent process sent with [`hand_over`].
pub const INHERITED: &str = "inherited";

const DEFAULT_LOG_FILTER: &str = "info,openraft=warn,sled=warn";
const BACKLOG_CONNECTIONS: u32 = 4096;

/// Sends logs to stderr. `DFS_LOG` filters them, as in `DFS_LOG=info,dfs_namenode=debug`.
pub fn init_logging() {
    let filter = std::env::var("DFS_LOG").unwrap_or_else(|_| DEFAULT_LOG_FILTER.into());
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(filter))
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        // Reporting a failed write would panic, and a full disk must not stop a server that way.
        .log_internal_errors(false)
        .init();
}

/// Ends at the first SIGTERM or SIGINT after this call. Call it inside a tokio runtime.
pub fn shutdown_signal() -> impl Future<Output = ()> + Send {
    let [mut terminate, mut interrupt] = [SignalKind::terminate(), SignalKind::interrupt()]
        .map(|kind| signal(kind).expect("these two signals can always be caught"));
    async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

/// Listens on `host:port`, or on an [`INHERITED`] socket.
pub async fn listen(address: &str) -> Result<TcpListener> {
    let listener = if address == INHERITED { inherit() } else { bind(address).await };
    listener.context(|| format!("cannot listen on {address}"))
}

/// Where others reach a listener: at `host:port`, at a host and the listener's port, or directly.
pub async fn advertised(address: Option<&str>, listener: &TcpListener) -> Result<SocketAddr> {
    let own = listener.local_addr()?;
    let Some(address) = address else { return Ok(own) };
    let resolved = match address.parse::<IpAddr>() {
        Ok(ip) => Ok(SocketAddr::new(ip, own.port())),
        Err(_) if address.contains(':') => resolve(address).await,
        Err(_) => resolve(&format!("{address}:{}", own.port())).await,
    };
    resolved.context(|| format!("cannot advertise {address}"))
}

async fn resolve(address: &str) -> Result<SocketAddr> {
    let address = tokio::net::lookup_host(address).await?.next();
    address.ok_or_else(|| error!(InvalidInput, "the host has no address"))
}

async fn bind(address: &str) -> Result<TcpListener> {
    let address = resolve(address).await?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket.listen(BACKLOG_CONNECTIONS)?)
}

/// Sends a listener to the child whose stdin is the other end of `channel`. The port is never
/// free in between, so nobody else can take it, and early callers wait rather than fail.
pub fn hand_over(channel: &UnixStream, listener: &TcpListener) -> Result<()> {
    let sockets = [listener.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = net::SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&sockets));
    net::sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

fn inherit() -> Result<TcpListener> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = net::RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC;
    net::recvmsg(io::stdin(), &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    if let Some(RecvAncillaryMessage::ScmRights(mut sockets)) = control.drain().next()
        && let Some(socket) = sockets.next()
    {
        return Ok(TcpListener::from_std(socket.into())?);
    }
    bail!(InvalidInput, "the parent process sent no socket")
}
