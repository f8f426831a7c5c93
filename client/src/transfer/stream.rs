//! One read request to one datanode, and the checked bytes that answer it.

use std::fs::File;
use std::ops::Range;
use std::os::fd::OwnedFd;

use dfs_proto::checksum::{CHUNK_BYTES, checksums_len, first_bad_chunk};
use dfs_proto::hdfs::{BlockOpResponse, OP_READ_BLOCK, OpReadBlock, OperationHeader};
use dfs_proto::wire::{Datanode, LocatedBlock};
use dfs_proto::{NodeId, Result, bail, error};

use super::scan::Scan;
use super::{Peers, ReplicaFiles, Wire};

/// Where the bytes of a replica come from.
pub(super) enum Source {
    Files(Scan),
    Packets(Box<Stream>),
}

impl Source {
    pub async fn open(
        peers: &Peers,
        located: &LocatedBlock,
        node: &Datanode,
        range: Range<u64>,
    ) -> Result<Self> {
        let (wire, response, descriptors) = request(peers, located, node, range.clone()).await?;
        let Some(extent) = response.descriptors else {
            return Ok(Self::Packets(Box::new(Stream::new(node.id, wire, range))));
        };
        peers.keep(node.id, wire);
        let mut files = descriptors.into_iter().map(File::from);
        let (Some(data), Some(checksums)) = (files.next(), files.next()) else {
            bail!(Io, "this process has too many open files");
        };
        Ok(Self::Files(Scan::new(ReplicaFiles { data, checksums, direct: files.next(), extent })))
    }

    /// How much of the range, from its start, can be read without another request.
    pub fn available(&self, range: Range<u64>) -> usize {
        let end = match self {
            Self::Files(scan) => scan.length(),
            Self::Packets(stream) if stream.wanted.start == range.start => stream.wanted.end,
            Self::Packets(_) => 0,
        };
        end.min(range.end).saturating_sub(range.start) as usize
    }
}

/// How much of a growing block a node can vouch for.
pub(crate) async fn visible_length(
    peers: &Peers,
    located: &LocatedBlock,
    node: &Datanode,
) -> Result<u64> {
    let (mut wire, response, _) = request(peers, located, node, 0..0).await?;
    wire.incoming.receive_packet_start().await?;
    peers.keep(node.id, wire);
    Ok(response.visible_length())
}

async fn request(
    peers: &Peers,
    located: &LocatedBlock,
    node: &Datanode,
    range: Range<u64>,
) -> Result<(Wire, BlockOpResponse, Vec<OwnedFd>)> {
    let mut wire = peers.connect(node).await?;
    let op = OpReadBlock {
        header: OperationHeader::new(located.block, &located.token, node.id),
        offset: range.start,
        len: range.end - range.start,
        accept_descriptors: Some(wire.is_local() && !range.is_empty()),
    };
    wire.outgoing.queue_request(OP_READ_BLOCK, &op);
    wire.outgoing.flush().await?;
    let descriptors = wire.incoming.descriptors().await?;
    let response = wire.incoming.receive::<BlockOpResponse>().await?;
    Ok((wire, response.into_result().map_err(|failure| failure.error)?, descriptors))
}

/// Packets whose data goes from the socket straight into the caller's buffer.
pub(super) struct Stream {
    node: NodeId,
    /// Given back once the range has arrived.
    wire: Option<Wire>,
    /// What the caller has yet to take.
    wanted: Range<u64>,
    /// The part of the present packet that is still in the socket.
    unread: Range<u64>,
    checksums: Vec<u8>,
    checksums_used: usize,
    /// The checked chunk that ends where `unread` starts, when only a part of it was wanted.
    chunk: Vec<u8>,
}

impl Stream {
    fn new(node: NodeId, wire: Wire, wanted: Range<u64>) -> Self {
        let start = wanted.start - wanted.start % CHUNK_BYTES as u64;
        let (checksums, chunk) = (Vec::new(), Vec::new());
        let wire = Some(wire);
        Self { node, wire, wanted, unread: start..start, checksums, checksums_used: 0, chunk }
    }

    /// Fills `into` with the next bytes, which must lie in the range that was asked for.
    pub async fn read(&mut self, peers: &Peers, mut into: &mut [u8]) -> Result<()> {
        while !into.is_empty() {
            let count = self.read_some(into).await?;
            self.wanted.start += count as u64;
            into = &mut into[count..];
        }
        if self.unread.start >= self.wanted.end
            && let Some(mut wire) = self.wire.take()
            && wire.incoming.receive_packet_start().await?.0.last_packet_in_block
        {
            peers.keep(self.node, wire);
        }
        Ok(())
    }

    async fn read_some(&mut self, into: &mut [u8]) -> Result<usize> {
        if self.wanted.start < self.unread.start {
            let held = (self.unread.start - self.wanted.start) as usize;
            let count = held.min(into.len());
            into[..count].copy_from_slice(&self.chunk[self.chunk.len() - held..][..count]);
            return Ok(count);
        }
        let wire = self.wire.as_mut().ok_or_else(|| error!(Internal, "the read has ended"))?;
        if self.unread.is_empty() {
            let (header, checksums) = wire.incoming.receive_packet_start().await?;
            if header.offset_in_block as u64 != self.unread.end || header.data_len == 0 {
                bail!(Io, "the bytes at {} were not sent", self.unread.end);
            }
            self.unread.end += header.data_len as u64;
            (self.checksums, self.checksums_used) = (checksums, 0);
        }
        let in_packet = (self.unread.end - self.unread.start) as usize;
        let direct = match into.len() {
            _ if self.wanted.start != self.unread.start => 0,
            room if room >= in_packet => in_packet,
            room => room - room % CHUNK_BYTES,
        };
        let target = if direct > 0 {
            &mut into[..direct]
        } else {
            self.chunk.resize(in_packet.min(CHUNK_BYTES), 0);
            &mut self.chunk[..]
        };
        wire.incoming.read_exact(target).await?;
        if let Some(bad) = first_bad_chunk(target, &self.checksums[self.checksums_used..]) {
            let offset = self.unread.start + bad as u64;
            bail!(Corrupt, "the checksum at byte {offset} does not match");
        }
        self.unread.start += target.len() as u64;
        self.checksums_used += checksums_len(target.len());
        Ok(direct)
    }
}
