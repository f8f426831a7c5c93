//! One file of the journal: entries that each hold a whole small replica.
//!
//! An entry is a mark, a framed record, the checksums and the data. The mark alone is ever
//! overwritten, when the replica is deleted or replaced.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dfs_proto::checksum::checksums_len;
use dfs_proto::{Context, Error, Result, durable, error};
use parking_lot::Mutex;

use super::record::Record;
use super::replica::Small;

const LIVE: u8 = b'+';
/// No few flipped bits turn the one mark into the other.
const DEAD: u8 = !LIVE;

pub struct Segment {
    pub path: PathBuf,
    /// Random, and also the file's name.
    number: u64,
    pub bytes: AtomicU64,
    pub dead_bytes: AtomicU64,
    /// Where the last scan found no entry.
    unreadable: Mutex<Vec<Range<usize>>>,
}

/// Where an entry lies. A segment's file is kept for as long as a spot refers to it.
#[derive(Clone)]
pub struct Spot {
    pub(super) segment: Arc<Segment>,
    offset: u32,
    len: u32,
}

pub struct Entry {
    pub spot: Spot,
    pub record: Record,
    pub content: Small,
}

impl Segment {
    pub fn new(dir: &Path, number: u64) -> Arc<Self> {
        let path = dir.join(format!("{number:016x}.small"));
        let (bytes, dead_bytes, unreadable) = Default::default();
        Arc::new(Self { path, number, bytes, dead_bytes, unreadable })
    }

    pub fn number_of(path: &Path) -> Option<u64> {
        u64::from_str_radix(path.file_name()?.to_str()?.strip_suffix(".small")?, 16).ok()
    }

    fn salt(&self, offset: usize) -> u64 {
        self.number.wrapping_add(offset as u64)
    }

    /// Adds an entry to a batch that will be written at the end of the file.
    pub fn encode(self: &Arc<Self>, record: &Record, content: &Small, batch: &mut Vec<u8>) -> Spot {
        let start = batch.len();
        let offset = self.bytes.load(Relaxed) as usize + start;
        batch.push(LIVE);
        record.frame(self.salt(offset), batch);
        batch.extend_from_slice(&content.checksums);
        batch.extend_from_slice(&content.data);
        Spot { segment: self.clone(), offset: offset as u32, len: (batch.len() - start) as u32 }
    }

    /// The entry that `bytes`, which lie at `offset`, start with. Its data is not checked.
    fn decode(self: &Arc<Self>, offset: usize, bytes: &[u8]) -> Result<Option<Entry>> {
        let Some((record, frame_len)) = Record::unframe(self.salt(offset), &bytes[1..])? else {
            return Ok(None);
        };
        let length = record.block.length as usize;
        let payload = bytes[1 + frame_len..].get(..checksums_len(length) + length);
        Ok(payload.map(|payload| {
            let (checksums, data) = payload.split_at(checksums_len(length));
            let len = (1 + frame_len + payload.len()) as u32;
            let spot = Spot { segment: self.clone(), offset: offset as u32, len };
            Entry {
                spot,
                record,
                content: Small { checksums: checksums.into(), data: data.into() },
            }
        }))
    }

    /// The entries that are not marked dead. Damage costs only the entries that it touches.
    pub fn scan(self: &Arc<Self>) -> Result<Vec<Entry>> {
        let bytes = std::fs::read(&self.path).context(|| self.path.display())?;
        let (mut entries, mut offset, mut gaps) = (Vec::new(), 0, Vec::<Range<usize>>::new());
        while offset < bytes.len() {
            let Some(entry) =
                self.decode(offset, &bytes[offset..]).context(|| self.path.display())?
            else {
                match gaps.last_mut() {
                    Some(gap) if gap.end == offset => gap.end += 1,
                    _ => gaps.push(offset..offset + 1),
                }
                offset += 1;
                continue;
            };
            let is_live = bytes[offset] != DEAD;
            offset += entry.spot.len as usize;
            entries.extend(is_live.then_some(entry));
        }
        let unreadable: usize = gaps.iter().map(Range::len).sum();
        *self.unreadable.lock() = gaps;
        if unreadable > 0 {
            tracing::warn!("{}: {unreadable} bytes are torn or damaged", self.path.display());
        }
        Ok(entries)
    }

    /// Deletes the file, but first sets aside what was unreadable: it may be a block's last copy.
    pub fn delete(&self, set_aside_dir: impl Fn() -> Result<PathBuf>) -> Result<()> {
        let gaps = self.unreadable.lock().clone();
        if !gaps.is_empty() {
            let bytes = std::fs::read(&self.path).context(|| self.path.display())?;
            for gap in gaps {
                let name = format!("{:016x}_{}.small", self.number, gap.start);
                durable::replace_file(
                    &set_aside_dir()?.join(name),
                    bytes.get(gap).unwrap_or(&bytes),
                )?;
            }
        }
        std::fs::remove_file(&self.path).context(|| self.path.display())
    }

    /// Whether enough of it is dead for the rest to be worth moving.
    pub fn is_wasteful(&self) -> bool {
        self.dead_bytes.load(Relaxed) * 4 > self.bytes.load(Relaxed)
    }
}

impl Spot {
    pub fn bytes(&self) -> u64 {
        self.len.into()
    }

    pub fn read(&self) -> Result<Small> {
        let path = self.segment.path.display();
        let lost = |cause| error!(Corrupt, "{path} at byte {}: {cause}", self.offset);
        let file = File::open(&self.segment.path).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => lost(cause.to_string()),
            _ => Error::from(cause).context(&path),
        })?;
        let mut bytes = vec![0; self.len as usize];
        file.read_exact_at(&mut bytes, self.offset.into()).map_err(|e| lost(e.to_string()))?;
        let entry = self.segment.decode(self.offset as usize, &bytes)?;
        entry.map(|entry| entry.content).ok_or_else(|| lost("the record is damaged".into()))
    }

    /// Not synced: a replica that a power cut brings back is reported, and deleted again.
    pub fn mark_dead(&self) -> Result<()> {
        self.segment.dead_bytes.fetch_add(self.bytes(), Relaxed);
        let file = File::options().write(true).open(&self.segment.path);
        let marked = file.and_then(|file| file.write_all_at(&[DEAD], self.offset.into()));
        marked.context(|| self.segment.path.display())
    }
}

impl PartialEq for Spot {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.segment, &other.segment) && self.offset == other.offset
    }
}
