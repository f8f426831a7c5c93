//! Starts and stops a datanode, and holds what its parts share.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use dfs_client::Client;
use dfs_client::transfer::local_socket;
use dfs_proto::wire::Datanode;
use dfs_proto::{BlockKey, Context, Error, NodeId, Result, bail, error, rpc};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::{SetOnce, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::reports::Reports;
use crate::store::{Store, blocking};
use crate::{Config, serve, session, upkeep};

const STOP_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Node {
    pub config: Config,
    pub me: Datanode,
    pub store: Arc<Store>,
    /// Forwards and fetches blocks.
    pub client: Client,
    /// Absent until a namenode has accepted this node; until then it serves and changes nothing.
    pub key: watch::Sender<Option<BlockKey>>,
    pub transfers: AtomicU32,
    pub stopping: CancellationToken,
    /// Each ends soon after `stopping` fires, and never in the middle of a change to the disk.
    pub tasks: TaskTracker,
    failure: SetOnce<Error>,
}

impl Node {
    /// Stops the node for good.
    pub fn fail(&self, error: Error) {
        self.failure.set(error.context(format!("datanode {}", self.me.name))).ok();
        self.stopping.cancel();
    }

    /// Gives up a step that is safe to drop, when the node stops.
    pub async fn unless_stopping<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.stopping.run_until_cancelled(step).await;
        outcome.unwrap_or_else(|| Err(error!(Unavailable, "the datanode is stopping")))
    }

    /// Waits, and says whether the node is still running.
    pub async fn rest(&self, period: Duration) -> bool {
        self.stopping.run_until_cancelled(tokio::time::sleep(period)).await.is_some()
    }

    pub async fn accepted(&self) -> Result<BlockKey> {
        let mut key = self.key.subscribe();
        let key = key.wait_for(Option::is_some).await.ok().and_then(|key| key.clone());
        key.ok_or_else(|| error!(Unavailable, "the datanode is stopping"))
    }
}

/// A running datanode. Dropping the handle stops it, without waiting.
pub struct Handle {
    node: Arc<Node>,
    stopped: JoinHandle<()>,
    _stop: DropGuard,
}

/// Opens the folders and serves on the listener. The namenodes need not be up yet.
pub async fn start(config: Config, listener: TcpListener) -> Result<Handle> {
    let address = config.address.map_or_else(|| listener.local_addr(), Ok)?;
    if address.ip().is_unspecified() {
        bail!(
            InvalidInput,
            "nobody can reach a datanode at {address}; name its address with --advertise"
        );
    }
    let mut peers = dfs_client::Config::new(config.namenodes.clone(), config.credential.clone());
    (peers.short_circuit, peers.datanode_timeout) = (config.short_circuit, config.peer_timeout);
    let client = Client::new(peers)?;
    let connect = |address: &String| rpc::connect(address, &config.credential);
    let namenodes: Vec<_> = config.namenodes.iter().map(connect).collect::<Result<_>>()?;

    let (settings, reports) =
        (config.clone(), Reports::new(namenodes.len(), config.report_timeout));
    let (store, locks) = blocking(move || Store::open(&settings, reports)).await?;
    let me = Datanode {
        id: store.identity().node,
        name: config.name.clone(),
        address: address.to_string(),
        rack: config.rack.clone(),
    };
    let local = config.short_circuit.then(|| UnixListener::bind(local_socket(&me))).transpose();
    let local = local.context(|| format!("the Unix socket of datanode {}", me.name))?;

    let node = Arc::new(Node {
        config,
        me,
        store,
        client,
        key: watch::Sender::new(None),
        transfers: 0.into(),
        stopping: CancellationToken::new(),
        tasks: TaskTracker::new(),
        failure: SetOnce::new(),
    });
    node.tasks.spawn(serve::accept(node.clone(), listener, local));
    node.tasks.spawn(upkeep::run(node.clone()));
    for (index, namenode) in namenodes.into_iter().enumerate() {
        node.tasks.spawn(session::keep_attending(node.clone(), index, namenode));
    }
    node.tasks.close();
    let tasks = node.tasks.clone();
    let stopped = tokio::spawn(async move {
        tasks.wait().await;
        drop(locks);
    });
    Ok(Handle { _stop: node.stopping.clone().drop_guard(), node, stopped })
}

impl Handle {
    pub fn node_id(&self) -> NodeId {
        self.node.me.id
    }

    /// Returns when the node's sockets and folders are free.
    pub async fn stop(self) -> Result<()> {
        self.node.stopping.cancel();
        let stopped = tokio::time::timeout(STOP_TIMEOUT, self.stopped).await;
        Ok(stopped.map_err(|_| error!(Io, "a disk of datanode {} hangs", self.node.me.name))??)
    }

    /// Returns when the node has stopped by itself: a namenode refused it, or its last disk failed.
    pub async fn failed(&self) -> Error {
        self.node.failure.wait().await.clone()
    }
}
