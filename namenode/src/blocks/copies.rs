//! Orders to copy and to remove replicas: their rate limits, and what becomes of them.

use std::collections::BTreeMap;

use bytes::Bytes;
use dfs_proto::limits::REPORT_REPLICAS;
use dfs_proto::wire::{Fetch, LocatedBlock, Remove, Replica, ReplicaState, order::Order};
use dfs_proto::{Block, BlockId, NodeId, Result, Stamp};

use super::load::Load;
use super::nodes::Node;
use super::{BlockManager, SessionId};
use crate::config::millis;
use crate::namespace::Namespace;

const REMOVAL_ORDERS_PER_TICK: usize = 5;

#[derive(Default)]
pub(super) struct Copies {
    /// By block and target.
    running: BTreeMap<(BlockId, NodeId), Transfer>,
    /// The copies, and their bytes, that each node sends or receives.
    load: Load,
    /// Replicas of live blocks that were ordered removed and are not yet reported gone.
    removals: BTreeMap<(BlockId, NodeId), Removal>,
}

struct Transfer {
    session: SessionId,
    source: NodeId,
    bytes: u64,
    deadline_ms: u64,
    /// How long a failure holds the copy's place, so that it is not tried again in a tight loop.
    pause_ms: u64,
}

struct Removal {
    session: SessionId,
    stamp: Stamp,
    ordered_ms: u64,
}

#[derive(PartialEq)]
pub(super) enum Start {
    Started,
    /// A node could take the copy once other orders are done.
    Busy,
    NoSpace,
    NoNode,
}

fn of_block<T>(map: &BTreeMap<(BlockId, NodeId), T>, id: BlockId) -> impl Iterator<Item = NodeId> {
    map.range((id, NodeId(0))..=(id, NodeId(u64::MAX))).map(|((_, node), _)| *node)
}

impl Copies {
    pub fn targets(&self, id: BlockId) -> impl Iterator<Item = NodeId> {
        of_block(&self.running, id)
    }

    /// The nodes on which an order may yet replace or remove the block.
    pub fn unsettled(&self, id: BlockId) -> impl Iterator<Item = NodeId> {
        self.targets(id).chain(of_block(&self.removals, id))
    }

    fn has_room(&self, node: NodeId) -> bool {
        self.load.has_room(node)
    }

    pub fn end(&mut self, id: BlockId, target: NodeId) {
        if let Some(transfer) = self.running.remove(&(id, target)) {
            for node in [target, transfer.source] {
                self.load.remove(node, transfer.bytes);
            }
        }
    }

    /// Whether a removal in flight will undo what this report says. Any other report settles it.
    pub fn is_doomed(&mut self, node: NodeId, session: SessionId, replica: &Replica) -> bool {
        let key = (replica.block.id, node);
        let doomed = self.removals.get(&key).is_some_and(|removal| {
            removal.session == session
                && replica.state() != ReplicaState::Gone
                && replica.block.stamp <= removal.stamp
        });
        if !doomed {
            self.removals.remove(&key);
        }
        doomed
    }
}

