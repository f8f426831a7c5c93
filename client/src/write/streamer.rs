//! The task that sends a writer's packets, and sends them again until they are acknowledged.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use dfs_proto::hdfs::{Failure, HEARTBEAT_SEQNO, PacketHeader};
use dfs_proto::wire::{FileStatus, LocatedBlock};
use dfs_proto::{Block, Error, Result, error};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};

use super::parcel::Parcel;
use super::route::{Origin, Route};
use crate::Client;
use crate::transfer::{Outgoing, Pipeline, packet_prefix};

/// Well short of the time after which a datanode gives up on a silent writer.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(20);

/// Why a pipeline is left before its block is whole.
enum Interruption {
    /// Who failed, and after what wait.
    Failed(Failure, Duration),
    TooFewNodes,
}

pub(super) struct Streamer {
    client: Client,
    file: FileStatus,
    /// Declared, and so dropped, before `unacknowledged`: the writer takes an empty window for
    /// success unless it finds the queue closed.
    queue: mpsc::UnboundedReceiver<Parcel>,
    unacknowledged: Mutex<VecDeque<Arc<Parcel>>>,
    progress: watch::Sender<Option<Block>>,
}

impl Streamer {
    pub fn new(
        client: Client,
        file: FileStatus,
        queue: mpsc::UnboundedReceiver<Parcel>,
        progress: watch::Sender<Option<Block>>,
    ) -> Self {
        Self { client, file, queue, unacknowledged: Mutex::default(), progress }
    }

    /// Starts with the block that opening the file gave, if any.
    pub async fn run(mut self, first: Option<LocatedBlock>, origin: Origin) -> Error {
        let mut first = first.map(|located| (located, origin));
        loop {
            if let Err(error) = self.write_block(first.take()).await {
                return error;
            }
        }
    }

    async fn write_block(&mut self, given: Option<(LocatedBlock, Origin)>) -> Result<()> {
        self.wait_for_work().await?;
        let (client, file) = (self.client.clone(), self.file.clone());
        let mut route = match given {
            Some((located, origin)) => Route::new(client, file, None, located, origin),
            None => {
                let previous = *self.progress.borrow();
                Route::add_block(client, file, previous).await?
            }
        };
        loop {
            let mut pipeline = route.connect().await?;
            match self.stream(&mut pipeline, &mut route).await {
                Ok(()) => {
                    pipeline.release(&self.client);
                    return Ok(());
                }
                Err(Interruption::TooFewNodes) => {}
                Err(Interruption::Failed(failure, wasted)) => {
                    drop(pipeline);
                    route.blame(failure, wasted).await?;
                }
            }
            self.wait_for_work().await?;
        }
    }

    async fn wait_for_work(&mut self) -> Result<()> {
        let unacknowledged = self.unacknowledged.get_mut();
        if unacknowledged.is_empty() {
            let parcel = self.queue.recv().await;
            let parcel = parcel.ok_or_else(|| error!(Cancelled, "the writer was dropped"))?;
            unacknowledged.push_back(Arc::new(parcel));
        }
        Ok(())
    }

    /// Runs until the block's last packet is acknowledged.
    async fn stream(
        &mut self,
        pipeline: &mut Pipeline,
        route: &mut Route,
    ) -> Result<(), Interruption> {
        let Self { file, queue, unacknowledged, progress, .. } = self;
        // A sync rests on these acknowledgements alone; a close is checked by the namenode.
        let is_promise =
            |parcel: &Arc<Parcel>| parcel.header.sync_block() || parcel.end() == file.block_size;
        let (outgoing, mut acks) = pipeline.split();
        // The window bounds this, and a silent pipeline fails long before heartbeats add up.
        let (expect, mut expected) = mpsc::unbounded_channel();
        let sending = async {
            // When sending fails, it is the acknowledgements that tell whose fault it is.
            send_packets(outgoing, queue, unacknowledged, &expect).await.ok();
            std::future::pending().await
        };
        let receiving = async {
            while let Some(seqno) = expected.recv().await {
                let started = Instant::now();
                let failed = |failure| Interruption::Failed(failure, started.elapsed());
                acks.next(seqno).await.map_err(failed)?;
                let promises = unacknowledged.lock().front().is_some_and(is_promise);
                if promises && route.needs_second_node().await {
                    return Err(Interruption::TooFewNodes);
                }
                if seqno != HEARTBEAT_SEQNO
                    && let Some(parcel) = unacknowledged.lock().pop_front()
                {
                    progress.send_replace(Some(route.acknowledge(parcel.end())));
                    if parcel.header.last_packet_in_block {
                        break;
                    }
                }
            }
            Ok(())
        };
        tokio::select! {
            biased;
            never = sending => never,
            outcome = receiving => outcome,
        }
    }
}

/// Sends what an earlier pipeline left unacknowledged, then the rest of the block as it comes.
async fn send_packets(
    outgoing: &mut Outgoing,
    queue: &mut mpsc::UnboundedReceiver<Parcel>,
    unacknowledged: &Mutex<VecDeque<Arc<Parcel>>>,
    expect: &mpsc::UnboundedSender<i64>,
) -> Result<()> {
    let mut again = unacknowledged.lock().clone();
    loop {
        let parcel = match again.pop_front() {
            Some(parcel) => parcel,
            None => match timeout(HEARTBEAT_INTERVAL, queue.recv()).await {
                Ok(None) => return Ok(()),
                Ok(Some(parcel)) => {
                    let parcel = Arc::new(parcel);
                    unacknowledged.lock().push_back(parcel.clone());
                    parcel
                }
                Err(_) => {
                    expect.send(HEARTBEAT_SEQNO).ok();
                    let header = PacketHeader { seqno: HEARTBEAT_SEQNO, ..PacketHeader::default() };
                    outgoing.write(&[&packet_prefix(&header)]).await?;
                    continue;
                }
            },
        };
        expect.send(parcel.header.seqno).ok();
        let [copied, bulk] = &parcel.data;
        outgoing.write(&[&packet_prefix(&parcel.header), &parcel.checksums, copied, bulk]).await?;
        if parcel.header.last_packet_in_block {
            return Ok(());
        }
    }
}
