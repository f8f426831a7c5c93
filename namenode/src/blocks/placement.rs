//! Chooses the nodes for new replicas.
//!
//! Nodes take turns. One that is fuller or busier than the rest sits out some rounds.

use dfs_proto::limits::MIB;
use dfs_proto::wire::Placement;
use dfs_proto::{NodeId, Result, bail};

use super::BlockManager;
use super::nodes::Node;

/// Most blocks are far smaller than their limit, so a node with this much is not yet full.
const LEAST_FREE_BYTES: u64 = MIB;
const MAX_ROUNDS_OUT: u64 = 8;
const TRANSFERS_PER_ROUND_OUT: u64 = 16;

impl BlockManager {
    /// The fewest replicas on which a write may be acknowledged just now.
    pub fn minimum_replicas(&self, wanted: usize) -> usize {
        self.nodes.up().take(wanted.min(2)).count().max(1)
    }

    /// A pipeline for a new block. It is shorter than wanted if nodes are few.
    pub(super) fn place(
        &mut self,
        wanted: usize,
        block_size: u64,
        placement: &Placement,
    ) -> Result<Vec<NodeId>> {
        let minimum = self.minimum_replicas(wanted);
        let mut pipeline = self.pick(wanted, minimum, block_size, placement, &[]);
        if pipeline.len() < minimum {
            let up = self.nodes.up().count();
            if up == 0 {
                bail!(Unavailable, "no datanode is running; start them with `dfs cluster start`");
            }
            bail!(
                NoSpace,
                "the cluster is full: {} of {up} datanodes have room, and a write needs {minimum}; \
                 delete files with `dfs rm -skipTrash`, or add datanodes",
                pipeline.len()
            );
        }
        let fixed = usize::from(pipeline.first().copied() == placement.near);
        self.random.shuffle(&mut pipeline[fixed..]);
        Ok(pipeline)
    }

    /// Up to `wanted` nodes that are not `taken`. Avoided ones are used only to reach `minimum`.
    pub(super) fn pick(
        &mut self,
        wanted: usize,
        minimum: usize,
        block_size: u64,
        placement: &Placement,
        taken: &[NodeId],
    ) -> Vec<NodeId> {
        let has_room = |node: &Node| node.storage.free_bytes >= block_size.min(LEAST_FREE_BYTES);
        let mut ranked: Vec<_> = (self.nodes.up())
            .filter(|node| has_room(node) && !taken.contains(&node.id()))
            .map(|node| {
                let avoided = placement.avoid.contains(&node.id());
                let cramped = node.storage.free_bytes < block_size;
                (avoided, cramped, placement.near != Some(node.id()), node.turn, node.id())
            })
            .collect();
        if wanted < ranked.len() {
            ranked.select_nth_unstable(wanted);
            ranked.truncate(wanted);
        }
        ranked.sort_unstable();
        let welcome = ranked.iter().filter(|(avoided, ..)| !avoided).count();
        let picked: Vec<_> = ranked.iter().take(welcome.max(minimum)).map(|(.., id)| *id).collect();
        self.take_turns(&picked);
        picked
    }

    pub(super) fn take_turns(&mut self, picked: &[NodeId]) {
        let (mut round, mut most_free, mut least_busy) = (0, 0, u32::MAX);
        for node in self.nodes.up() {
            round += 1;
            most_free = most_free.max(node.storage.free_bytes);
            least_busy = least_busy.min(node.transfers);
        }
        for id in picked {
            self.nodes.last_turn += 1;
            let turn = self.nodes.last_turn;
            if let Some(node) = self.nodes.get_mut(*id) {
                let fuller = (most_free / node.storage.free_bytes.max(1)).saturating_sub(1);
                let busier =
                    u64::from(node.transfers.saturating_sub(least_busy)) / TRANSFERS_PER_ROUND_OUT;
                node.turn = turn + fuller.saturating_add(busier).min(MAX_ROUNDS_OUT) * round;
            }
        }
    }
}
