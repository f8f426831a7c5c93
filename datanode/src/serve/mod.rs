//! Accepts connections of the block protocol, checks each request's token, and dispatches it.

mod checksum;
mod hadoop;
mod read;
mod relay;
mod transfer;
mod write;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dfs_client::transfer::{Wire, within};
use dfs_proto::hadoop::is_hadoop_rpc;
use dfs_proto::hdfs::{
    self, BaseHeader, BlockOpResponse, ClientReadStatus, Failure, OpBlockChecksum, OpReadBlock,
    OpTransferBlock, OpWriteBlock,
};
use dfs_proto::{Access, Error, ErrorKind, Result, bail, now_ms};
use futures::future::OptionFuture;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::sync::Semaphore;

use crate::node::Node;

/// Running out of descriptors must not turn into a busy loop.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

enum Connection {
    Tcp(TcpStream),
    Unix(UnixStream),
}

enum Request {
    Read(OpReadBlock),
    Write(OpWriteBlock),
    Checksum(OpBlockChecksum),
    Transfer(OpTransferBlock),
}

/// Why a connection takes no more requests.
enum Ending {
    /// The peer has yet to be told.
    Refused(Error),
    /// The peer has been told, and may still be sending.
    Told(Error),
    Broken(Error),
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

pub(crate) async fn accept(node: Arc<Node>, tcp: TcpListener, unix: Option<UnixListener>) {
    let places = Arc::new(Semaphore::new(node.config.max_connections));
    loop {
        let local = OptionFuture::from(unix.as_ref().map(UnixListener::accept));
        let accepted = tokio::select! {
            accepted = tcp.accept() => accepted.map(|(stream, _)| Connection::Tcp(stream)),
            Some(accepted) = local => accepted.map(|(stream, _)| Connection::Unix(stream)),
            () = node.stopping.cancelled() => return,
        };
        match (accepted, places.clone().try_acquire_owned()) {
            (Ok(connection), Ok(place)) => {
                let serving = serve(node.clone(), connection);
                node.tasks.spawn(async move {
                    if let Err(error) = serving.await {
                        tracing::debug!("a connection ends: {error}");
                    }
                    drop(place);
                });
            }
            (Ok(_), Err(_)) => tracing::debug!("a connection was closed: there are too many"),
            (Err(cause), _) => {
                tracing::warn!("accepting a connection: {cause}");
                node.rest(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// Hadoop RPC shares the port.
async fn serve(node: Arc<Node>, connection: Connection) -> Result<()> {
    let wire = match connection {
        Connection::Unix(stream) => Wire::unix(stream)?,
        Connection::Tcp(stream) => {
            let first_byte = within(node.config.peer_timeout, is_hadoop_rpc(&stream));
            if node.unless_stopping(first_byte).await? {
                let calls = dfs_proto::hadoop::serve(stream, &node.config.hdfs_allow, &*node);
                return node.unless_stopping(calls).await;
            }
            Wire::tcp(stream)?
        }
    };
    converse(node, wire).await;
    Ok(())
}

async fn converse(node: Arc<Node>, mut wire: Wire) {
    // A peer that has shown no token yet may not hold its place for long.
    let mut patience = node.config.peer_timeout;
    let ending = loop {
        let request = match node.unless_stopping(within(patience, next_request(&mut wire))).await {
            Ok(request) => request,
            Err(gone) if gone.kind() == ErrorKind::Unavailable => return,
            Err(error) => break Ending::Refused(error),
        };
        node.transfers.fetch_add(1, Relaxed);
        let outcome = answer(&node, &mut wire, request).await;
        node.transfers.fetch_sub(1, Relaxed);
        match outcome {
            Ok(()) => patience = node.config.idle_timeout,
            Err(ending) => break ending,
        }
    };
    let (Ending::Refused(error) | Ending::Told(error) | Ending::Broken(error)) = &ending;
    tracing::debug!("a connection ends: {error}");
    let farewell = async {
        match ending {
            Ending::Broken(_) => return Ok(()),
            Ending::Told(_) => {}
            Ending::Refused(error) => {
                wire.outgoing.send(&BlockOpResponse::from(Failure::from(error))).await?;
            }
        }
        // Closing with bytes unread would reset the connection, and could lose the reason.
        wire.hang_up().await
    };
    node.unless_stopping(within(node.config.peer_timeout, farewell)).await.ok();
}

async fn next_request(Wire { incoming, .. }: &mut Wire) -> Result<Request> {
    // Stock clients follow a read with a status. A request starts with a zero; that never does.
    if incoming.peek().await? != 0 {
        incoming.receive::<ClientReadStatus>().await?;
    }
    let version = u16::from_be_bytes(incoming.read_array().await?);
    if version != hdfs::TRANSFER_VERSION {
        bail!(
            Unsupported,
            "the block protocol is version {}, not {version}",
            hdfs::TRANSFER_VERSION
        );
    }
    Ok(match incoming.read_array().await? {
        [hdfs::OP_READ_BLOCK] => Request::Read(incoming.receive().await?),
        [hdfs::OP_WRITE_BLOCK] => Request::Write(incoming.receive().await?),
        [hdfs::OP_BLOCK_CHECKSUM] => Request::Checksum(incoming.receive().await?),
        [hdfs::OP_TRANSFER_BLOCK] => Request::Transfer(incoming.receive().await?),
        [op] => bail!(Unsupported, "operation {op} of the block protocol is not supported"),
    })
}

async fn answer(node: &Node, wire: &mut Wire, request: Request) -> Result<(), Ending> {
    let (header, access) = match &request {
        Request::Read(op) => (&op.header.base, Access::Read),
        Request::Checksum(op) => (&op.header, Access::Read),
        Request::Write(op) => (&op.header.base, Access::Write),
        Request::Transfer(op) => (&op.header.base, Access::Write),
    };
    admit(node, header, access).await?;
    let response = match request {
        Request::Read(op) => return read::read_block(node, wire, op).await,
        Request::Write(op) => return write::write_block(node, wire, op).await,
        Request::Checksum(op) => checksum::block_checksum(node, op).await?,
        Request::Transfer(op) => transfer::transfer_block(node, op).await?,
    };
    to_client(node, wire.outgoing.send(&response)).await
}

async fn admit(node: &Node, header: &BaseHeader, access: Access) -> Result<()> {
    if let Some(meant) = header.node.filter(|meant| *meant != node.me.id) {
        bail!(Unavailable, "another datanode than {meant} now listens at {}", node.me.address);
    }
    let key = node.unless_stopping(within(node.config.peer_timeout, node.accepted())).await?;
    key.check(&header.token(), header.block().id, access, now_ms())
}

/// Bounds a step that waits for the client.
async fn to_client(node: &Node, step: impl Future<Output = Result<()>>) -> Result<(), Ending> {
    node.unless_stopping(within(node.config.idle_timeout, step)).await.map_err(Ending::Broken)
}
