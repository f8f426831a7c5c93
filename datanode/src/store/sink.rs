//! Where a writer's bytes go, and how a packet's checksums join those that are stored.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::BufMut;
use dfs_client::transfer::Packet;
use dfs_proto::checksum::{
    CHUNK_BYTES, CRC_BYTES, append_checksums, checksums_len, extend_crc32c, first_bad_chunk,
};
use dfs_proto::{Result, bail};

use super::files::OpenFiles;
use super::replica::Small;

pub enum Sink {
    Memory(Arc<Small>),
    Files(OpenFiles),
}

/// What a packet adds to a replica.
pub struct Addition<'a> {
    pub offset: u64,
    pub bytes: &'a [u8],
    /// From that of the chunk in which `offset` lies.
    checksums: Cow<'a, [u8]>,
}

impl<'a> Addition<'a> {
    /// Checks a packet, and leaves out what a replica of this length has already.
    pub fn of(packet: &'a Packet, length: u64, tail_crc: u32) -> Result<Option<Self>> {
        let offset = packet.header.offset_in_block as u64;
        if let Some(bad) = first_bad_chunk(&packet.data, &packet.checksums) {
            bail!(Corrupt, "byte {} arrived with the wrong checksum", offset + bad as u64);
        }
        let Some(known) = length.checked_sub(offset).map(|known| known as usize) else {
            bail!(InvalidInput, "a packet starts at {offset}, past the replica's {length} bytes");
        };
        let Some(bytes) = packet.data.get(known..).filter(|bytes| !bytes.is_empty()) else {
            return Ok(None);
        };
        if known == 0 && length.is_multiple_of(CHUNK_BYTES as u64) {
            return Ok(Some(Self { offset, bytes, checksums: Cow::Borrowed(&packet.checksums) }));
        }

        let missing = (length as usize).wrapping_neg() % CHUNK_BYTES;
        let (head, rest) = bytes.split_at(missing.min(bytes.len()));
        let mut checksums = Vec::new();
        if !head.is_empty() {
            checksums.put_u32(extend_crc32c(tail_crc, head));
        }
        match known + head.len() {
            used if used.is_multiple_of(CHUNK_BYTES) => {
                checksums.put_slice(&packet.checksums[checksums_len(used)..]);
            }
            _ => append_checksums(rest, &mut checksums),
        }
        Ok(Some(Self { offset: length, bytes, checksums: checksums.into() }))
    }

    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    /// The checksum of the last chunk, if that is short, and else that of no bytes.
    pub fn tail_crc(&self) -> u32 {
        let last = self.checksums.last_chunk().map(|crc| u32::from_be_bytes(*crc));
        last.filter(|_| !self.end().is_multiple_of(CHUNK_BYTES as u64)).unwrap_or(0)
    }
}

impl Sink {
    pub fn append(&mut self, Addition { offset, bytes, checksums }: &Addition) -> Result<()> {
        match self {
            Self::Files(files) => files.append(*offset, bytes, checksums),
            Self::Memory(small) => {
                let small = Arc::make_mut(small);
                small.checksums.truncate(*offset as usize / CHUNK_BYTES * CRC_BYTES);
                small.checksums.extend_from_slice(checksums);
                small.data.extend_from_slice(bytes);
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use dfs_proto::hdfs::PacketHeader;

    use super::*;

    fn packet(offset: usize, data: &[u8]) -> Packet {
        let mut checksums = Vec::new();
        append_checksums(data, &mut checksums);
        let header = PacketHeader { offset_in_block: offset as i64, ..PacketHeader::default() };
        Packet { header, checksums, data: data.to_vec().into() }
    }

    #[test]
    fn packets_that_overlap_at_any_alignment_leave_the_right_checksums() {
        let mut random = fastrand::Rng::with_seed(1);
        let content: Vec<u8> = (0..100_000).map(|_| random.u8(..)).collect();
        let (mut sink, mut length, mut tail_crc) = (Sink::Memory(Arc::default()), 0, 0);
        while length < content.len() {
            let resent = [0, length % CHUNK_BYTES, random.usize(..2000)][random.usize(..3)];
            let start = length.saturating_sub(resent);
            let end = start + random.usize(..2000);
            let end = if random.bool() { end } else { end.next_multiple_of(CHUNK_BYTES) };
            let packet = packet(start, &content[start..end.min(content.len())]);
            if let Some(addition) = Addition::of(&packet, length as u64, tail_crc).unwrap() {
                sink.append(&addition).unwrap();
                (length, tail_crc) = (addition.end() as usize, addition.tail_crc());
            }
        }
        let Sink::Memory(small) = sink else { unreachable!() };
        assert!(small.data == content && small.checksums == packet(0, &content).checksums);
    }

    #[test]
    fn a_gap_or_a_wrong_checksum_is_refused() {
        let mut packet = packet(512, &[1; 600]);
        assert!(Addition::of(&packet, 511, 0).is_err());
        packet.checksums[5] ^= 1;
        assert!(Addition::of(&packet, 512, 0).is_err());
    }
}
