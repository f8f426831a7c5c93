//! The stream to one namenode: registering, heartbeats and reports out, orders in.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dfs_proto::wire::datanodes_client::DatanodesClient;
use dfs_proto::wire::from_datanode::Message as Out;
use dfs_proto::wire::to_datanode::Message as In;
use dfs_proto::wire::{FromDatanode, Heartbeat, Register, ReplicaReport, ToDatanode};
use dfs_proto::{BlockKey, ErrorKind, Result, bail, error, rpc};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

use crate::node::Node;
use crate::orders::Orders;
use crate::reports::{Batch, Feed};
use crate::store::blocking;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
const OUTBOX_MESSAGES: usize = 4;
/// A namenode that is further behind than this gets a new session, and so a full report.
const MAX_BACKLOG_REPLICAS: u64 = 4_000_000;

pub(crate) type Outbox = mpsc::Sender<Out>;

struct Session {
    outbox: Outbox,
    inbox: Streaming<ToDatanode>,
    heartbeat: Duration,
}

pub(crate) async fn keep_attending(node: Arc<Node>, index: usize, namenode: rpc::Connection) {
    let (address, feed) = (&node.config.namenodes[index], &node.store.reports.feeds[index]);
    let mut pause = FIRST_PAUSE;
    loop {
        match register(&node, namenode.clone()).await {
            Ok(session) => {
                tracing::info!("registered with the namenode at {address}");
                pause = FIRST_PAUSE;
                if let Err(error) = attend(&node, feed, session).await {
                    tracing::info!("the session with the namenode at {address} ended: {error}");
                }
            }
            Err(error) if is_refusal(error.kind()) => {
                return node.fail(error.context(format!("refused by the namenode at {address}")));
            }
            Err(error) => tracing::debug!("the namenode at {address}: {error}"),
        }
        if !node.rest(pause).await {
            return;
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

fn is_refusal(kind: ErrorKind) -> bool {
    use ErrorKind::{Busy, Cancelled, Internal, Io, NoSpace, Unavailable};
    !matches!(kind, Unavailable | Cancelled | Internal | Io | NoSpace | Busy)
}

async fn register(node: &Node, namenode: rpc::Connection) -> Result<Session> {
    let identity = node.store.identity();
    let register = Register {
        node: node.me.clone(),
        cluster: identity.cluster,
        storage: node.store.storage(),
        highest_block: identity.highest_block,
        highest_stamp: identity.highest_stamp,
    };
    let (outbox, later) = mpsc::channel(OUTBOX_MESSAGES);
    let messages = tokio_stream::once(Out::Register(register)).chain(ReceiverStream::new(later));
    let messages = messages.map(|message| FromDatanode { message: Some(message) });
    let exchange = async {
        let mut inbox = DatanodesClient::new(namenode).attend(messages).await?.into_inner();
        Ok((receive(&mut inbox).await?, inbox))
    };
    let (Some(In::Registered(registered)), inbox) = node.unless_stopping(exchange).await? else {
        bail!(Internal, "it did not answer the registration");
    };

    let store = node.store.clone();
    blocking(move || store.join(registered.cluster)).await?;
    let key = registered.block_key[..].try_into();
    let key = key.map_err(|_| error!(Unsupported, "its block key has the wrong length"))?;
    node.key.send_replace(Some(BlockKey::new(key)));
    Ok(Session { outbox, inbox, heartbeat: Duration::from_millis(registered.heartbeat_ms.max(1)) })
}

/// `None` is a message that this release does not know.
async fn receive(inbox: &mut Streaming<ToDatanode>) -> Result<Option<In>> {
    let received = inbox.message().await?.ok_or_else(|| error!(Unavailable, "it hung up"))?;
    Ok(received.message)
}

async fn attend(node: &Arc<Node>, feed: &Feed, session: Session) -> Result<()> {
    let Session { outbox, mut inbox, heartbeat } = session;
    let orders = Orders::start(node.clone(), outbox.clone());
    feed.open(|| node.store.ids(None));
    let send = async |message| {
        outbox.send(message).await.map_err(|_| error!(Unavailable, "it stopped listening"))
    };
    let listening = async {
        loop {
            match receive(&mut inbox).await? {
                Some(In::ReportTaken(sequence)) => feed.note_taken(sequence),
                Some(In::Order(order)) => orders.take(order)?,
                Some(In::Registered(_)) | None => {}
            }
        }
    };
    let reporting = async {
        loop {
            let Batch { sequence, ids, complete } = feed.next_batch().await;
            let replicas = ids.into_iter().map(|id| node.store.report(id)).collect();
            send(Out::Report(ReplicaReport { sequence, replicas, complete })).await?;
        }
    };
    let beating = async {
        while feed.backlog() < MAX_BACKLOG_REPLICAS {
            sleep(heartbeat).await;
            let (storage, transfers) = (node.store.storage(), node.transfers.load(Relaxed));
            // A full outbox is sign of life enough.
            outbox.try_send(Out::Heartbeat(Heartbeat { storage, transfers })).ok();
            feed.wake();
        }
        bail!(Unavailable, "it takes no reports")
    };
    let session = async {
        tokio::select! {
            outcome = listening => outcome,
            outcome = reporting => outcome,
            outcome = beating => outcome,
        }
    };
    let outcome = node.unless_stopping(session).await;
    feed.close();
    orders.stop().await;
    outcome
}
