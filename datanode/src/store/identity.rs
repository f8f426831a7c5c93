//! The file in each storage folder that says which node, and which cluster, it belongs to.

use std::path::{Path, PathBuf};

use dfs_proto::{Block, BlockId, ClusterId, NodeId, Result, Stamp, bail, durable, random_u64};
use serde::{Deserialize, Serialize};

/// The version of the folder as a whole.
const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub node: NodeId,
    /// Absent until a namenode has accepted the node.
    pub cluster: Option<ClusterId>,
    /// With the replicas that are stored, these give the highest that ever were.
    pub highest_block: BlockId,
    pub highest_stamp: Stamp,
}

fn path(dir: &Path) -> PathBuf {
    dir.join("datanode.json")
}

impl Identity {
    pub(super) fn generate() -> Self {
        let node = NodeId(random_u64());
        Self { node, cluster: None, highest_block: BlockId(0), highest_stamp: Stamp(0) }
    }

    pub(super) fn load(dir: &Path) -> Result<Option<Self>> {
        durable::load_json(&path(dir), VERSION)
    }

    pub(super) fn save(&self, dir: &Path) -> Result<()> {
        durable::save_json(&path(dir), VERSION, self)
    }

    /// Takes in what another folder of the same node says.
    pub(super) fn merge(&mut self, other: Self, dir: &Path) -> Result<()> {
        let clusters = self.cluster.zip(other.cluster);
        if self.node != other.node || clusters.is_some_and(|(ours, theirs)| ours != theirs) {
            let dir = dir.display();
            bail!(InvalidInput, "{dir} belongs to another datanode than the folders before it");
        }
        self.cluster = self.cluster.or(other.cluster);
        self.note(Block { id: other.highest_block, stamp: other.highest_stamp, length: 0 });
        Ok(())
    }

    pub(super) fn note(&mut self, block: Block) {
        self.highest_block = self.highest_block.max(block.id);
        self.highest_stamp = self.highest_stamp.max(block.stamp);
    }

    pub(super) fn covers(&self, block: Block) -> bool {
        block.id <= self.highest_block && block.stamp <= self.highest_stamp
    }
}
