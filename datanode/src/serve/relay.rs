//! Moves one block's packets: from the writer, to the disk and the next node, and acknowledges them.

use std::future::pending;
use std::sync::Arc;

use bytes::BufMut;
use dfs_client::transfer::{
    Acks, Incoming, Outgoing, Packet, Pipeline, Wire, WriteRequest, within,
};
use dfs_proto::checksum::{CHUNK_BYTES, CRC_BYTES, crc32c};
use dfs_proto::hdfs::{
    BlockOpResponse, Failure, HEARTBEAT_SEQNO, PacketHeader, PipelineAck, Status,
};
use dfs_proto::{Block, BlockId, Result, bail, error};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::node::Node;
use crate::store::Writer;

/// Few, so that they are still in cache when the disk's turn comes.
const QUEUED_PACKETS: usize = 4;
const UNACKNOWLEDGED_PACKETS: usize = 1024;

/// How many packets are stored, or why no more will be.
type Stored = Result<u64>;

pub(super) struct Relay<'a> {
    pub node: &'a Node,
    pub request: &'a WriteRequest,
    /// This one and those behind it.
    pub nodes: usize,
    /// The packets come with CRC32, as Go's client sends them.
    pub needs_translation: bool,
    pub has_responded: bool,
}

impl Relay<'_> {
    pub async fn run(
        &mut self,
        Wire { incoming, outgoing }: &mut Wire,
        downstream: Option<&mut Pipeline>,
        writer: Writer,
        evicted: CancellationToken,
    ) -> Result<(), Failure> {
        let (node, id, translate) = (self.node, self.request.block.id, self.needs_translation);
        let (forward, acks) = downstream.map(Pipeline::split).unzip();
        let (to_disk, queued) = mpsc::channel(QUEUED_PACKETS);
        let (expect, expected) = mpsc::channel(UNACKNOWLEDGED_PACKETS);
        let (progress, stored) = watch::channel(Ok(0));
        let storing = async {
            let outcome = store_packets(node, id, writer, queued, &progress).await;
            outcome.unwrap_or_else(|error| drop(progress.send_replace(Err(error))));
        };
        // When this ends, so does the queue, and storing stops at a point of its own choosing.
        let talking = async {
            let receiving = async {
                receive_packets(node, incoming, forward, translate, to_disk, expect).await?;
                pending().await
            };
            tokio::select! {
                biased;
                failure = receiving => failure,
                outcome = self.acknowledge(outgoing, acks, expected, stored) => outcome,
                () = evicted.cancelled() => Err(error!(Cancelled, "{id} was taken over").into()),
                () = node.stopping.cancelled() => Err(error!(Unavailable, "it is stopping").into()),
            }
        };
        tokio::join!(biased; talking, storing).0
    }

    /// Tells the writer that every node from here on has opened its replica.
    pub async fn respond(
        &mut self,
        upstream: &mut Outgoing,
        acks: Option<&mut Acks<'_>>,
    ) -> Result<(), Failure> {
        if let Some(acks) = acks {
            acks.ready().await.map_err(Failure::behind)?;
        }
        upstream
            .queue(&BlockOpResponse { first_bad_link: Some(String::new()), ..Default::default() });
        self.has_responded = true;
        if !self.request.eager {
            within(self.node.config.idle_timeout, upstream.flush()).await?;
        }
        Ok(())
    }

    async fn acknowledge(
        &mut self,
        upstream: &mut Outgoing,
        mut acks: Option<Acks<'_>>,
        mut expected: mpsc::Receiver<PacketHeader>,
        mut stored: watch::Receiver<Stored>,
    ) -> Result<(), Failure> {
        if !self.request.eager {
            self.respond(upstream, acks.as_mut()).await?;
        }
        let mut count = 0;
        while let Some(header) = expected.recv().await {
            if !self.has_responded {
                self.respond(upstream, acks.as_mut()).await?;
            }
            let is_heartbeat = header.seqno == HEARTBEAT_SEQNO;
            count += u64::from(!is_heartbeat);
            let here = async {
                let settled = |stored: &Stored| stored.as_ref().map_or(true, |done| *done >= count);
                let outcome = stored.wait_for(settled).await.map(|stored| stored.clone());
                outcome.map_err(|closed| error!(Internal, "{closed}"))?.map_err(Failure::from)
            };
            let behind = async {
                let Some(acks) = &mut acks else { return Ok(()) };
                acks.next(header.seqno).await.map_err(Failure::behind)
            };
            tokio::try_join!(here, behind)?;

            let length = header.offset_in_block as u64 + header.data_len as u64;
            let block = Block { stamp: self.request.new_stamp, length, ..self.request.block };
            self.node.store.reveal(block);
            let reply = vec![Status::Success.into(); self.nodes];
            let ack = PipelineAck { seqno: header.seqno, reply, failure: None };
            within(self.node.config.idle_timeout, upstream.send(&ack)).await?;
            if header.last_packet_in_block && !is_heartbeat {
                return Ok(());
            }
        }
        // Receiving has stopped early, and will say why.
        pending().await
    }
}

