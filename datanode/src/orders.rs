//! Carries out a namenode's orders: remove, fetch, verify, freeze and finish.

use std::collections::HashSet;
use std::sync::Arc;

use dfs_proto::wire::from_datanode::Message as Out;
use dfs_proto::wire::order::Order as Kind;
use dfs_proto::wire::{
    Fetch, Finish, Freeze, Frozen, Order, OrderFailed, ReplicaState, Verified, Verify,
};
use dfs_proto::{Block, BlockId, ErrorKind, Result, Stamp, bail, error};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::copy::copy_here;
use crate::node::Node;
use crate::scrub;
use crate::session::Outbox;
use crate::store::{Damage, Removal, Replica, Writer, blocking};

/// Orders that are waiting or running. A namenode that sends more gets a new session.
const MAX_ORDERS: usize = 100_000;
const FETCHES_AT_ONCE: usize = 8;
const READINGS_AT_ONCE: usize = 4;
const RECOVERIES_AT_ONCE: usize = 32;

/// The orders of one session.
pub(crate) struct Orders {
    queue: mpsc::Sender<Kind>,
    crew: Arc<Crew>,
    worker: JoinHandle<()>,
}

struct Crew {
    node: Arc<Node>,
    outbox: Outbox,
    ended: CancellationToken,
    fetches: Semaphore,
    readings: Semaphore,
    recoveries: Semaphore,
    /// A freeze reads the whole replica, so a repeat would keep the finish waiting as long again.
    freezing: Mutex<HashSet<(BlockId, Stamp)>>,
}

impl Orders {
    pub fn start(node: Arc<Node>, outbox: Outbox) -> Self {
        let (queue, mut waiting) = mpsc::channel(MAX_ORDERS);
        let ended = CancellationToken::new();
        let (fetches, recoveries) = (FETCHES_AT_ONCE, RECOVERIES_AT_ONCE);
        let (fetches, recoveries) = (Semaphore::new(fetches), Semaphore::new(recoveries));
        let (readings, freezing) = (Semaphore::new(READINGS_AT_ONCE), Mutex::default());
        let crew = Arc::new(Crew { node, outbox, ended, fetches, readings, recoveries, freezing });
        let working = crew.clone();
        let worker = tokio::spawn(async move {
            while let Some(order) = waiting.recv().await
                && !working.ended.is_cancelled()
            {
                working.dispatch(order).await;
            }
        });
        Self { queue, crew, worker }
    }

    pub fn take(&self, order: Order) -> Result<()> {
        let Some(order) = order.order else { return Ok(()) };
        // Each order that has left the queue holds the crew.
        if Arc::strong_count(&self.crew) > MAX_ORDERS || self.queue.try_send(order).is_err() {
            bail!(Unavailable, "it gave more than {MAX_ORDERS} orders at once");
        }
        Ok(())
    }

    /// Drops the orders that have not begun, and waits for a removal that has: the next session
    /// must not count on a replica that is about to go.
    pub async fn stop(self) {
        self.crew.ended.cancel();
        drop(self.queue);
        self.worker.await.ok();
    }
}

impl Crew {
    /// A removal ends before the next order begins, so that it never takes a later copy.
    async fn dispatch(self: &Arc<Self>, order: Kind) {
        let removed = match order {
            Kind::Delete(remove) => self.node.store.remove(&remove.blocks, Removal::Delete).await,
            Kind::SetAside(remove) => {
                self.node.store.remove(&remove.blocks, Removal::SetAside).await
            }
            other => return drop(self.node.tasks.spawn(self.clone().carry_out(other))),
        };
        if let Err(error) = removed {
            tracing::warn!("removing replicas: {error}");
        }
    }

    async fn carry_out(self: Arc<Self>, order: Kind) {
        let Self { node, fetches, readings, recoveries, .. } = &*self;
        match order {
            Kind::Fetch(order) => {
                self.run(order.source.block.id, fetches, fetch(node, order)).await
            }
            Kind::Verify(order) => self.run(order.block.id, readings, verify(node, order)).await,
            Kind::Freeze(order) => {
                if self.freezing.lock().insert((order.id, order.recovery)) {
                    self.run(order.id, recoveries, freeze(node, order)).await;
                    self.freezing.lock().remove(&(order.id, order.recovery));
                }
            }
            Kind::Finish(Finish { block }) => {
                self.run(block.id, recoveries, finish(node, block)).await
            }
            Kind::Delete(_) | Kind::SetAside(_) => {}
        }
    }

