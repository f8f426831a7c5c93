//! Answers readers and fsck: where a block can be read, and how healthy it is.

use dfs_proto::wire::{BlockAtRisk, CheckTotals, Datanode, LocatedBlock, ReplicaState};
use dfs_proto::{NodeId, Result, bail};

use super::BlockManager;
use crate::stored::BlockRecord;

impl BlockManager {
    pub fn addresses(&self, ids: &[NodeId]) -> Vec<Datanode> {
        ids.iter().filter_map(|id| self.nodes.get(*id)).map(|node| node.datanode.clone()).collect()
    }

    pub fn live(&self) -> impl Iterator<Item = &Datanode> {
        self.nodes.up().map(|node| &node.datanode)
    }

    /// Live nodes come first, led by `near`. A missing block has none. The token is left empty.
    pub fn locate(
        &mut self,
        offset: u64,
        record: &BlockRecord,
        near: Option<NodeId>,
    ) -> Result<LocatedBlock> {
        let block = record.block;
        let (mut nodes, mut last_resort): (Vec<_>, Vec<_>) = match &record.open {
            Some(open) => open.pipeline.iter().partition(|node| self.nodes.is_up(**node)),
            None => {
                let holders = self.holders(block.id);
                (holders.live, holders.away)
            }
        };
        if nodes.is_empty() {
            if self.awaits_reports() {
                bail!(Unavailable, "the datanodes have yet to report {block}");
            }
            // Checksums protect the reader, and the part that it wants may be sound.
            last_resort.extend(self.accused_holders(block.id));
        }
        self.random.shuffle(&mut nodes);
        nodes.sort_by_key(|node| Some(*node) != near);
        nodes.extend(last_resort);
        let growing = record.open.as_ref().is_some_and(|open| !open.truncating);
        Ok(LocatedBlock {
            block,
            offset,
            nodes: self.addresses(&nodes),
            growing,
            ..LocatedBlock::default()
        })
    }

    /// Adds a block to the totals, and describes it if it is at risk. The path is left empty.
    pub fn check(
        &self,
        record: &BlockRecord,
        wanted: usize,
        totals: &mut CheckTotals,
    ) -> Option<BlockAtRisk> {
        let block = record.block;
        totals.blocks += 1;
        let (live, corrupt, action) = if let Some(open) = &record.open {
            let live = open.pipeline.iter().filter(|node| self.nodes.is_up(**node)).count();
            totals.live_replicas += live as u64;
            if live > 0 && !self.is_stalled(block.id) {
                return None;
            }
            totals.missing_blocks += u64::from(block.length > 0);
            (0, 0, "the file is open, and waits for a datanode that holds its last block to return")
        } else {
            let holders = self.holders(block.id);
            let live = holders.live.len();
            let corrupt = self.live_claims(block.id).filter(|(_, claim)| {
                claim.replica.state() == ReplicaState::CorruptReplica
                    || claim.replica.block == block
            });
            let corrupt = corrupt.count();
            totals.live_replicas += live as u64;
            totals.corrupt_replicas += corrupt as u64;
            totals.missing_blocks += u64::from(live == 0);
            totals.under_replicated_blocks += u64::from((1..wanted).contains(&live));
            totals.over_replicated_blocks += u64::from(live > wanted);
            totals.missing_replicas += wanted.saturating_sub(live) as u64;
            if live >= wanted && corrupt == 0 {
                return None;
            }
            (live, corrupt, self.action(record, wanted, &holders.live, holders.away.len()))
        };
        Some(BlockAtRisk {
            path: String::new(),
            block,
            wanted_replicas: wanted as u32,
            live_replicas: live as u32,
            corrupt_replicas: corrupt as u32,
            action: action.into(),
        })
    }

    fn action(
        &self,
        record: &BlockRecord,
        wanted: usize,
        live: &[NodeId],
        away: usize,
    ) -> &'static str {
        let id = record.block.id;
        let mut others = self.nodes.up().filter(|node| !live.contains(&node.id())).peekable();
        if self.behind.is_some() {
            "nothing, while the namenode is behind its datanodes"
        } else if live.len() >= wanted {
            "removing the corrupt replica"
        } else if live.is_empty() && away == 0 && !self.replicas.claims(id).is_empty() {
            "keeping its damaged or stale replicas; no sound one is known"
        } else if live.is_empty() {
            "waiting for a datanode that holds it to return"
        } else if self.copies.targets(id).next().is_some() {
            "being copied"
        } else if live.len() + away >= wanted {
            "waiting for a datanode that has just gone; it will be copied if that stays away"
        } else if others.peek().is_none() {
            "waiting for another datanode to join"
        } else if others.all(|node| node.storage.free_bytes < record.block.length) {
            "waiting for free space on another datanode"
        } else {
            "queued to be copied"
        }
    }
}
