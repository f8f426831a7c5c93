//! Compares what should exist with what does: copies what is short, and trims what is extra or bad.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use dfs_proto::wire::{Replica, ReplicaState};
use dfs_proto::{BlockId, InodeId, NodeId, Result};

use super::copies::Start;
use super::{BlockManager, Effect};
use crate::namespace::Namespace;
use crate::stored::{BlockRecord, Commit, Operation};

/// These bound the work of one tick.
const SURVEY_REPLICAS: usize = 50_000;
const SURVEY_LOOKUPS: usize = 1000;
const REPAIRS_PER_QUEUE: usize = 500;

const FIRST_BLOCK: BlockId = BlockId(i64::MIN);

#[derive(Default)]
pub(super) struct Repair {
    /// Blocks with at most one live replica, others that are short, and those that need tidying.
    queues: [Queue; 3],
    /// Some block is in no queue because only a node's arrival can help it.
    parked: bool,
    survey: Option<Survey>,
    survey_wanted: bool,
    /// Files whose layout has changed, and the offset up to which they have been reviewed.
    files: BTreeMap<InodeId, u64>,
}

#[derive(Default)]
struct Queue {
    blocks: BTreeSet<BlockId>,
    /// Each tick goes on from here, so blocks that must wait do not starve the rest.
    cursor: Option<BlockId>,
}

/// A pass over all replicas that drops those of retired sessions.
struct Survey {
    next: BlockId,
    /// Look at every block, not only those that lose a replica.
    thorough: bool,
}

impl Repair {
    pub fn request_survey(&mut self) {
        self.survey_wanted = true;
    }

    pub fn review_file(&mut self, file: InodeId) {
        self.files.insert(file, 0);
    }

    pub fn is_surveying(&self) -> bool {
        self.survey.is_some() || !self.files.is_empty()
    }
}

impl BlockManager {
    pub(super) fn consider_id(&mut self, id: BlockId, namespace: &Namespace) -> Result<()> {
        namespace.block(id)?.map_or(Ok(()), |record| self.consider(&record, namespace))
    }

    /// Queues a committed block if anything is amiss with it.
    pub(super) fn consider(&mut self, record: &BlockRecord, namespace: &Namespace) -> Result<()> {
        if self.starting {
            self.repair.parked = true;
            self.repair.request_survey();
            return Ok(());
        }
        if record.open.is_some() {
            return Ok(());
        }
        let id = record.block.id;
        let wanted = namespace.known_inode(record.inode)?.wanted_replicas();
        let holders = self.holders(id);
        let live = holders.live.len();
        let unverified = !self.replicas.claims(id).is_empty();
        self.repair.parked |= !holders.away.is_empty();
        if live < wanted && self.nodes.up().nth(live).is_none() {
            self.repair.parked = true;
        } else if live != wanted || unverified {
            let urgency = if live >= wanted { 2 } else { usize::from(live > 1) };
            self.repair.queues[urgency].blocks.insert(id);
        }
        Ok(())
    }

    pub(super) fn survey(&mut self, namespace: &Namespace) -> Result<()> {
        self.review_files(namespace)?;
        if self.repair.survey.is_none() && std::mem::take(&mut self.repair.survey_wanted) {
            let thorough = std::mem::take(&mut self.repair.parked);
            self.repair.survey = Some(Survey { next: FIRST_BLOCK, thorough });
            self.repair.queues[2].blocks.extend(self.replicas.claimed_blocks());
        }
        let Some(Survey { next, thorough }) = self.repair.survey.take() else { return Ok(()) };
        let (mut blocks, mut retired, mut previous) = (Vec::new(), Vec::new(), None);
        for (seen, (id, session)) in self.replicas.verified_from(next).enumerate() {
            if previous.replace(id) != Some(id)
                && (seen >= SURVEY_REPLICAS || blocks.len() >= SURVEY_LOOKUPS)
            {
                self.repair.survey = Some(Survey { next: id, thorough });
                break;
            }
            let is_retired = self.nodes.owner_id(session).is_none();
            retired.extend(is_retired.then_some((id, session)));
            if (thorough || is_retired) && blocks.last() != Some(&id) {
                blocks.push(id);
            }
        }
        retired.into_iter().for_each(|(id, session)| self.remove_verified(id, session));
        blocks.into_iter().try_for_each(|id| self.consider_id(id, namespace))
    }

    fn review_files(&mut self, namespace: &Namespace) -> Result<()> {
        let mut budget = SURVEY_LOOKUPS;
        while budget > 0
            && let Some((id, offset)) = self.repair.files.pop_first()
        {
            let file = namespace.live_inode(id)?;
            let blocks =
                file.map_or(Ok(Vec::new()), |file| namespace.blocks(&file, offset, budget))?;
            if let Some((start, last)) = blocks.last().filter(|_| blocks.len() == budget) {
                self.repair.files.insert(id, start + last.block.length);
            }
            budget -= blocks.len().max(1);
            blocks.iter().try_for_each(|(_, record)| self.consider(record, namespace))?;
        }
        Ok(())
    }

