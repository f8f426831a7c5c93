//! Datanodes coming and going, and safe mode.

use dfs_proto::wire::{DatanodeReport, Register, from_datanode::Message};
use dfs_proto::{NodeId, Result, bail};

use super::nodes::{Node, Presence};
use super::{BlockManager, Effect, SessionId};
use crate::config::millis;
use crate::namespace::Namespace;
use crate::stored::{Join, Operation};

/// Bounds what a node that keeps reconnecting without ever finishing a report can pile up.
const MAX_EARLIER_SESSIONS: usize = 8;

impl BlockManager {
    /// Opens a session for a datanode that has passed [`Namespace::plan_join`].
    pub fn register(&mut self, register: Register, namespace: &Namespace) -> Result<SessionId> {
        let (id, highest) = (register.node.id, Namespace::highest_serial(&register));
        if self.behind.is_none() && namespace.is_behind(highest)? {
            let reason = format!(
                "the namenode is behind its datanodes: {} holds block id or stamp {highest}, which it \
                 never issued, so its folder is an old copy and it changes nothing; bring the newer \
                 folder back, or accept this state with `dfs admin backup` and `dfs admin restore`",
                register.node.name
            );
            tracing::error!("{reason}");
            self.behind = Some(reason);
        }
        if let Some(node) = self.nodes.get(id).filter(|node| node.is_connected()) {
            self.effects.push(Effect::Close(node.session));
        }
        let session = self.nodes.connect(register.node, register.storage, self.now_ms);
        if self.nodes.get(id).is_some_and(|node| node.earlier.len() > MAX_EARLIER_SESSIONS) {
            self.retire_earlier_sessions(id);
        }
        Ok(session)
    }

    pub(super) fn receive(
        &mut self,
        session: SessionId,
        message: Message,
        namespace: &Namespace,
    ) -> Result<()> {
        let Some(node) = self.nodes.connected(session) else { return Ok(()) };
        node.heard_ms = self.now_ms;
        if std::mem::replace(&mut node.presence, Presence::Up) == Presence::Silent {
            self.repair.request_survey();
        }
        let id = node.id();
        match message {
            Message::Heartbeat(heartbeat) => {
                (node.storage, node.transfers) = (heartbeat.storage, heartbeat.transfers);
                // Its Join may have failed, or its Leave have reached the log after it came back.
                if self.behind.is_none() && namespace.node(id)?.is_none_or(|known| !known.expected)
                {
                    let join = Join { node: node.datanode.clone(), highest_serial: 0 };
                    self.effects.push(Effect::Propose(Operation::Join(join)));
                }
            }
            Message::Report(report) => self.take_report(session, report, namespace)?,
            Message::Frozen(frozen) => self.take_frozen(id, frozen, namespace)?,
            Message::Verified(answer) => self.take_verified_answer(session, answer, namespace)?,
            Message::OrderFailed(failure) => {
                let name = &node.datanode.name;
                tracing::warn!(
                    "{name} could not carry out an order for {}: {}",
                    failure.id,
                    failure.error
                );
                self.copy_failed(failure.id, id);
                self.reading_failed(failure.id, session);
            }
            Message::Register(_) => self.end_session(session),
        }
        Ok(())
    }

    /// The datanode answers by registering again, with a full report.
    pub(super) fn end_session(&mut self, session: SessionId) {
        if self.nodes.connected(session).is_some() {
            self.nodes.disconnect(session, self.now_ms);
            self.effects.push(Effect::Close(session));
        }
    }

    pub(super) fn watch_nodes(&mut self) {
        let mut lost = Vec::new();
        for node in self.nodes.iter_mut() {
            if node.is_up() && self.now_ms - node.heard_ms >= millis(self.timings.silence) {
                tracing::warn!("datanode {} has fallen silent", node.datanode.name);
                (node.presence, node.down_ms) = (Presence::Silent, self.now_ms);
            }
            if matches!(node.presence, Presence::Silent | Presence::Away)
                && self.now_ms - node.down_ms >= millis(self.timings.repair_grace)
                && !(self.starting && node.awaited)
            {
                lost.push((node.id(), node.session));
            }
        }
        for (id, session) in lost {
            self.end_session(session);
            if let Some(node) = self.nodes.get_mut(id) {
                tracing::warn!(
                    "datanode {} is lost; its blocks will be copied",
                    node.datanode.name
                );
                (node.presence, node.verified_replicas) = (Presence::Lost, 0);
                node.earlier.push(session);
            }
            self.retire_earlier_sessions(id);
            if self.behind.is_none() {
                self.effects.push(Effect::Propose(Operation::Leave(id)));
            }
        }
    }

    pub(super) fn retire_earlier_sessions(&mut self, id: NodeId) {
        let earlier = self.nodes.get_mut(id).map(|node| std::mem::take(&mut node.earlier));
        for session in earlier.unwrap_or_default() {
            self.nodes.retire(session);
            self.replicas.drop_claims_of(session);
        }
        self.repair.request_survey();
    }

    fn is_reporting(&self, node: &Node) -> bool {
        node.is_up()
            && !node.reported
            && !self.has_passed(node.last_report_ms, self.timings.safe_mode)
    }

    /// Whether a replica that seems absent may only be unreported.
    pub fn awaits_reports(&self) -> bool {
        self.starting || self.nodes.iter().any(|node| self.is_reporting(node))
    }

    pub(super) fn review_safe_mode(&mut self) {
        let patient = !self.has_passed(0, self.timings.safe_mode);
        self.starting = self.starting
            && self.nodes.iter().any(|node| node.awaited && (patient || self.is_reporting(node)));
    }

    pub fn is_behind(&self) -> bool {
        self.behind.is_some()
    }

    /// Why the namenode is holding back, if it is.
    pub fn safe_mode(&self) -> Option<String> {
        let waiting = || {
            let awaited = self.nodes.iter().filter(|node| node.awaited).count();
            format!("the namenode is in safe mode, waiting for the reports of {awaited} datanodes")
        };
        self.behind.clone().or_else(|| self.starting.then(waiting))
    }

    /// Nothing may change until the datanodes have had the chance to show that this state is old.
    pub fn admit_change(&self) -> Result<()> {
        if let Some(reason) = &self.behind {
            bail!(Corrupt, "{reason}");
        }
        if self.starting
            && !self.has_passed(0, self.timings.registration)
            && self.nodes.iter().any(|node| node.awaited && node.registered_ms.is_none())
        {
            bail!(Unavailable, "the namenode has just started, and is waiting for its datanodes");
        }
        Ok(())
    }

    pub fn datanodes(&self) -> Vec<DatanodeReport> {
        let report = |node: &Node| DatanodeReport {
            node: node.datanode.clone(),
            live: node.is_up() && node.reported,
            storage: node.storage,
            replicas: node.verified_replicas,
            silent_ms: self.now_ms - node.heard_ms,
        };
        let mut reports: Vec<_> = self.nodes.iter().map(report).collect();
        reports.sort_by(|a, b| a.node.name.cmp(&b.node.name));
        reports
    }
}
