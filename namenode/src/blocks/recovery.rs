//! Brings the replicas of a block that has no writer to one length: freeze, finish, commit.
//!
//! Every byte that a writer saw acknowledged is on every node of the recorded pipeline, and all replicas
//! with a current stamp are prefixes of the same bytes. So the longest of them keeps every synced byte,
//! even if another has rotted. It is copied before the commit if it stands alone.

use std::collections::BTreeMap;

use bytes::Bytes;
use dfs_proto::wire::{Finish, Freeze, Frozen, Replica, ReplicaState, order::Order};
use dfs_proto::{Block, BlockId, NodeId, Result, Stamp};

use super::copies::Start;
use super::nodes::Presence;
use super::{BlockManager, Effect, SessionId};
use crate::namespace::Namespace;
use crate::stored::{BlockRecord, Commit, Construction, Operation};

pub(super) struct Recovery {
    stamp: Stamp,
    /// When the present phase began.
    since_ms: u64,
    phase: Phase,
}

enum Phase {
    Freezing { asked: BTreeMap<NodeId, (SessionId, u64)>, answers: BTreeMap<NodeId, Replica> },
    Finishing { block: Block, nodes: Vec<NodeId> },
    Proposed,
}

enum Step {
    Wait,
    Finish(Block, Vec<NodeId>),
    Commit(Block, Bytes),
    /// The lease watch then starts another attempt, with a new stamp.
    GiveUp,
}

impl BlockManager {
    pub(super) fn begin_recovery(&mut self, id: BlockId, namespace: &Namespace) -> Result<()> {
        if let Some(open) = namespace.block(id)?.and_then(|record| record.open) {
            let phase = Phase::Freezing { asked: BTreeMap::new(), answers: BTreeMap::new() };
            self.recoveries
                .insert(id, Recovery { stamp: open.promised, since_ms: self.now_ms, phase });
        }
        self.advance_recovery(id, namespace)
    }

    /// Whether a recovery has asked, and found no replica that it could use.
    pub(super) fn is_stalled(&self, id: BlockId) -> bool {
        self.recoveries.get(&id).is_some_and(|recovery| {
            matches!(recovery.phase, Phase::Freezing { .. })
                && self.has_passed(recovery.since_ms, self.timings.recovery_step)
        })
    }

    pub(super) fn take_frozen(
        &mut self,
        node: NodeId,
        frozen: Frozen,
        namespace: &Namespace,
    ) -> Result<()> {
        if let Some(Recovery { stamp, phase: Phase::Freezing { answers, .. }, .. }) =
            self.recoveries.get_mut(&frozen.id)
            && *stamp == frozen.recovery
        {
            answers.insert(node, frozen.replica);
        }
        self.advance_recovery(frozen.id, namespace)
    }

    pub(super) fn advance_recovery(&mut self, id: BlockId, namespace: &Namespace) -> Result<()> {
        if self.starting || self.behind.is_some() {
            return Ok(());
        }
        let Some(mut recovery) = self.recoveries.remove(&id) else { return Ok(()) };
        let Some(BlockRecord { block, inode, open: Some(open), .. }) = namespace.block(id)? else {
            return Ok(());
        };
        let since_ms = recovery.since_ms;
        let step = match &mut recovery.phase {
            Phase::Freezing { asked, answers } => {
                let pending = self.freeze(id, &open, asked, answers);
                if pending && !self.has_passed(since_ms, self.timings.recovery_step) {
                    Step::Wait
                } else {
                    self.choose_length(block, &open, answers, since_ms)
                }
            }
            Phase::Finishing { block, nodes } => {
                let wanted = namespace.known_inode(inode)?.wanted_replicas();
                self.await_finish(*block, nodes, wanted, since_ms)
            }
            Phase::Proposed if self.has_passed(since_ms, self.timings.recovery_step) => {
                Step::GiveUp
            }
            Phase::Proposed => Step::Wait,
        };
        match step {
            Step::Wait => {}
            Step::Finish(block, nodes) => {
                nodes.iter().for_each(|node| self.order(*node, Order::Finish(Finish { block })));
                (recovery.phase, recovery.since_ms) =
                    (Phase::Finishing { block, nodes }, self.now_ms);
            }
            Step::Commit(block, digest) => {
                self.effects.push(Effect::Propose(Operation::Recovered(Commit { block, digest })));
                (recovery.phase, recovery.since_ms) = (Phase::Proposed, self.now_ms);
            }
            Step::GiveUp => return Ok(()),
        }
        self.recoveries.insert(id, recovery);
        Ok(())
    }

