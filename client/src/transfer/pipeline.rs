//! The sending end of a write pipeline, as a client or a forwarding datanode holds it.

use std::time::Duration;

use bytes::Bytes;
use dfs_proto::hdfs::{
    BlockOpResponse, Checksum, DatanodeInfo, Failure, OP_TRANSFER_BLOCK, OP_WRITE_BLOCK,
    OpTransferBlock, OpWriteBlock, OperationHeader, PipelineAck, Stage,
};
use dfs_proto::limits::MIB;
use dfs_proto::wire::{Datanode, LocatedBlock};
use dfs_proto::{Block, NodeId, Result, Stamp, error};

use super::{Incoming, Outgoing, Wire, within};
use crate::Client;

/// A copy that is slower than this has failed.
const SLOWEST_COPY_BYTES_PER_SECOND: u64 = 16 * MIB;

/// What every node of a pipeline is asked to do.
#[derive(Clone)]
pub struct WriteRequest {
    /// Its length is what each replica must already hold.
    pub block: Block,
    pub token: Bytes,
    pub stage: Stage,
    /// The stamp that the replicas take.
    pub new_stamp: Stamp,
    /// The length that the block may reach; a hint for choosing a disk.
    pub expected_bytes: u64,
    /// How long the last node may stay silent.
    pub timeout: Duration,
    /// A packet follows at once, and the request and its response travel with it.
    pub eager: bool,
}

pub struct Pipeline {
    wire: Wire,
    first: NodeId,
    timeout: Duration,
    ready: bool,
}

impl Pipeline {
    /// Sends the request to the first of `nodes`, and does not wait for the response.
    pub async fn connect(
        client: &Client,
        request: &WriteRequest,
        nodes: &[Datanode],
    ) -> Result<Self> {
        let (first, rest) =
            nodes.split_first().ok_or_else(|| error!(Unavailable, "no datanode has the block"))?;
        let block = Block { length: request.expected_bytes, ..request.block };
        let op = OpWriteBlock {
            header: OperationHeader::new(block, &request.token, first.id),
            targets: rest.iter().map(DatanodeInfo::try_from).collect::<Result<_>>()?,
            stage: request.stage.into(),
            pipeline_size: nodes.len() as u32,
            min_bytes_rcvd: request.block.length,
            max_bytes_rcvd: request.expected_bytes,
            latest_generation_stamp: request.new_stamp.0,
            requested_checksum: Checksum::STORED,
            eager: Some(request.eager),
            timeout_ms: Some(request.timeout.as_millis().try_into().unwrap_or(u32::MAX)),
        };
        let mut wire = client.0.peers.connect(first).await?;
        wire.outgoing.queue_request(OP_WRITE_BLOCK, &op);
        if !request.eager {
            within(request.timeout, wire.outgoing.flush()).await?;
        }
        // Each node waits longer than the one behind it, so the right one gets the blame.
        let timeout = request.timeout + request.timeout / 10 * rest.len() as u32;
        Ok(Self { wire, first: first.id, timeout, ready: false })
    }

    /// Where packets go, and where their acknowledgements come from.
    pub fn split(&mut self) -> (&mut Outgoing, Acks<'_>) {
        let Self { wire, timeout, ready, .. } = self;
        (&mut wire.outgoing, Acks { incoming: &mut wire.incoming, timeout: *timeout, ready })
    }

    /// Keeps the connection for another block, once the last packet is acknowledged.
    pub fn release(self, client: &Client) {
        client.0.peers.keep(self.first, self.wire);
    }
}

pub struct Acks<'a> {
    incoming: &'a mut Incoming,
    timeout: Duration,
    ready: &'a mut bool,
}

impl Acks<'_> {
    /// Waits until every node has opened its replica.
    pub async fn ready(&mut self) -> Result<(), Failure> {
        if !*self.ready {
            within(self.timeout, self.incoming.receive::<BlockOpResponse>())
                .await?
                .into_result()?;
            *self.ready = true;
        }
        Ok(())
    }

    /// Waits until every node has the packet of this number.
    pub async fn next(&mut self, seqno: i64) -> Result<(), Failure> {
        self.ready().await?;
        let ack: PipelineAck = within(self.timeout, self.incoming.receive()).await?;
        match ack.failure {
            Some(failure) => Err(failure),
            None if ack.seqno == seqno => Ok(()),
            None => Err(error!(Io, "packet {} was acknowledged before {seqno}", ack.seqno).into()),
        }
    }
}

/// Has `target` copy the start of a block that is being written, so that it can join the pipeline.
pub async fn copy_replica(client: &Client, source: &LocatedBlock, target: &Datanode) -> Result<()> {
    let op = OpTransferBlock {
        header: OperationHeader::new(source.block, &source.token, target.id),
        targets: Vec::new(),
        sources: source.nodes.iter().map(DatanodeInfo::try_from).collect::<Result<_>>()?,
    };
    let mut wire = client.0.peers.connect(target).await?;
    wire.outgoing.queue_request(OP_TRANSFER_BLOCK, &op);
    let copying = Duration::from_secs(source.block.length / SLOWEST_COPY_BYTES_PER_SECOND);
    let exchange = async {
        wire.outgoing.flush().await?;
        wire.incoming.receive::<BlockOpResponse>().await
    };
    let response = within(client.config().datanode_timeout + copying, exchange).await?;
    response.into_result().map_err(|failure| failure.error)?;
    client.0.peers.keep(target.id, wire);
    Ok(())
}