/// Returns `Ok` after the last packet, and after any failure that the acknowledgements will show.
async fn receive_packets(
    node: &Node,
    upstream: &mut Incoming,
    mut forward: Option<&mut Outgoing>,
    needs_translation: bool,
    to_disk: mpsc::Sender<Arc<Packet>>,
    expect: mpsc::Sender<PacketHeader>,
) -> Result<()> {
    // Room first: the next node's time must not run while this one waits for its own disk.
    while let (Ok(slot), Ok(expectation)) = (to_disk.reserve().await, expect.reserve().await) {
        let receive = upstream.receive_packet(&node.store.buffers);
        let mut packet = within(node.config.idle_timeout, receive).await?;
        if needs_translation {
            packet.checksums = translate(&packet)?;
        }
        let (header, packet) = (packet.header, Arc::new(packet));
        expectation.send(header);
        let is_heartbeat = header.seqno == HEARTBEAT_SEQNO;
        if !is_heartbeat {
            slot.send(packet.clone());
        }
        if let Some(forward) = &mut forward
            && forward.send_packet(&packet).await.is_err()
        {
            break;
        }
        if header.last_packet_in_block && !is_heartbeat {
            break;
        }
    }
    Ok(())
}

/// Checks a packet's CRC32s, and returns CRC32Cs in their place.
fn translate(packet: &Packet) -> Result<Vec<u8>> {
    let mut checksums = Vec::with_capacity(packet.checksums.len());
    for (chunk, crc) in packet.data.chunks(CHUNK_BYTES).zip(packet.checksums.chunks(CRC_BYTES)) {
        if crc_fast::crc32_iso_hdlc(chunk).to_be_bytes() != crc {
            bail!(Corrupt, "packet {} arrived with a wrong checksum", packet.header.seqno);
        }
        checksums.put_u32(crc32c(chunk));
    }
    Ok(checksums)
}

async fn store_packets(
    node: &Node,
    id: BlockId,
    mut writer: Writer,
    mut queued: mpsc::Receiver<Arc<Packet>>,
    progress: &watch::Sender<Stored>,
) -> Result<()> {
    let (mut batch, mut count) = (Vec::new(), 0);
    while queued.recv_many(&mut batch, QUEUED_PACKETS).await > 0 {
        count += batch.len() as u64;
        let is_last = batch.iter().any(|packet| packet.header.last_packet_in_block);
        let must_sync = batch.iter().any(|packet| packet.header.sync_block());
        writer = writer.write(std::mem::take(&mut batch)).await?;
        if is_last {
            writer.finish().await?;
            node.store.reports.announce(id).await;
            drop(progress.send_replace(Ok(count)));
            return Ok(());
        }
        if must_sync {
            writer = writer.sync().await?;
        }
        drop(progress.send_replace(Ok(count)));
    }
    writer.suspend().await
}
