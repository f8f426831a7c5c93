//! The table of datanodes and their sessions.
//!
//! Replicas are filed under the session that reported them. Retiring a session disowns all of them in
//! one step, and a late message from an old session is easy to tell.

use std::collections::BTreeMap;

use dfs_proto::wire::{Datanode, Storage};
use dfs_proto::{Block, NodeId};

use crate::stored::NodeRecord;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub(super) u32);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Presence {
    Up,
    /// Its session is open, but it has stopped speaking.
    Silent,
    /// Its session has ended. Its replicas still count until the grace period is over.
    Away,
    #[default]
    Lost,
}

#[derive(Default)]
pub(super) struct Node {
    pub datanode: Datanode,
    pub presence: Presence,
    pub session: SessionId,
    /// Their replicas count as away until the present session's report is complete.
    pub earlier: Vec<SessionId>,
    pub registered_ms: Option<u64>,
    pub heard_ms: u64,
    pub down_ms: u64,
    pub last_report_ms: u64,
    pub last_sequence: Option<u64>,
    /// The present session has reported every replica.
    pub reported: bool,
    /// Safe mode waits for its report.
    pub awaited: bool,
    pub storage: Storage,
    pub transfers: u32,
    pub verified_replicas: u64,
    /// The node with the lowest gets the next block.
    pub turn: u64,
    pub to_delete: Vec<Block>,
    pub to_set_aside: Vec<Block>,
}

impl Node {
    pub fn id(&self) -> NodeId {
        self.datanode.id
    }

    pub fn is_up(&self) -> bool {
        self.presence == Presence::Up
    }

    pub fn is_connected(&self) -> bool {
        matches!(self.presence, Presence::Up | Presence::Silent)
    }

    /// Whether a replica that this session reported can be relied on now.
    pub fn vouches_for(&self, session: SessionId) -> bool {
        self.is_up() && self.session == session
    }
}

#[derive(Default)]
pub(super) struct Nodes {
    by_id: BTreeMap<NodeId, Node>,
    /// Sessions that are not retired.
    owners: BTreeMap<SessionId, NodeId>,
    last_session: u32,
    pub last_turn: u64,
}

impl Nodes {
    pub fn new(records: Vec<NodeRecord>) -> Self {
        let node = |NodeRecord { node: datanode, expected, .. }| {
            let presence = if expected { Presence::Away } else { Presence::Lost };
            (datanode.id, Node { datanode, presence, awaited: expected, ..Node::default() })
        };
        Self { by_id: records.into_iter().map(node).collect(), ..Self::default() }
    }

    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.by_id.get(&id)
    }

    pub fn get_mut(&mut self, id: NodeId) -> Option<&mut Node> {
        self.by_id.get_mut(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.by_id.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        self.by_id.values_mut()
    }

    pub fn up(&self) -> impl Iterator<Item = &Node> {
        self.iter().filter(|node| node.is_up())
    }

    pub fn is_up(&self, id: NodeId) -> bool {
        self.get(id).is_some_and(Node::is_up)
    }

    /// `None` once the session is retired.
    pub fn owner_id(&self, session: SessionId) -> Option<NodeId> {
        self.owners.get(&session).copied()
    }

    pub fn owner(&self, session: SessionId) -> Option<&Node> {
        self.by_id.get(self.owners.get(&session)?)
    }

    /// The node, if this session is the one that it has open.
    pub fn connected(&mut self, session: SessionId) -> Option<&mut Node> {
        let node = self.by_id.get_mut(self.owners.get(&session)?)?;
        (node.session == session && node.is_connected()).then_some(node)
    }

    pub fn connect(&mut self, datanode: Datanode, storage: Storage, now_ms: u64) -> SessionId {
        self.last_session += 1;
        let session = SessionId(self.last_session);
        self.owners.insert(session, datanode.id);
        let old = self.by_id.remove(&datanode.id).unwrap_or_default();
        let mut earlier = old.earlier;
        earlier.extend(self.owners.contains_key(&old.session).then_some(old.session));
        let node = Node {
            datanode,
            presence: Presence::Up,
            session,
            earlier,
            registered_ms: Some(now_ms),
            heard_ms: now_ms,
            last_report_ms: now_ms,
            awaited: old.awaited,
            storage,
            turn: old.turn,
            ..Node::default()
        };
        self.by_id.insert(node.id(), node);
        session
    }

    pub fn disconnect(&mut self, session: SessionId, now_ms: u64) {
        if let Some(node) = self.connected(session) {
            if node.is_up() {
                node.down_ms = now_ms;
            }
            node.presence = Presence::Away;
            // Its next report shows what is still to remove.
            (node.to_delete, node.to_set_aside) = Default::default();
        }
    }

    pub fn retire(&mut self, session: SessionId) {
        self.owners.remove(&session);
    }
}
