//! Runs the block manager: gives it the time, and carries out its effects.

use std::collections::HashMap;
use std::time::Duration;

use dfs_proto::wire::{Order, order, to_datanode::Message};
use dfs_proto::{Access, BlockId, BlockKey, Result, now_ms};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use crate::blocks::{BlockManager, Effect, Event, SessionId};
use crate::config::millis;
use crate::namespace::Namespace;
use crate::stored::Operation;

const TOKEN_LIFETIME: Duration = Duration::from_secs(10 * 60 * 60);

/// Where both are needed, the namespace is locked before this.
pub(super) struct Cluster {
    driven: Mutex<Driven>,
    pub key: BlockKey,
    superuser: String,
    /// Something has happened that a held call may be waiting for.
    pub progress: Notify,
    pub proposed: Notify,
}

pub(super) struct Driven {
    pub blocks: BlockManager,
    pub now_ms: u64,
    pub sessions: HashMap<SessionId, mpsc::Sender<Message>>,
    pub proposals: Vec<Operation>,
    effects: Vec<Effect>,
}

impl Driven {
    pub fn handle(&mut self, event: Event, namespace: &Namespace) -> Result<()> {
        self.effects.extend(self.blocks.handle(self.now_ms, event, namespace)?);
        Ok(())
    }
}

impl Cluster {
    pub fn new(blocks: BlockManager, key: BlockKey, superuser: String) -> Self {
        let (sessions, proposals, effects) = Default::default();
        let driven = Mutex::new(Driven { blocks, now_ms: 0, sessions, proposals, effects });
        Self { driven, key, superuser, progress: Notify::new(), proposed: Notify::new() }
    }

    /// Effects are sent under the lock, so a datanode gets its orders in the order they were made.
    pub fn with<T>(&self, work: impl FnOnce(&mut Driven) -> T) -> T {
        let driven = &mut *self.driven.lock();
        let result = work(driven);
        for effect in
            std::mem::take(&mut driven.effects).into_iter().chain(driven.blocks.take_effects())
        {
            match effect {
                Effect::Send(session, mut message) => {
                    if let Message::Order(Order { order: Some(order::Order::Fetch(fetch)) }) =
                        &mut message
                    {
                        fetch.source.token =
                            self.token(fetch.source.block.id, &self.superuser, Access::Read);
                    }
                    // A datanode that has stopped reading loses its session, and so reports afresh.
                    if driven
                        .sessions
                        .get(&session)
                        .is_some_and(|out| out.try_send(message).is_err())
                    {
                        driven.sessions.remove(&session);
                    }
                }
                Effect::Close(session) => drop(driven.sessions.remove(&session)),
                Effect::Propose(operation) => {
                    driven.proposals.push(operation);
                    self.proposed.notify_one();
                }
            }
        }
        result
    }

    pub fn token(&self, block: BlockId, user: &str, access: Access) -> bytes::Bytes {
        self.key.issue(block, user, access, now_ms() + millis(TOKEN_LIFETIME))
    }
}
