//! Cuts a writer's bytes into packets that end on round offsets, copying as little as it can.

use bytes::{Buf, Bytes};
use dfs_proto::checksum::{CHUNK_BYTES, append_checksums, checksums_len};
use dfs_proto::hdfs::PacketHeader;
use tokio::sync::OwnedSemaphorePermit;

use crate::transfer::{Buffer, Buffers, PACKET_BYTES};

/// BLAKE3 and the page cache are both fastest on pieces that are aligned to this.
const ALIGNMENT_BYTES: u64 = 16 << 10;
/// Less than this is not worth a packet, or a pooled buffer, of its own.
const SMALLEST_BULK_BYTES: usize = 64 << 10;

/// Why a packet is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    Full,
    Flush,
    Sync,
    Close,
}

/// A packet on its way out. It holds its share of the window until it is dropped.
pub(super) struct Parcel {
    pub header: PacketHeader,
    pub checksums: Vec<u8>,
    /// What was copied, then what was handed over.
    pub data: [Bytes; 2],
    _room: OwnedSemaphorePermit,
}

impl Parcel {
    /// The length of the block once this is written.
    pub fn end(&self) -> u64 {
        self.header.offset_in_block as u64 + self.header.data_len as u64
    }
}

pub(super) struct Cutter {
    buffers: Buffers,
    block_size: u64,
    /// Where in its block the next packet starts.
    offset: u64,
    staging: Option<Buffer>,
    staged: usize,
    seqno: i64,
}

impl Cutter {
    pub fn new(buffers: Buffers, block_size: u64, offset: u64) -> Self {
        Self { buffers, block_size, offset, staging: None, staged: 0, seqno: 0 }
    }

    pub fn staged(&self) -> usize {
        self.staged
    }

    /// Whether there is a block that has begun and is not full.
    pub fn is_inside_block(&self) -> bool {
        self.offset > 0 || self.staged > 0
    }

    /// How many more bytes may be staged.
    pub fn room(&self) -> usize {
        let end = (self.offset + 1).next_multiple_of(PACKET_BYTES as u64).min(self.block_size);
        ((end - self.offset) as usize).saturating_sub(self.staged)
    }

    /// Copies as much as there is room for, and says how much that was.
    pub fn stage(&mut self, bytes: &[u8]) -> usize {
        let count = bytes.len().min(self.room());
        self.copy(&bytes[..count]);
        count
    }

    fn copy(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let staging = self.staging.get_or_insert_with(|| self.buffers.take(PACKET_BYTES));
            staging[self.staged..][..bytes.len()].copy_from_slice(bytes);
            self.staged += bytes.len();
        }
    }

    /// How many of so many bytes can go out now without being copied, if that is worth it.
    pub fn bulk_len(&self, available: usize) -> Option<usize> {
        let start = self.offset + self.staged as u64;
        let end = (start + available as u64).min(self.offset + PACKET_BYTES as u64);
        let end = (end - end % ALIGNMENT_BYTES).min(self.block_size);
        Some(end.saturating_sub(start) as usize).filter(|len| *len >= SMALLEST_BULK_BYTES)
    }

    /// Makes a packet of what is staged and then `bulk`.
    pub fn cut(&mut self, mut bulk: Bytes, reason: Reason, room: OwnedSemaphorePermit) -> Parcel {
        // No chunk may straddle the two pieces.
        let straddling = bulk.len().min(self.staged.wrapping_neg() % CHUNK_BYTES);
        self.copy(&bulk[..straddling]);
        bulk.advance(straddling);
        let staged = std::mem::take(&mut self.staged);
        let copied = match self.staging.take() {
            Some(staging) if staged >= SMALLEST_BULK_BYTES => staging.freeze().slice(..staged),
            staging => Bytes::copy_from_slice(&staging.as_deref().unwrap_or_default()[..staged]),
        };

        let len = copied.len() + bulk.len();
        let mut checksums = Vec::with_capacity(checksums_len(len));
        append_checksums(&copied, &mut checksums);
        append_checksums(&bulk, &mut checksums);
        let end = self.offset + len as u64;
        let last = reason == Reason::Close || end == self.block_size;
        let header = PacketHeader {
            offset_in_block: self.offset as i64,
            seqno: self.seqno,
            last_packet_in_block: last,
            data_len: len as i32,
            sync_block: (reason == Reason::Sync).then_some(true),
            flush: (reason == Reason::Flush).then_some(true),
        };
        self.offset = if last { 0 } else { end };
        self.seqno += 1;
        Parcel { header, checksums, data: [copied, bulk], _room: room }
    }
}
