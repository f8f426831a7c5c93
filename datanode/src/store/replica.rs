//! What is known of one replica, and checked reading of its bytes wherever they are kept.

use std::ops::Range;
use std::sync::Arc;

use blake3::Hash;
use dfs_client::transfer::{Buffers, PACKET_BYTES, PAGE_BYTES, ReplicaFiles};
use dfs_proto::checksum::{CHUNK_BYTES, checksums_len, first_bad_chunk};
use dfs_proto::wire::{self, ReplicaState};
use dfs_proto::{Block, Result, bail};

use super::disk::Disk;
use super::files::FilePair;
use super::record::Record;
use super::segment::Spot;

/// A replica up to this size is kept in memory while it is written, and then in the journal.
pub const SMALL_BYTES: u64 = 256 << 10;

/// A replica as it was at one moment.
#[derive(Clone)]
pub struct Replica {
    pub block: Block,
    /// How much of it the whole pipeline has acknowledged.
    pub visible: u64,
    /// Present once it is finished.
    pub digest: Option<Hash>,
    pub damage: Option<Damage>,
    pub(super) tail_crc: u32,
    pub(super) revision: u64,
    pub(super) disk: Arc<Disk>,
    pub(super) home: Home,
    /// The content of a small replica, while it is newer than what its home has.
    pub(super) held: Option<Arc<Small>>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Home {
    Nowhere,
    Journal(Spot),
    Files(FilePair),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Damage {
    /// Some chunks are wrong or missing. The others are still served: a reader can tell them apart.
    Chunks,
    /// The checksums match and the digest does not, so no byte can be trusted.
    Digest,
}

/// The content of a small replica.
#[derive(Clone, Default)]
pub struct Small {
    pub checksums: Vec<u8>,
    pub data: Vec<u8>,
}

pub enum Content {
    Small(Arc<Small>),
    Files(ReplicaFiles),
}

impl Replica {
    pub(super) fn from_record(record: &Record, disk: Arc<Disk>, home: Home) -> Self {
        Self {
            block: record.block,
            visible: record.block.length,
            digest: Hash::from_slice(&record.digest).ok(),
            damage: None,
            tail_crc: record.tail_crc,
            revision: record.revision,
            disk,
            home,
            held: None,
        }
    }

    pub fn report(&self) -> wire::Replica {
        let state = match (self.damage, self.digest) {
            (Some(_), _) => ReplicaState::CorruptReplica,
            (None, Some(_)) => ReplicaState::Finished,
            (None, None) => ReplicaState::Unfinished,
        };
        let digest = self.digest.map(|digest| digest.as_bytes().to_vec().into());
        wire::Replica { block: self.block, state: state.into(), digest }
    }

    pub(super) fn stored_bytes(&self) -> i64 {
        self.block.length as i64 + checksums_len(self.block.length as usize) as i64
    }

    /// Blocks on the disk.
    pub fn open(&self) -> Result<Content> {
        let content = match (&self.held, &self.home) {
            (Some(held), _) => Ok(Content::Small(held.clone())),
            (None, Home::Nowhere) => Ok(Content::Small(Arc::default())),
            (None, Home::Journal(spot)) => spot.read().map(Arc::new).map(Content::Small),
            (None, Home::Files(pair)) => pair.open_to_read(self).map(Content::Files),
        };
        self.disk.watch(content)
    }
}

impl Content {
    /// Shows `visit` the bytes of a range that starts on a page, up to the first that is bad.
    /// Blocks on the disk.
    pub fn walk(
        &self,
        buffers: &Buffers,
        range: Range<u64>,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<()> {
        let mut buffer = buffers.take_aligned(PACKET_BYTES);
        let (mut offset, mut step) = (range.start, PACKET_BYTES);
        while offset < range.end {
            let len = step.min((range.end - offset) as usize);
            let read = match self {
                Self::Files(files) if files.direct.is_some() && step == PACKET_BYTES => {
                    let pages = &mut buffer[..len.next_multiple_of(PAGE_BYTES)];
                    files.read_direct_blocking(offset, pages).map(drop)
                }
                _ => self.read(offset, &mut buffer[..len]),
            };
            match read {
                Ok(()) => {
                    visit(&buffer[..len]);
                    offset += len as u64;
                }
                Err(_) if step > CHUNK_BYTES => step = CHUNK_BYTES,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        let small = match self {
            Self::Files(files) => return files.read_blocking(offset, into),
            Self::Small(small) => small,
        };
        let start = offset as usize;
        let end = (start + into.len()).next_multiple_of(CHUNK_BYTES).min(small.data.len());
        let chunks = &small.data[start..end];
        if let Some(bad) = first_bad_chunk(chunks, &small.checksums[checksums_len(start)..]) {
            bail!(Corrupt, "the checksum at byte {} does not match", start + bad);
        }
        into.copy_from_slice(&chunks[..into.len()]);
        Ok(())
    }
}
