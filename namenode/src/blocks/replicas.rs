//! Where the replicas are.
//!
//! A replica that matches its committed block costs one 12-byte key in a B-tree, which never pauses to
//! grow. Only the rest (open, stale or corrupt) keep their whole report.

use std::collections::{BTreeMap, BTreeSet};

use dfs_proto::wire::{Replica, ReplicaState};
use dfs_proto::{BlockId, NodeId};

use super::{BlockManager, SessionId};
use crate::stored::BlockRecord;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(4))]
struct Location {
    block: BlockId,
    session: SessionId,
}

/// What a node has said of a replica that is not verified.
#[derive(Clone)]
pub(super) struct Claim {
    pub session: SessionId,
    pub replica: Replica,
    /// It matches its block, but a reader or its node has found fault with it.
    pub accused: bool,
}

#[derive(Default)]
pub(super) struct Replicas {
    verified: BTreeSet<Location>,
    claims: BTreeMap<BlockId, Vec<Claim>>,
}

/// The nodes with verified replicas of one block.
#[derive(Default)]
pub(super) struct Holders {
    pub live: Vec<NodeId>,
    /// Down, but within the grace period.
    pub away: Vec<NodeId>,
}

impl BlockRecord {
    /// What a sound replica of this committed block reports.
    pub(super) fn as_replica(&self) -> Replica {
        let digest = Some(self.digest.clone());
        Replica { block: self.block, state: ReplicaState::Finished.into(), digest }
    }
}

impl Replicas {
    /// Every verified replica from this block on, retired or not, in order of block.
    pub fn verified_from(&self, block: BlockId) -> impl Iterator<Item = (BlockId, SessionId)> {
        let first = Location { block, session: SessionId(0) };
        self.verified.range(first..).map(|location| (location.block, location.session))
    }

    pub fn verified(&self, id: BlockId) -> impl Iterator<Item = SessionId> {
        self.verified_from(id)
            .take_while(move |(block, _)| *block == id)
            .map(|(_, session)| session)
    }

    pub fn claims(&self, id: BlockId) -> &[Claim] {
        self.claims.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn claimed_blocks(&self) -> impl Iterator<Item = BlockId> {
        self.claims.keys().copied()
    }

    pub fn add_claim(&mut self, claim: Claim) {
        self.claims.entry(claim.replica.block.id).or_default().push(claim);
    }

    pub fn take_claims(&mut self, id: BlockId) -> Vec<Claim> {
        self.claims.remove(&id).unwrap_or_default()
    }

    pub fn drop_claims_of(&mut self, session: SessionId) {
        self.claims.retain(|_, claims| {
            claims.retain(|claim| claim.session != session);
            !claims.is_empty()
        });
    }
}

impl BlockManager {
    pub(super) fn add_verified(&mut self, block: BlockId, session: SessionId) {
        if self.replicas.verified.insert(Location { block, session })
            && let Some(node) = self.nodes.connected(session)
        {
            node.verified_replicas += 1;
        }
    }

    pub(super) fn remove_verified(&mut self, block: BlockId, session: SessionId) {
        self.proofs.forget(block, session);
        if self.replicas.verified.remove(&Location { block, session })
            && let Some(node) = self.nodes.connected(session)
        {
            node.verified_replicas -= 1;
        }
    }

    /// Forgets whatever any session of this node has said of the block.
    pub(super) fn forget_replica(&mut self, id: BlockId, node: NodeId) {
        let is_its = |session: SessionId| self.nodes.owner_id(session) == Some(node);
        if let Some(claims) = self.replicas.claims.get_mut(&id) {
            claims.retain(|claim| !is_its(claim.session));
            if claims.is_empty() {
                self.replicas.claims.remove(&id);
            }
        }
        let verified = self.replicas.verified(id).find(|session| is_its(*session));
        if let Some(session) = verified {
            self.remove_verified(id, session);
        }
    }

    pub(super) fn holders(&self, id: BlockId) -> Holders {
        let mut holders = Holders::default();
        for session in self.replicas.verified(id) {
            match self.nodes.owner(session) {
                Some(node) if node.vouches_for(session) => holders.live.push(node.id()),
                Some(node) => holders.away.push(node.id()),
                None => {}
            }
        }
        holders
    }

    /// The claims of the nodes that are up.
    pub(super) fn live_claims(&self, id: BlockId) -> impl Iterator<Item = (NodeId, &Claim)> {
        self.replicas.claims(id).iter().filter_map(|claim| {
            let node = self.nodes.owner(claim.session)?;
            node.vouches_for(claim.session).then_some((node.id(), claim))
        })
    }

    /// The live nodes whose replica is current, but for a complaint of corruption.
    pub(super) fn accused_holders(&self, id: BlockId) -> Vec<NodeId> {
        self.live_claims(id).filter(|(_, claim)| claim.accused).map(|(node, _)| node).collect()
    }
}
