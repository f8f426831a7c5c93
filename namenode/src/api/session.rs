//! A datanode's session.

use bytes::Bytes;
use dfs_proto::wire::{Register, Registered, from_datanode, to_datanode};
use dfs_proto::{Result, bail};
use tokio::sync::mpsc;

use super::Api;
use crate::blocks::{Event, SessionId};
use crate::config::millis;

const QUEUED_MESSAGES: usize = 16_384;

/// Dropping it marks the datanode down.
pub struct Session {
    api: Api,
    id: SessionId,
    outgoing: mpsc::Receiver<to_datanode::Message>,
}

impl Api {
    /// The session's first message is `Registered`.
    pub async fn attend(&self, register: Register) -> Result<Session> {
        if let Some(join) = self.read(|namespace| namespace.plan_join(&register))?
            && !self.0.cluster.with(|driven| driven.blocks.is_behind())
        {
            // A full disk must not keep the datanode from serving reads. Its heartbeats try again.
            match self.propose(join).await {
                Err(error) if error.kind() == dfs_proto::ErrorKind::NoSpace => {
                    tracing::warn!("{error}")
                }
                joined => joined?,
            }
        }
        let (sender, outgoing) = mpsc::channel(QUEUED_MESSAGES);
        let id = self.read(|namespace| {
            let registered = Registered {
                cluster: namespace.cluster(),
                block_key: Bytes::copy_from_slice(self.0.cluster.key.as_bytes()),
                heartbeat_ms: millis(self.0.config.timings.heartbeat),
            };
            drop(sender.try_send(to_datanode::Message::Registered(registered)));
            self.0.cluster.with(|driven| {
                let id = driven.blocks.register(register, namespace)?;
                driven.sessions.insert(id, sender);
                Ok(id)
            })
        })?;
        self.0.cluster.progress.notify_waiters();
        Ok(Session { api: self.clone(), id, outgoing })
    }
}

impl Session {
    pub fn receive(&self, message: from_datanode::Message) -> Result<()> {
        if let from_datanode::Message::Report(report) = &message
            && report.replicas.len() > dfs_proto::limits::REPORT_REPLICAS
        {
            bail!(InvalidInput, "a report of {} replicas is too long", report.replicas.len());
        }
        self.api.handle(Event::Message(self.id, message))
    }

    /// `None` once the namenode has ended the session.
    pub async fn next(&mut self) -> Option<to_datanode::Message> {
        self.api.0.stopping.run_until_cancelled(self.outgoing.recv()).await.flatten()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.api.0.cluster.with(|driven| driven.sessions.remove(&self.id));
        // Closing reads nothing, so it cannot fail.
        drop(self.api.handle(Event::Closed(self.id)));
    }
}
