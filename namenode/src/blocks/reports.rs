//! Judges each reported replica against the namespace, and again when its block changes.

use dfs_proto::wire::{BadReplica, Replica, ReplicaReport, ReplicaState, to_datanode};
use dfs_proto::{Block, BlockId, NodeId, Result, Stamp};

use super::replicas::Claim;
use super::{BlockManager, Effect, SessionId};
use crate::namespace::{Change, Namespace};
use crate::stored::BlockRecord;

impl BlockManager {
    pub(super) fn take_report(
        &mut self,
        session: SessionId,
        report: ReplicaReport,
        namespace: &Namespace,
    ) -> Result<()> {
        let Some(node) = self.nodes.connected(session) else { return Ok(()) };
        let id = node.id();
        if node.last_sequence < Some(report.sequence) {
            (node.last_sequence, node.last_report_ms) = (Some(report.sequence), self.now_ms);
            let completes = report.complete && !node.reported;
            if completes {
                (node.reported, node.awaited) = (true, false);
            }
            for replica in report.replicas {
                self.take_replica(id, session, replica, namespace)?;
            }
            if completes {
                self.retire_earlier_sessions(id);
                self.review_safe_mode();
            }
        }
        self.effects
            .push(Effect::Send(session, to_datanode::Message::ReportTaken(report.sequence)));
        Ok(())
    }

    fn take_replica(
        &mut self,
        node: NodeId,
        session: SessionId,
        replica: Replica,
        namespace: &Namespace,
    ) -> Result<()> {
        let (id, state) = (replica.block.id, replica.state());
        if self.copies.is_doomed(node, session, &replica) {
            return Ok(());
        }
        self.forget_replica(id, node);
        if state == ReplicaState::Finished {
            self.copies.end(id, node);
        }
        let Some(record) = namespace.block(id)? else {
            if state != ReplicaState::Gone {
                let deleted = namespace.has_issued(id.0.cast_unsigned())?;
                self.remove_orphan(session, id, deleted);
            }
            return Ok(());
        };
        if state != ReplicaState::Gone {
            self.judge(&record, Claim { session, replica, accused: false });
        }
        match &record.open {
            None => self.consider(&record, namespace),
            Some(_) => self.advance_recovery(id, namespace),
        }
    }

    /// Stamp, length and digest must all match, because some clients append without a new stamp.
    fn judge(&mut self, record: &BlockRecord, claim: Claim) {
        if record.open.is_none() && claim.replica == record.as_replica() {
            self.add_verified(record.block.id, claim.session);
        } else {
            // Most of a rotten replica is sound, whoever has found the rot.
            let Replica { block, digest, .. } = &claim.replica;
            let accused = record.open.is_none()
                && *block == record.block
                && digest.as_ref() == Some(&record.digest);
            self.replicas.add_claim(Claim { accused, ..claim });
        }
    }

    /// A replica of no known block is deleted only with proof, and otherwise set aside.
    fn remove_orphan(&mut self, session: SessionId, id: BlockId, deleted: bool) {
        if let Some(node) = self.nodes.connected(session).filter(|_| self.behind.is_none()) {
            let list = if deleted { &mut node.to_delete } else { &mut node.to_set_aside };
            list.push(Block { id, stamp: Stamp(u64::MAX), length: 0 });
        }
    }

    pub(super) fn follow(&mut self, change: Change, namespace: &Namespace) -> Result<()> {
        match change {
            Change::Reopened(old) => {
                let id = old.block.id;
                for claim in self.replicas.take_claims(id) {
                    self.replicas.add_claim(Claim { accused: false, ..claim });
                }
                for session in self.take_verified(id) {
                    self.replicas.add_claim(Claim {
                        session,
                        replica: old.as_replica(),
                        accused: false,
                    });
                }
            }
            Change::Committed(id) => {
                self.recoveries.remove(&id);
                if let Some(record) = namespace.block(id)? {
                    for claim in self.replicas.take_claims(id) {
                        self.judge(&record, claim);
                    }
                    self.consider(&record, namespace)?;
                }
            }
            Change::Recovering(id) => self.begin_recovery(id, namespace)?,
            Change::Removed(id) => {
                self.recoveries.remove(&id);
                let mut sessions = self.take_verified(id);
                sessions.extend(self.replicas.take_claims(id).iter().map(|claim| claim.session));
                sessions.into_iter().for_each(|session| self.remove_orphan(session, id, true));
            }
            Change::Layout(file) => self.repair.review_file(file),
        }
        Ok(())
    }

    /// Removes all of a block's verified replicas, and returns the sessions that are not retired.
    fn take_verified(&mut self, id: BlockId) -> Vec<SessionId> {
        let mut sessions: Vec<_> = self.replicas.verified(id).collect();
        sessions.iter().for_each(|session| self.remove_verified(id, *session));
        sessions.retain(|session| self.nodes.owner_id(*session).is_some());
        sessions
    }

    pub(super) fn accuse(&mut self, report: &BadReplica, namespace: &Namespace) -> Result<()> {
        let id = report.block.id;
        let is_its = |session: &SessionId| self.nodes.owner_id(*session) == Some(report.node);
        let session = self.replicas.verified(id).find(is_its);
        if let Some(session) = session
            && let Some(record) = namespace.block(id)?
            && record.block.stamp == report.block.stamp
        {
            tracing::warn!("a reader found {} corrupt on node {}", record.block, report.node);
            // Only the datanode can store the fact, and a reader by descriptor never tells it.
            self.order_reading(report.node, &record);
            self.remove_verified(id, session);
            let replica =
                Replica { state: ReplicaState::CorruptReplica.into(), ..record.as_replica() };
            self.replicas.add_claim(Claim { session, replica, accused: true });
            self.consider(&record, namespace)?;
        }
        Ok(())
    }
}