    /// Asks every live node that may hold the block. Returns whether an answer is outstanding.
    fn freeze(
        &mut self,
        id: BlockId,
        open: &Construction,
        asked: &mut BTreeMap<NodeId, (SessionId, u64)>,
        answers: &BTreeMap<NodeId, Replica>,
    ) -> bool {
        let mut nodes = open.pipeline.clone();
        nodes.extend(self.live_claims(id).map(|(node, _)| node));
        nodes.retain(|node| self.nodes.is_up(*node) && !answers.contains_key(node));
        for &node in &nodes {
            let session = self.nodes.get(node).map(|node| node.session).unwrap_or_default();
            let is_fresh = |(asked_in, asked_ms): &(SessionId, u64)| {
                *asked_in == session && !self.has_passed(*asked_ms, self.timings.recovery_step)
            };
            if !asked.get(&node).is_some_and(is_fresh) {
                asked.insert(node, (session, self.now_ms));
                self.order(node, Order::Freeze(Freeze { id, recovery: open.promised }));
            }
        }
        !nodes.is_empty()
    }

    fn choose_length(
        &self,
        known: Block,
        open: &Construction,
        answers: &BTreeMap<NodeId, Replica>,
        since_ms: u64,
    ) -> Step {
        let is_sound = |replica: &Replica| {
            matches!(replica.state(), ReplicaState::Finished | ReplicaState::Unfinished)
        };
        let suffices = |replica: &Replica| {
            replica.block.stamp >= known.stamp && replica.block.length >= open.committed_length
        };
        // A corrupt replica answers with the length of its sound start, which is the last resort.
        let is_desperate = open.committed_length > 0
            && open.pipeline.iter().all(|node| answers.contains_key(node))
            && !answers.values().any(|replica| is_sound(replica) && suffices(replica));
        let current = answers.iter().filter(|(_, replica)| {
            (is_sound(replica) && replica.block.stamp >= known.stamp)
                || (is_desperate && suffices(replica))
        });
        let lengths: Vec<_> =
            current.map(|(node, replica)| (*node, replica.block.length)).collect();
        let longest = |members_only: bool| {
            let counted =
                lengths.iter().filter(|(node, _)| !members_only || open.pipeline.contains(node));
            counted.map(|(_, length)| *length).max()
        };
        let silent: Vec<_> =
            open.pipeline.iter().filter(|node| !answers.contains_key(node)).collect();
        let is_hopeless = |node: &&NodeId| match self.nodes.get(**node).map(|node| node.presence) {
            Some(Presence::Up) => {
                self.has_passed(since_ms, self.timings.repair_grace.max(self.timings.recovery_step))
            }
            Some(Presence::Silent | Presence::Away) => false,
            Some(Presence::Lost) | None => true,
        };
        let length = match longest(!open.truncating) {
            Some(length) if length >= known.length.max(1) => length,
            _ if silent.is_empty() => longest(false).unwrap_or(0),
            // Fewer bytes than the writer vouched for are accepted only on a pipeline node's word.
            best if silent.len() < open.pipeline.len()
                && silent.iter().all(is_hopeless)
                && (known.length == 0
                    || best.is_some_and(|length| length >= open.committed_length.max(1))) =>
            {
                longest(false).unwrap_or(0)
            }
            _ => return Step::Wait,
        };
        let block = |length| Block { stamp: open.promised, length, ..known };
        if length < open.committed_length {
            // Closing now would lose synced bytes for good, and a node that has them may yet return.
            return if self.has_passed(since_ms, self.timings.order) {
                Step::GiveUp
            } else {
                Step::Wait
            };
        }
        if length == 0 {
            return Step::Commit(block(0), Bytes::new());
        }
        let length = if open.truncating { open.committed_length } else { length };
        let fits = |found: u64| found == length || (open.truncating && found > length);
        Step::Finish(
            block(length),
            lengths.iter().filter(|(_, found)| fits(*found)).map(|(node, _)| *node).collect(),
        )
    }

    fn await_finish(
        &mut self,
        block: Block,
        nodes: &[NodeId],
        wanted: usize,
        since_ms: u64,
    ) -> Step {
        let agreement = self.agreement(block).filter(|agreement| !agreement.live.is_empty());
        let is_done = |node: &NodeId| {
            agreement.as_ref().is_some_and(|agreement| agreement.live.contains(node))
        };
        if nodes.iter().any(|node| self.nodes.is_up(*node) && !is_done(node))
            && !self.has_passed(since_ms, self.timings.recovery_step)
        {
            return Step::Wait;
        }
        let Some(agreement) = agreement else { return Step::GiveUp };
        if agreement.durable < self.minimum_replicas(wanted)
            && !self.has_passed(since_ms, self.timings.recovery_step * 3)
            && matches!(self.reinforce(block, &agreement), Start::Started | Start::Busy)
        {
            return Step::Wait;
        }
        Step::Commit(block, agreement.digest)
    }
}
