//! The block manager: live datanodes, where the replicas are, and what to do about it.
//!
//! It lives in memory and is rebuilt from reports. It reads the namespace but never changes it, and it
//! has no clock or socket: time comes in with each event, and work goes out as effects.

mod commit;
mod copies;
mod leases;
mod load;
mod locate;
mod nodes;
mod placement;
mod plan;
mod proofs;
mod recovery;
mod repair;
mod replicas;
mod reports;
mod sessions;

use std::collections::BTreeMap;
use std::time::Duration;

use dfs_proto::wire::{BadReplica, Empty, from_datanode, order, to_datanode};
use dfs_proto::{BlockId, NodeId, Result};

pub use nodes::SessionId;

use crate::config::{Timings, millis};
use crate::namespace::{Change, Namespace};
use crate::stored::Operation;

pub enum Event {
    /// Time has passed. Due ten times a second, and at once while the manager is busy.
    Tick,
    Message(SessionId, from_datanode::Message),
    Closed(SessionId),
    Changed(Change),
    BadReplica(BadReplica),
}

#[derive(Debug)]
pub enum Effect {
    /// The source of a `Fetch` still needs its token.
    Send(SessionId, to_datanode::Message),
    Close(SessionId),
    /// May be lost or repeated: it is proposed again for as long as it is needed.
    Propose(Operation),
}

pub struct BlockManager {
    timings: Timings,
    /// Since this namenode started.
    now_ms: u64,
    random: fastrand::Rng,
    effects: Vec<Effect>,
    nodes: nodes::Nodes,
    replicas: replicas::Replicas,
    copies: copies::Copies,
    proofs: proofs::Proofs,
    repair: repair::Repair,
    leases: leases::Leases,
    recoveries: BTreeMap<BlockId, recovery::Recovery>,
    /// The known datanodes have yet to report.
    starting: bool,
    /// How the namenode knows that its state is an old copy.
    behind: Option<String>,
}

impl BlockManager {
    pub fn new(timings: Timings, seed: u64, namespace: &Namespace) -> Result<Self> {
        let mut manager = Self {
            timings,
            now_ms: 0,
            random: fastrand::Rng::with_seed(seed),
            effects: Vec::new(),
            nodes: nodes::Nodes::new(namespace.nodes()?),
            replicas: Default::default(),
            copies: Default::default(),
            proofs: Default::default(),
            repair: Default::default(),
            leases: Default::default(),
            recoveries: BTreeMap::new(),
            starting: true,
            behind: None,
        };
        manager.review_safe_mode();
        Ok(manager)
    }

    /// `now_ms` counts from the manager's making. An error is a failure to read the namespace.
    pub fn handle(
        &mut self,
        now_ms: u64,
        event: Event,
        namespace: &Namespace,
    ) -> Result<Vec<Effect>> {
        self.now_ms = now_ms;
        match event {
            Event::Tick => self.tick(namespace)?,
            Event::Message(session, message) => self.receive(session, message, namespace)?,
            Event::Closed(session) => self.nodes.disconnect(session, now_ms),
            Event::Changed(change) => self.follow(change, namespace)?,
            Event::BadReplica(report) => self.accuse(&report, namespace)?,
        }
        Ok(self.take_effects())
    }

    /// What registering and planning have left to do.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// Whether another tick would get on with work that is already waiting.
    pub fn is_busy(&self, namespace: &Namespace) -> bool {
        self.admit_change().is_ok()
            && (namespace.has_garbage() || (!self.starting && self.repair.is_surveying()))
    }

    fn tick(&mut self, namespace: &Namespace) -> Result<()> {
        self.watch_nodes();
        self.review_safe_mode();
        if self.admit_change().is_err() {
            return Ok(());
        }
        if namespace.has_garbage() {
            self.effects.push(Effect::Propose(Operation::Reclaim(Empty {})));
        }
        self.expire_orders(namespace)?;
        self.expire_proofs();
        if !self.starting {
            self.watch_leases(namespace)?;
            for id in Vec::from_iter(self.recoveries.keys().copied()) {
                self.advance_recovery(id, namespace)?;
            }
            self.survey(namespace)?;
            self.repair_some(namespace)?;
        }
        self.send_removals();
        Ok(())
    }

    fn has_passed(&self, since_ms: u64, limit: Duration) -> bool {
        self.now_ms.saturating_sub(since_ms) >= millis(limit)
    }

    fn order(&mut self, node: NodeId, order: order::Order) {
        if let Some(node) = self.nodes.get(node) {
            let order = dfs_proto::wire::Order { order: Some(order) };
            self.effects.push(Effect::Send(node.session, to_datanode::Message::Order(order)));
        }
    }
}
