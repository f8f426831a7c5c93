//! Has the replicas that a trim will keep read back first: a report cannot show unseen rot.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dfs_proto::wire::{Verified, Verify, order::Order};
use dfs_proto::{BlockId, NodeId, Result};

use super::load::Load;
use super::{BlockManager, SessionId};
use crate::config::millis;
use crate::namespace::Namespace;
use crate::stored::BlockRecord;

/// How long a failed reading is held against a replica.
const FAILURE_HEARTBEATS: u32 = 10;

#[derive(Default)]
pub(super) struct Proofs {
    readings: BTreeMap<(BlockId, SessionId), Reading>,
    /// Apart from that of copies, so that a long trim never holds up a write or a repair.
    load: Load,
}

struct Reading {
    node: NodeId,
    ticket: u64,
    bytes: u64,
    /// A reading serves one trim, so another replication needs a fresh one.
    wanted: usize,
    deadline_ms: u64,
    standing: Standing,
}

/// The best replica to keep comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Passed,
    Running,
    Unread,
    Failed,
}

impl Proofs {
    pub fn forget(&mut self, id: BlockId, session: SessionId) {
        self.settle(id, session, Standing::Unread);
        self.readings.remove(&(id, session));
    }

    /// Ends a reading, if it is running.
    fn settle(&mut self, id: BlockId, session: SessionId, to: Standing) -> Option<&mut Reading> {
        let reading = self.readings.get_mut(&(id, session));
        let reading = reading.filter(|reading| reading.standing == Standing::Running)?;
        self.load.remove(reading.node, reading.bytes);
        reading.standing = to;
        Some(reading)
    }
}

impl BlockManager {
    /// The live replicas beyond the `wanted` ones, once those have all just been read back.
    pub(super) fn proven_extras(
        &mut self,
        record: &BlockRecord,
        live: &[NodeId],
        wanted: usize,
    ) -> Option<Vec<NodeId>> {
        let id = record.block.id;
        let nodes = live.iter().filter_map(|node| self.nodes.get(*node));
        let mut ranked = Vec::from_iter(nodes.map(|node| {
            let reading = self.proofs.readings.get(&(id, node.session));
            let reading = reading.filter(|reading| reading.wanted == wanted);
            let standing = reading.map_or(Standing::Unread, |reading| reading.standing);
            let fullness = (Reverse(node.storage.free_bytes >> 30), node.verified_replicas);
            (standing, fullness, node.id(), node.session)
        }));
        ranked.sort_unstable();
        let (kept, extra) = ranked.split_at_checked(wanted)?;
        if kept.iter().all(|(standing, ..)| *standing == Standing::Passed) {
            ranked.iter().for_each(|(.., session)| self.proofs.forget(id, *session));
            return Some(extra.iter().map(|(_, _, node, _)| *node).collect());
        }
        let unread = || kept.iter().filter(|(standing, ..)| *standing == Standing::Unread);
        // All together, or the first proof could grow old while the last waits for its turn.
        if unread().all(|(_, _, node, _)| self.proofs.load.has_room(*node)) {
            for &(_, _, node, session) in unread() {
                self.proofs.forget(id, session);
                self.proofs.load.add(node, record.block.length);
                let reading = Reading {
                    node,
                    ticket: self.order_reading(node, record),
                    bytes: record.block.length,
                    wanted,
                    deadline_ms: self.now_ms + millis(self.timings.order),
                    standing: Standing::Running,
                };
                self.proofs.readings.insert((id, session), reading);
            }
        }
        None
    }

    /// Returns the ticket.
    pub(super) fn order_reading(&mut self, node: NodeId, record: &BlockRecord) -> u64 {
        let (block, digest, ticket) = (record.block, record.digest.clone(), self.random.u64(..));
        self.order(node, Order::Verify(Verify { block, digest, ticket }));
        ticket
    }

    pub(super) fn take_verified_answer(
        &mut self,
        session: SessionId,
        Verified { id, ticket }: Verified,
        namespace: &Namespace,
    ) -> Result<()> {
        let reading = self.proofs.readings.get(&(id, session));
        if reading.is_some_and(|reading| reading.ticket == ticket)
            && self.proofs.settle(id, session, Standing::Passed).is_some()
            && self.admit_change().is_ok()
        {
            // At once, while the proof is fresh: the block's turn in its queue may be far off.
            self.repair_block(id, namespace)?;
        }
        Ok(())
    }

    pub(super) fn reading_failed(&mut self, id: BlockId, session: SessionId) {
        if let Some(reading) = self.proofs.settle(id, session, Standing::Failed) {
            reading.deadline_ms = self.now_ms + millis(self.timings.heartbeat * FAILURE_HEARTBEATS);
        }
    }

    pub(super) fn expire_proofs(&mut self) {
        let over = self.proofs.readings.iter().filter(|((_, session), reading)| {
            reading.deadline_ms <= self.now_ms
                || !self.nodes.owner(*session).is_some_and(|node| node.vouches_for(*session))
        });
        for (id, session) in Vec::from_iter(over.map(|(key, _)| *key)) {
            self.proofs.forget(id, session);
        }
    }
}
