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
                Err((failure, wasted)) => {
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

    /// Runs until the block's last packet is acknowledged, or says who failed after what wait.
    async fn stream(
        &mut self,
        pipeline: &mut Pipeline,
        route: &mut Route,
    ) -> Result<(), (Failure, Duration)> {
        let Self { queue, unacknowledged, progress, .. } = self;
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
                acks.next(seqno).await.map_err(|failure| (failure, started.elapsed()))?;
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
