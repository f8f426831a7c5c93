//! Decides when an open block is durable enough to commit, and with which digest.

use bytes::Bytes;
use dfs_proto::wire::ReplicaState;
use dfs_proto::{Block, NodeId, Result, bail};

use super::BlockManager;
use super::copies::Start;

/// The largest group of nodes that hold a block finished, with the same digest.
pub(super) struct Agreement {
    pub digest: Bytes,
    /// A node that has just gone down still has its durable replica.
    pub durable: usize,
    pub live: Vec<NodeId>,
    pub dissenters: usize,
}

impl BlockManager {
    pub(super) fn agreement(&self, block: Block) -> Option<Agreement> {
        let finished = || {
            self.replicas.claims(block.id).iter().filter_map(move |claim| {
                let replica = &claim.replica;
                let matches = replica.block == block && replica.state() == ReplicaState::Finished;
                let digest =
                    replica.digest.as_ref().filter(|digest| matches && !digest.is_empty())?;
                Some((digest, claim.session))
            })
        };
        let holding = |digest| finished().filter(move |(other, _)| *other == digest);
        let (digest, _) = finished().max_by_key(|(digest, _)| holding(*digest).count())?;
        let durable = holding(digest).count();
        let live = holding(digest).filter_map(|(_, session)| {
            self.nodes.owner(session).filter(|node| node.vouches_for(session)).map(|node| node.id())
        });
        let dissenters = finished().count() - durable;
        Some(Agreement { digest: digest.clone(), durable, live: live.collect(), dissenters })
    }

    /// Copies a finished block that is on too few nodes. `Busy` while that is under way.
    pub(super) fn reinforce(&mut self, block: Block, agreement: &Agreement) -> Start {
        if agreement.live.is_empty() || self.copies.targets(block.id).next().is_some() {
            return Start::Busy;
        }
        self.start_copy(block, &agreement.digest, &agreement.live, false)
    }

    /// The digest to commit. Once the caller is `overdue`, missing copies are made, not awaited.
    pub(super) fn durable_digest(
        &mut self,
        block: Block,
        wanted: usize,
        overdue: bool,
    ) -> Result<Bytes> {
        let minimum = self.minimum_replicas(wanted);
        let Some(agreement) = self.agreement(block) else {
            bail!(
                Unavailable,
                "no datanode has reported {block} finished with {} bytes",
                block.length
            );
        };
        if agreement.durable >= minimum && agreement.durable > agreement.dissenters {
            return Ok(agreement.digest);
        }
        if overdue && !self.awaits_reports() {
            if agreement.dissenters > 0 {
                bail!(
                    Corrupt,
                    "the datanodes disagree on the content of {block}; write the file again"
                );
            }
            if self.reinforce(block, &agreement) == Start::NoSpace {
                bail!(
                    NoSpace,
                    "the cluster is full: no datanode has room for a second copy of {block}"
                );
            }
        }
        bail!(
            Unavailable,
            "{block} is durable on {} datanodes, and needs {minimum}",
            agreement.durable
        )
    }
}
