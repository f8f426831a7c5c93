//! Connections to datanodes: making them, keeping them, and remembering who failed.

use std::collections::{HashMap, VecDeque};
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use dfs_proto::wire::Datanode;
use dfs_proto::{NodeId, Result, error};
use parking_lot::Mutex;
use tokio::net::{TcpStream, UnixStream};
use tokio::time::Instant;

use super::{Buffers, Wire};
use crate::Config;

const KEPT_CONNECTIONS: usize = 128;
/// Well short of the time after which a datanode closes an idle connection.
const KEEP_FOR: Duration = Duration::from_secs(30);

/// A node is shunned for a multiple of the time that its failure wasted: a dead one, which the
/// namenode soon knows of, briefly, and a frozen one for long.
const SHUN_FACTOR: u32 = 10;
const SHORTEST_SHUN: Duration = Duration::from_secs(2);

/// The name of a datanode's abstract Unix socket, which only its own network namespace can see.
pub fn local_socket(node: &Datanode) -> String {
    format!("\0dfs-datanode-{}-{}", node.id, node.address)
}

/// Fails a step that takes longer than `limit`.
pub async fn within<T>(limit: Duration, step: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(limit, step).await;
    outcome.unwrap_or_else(|_| Err(error!(Unavailable, "no answer within {limit:.1?}")))
}

pub(crate) struct Peers {
    pub buffers: Buffers,
    short_circuit: bool,
    timeout: Duration,
    /// Oldest first.
    idle: Mutex<VecDeque<(NodeId, Instant, Wire)>>,
    shunned_until: Mutex<HashMap<NodeId, Instant>>,
}

impl Peers {
    pub fn new(config: &Config) -> Self {
        Self {
            buffers: Buffers::default(),
            short_circuit: config.short_circuit,
            timeout: config.datanode_timeout,
            idle: Mutex::default(),
            shunned_until: Mutex::default(),
        }
    }

    pub async fn connect(&self, node: &Datanode) -> Result<Wire> {
        while let Some(wire) = self.take_idle(node.id) {
            if wire.is_quiet() {
                return Ok(wire);
            }
        }
        let address = node.socket_address()?;
        // Anyone can take an abstract name, so that of a node on another host is never trusted.
        if self.short_circuit
            && is_this_host(address)
            && let Ok(stream) = UnixStream::connect(local_socket(node)).await
        {
            return Wire::unix(stream);
        }
        let connect =
            async { TcpStream::connect(address).await.map_err(|e| error!(Unavailable, "{e}")) };
        Wire::tcp(within(self.timeout, connect).await?)
    }

    fn take_idle(&self, node: NodeId) -> Option<Wire> {
        let mut idle = self.idle.lock();
        while idle.front().is_some_and(|(_, since, _)| since.elapsed() > KEEP_FOR) {
            idle.pop_front();
        }
        let newest = idle.iter().rposition(|(id, ..)| *id == node)?;
        idle.remove(newest).map(|(.., wire)| wire)
    }

    /// Keeps a connection whose operation has run to its end.
    pub fn keep(&self, node: NodeId, wire: Wire) {
        let mut idle = self.idle.lock();
        if idle.len() == KEPT_CONNECTIONS {
            idle.pop_front();
        }
        idle.push_back((node, Instant::now(), wire));
    }

    pub fn shun(&self, node: NodeId, wasted: Duration) {
        let period = SHORTEST_SHUN.max(wasted.min(self.timeout) * SHUN_FACTOR);
        self.shunned_until.lock().insert(node, Instant::now() + period);
    }

    pub fn shunned(&self) -> Vec<NodeId> {
        let mut shunned = self.shunned_until.lock();
        shunned.retain(|_, until| *until > Instant::now());
        shunned.keys().copied().collect()
    }

    /// The nodes in the namenode's order, but with those that failed lately at the end.
    pub fn best_first(&self, nodes: &[Datanode]) -> Vec<Datanode> {
        let shunned = self.shunned();
        let mut nodes = nodes.to_vec();
        nodes.sort_by_key(|node| shunned.contains(&node.id));
        nodes
    }
}

fn is_this_host(address: SocketAddr) -> bool {
    address.ip().is_loopback() || UdpSocket::bind((address.ip(), 0)).is_ok()
}