    async fn run(&self, id: BlockId, turns: &Semaphore, work: impl Future<Output = Answer>) {
        let Some(_turn) = self.ended.run_until_cancelled(turns.acquire()).await else { return };
        let answer = work.await.unwrap_or_else(|error| {
            tracing::warn!("an order for {id} failed: {error}");
            Some(Out::OrderFailed(OrderFailed { id, error }))
        });
        if let Some(answer) = answer {
            self.ended.run_until_cancelled(self.outbox.send(answer)).await;
        }
    }
}

/// What to tell the namenode, beyond the replica's report.
type Answer = Result<Option<Out>>;

async fn fetch(node: &Node, Fetch { source, digest }: Fetch) -> Answer {
    let block = source.block;
    let draft = copy_here(node, source).await?;
    if draft.digest() != digest[..] {
        bail!(Corrupt, "the copy of {block} does not match its digest");
    }
    let claim = node.store.claim(block.id, block.stamp).await?;
    // Some clients append without a new stamp, and a late copy must not undo that.
    if node.store.get(block.id).is_some_and(|old| {
        old.damage.is_none() && old.block.stamp == block.stamp && old.block.length > block.length
    }) {
        bail!(Busy, "{block} has grown since the copy was ordered");
    }
    draft.adopt(claim).finish().await?;
    node.store.reports.changed(block.id);
    Ok(None)
}

async fn verify(node: &Node, Verify { block, digest, ticket }: Verify) -> Answer {
    let replica = node.store.current(block, block.length)?;
    if replica.block != block || replica.digest.is_none_or(|own| own != digest[..]) {
        bail!(Busy, "{block} has changed since its reading was ordered");
    }
    let snapshot = replica.clone();
    let evicted = blocking(move || snapshot.leave_page_cache()).await;
    evicted.map_err(|error| node.store.condemn(&replica, Damage::Chunks, error))?;
    node.unless_stopping(scrub::check(node, &replica, None)).await?;
    Ok(Some(Out::Verified(Verified { id: block.id, ticket })))
}

async fn freeze(node: &Node, Freeze { id, recovery }: Freeze) -> Answer {
    let claim = node.store.claim_to_write(id, recovery).await?;
    claim.fence();
    let replica = match node.store.get(id) {
        None => node.store.report(id),
        Some(replica) => {
            let (mut report, store) = (replica.report(), node.store.clone());
            blocking(move || {
                let mut good = 0;
                let count = |bytes: &[u8]| good += bytes.len() as u64;
                let walked = replica
                    .open()
                    .and_then(|all| all.walk(&store.buffers, 0..replica.block.length, count));
                if let Err(error) = walked {
                    let error = store.condemn(&replica, Damage::Chunks, error);
                    if error.kind() != ErrorKind::Corrupt {
                        return Err(error);
                    }
                    report.set_state(ReplicaState::CorruptReplica);
                }
                report.block.length = good;
                Ok(report)
            })
            .await?
        }
    };
    Ok(Some(Out::Frozen(Frozen { id, recovery, replica })))
}

async fn finish(node: &Node, block: Block) -> Answer {
    let store = &node.store;
    let has_stamp = |replica: &Replica| replica.block.stamp == block.stamp;
    // An order that comes twice must not undo what has been appended since.
    if !store.get(block.id).as_ref().is_some_and(has_stamp) {
        let claim = store.claim_to_write(block.id, block.stamp).await?;
        let old = store.current(Block { stamp: Default::default(), ..block }, block.length)?;
        Writer::reopen(store, claim, old, block).await?.finish().await?;
    }
    store.reports.changed(block.id);
    let finished = store.get(block.id).filter(|now| now.block == block && now.digest.is_some());
    finished.map(|_| None).ok_or_else(|| error!(Busy, "{block} has changed since it was finished"))
}
