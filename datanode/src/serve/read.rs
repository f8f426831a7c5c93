//! Operation 81: serves a range of a replica, as packets or as the replica's own descriptors.

use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};

use dfs_client::transfer::{PACKET_BYTES, ReplicaFiles, Wire, packet_prefix};
use dfs_proto::checksum::{CHUNK_BYTES, checksums_len};
use dfs_proto::hdfs::{BlockOpResponse, Checksum, OpReadBlock, PacketHeader, ReadChecksumInfo};
use dfs_proto::{Result, bail};
use prost::Message;
use rustix::io::Errno;
use rustix::net::{SendFlags, send};

use super::{Ending, to_client};
use crate::node::Node;
use crate::store::{Content, Damage, blocking};

enum Opened {
    Files(ReplicaFiles),
    /// With the outcome of a first push, which saves a short read a second trip to a thread.
    Packets(Packets, Result<bool>),
}

pub(super) async fn read_block(
    node: &Node,
    wire: &mut Wire,
    op: OpReadBlock,
) -> Result<(), Ending> {
    let end = op.offset.saturating_add(op.len);
    let replica = node.store.current(op.header.base.block(), end)?;
    let start = op.offset - op.offset % CHUNK_BYTES as u64;
    let end = end.next_multiple_of(CHUNK_BYTES as u64).min(replica.block.length);
    let range = start..if op.len == 0 { start } else { end };
    let mut response = BlockOpResponse {
        read_checksum_info: Some(ReadChecksumInfo {
            checksum: Checksum::STORED,
            chunk_offset: start,
        }),
        visible_length: Some(replica.visible),
        ..BlockOpResponse::default()
    };

    let by_descriptor = op.accept_descriptors() && wire.is_local() && replica.digest.is_some();
    let (snapshot, socket) = (replica.clone(), wire.outgoing.socket());
    let head = response.encode_length_delimited_to_vec();
    let open = move || match snapshot.open()? {
        Content::Files(files) if by_descriptor => Ok(Opened::Files(files)),
        content => {
            let mut packets = Packets::new(content, range, head)?;
            let pushed = packets.push(socket.as_fd());
            Ok(Opened::Packets(packets, pushed))
        }
    };
    let condemn = |error| node.store.condemn(&replica, Damage::Chunks, error);
    let (mut packets, mut pushed) = match blocking(open).await.map_err(condemn)? {
        Opened::Packets(packets, pushed) => (packets, pushed),
        Opened::Files(files) => {
            response.descriptors = Some(files.extent);
            wire.outgoing.queue(&response);
            let descriptors = [&files.data, &files.checksums].into_iter().chain(&files.direct);
            let descriptors: Vec<_> = descriptors.map(AsFd::as_fd).collect();
            return to_client(node, wire.outgoing.write_with_descriptors(&[], &descriptors)).await;
        }
    };
    // A thread waits for the disk, and never for the client.
    while !pushed.map_err(condemn).map_err(Ending::Broken)? {
        to_client(node, wire.outgoing.writable()).await?;
        let socket = wire.outgoing.socket();
        let push = move || Ok((packets.push(socket.as_fd()), packets));
        (pushed, packets) = blocking(push).await.map_err(Ending::Broken)?;
    }
    Ok(())
}

/// The packets of one read, and how far they have been sent.
struct Packets {
    content: Content,
    /// What is in no packet yet; `None` once the last packet is made.
    remaining: Option<Range<u64>>,
    seqno: i64,
    /// Goes out first, and then `from_file`.
    from_memory: Vec<u8>,
    from_file: Range<u64>,
}

impl Packets {
    fn new(content: Content, range: Range<u64>, response: Vec<u8>) -> Result<Self> {
        let remaining = Some(range);
        let mut packets =
            Self { content, remaining, seqno: 0, from_memory: response, from_file: 0..0 };
        packets.prepare().map(|()| packets)
    }

    /// Makes packets up to the next whose data is in a file.
    fn prepare(&mut self) -> Result<()> {
        while self.from_file.is_empty()
            && let Some(Range { start, end }) = self.remaining
        {
            let len = PACKET_BYTES.min((end - start) as usize);
            self.from_memory.extend(packet_prefix(&PacketHeader {
                offset_in_block: start as i64,
                seqno: self.seqno,
                last_packet_in_block: len == 0,
                data_len: len as i32,
                ..PacketHeader::default()
            }));
            self.seqno += 1;
            self.remaining = (len > 0).then_some(start + len as u64..end);
            match &self.content {
                Content::Files(files) => {
                    self.from_memory.extend(files.checksums_blocking(start, len)?);
                    self.from_file = start..start + len as u64;
                }
                Content::Small(small) => {
                    let checksums = &small.checksums[checksums_len(start as usize)..];
                    self.from_memory.extend(&checksums[..checksums_len(len)]);
                    self.from_memory.extend(&small.data[start as usize..][..len]);
                }
            }
        }
        Ok(())
    }

    /// Sends as much as the socket takes, and says whether that was all. Blocks on the disk.
    fn push(&mut self, socket: BorrowedFd) -> Result<bool> {
        loop {
            let sent = if !self.from_memory.is_empty() {
                let more =
                    if self.from_file.is_empty() { SendFlags::empty() } else { SendFlags::MORE };
                let sent = send(socket, &self.from_memory, SendFlags::NOSIGNAL | more);
                sent.inspect(|count| drop(self.from_memory.drain(..*count)))
            } else if let Content::Files(files) = &self.content
                && !self.from_file.is_empty()
            {
                let len = (self.from_file.end - self.from_file.start) as usize;
                rustix::fs::sendfile(socket, &files.data, Some(&mut self.from_file.start), len)
            } else if self.remaining.is_some() {
                self.prepare()?;
                continue;
            } else {
                return Ok(true);
            };
            match sent {
                Err(Errno::AGAIN) => return Ok(false),
                Ok(0) | Err(Errno::IO) => {
                    bail!(Corrupt, "byte {} cannot be read", self.from_file.start)
                }
                sent => drop(sent?),
            }
        }
    }
}
