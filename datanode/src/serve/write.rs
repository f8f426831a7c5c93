//! Operation 80: sets up this node's part of a write pipeline, and tells the writer of a failure.

use std::time::Duration;

use dfs_client::transfer::{Pipeline, Wire, WriteRequest, within};
use dfs_proto::checksum::CHUNK_BYTES;
use dfs_proto::hdfs::{
    BlockOpResponse, ChecksumType, Failure, OpWriteBlock, PipelineAck, Stage, Status, UNKNOWN_SEQNO,
};
use dfs_proto::limits::{DEFAULT_BLOCK_BYTES, MAX_REPLICATION};
use dfs_proto::wire::Datanode;
use dfs_proto::{Block, Result, Stamp, bail, error};
use tokio_util::sync::CancellationToken;

use super::relay::Relay;
use super::{Ending, to_client};
use crate::node::Node;
use crate::store::Writer;

pub(super) async fn write_block(
    node: &Node,
    wire: &mut Wire,
    op: OpWriteBlock,
) -> Result<(), Ending> {
    let (request, targets) = understand(node, &op)?;
    let mut relay = Relay {
        node,
        request: &request,
        nodes: 1 + targets.len(),
        needs_translation: op.requested_checksum.r#type() == ChecksumType::Crc32,
        has_responded: false,
    };
    let Err(failure) = run(&mut relay, wire, &targets).await else { return Ok(()) };

    let (index, error) = (failure.index as usize, failure.error.clone());
    if relay.has_responded {
        let status = |node| if node == index { failure.status() } else { Status::Success }.into();
        let reply = (0..relay.nodes.min(index + 1)).map(status).collect();
        wire.outgoing.queue(&PipelineAck { seqno: UNKNOWN_SEQNO, reply, failure: Some(failure) });
    } else {
        let bad = index.checked_sub(1).and_then(|index| op.targets.get(index));
        let link = bad.map(|bad| format!("{}:{}", bad.id.ip_addr, bad.id.xfer_port));
        let first_bad_link = Some(link.unwrap_or_default());
        wire.outgoing.queue(&BlockOpResponse { first_bad_link, ..failure.into() });
    }
    to_client(node, wire.outgoing.flush()).await?;
    Err(Ending::Told(error))
}

fn understand(node: &Node, op: &OpWriteBlock) -> Result<(WriteRequest, Vec<Datanode>)> {
    let checksum = op.requested_checksum;
    if checksum.r#type() == ChecksumType::Null || checksum.bytes_per_checksum != CHUNK_BYTES as u32
    {
        bail!(Unsupported, "a write needs a CRC32C or CRC32 for every {CHUNK_BYTES} bytes");
    }
    let stage = Stage::try_from(op.stage)
        .map_err(|_| error!(Unsupported, "stage {} of a write is not supported", op.stage))?;
    if op.targets.len() >= MAX_REPLICATION as usize {
        bail!(InvalidInput, "a pipeline has at most {MAX_REPLICATION} nodes");
    }
    let block = op.header.base.block();
    let timeout = op.timeout_ms.map(|ms| Duration::from_millis(ms.into()));
    let (length, new_stamp) = match stage {
        Stage::Create => (0, block.stamp),
        _ => (op.min_bytes_rcvd, block.stamp.max(Stamp(op.latest_generation_stamp))),
    };
    let request = WriteRequest {
        block: Block { length, ..block },
        token: op.header.base.token(),
        stage,
        new_stamp,
        expected_bytes: if block.length == 0 { DEFAULT_BLOCK_BYTES } else { block.length },
        timeout: timeout.unwrap_or(node.config.peer_timeout).min(node.config.idle_timeout),
        eager: op.eager() && stage != Stage::CloseRecovery,
    };
    Ok((request, op.targets.iter().map(Datanode::try_from).collect::<Result<_>>()?))
}

async fn run(relay: &mut Relay<'_>, wire: &mut Wire, targets: &[Datanode]) -> Result<(), Failure> {
    let (node, request) = (relay.node, relay.request);
    // First, so that the nodes of the pipeline open their replicas at the same time.
    let mut downstream = None;
    if !targets.is_empty() {
        let connected =
            node.unless_stopping(Pipeline::connect(&node.client, request, targets)).await;
        let blame = |error| Failure { index: (!node.stopping.is_cancelled()).into(), error };
        downstream = Some(connected.map_err(blame)?);
    }
    let (writer, evicted) = open_replica(node, request).await?;
    if request.stage == Stage::CloseRecovery {
        writer.finish().await?;
        node.store.reports.announce(request.block.id).await;
        let mut acks = downstream.as_mut().map(|pipeline| pipeline.split().1);
        relay.respond(&mut wire.outgoing, acks.as_mut()).await?;
    } else {
        relay.run(wire, downstream.as_mut(), writer, evicted).await?;
    }
    downstream.into_iter().for_each(|pipeline| pipeline.release(&node.client));
    Ok(())
}

async fn open_replica(node: &Node, request: &WriteRequest) -> Result<(Writer, CancellationToken)> {
    let WriteRequest { block, stage, new_stamp: stamp, expected_bytes, .. } = *request;
    let store = &node.store;
    let claim = within(request.timeout, store.claim_to_write(block.id, stamp)).await?;
    let evicted = claim.evicted();
    if stage == Stage::Create || (block.length == 0 && store.get(block.id).is_none()) {
        let writer = Writer::create(store, claim, Block { stamp, ..block }, expected_bytes)?;
        return Ok((writer, evicted));
    }

    let old = store.current(block, block.length)?;
    if old.damage.is_some() {
        bail!(Corrupt, "its replica of {} is damaged", block.id);
    }
    // Bytes past the file's end are some other writer's; in a recovery they are this one's own.
    let length = old.block.length;
    if matches!(stage, Stage::Append | Stage::AppendRecovery) && length != block.length {
        bail!(NotFound, "its replica of {} has {length} bytes, not {}", block.id, block.length);
    }
    // The namenode is about to hold the old stamp stale, so the new one must survive a power cut.
    let writer = Writer::reopen(store, claim, old, Block { stamp, length, ..block }).await?;
    let writer = writer.sync().await?;
    store.reports.changed_quietly(block.id);
    Ok((writer, evicted))
}
