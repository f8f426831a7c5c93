//! The state as openraft sees it.

use std::fs::File;
use std::io;
use std::sync::Arc;

use dfs_proto::{Result, error};
use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder};

use super::state::State;
use super::types::{Entry, LogId, Progress, Types};
use crate::stored::Outcome;

type Snapshot = SnapshotOf<Types, File>;

#[derive(Clone)]
pub struct Machine(pub Arc<State>);

impl Machine {
    /// Returns the outcome, and how many rows are waiting for sled.
    fn apply_entry(&self, entry: Entry) -> Result<(Result<Outcome>, usize)> {
        let mut namespace = self.0.namespace.write();
        let mut progress = self.0.progress.lock();
        let mut outcome = Ok(Outcome::default());
        match entry.payload {
            EntryPayload::Blank => {}
            EntryPayload::Membership(membership) => {
                progress.last_membership =
                    StoredMembershipOf::<Types>::new(Some(entry.log_id), membership);
            }
            EntryPayload::Normal(proposal) => {
                let applied = namespace.apply(&proposal.0)?;
                outcome = applied.outcome;
                if let Some(observer) = self.0.observer.get() {
                    observer(&namespace, applied.changes);
                }
            }
        }
        progress.last_log_id = Some(entry.log_id);
        Ok((outcome, namespace.store.recent_rows()))
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = File;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        let progress = self.0.progress.lock().clone();
        Ok((progress.last_log_id, progress.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let applied = self.apply_entry(entry).inspect_err(|error| self.0.fatal.raise(error));
            let (outcome, recent_rows) = applied?;
            if let Some(responder) = responder {
                responder.send(outcome);
            }
            self.0.relieve(recent_rows).await;
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, _: &Progress, snapshot: File) -> io::Result<()> {
        Ok(self.0.install(snapshot).await?)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.0.newest_checkpoint()?.map(|(meta, snapshot)| Snapshot { meta, snapshot }))
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = File;

    /// Checkpoints are normally written before Raft is told, because a failure here would stop it.
    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        if !*self.0.unannounced.lock() {
            self.0.checkpoint().await?;
        }
        *self.0.unannounced.lock() = false;
        let snapshot = self.get_current_snapshot().await?;
        Ok(snapshot.ok_or_else(|| error!(Io, "the namenode's checkpoint has been removed"))?)
    }
}