    pub(super) fn repair_some(&mut self, namespace: &Namespace) -> Result<()> {
        for urgency in 0..self.repair.queues.len() {
            let queue = &mut self.repair.queues[urgency];
            let start = queue.cursor.map_or(Bound::Unbounded, Bound::Excluded);
            let due = queue.blocks.range((start, Bound::Unbounded));
            let wrapped = queue.blocks.iter().take_while(|id| Some(**id) <= queue.cursor);
            let ids: Vec<_> = due.chain(wrapped).take(REPAIRS_PER_QUEUE).copied().collect();
            queue.cursor = ids.last().copied();
            for id in ids {
                if self.repair_block(id, namespace)? {
                    self.repair.queues[urgency].blocks.remove(&id);
                }
            }
        }
        Ok(())
    }

    /// Returns whether all is done that can be until something else happens to the block.
    pub(super) fn repair_block(&mut self, id: BlockId, namespace: &Namespace) -> Result<bool> {
        let Some(record) = namespace.block(id)?.filter(|record| record.open.is_none()) else {
            return Ok(true);
        };
        let wanted = namespace.known_inode(record.inode)?.wanted_replicas();
        let holders = self.holders(id);
        self.repair.parked |= !holders.away.is_empty();
        let suspect = holders.live.is_empty();
        let (mut later_forms, mut obstacles) = (Vec::new(), Vec::new());
        for (node, claim) in self.live_claims(id) {
            let (known, found) = (record.block, claim.replica.block);
            if (found.stamp, found.length) <= (known.stamp, known.length) {
                continue;
            }
            // A datanode lets no copy replace a replica that is ahead of it.
            obstacles.push((node, found));
            // Written by the history that a restore has cut off.
            if namespace.predates_restore(known.stamp.0)
                && (found.stamp == known.stamp || !namespace.has_issued(found.stamp.0)?)
            {
                later_forms.push(claim.replica.clone());
            }
        }
        if !suspect {
            obstacles.into_iter().for_each(|(node, block)| self.remove_replica(node, block, true));
        } else if holders.away.is_empty() {
            self.adopt_latest(later_forms);
        }
        if holders.live.len() >= wanted {
            return Ok(self.trim(&record, &holders.live, wanted));
        }
        if holders.live.len() + holders.away.len() + self.copies.targets(id).count() >= wanted {
            return Ok(true);
        }
        let sources = if suspect { self.accused_holders(id) } else { holders.live };
        if sources.is_empty() {
            self.repair.parked = true;
            return Ok(true);
        }
        if suspect && self.copies.targets(id).next().is_some() {
            return Ok(true);
        }
        let start = self.start_copy(record.block, &record.digest, &sources, suspect);
        self.repair.parked |= start == Start::NoNode;
        Ok(start == Start::NoNode)
    }

    /// A file that grew after the restored backup keeps its newer last block rather than none.
    fn adopt_latest(&mut self, forms: Vec<Replica>) {
        let finished = forms.into_iter().filter(|replica| {
            replica.state() == ReplicaState::Finished && replica.block.length > 0
        });
        if let Some(Replica { block, digest: Some(digest), .. }) =
            finished.max_by_key(|replica| (replica.block.stamp, replica.block.length))
        {
            self.effects.push(Effect::Propose(Operation::Adopt(Commit { block, digest })));
        }
    }

    /// Removes what is bad or extra from a block once enough live replicas have been read back.
    fn trim(&mut self, record: &BlockRecord, live: &[NodeId], wanted: usize) -> bool {
        let id = record.block.id;
        if live.len() == wanted && self.live_claims(id).next().is_none() {
            return true;
        }
        // A node that has just registered may still be carrying out a removal from its last session.
        let is_settled = |node: &NodeId| {
            let registered_ms = self.nodes.get(*node).and_then(|node| node.registered_ms);
            registered_ms.is_some_and(|since| self.has_passed(since, self.timings.heartbeat * 3))
        };
        if !live.iter().all(is_settled) {
            return false;
        }
        let Some(extras) = self.proven_extras(record, live, wanted) else { return false };
        // A bad replica that a copy is about to replace is left to that copy.
        let bad =
            Vec::from_iter(self.live_claims(id).map(|(node, claim)| (node, claim.replica.block)));
        let targets = Vec::from_iter(self.copies.targets(id));
        for (node, block) in bad.into_iter().filter(|(node, _)| !targets.contains(node)) {
            self.remove_replica(node, block, false);
        }
        for node in extras {
            self.remove_replica(node, record.block, false);
        }
        true
    }
}