impl BlockManager {
    /// Has one more node fetch the block: one with no replica if possible, else one with a bad one.
    ///
    /// `suspect` sources have been called corrupt; the digest decides, and they may be targets too.
    pub(super) fn start_copy(
        &mut self,
        block: Block,
        digest: &Bytes,
        sources: &[NodeId],
        suspect: bool,
    ) -> Start {
        let id = block.id;
        let keeps = |node: NodeId| sources.contains(&node) && !(suspect && sources.len() > 1);
        let mut targets: Vec<&Node> =
            self.nodes.up().filter(|node| node.reported && !keeps(node.id())).collect();
        if targets.is_empty() {
            return Start::NoNode;
        }
        targets.retain(|node| node.storage.free_bytes >= block.length);
        if targets.is_empty() {
            return Start::NoSpace;
        }
        let unsettled: Vec<_> = self.copies.unsettled(id).collect();
        let claimants: Vec<_> = self.live_claims(id).map(|(node, _)| node).collect();
        let target = targets
            .into_iter()
            .filter(|node| self.copies.has_room(node.id()) && !unsettled.contains(&node.id()))
            .min_by_key(|node| (claimants.contains(&node.id()), node.turn));
        let Some((target, session)) = target.map(|node| (node.id(), node.session)) else {
            return Start::Busy;
        };
        let mut sources: Vec<_> = sources.iter().copied().filter(|node| *node != target).collect();
        self.random.shuffle(&mut sources);
        sources.sort_by_key(|node| !self.copies.has_room(*node));
        let Some(&source) = sources.first().filter(|node| self.copies.has_room(**node)) else {
            return Start::Busy;
        };
        for node in [target, source] {
            self.copies.load.add(node, block.length);
        }
        let deadline_ms = self.now_ms + millis(self.timings.order);
        let pause_ms = millis(if suspect { self.timings.order } else { self.timings.heartbeat });
        let transfer = Transfer { session, source, bytes: block.length, deadline_ms, pause_ms };
        self.copies.running.insert((id, target), transfer);
        self.take_turns(&[target]);
        let source =
            LocatedBlock { block, nodes: self.addresses(&sources), ..LocatedBlock::default() };
        self.order(target, Order::Fetch(Fetch { source, digest: digest.clone() }));
        Start::Started
    }

    pub(super) fn copy_failed(&mut self, id: BlockId, target: NodeId) {
        if let Some(transfer) = self.copies.running.get_mut(&(id, target)) {
            transfer.deadline_ms = self.now_ms + transfer.pause_ms;
        }
    }

    /// Removes one replica of a live block. From now on it does not count.
    pub(super) fn remove_replica(&mut self, id: NodeId, block: Block, set_aside: bool) {
        self.forget_replica(block.id, id);
        if let Some(node) = self.nodes.get_mut(id) {
            let removal =
                Removal { session: node.session, stamp: block.stamp, ordered_ms: self.now_ms };
            self.copies.removals.insert((block.id, id), removal);
            if set_aside { &mut node.to_set_aside } else { &mut node.to_delete }.push(block);
        }
    }

    pub(super) fn expire_orders(&mut self, namespace: &Namespace) -> Result<()> {
        let is_over = |transfer: &Transfer| {
            let target = self.nodes.owner(transfer.session);
            transfer.deadline_ms <= self.now_ms
                || !target.is_some_and(|node| node.vouches_for(transfer.session))
        };
        let over = self.copies.running.iter().filter(|(_, transfer)| is_over(transfer));
        for (id, target) in Vec::from_iter(over.map(|(key, _)| *key)) {
            self.copies.end(id, target);
            self.consider_id(id, namespace)?;
        }
        let mut overdue = Vec::new();
        self.copies.removals.retain(|_, removal| {
            if self.now_ms - removal.ordered_ms >= millis(self.timings.order) {
                overdue.push(removal.session);
            }
            self.nodes.connected(removal.session).is_some()
        });
        overdue.into_iter().for_each(|session| self.end_session(session));
        Ok(())
    }

    pub(super) fn send_removals(&mut self) {
        let mut orders = Vec::new();
        for node in self.nodes.iter_mut().filter(|node| node.is_up()) {
            let id = node.id();
            let mut drain = |list: &mut Vec<Block>, order: fn(Remove) -> Order| {
                let sent = list.split_off(
                    list.len().saturating_sub(REMOVAL_ORDERS_PER_TICK * REPORT_REPLICAS),
                );
                if list.is_empty() {
                    list.shrink_to_fit();
                }
                orders.extend(
                    sent.chunks(REPORT_REPLICAS)
                        .map(|blocks| (id, order(Remove { blocks: blocks.into() }))),
                );
            };
            drain(&mut node.to_delete, Order::Delete);
            drain(&mut node.to_set_aside, Order::SetAside);
        }
        orders.into_iter().for_each(|(node, order)| self.order(node, order));
    }
}
