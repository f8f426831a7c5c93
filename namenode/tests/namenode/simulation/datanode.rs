//! A pretend datanode that keeps to the session protocol.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use dfs_namenode::blocks::SessionId;
use dfs_proto::limits::REPORT_REPLICAS;
use dfs_proto::wire::from_datanode::Message;
use dfs_proto::wire::order::Order;
use dfs_proto::wire::{self, Register, ReplicaReport, ReplicaState, Storage};
use dfs_proto::{Block, BlockId, NodeId, Stamp};

pub const STORAGE: Storage =
    Storage { capacity_bytes: 1 << 40, used_bytes: 0, free_bytes: 1 << 40, failed_disks: 0 };

pub fn digest(data: &[u8]) -> Bytes {
    Bytes::copy_from_slice(blake3::hash(data).as_bytes())
}

#[derive(Clone, Debug)]
pub struct Replica {
    pub stamp: Stamp,
    pub data: Bytes,
    /// A power cut keeps at least this many bytes.
    pub durable: usize,
    pub state: ReplicaState,
    /// Any use of it will fail, whether or not the node knows yet.
    pub rotten: bool,
}

impl Replica {
    pub fn finished(stamp: Stamp, data: Bytes) -> Self {
        Self { stamp, durable: data.len(), data, state: ReplicaState::Finished, rotten: false }
    }
}

/// One session's two queues. What is in them is lost if the session breaks.
pub struct Link {
    pub session: SessionId,
    pub outgoing: VecDeque<Message>,
    pub orders: VecDeque<Order>,
}

#[derive(Default)]
pub struct Datanode {
    pub id: NodeId,
    pub crashed: bool,
    pub paused: bool,
    /// Rises at each crash, which breaks the writers' connections.
    pub life: u32,
    pub link: Option<Link>,
    /// Orders that have been taken, and may be carried out in any order, even in a later session.
    pub tasks: Vec<Order>,
    pub replicas: BTreeMap<BlockId, Replica>,
    pub fences: BTreeMap<BlockId, Stamp>,
    highest: (BlockId, Stamp),
    sequence: u64,
}

impl Datanode {
    pub fn new(index: usize) -> Self {
        Self { id: NodeId(index as u64), ..Self::default() }
    }

    pub fn is_running(&self) -> bool {
        !self.crashed && !self.paused
    }

    pub fn registration(&self) -> Register {
        let node = wire::Datanode { id: self.id, name: self.id.to_string(), ..Default::default() };
        let (highest_block, highest_stamp) = self.highest;
        Register { node, cluster: None, storage: STORAGE, highest_block, highest_stamp }
    }

    pub fn connect(&mut self, session: SessionId) {
        self.link = Some(Link { session, outgoing: VecDeque::new(), orders: VecDeque::new() });
        let ids: Vec<_> = self.replicas.keys().copied().collect();
        // Several reports even from a small node, so that a full report is often cut off.
        for ids in ids.chunks((ids.len() / 2).clamp(1, REPORT_REPLICAS)) {
            self.report(ids, false);
        }
        self.report(&[], true);
    }

    pub fn send(&mut self, message: Message) {
        if let Some(link) = &mut self.link {
            link.outgoing.push_back(message);
        }
    }

    pub fn describe(&self, id: BlockId) -> wire::Replica {
        let Some(replica) = self.replicas.get(&id) else {
            let block = Block { id, ..Block::default() };
            return wire::Replica { block, state: ReplicaState::Gone.into(), digest: None };
        };
        wire::Replica {
            block: Block { id, stamp: replica.stamp, length: replica.data.len() as u64 },
            state: replica.state.into(),
            digest: (replica.state == ReplicaState::Finished).then(|| digest(&replica.data)),
        }
    }

    pub fn report(&mut self, ids: &[BlockId], complete: bool) {
        self.sequence += 1;
        let replicas = ids.iter().map(|id| self.describe(*id)).collect();
        self.send(Message::Report(ReplicaReport { sequence: self.sequence, replicas, complete }));
    }

    pub fn accepts(&self, id: BlockId, stamp: Stamp) -> bool {
        self.is_running()
            && self.fences.get(&id).is_none_or(|fence| *fence <= stamp)
            && self.replicas.get(&id).is_none_or(|replica| replica.stamp <= stamp)
    }

    pub fn store(&mut self, id: BlockId, replica: Replica) {
        self.highest = (self.highest.0.max(id), self.highest.1.max(replica.stamp));
        self.replicas.insert(id, replica);
        self.report(&[id], false);
    }

    /// The replica, if it is current and long enough. Using a rotten one gets it reported.
    pub fn verified(&mut self, block: Block) -> Option<Replica> {
        let running = self.is_running();
        let replica = self.replicas.get_mut(&block.id).filter(|_| running)?;
        if replica.rotten {
            if std::mem::replace(&mut replica.state, ReplicaState::CorruptReplica) != replica.state
            {
                self.report(&[block.id], false);
            }
            return None;
        }
        let current = replica.stamp >= block.stamp && replica.data.len() as u64 >= block.length;
        current.then(|| replica.clone())
    }

    pub fn cut_power(&mut self, random: &mut fastrand::Rng) {
        (self.crashed, self.paused) = (true, false);
        self.life += 1;
        self.tasks.clear();
        for replica in self.replicas.values_mut() {
            replica.data.truncate(random.usize(replica.durable..=replica.data.len()));
        }
    }
}
