//! The rate limit on orders that move or read whole replicas.

use std::collections::BTreeMap;

use dfs_proto::NodeId;
use dfs_proto::limits::MIB;

/// A node takes part in no further order of a kind once it has reached either of these.
const MAX_ORDERS_PER_NODE: usize = 64;
const MAX_BYTES_PER_NODE: u64 = 256 * MIB;

/// The running orders of one kind, and their bytes, on each node.
#[derive(Default)]
pub(super) struct Load(BTreeMap<NodeId, (usize, u64)>);

impl Load {
    pub fn has_room(&self, node: NodeId) -> bool {
        let (orders, bytes) = self.0.get(&node).copied().unwrap_or_default();
        orders < MAX_ORDERS_PER_NODE && bytes < MAX_BYTES_PER_NODE
    }

    pub fn add(&mut self, node: NodeId, order_bytes: u64) {
        let (orders, bytes) = self.0.entry(node).or_default();
        (*orders, *bytes) = (*orders + 1, *bytes + order_bytes);
    }

    pub fn remove(&mut self, node: NodeId, order_bytes: u64) {
        let (orders, bytes) = self.0.entry(node).or_default();
        (*orders, *bytes) = (*orders - 1, *bytes - order_bytes);
    }
}
