//! Reads one block from whichever of its replicas works, and reports those that are corrupt.

use std::time::Duration;

use dfs_proto::wire::{BadReplica, Datanode, LocatedBlock};
use dfs_proto::{Error, ErrorKind, NodeId, Result, error};
use tokio::time::Instant;

use super::stream::Source;
use super::{PACKET_BYTES, within};
use crate::Client;
use crate::namenode::call;

/// Each request that carries on where the last one ended asks for this many times more.
const WINDOW_GROWTH: u64 = 8;
/// A replica is slow if one read takes this share of the time limit.
const SLOW_SHARE: u32 = 10;
/// A read does not wait long for a namenode that it needs only to complain to.
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct BlockReader {
    client: Client,
    located: LocatedBlock,
    open: Option<(NodeId, Source)>,
    /// Where the last read ended.
    position: u64,
    window_bytes: u64,
    /// Tried last, and not reported again.
    corrupt: Vec<NodeId>,
}

impl BlockReader {
    pub fn new(client: Client, located: LocatedBlock) -> Self {
        Self { client, located, open: None, position: 0, window_bytes: 0, corrupt: Vec::new() }
    }

    pub fn located(&self) -> &LocatedBlock {
        &self.located
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    pub(crate) fn relocate(&mut self, located: LocatedBlock) {
        self.located = located;
    }

    /// Reads some bytes from an offset in the block, and says how many and who served them.
    ///
    /// `into` must not be empty or reach past the block's end. Each replica is tried once.
    pub async fn read(&mut self, offset: u64, into: &mut [u8]) -> Result<(usize, NodeId)> {
        let len = into.len().min(PACKET_BYTES);
        let into = &mut into[..len];
        let timeout = self.client.config().datanode_timeout;
        if let Some((node, source)) = self.open.take()
            && source.available(offset..offset + 1) > 0
        {
            let started = Instant::now();
            match self.read_from(node, source, offset, into).await {
                Ok(count) => return Ok((count, node)),
                Err(_) if started.elapsed() >= timeout => self.client.0.peers.shun(node, timeout),
                // It may only have sat idle for too long, or the block been cut since.
                Err(_) => {}
            }
        }

        let sequential = offset == self.position;
        let grown = if sequential { self.window_bytes * WINDOW_GROWTH } else { 0 };
        self.window_bytes = grown.max(len as u64).min(self.located.block.length - offset);
        let mut nodes = self.client.0.peers.best_first(&self.located.nodes);
        nodes.sort_by_key(|node| self.corrupt.contains(&node.id));
        let mut failure: Option<Error> = None;
        for node in nodes {
            let started = Instant::now();
            let range = offset..offset + self.window_bytes;
            let open = Source::open(&self.client.0.peers, &self.located, &node, range);
            let error = match within(timeout, open).await {
                Ok(source) => match self.read_from(node.id, source, offset, into).await {
                    Ok(count) => return Ok((count, node.id)),
                    Err(error) => error,
                },
                Err(error) => error,
            };
            self.note_failure(&node, &error, started.elapsed()).await;
            // Corruption is final, so it is the verdict only if no replica has another excuse.
            if failure.as_ref().is_none_or(|earlier| earlier.kind() == ErrorKind::Corrupt) {
                failure = Some(error.context(&node.name));
            }
        }
        let error = failure.unwrap_or_else(|| error!(Unavailable, "no live datanode has it"));
        Err(error.context(self.located.block.id))
    }

    /// Keeps the source for the next read, unless it fails or is slow.
    async fn read_from(
        &mut self,
        node: NodeId,
        mut source: Source,
        offset: u64,
        into: &mut [u8],
    ) -> Result<usize> {
        let count = source.available(offset..offset + into.len() as u64);
        let (into, peers) = (&mut into[..count], &self.client.0.peers);
        let timeout = self.client.config().datanode_timeout;
        let started = Instant::now();
        match &mut source {
            _ if count == 0 => Err(error!(NotFound, "the replica ends before byte {offset}")),
            Source::Files(scan) => within(timeout, scan.read(&peers.buffers, offset, into)).await,
            Source::Packets(stream) => within(timeout, stream.read(peers, into)).await,
        }?;
        if started.elapsed() < timeout / SLOW_SHARE {
            self.open = Some((node, source));
        } else {
            self.located.nodes.sort_by_key(|other| other.id == node);
        }
        self.position = offset + count as u64;
        Ok(count)
    }

    async fn note_failure(&mut self, node: &Datanode, error: &Error, wasted: Duration) {
        let block = self.located.block;
        tracing::debug!("reading {block} from {} failed: {error}", node.name);
        match error.kind() {
            ErrorKind::Unavailable => self.client.0.peers.shun(node.id, wasted),
            ErrorKind::Corrupt if !self.corrupt.contains(&node.id) => {
                self.corrupt.push(node.id);
                let bad = BadReplica { block, node: node.id };
                let report = call!(self.client, report_bad_replica, bad);
                if let Err(error) = within(REPORT_TIMEOUT, report).await {
                    tracing::warn!("{block} is corrupt on {}; reporting it: {error}", node.name);
                }
            }
            _ => {}
        }
    }
}
