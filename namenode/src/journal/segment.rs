//! One file of the log.
//!
//! The file is grown with synced zeros ahead of the records. A record's sync then writes no file
//! metadata, and a torn record can be told from a damaged one: part of it is still zeros.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use dfs_proto::{Context, Result, bail, durable};
use prost::Message;

use super::frame::{self, HEADER_BYTES, Magic, PREAMBLE_BYTES};
use crate::stored::LogRecord;

const MAGIC: Magic = *b"dfs-log\n";
const GROWTH_BYTES: u64 = 256 << 10;
const SECTOR_BYTES: usize = 512;

pub struct Segment {
    pub number: u64,
    pub file: Arc<File>,
    /// Where the next record goes.
    pub end: u64,
    path: PathBuf,
    file_bytes: u64,
    /// The size of what a crash left after the last record.
    torn_bytes: usize,
}

pub fn path(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("{number:010}.log"))
}

/// The numbers of the segments in a folder, in order.
pub fn numbers(dir: &Path) -> Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(dir).context(|| dir.display())? {
        let name = entry?.file_name();
        numbers
            .extend(name.to_str().and_then(|name| name.strip_suffix(".log")?.parse::<u64>().ok()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

impl Segment {
    /// The file appears whole, with its first record in it.
    pub fn create(dir: &Path, number: u64, first: &LogRecord) -> Result<Self> {
        let path = path(dir, number);
        let mut content = frame::preamble(MAGIC);
        content.extend(frame::encode(first, PREAMBLE_BYTES as u64));
        let end = content.len() as u64;
        content.resize(GROWTH_BYTES as usize, 0);
        durable::replace_file(&path, &content)?;
        Ok(Self { number, file: open(&path)?, end, path, file_bytes: GROWTH_BYTES, torn_bytes: 0 })
    }

    /// Reads every record, with its offset. It changes nothing.
    pub fn read(dir: &Path, number: u64) -> Result<(Self, Vec<(u64, LogRecord)>)> {
        let path = path(dir, number);
        let read = || -> Result<_> {
            // The cache may hold a record that the last run never synced, or failed to.
            let file = open(&path)?;
            file.sync_data()?;
            rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
            let bytes = Bytes::from(fs::read(&path)?);
            frame::check_preamble(&bytes, MAGIC)?;
            let (mut records, mut end) = (Vec::new(), PREAMBLE_BYTES);
            while let Some(payload) = frame::payload(&bytes[end..], end as u64) {
                records.push((end as u64, LogRecord::decode(bytes.slice_ref(payload))?));
                end += HEADER_BYTES + payload.len() + 1;
            }
            let torn_bytes = torn_bytes(&bytes, end)?;
            if records.is_empty() {
                bail!(Corrupt, "it is damaged at byte {end}");
            }
            let (path, file_bytes) = (path.clone(), bytes.len() as u64);
            Ok((Self { number, file, end: end as u64, path, file_bytes, torn_bytes }, records))
        };
        read().context(|| format!("the log segment {}", path.display()))
    }

    /// Returns the record's offset, once it is durable.
    pub fn append(&mut self, record: &LogRecord) -> Result<u64> {
        let offset = self.end;
        let frame = frame::encode(record, offset);
        let end = offset + frame.len() as u64;
        if self.torn_bytes > 0 {
            tracing::warn!(
                "dropping an unacknowledged record from the end of {}",
                self.path.display()
            );
            self.write(&vec![0; self.torn_bytes], offset)?;
            self.torn_bytes = 0;
        }
        // Room for one more header always follows, so a file that ends sooner has been cut.
        let needed = (end + HEADER_BYTES as u64).next_multiple_of(GROWTH_BYTES);
        if needed > self.file_bytes {
            self.write(&vec![0; (needed - self.file_bytes) as usize], self.file_bytes)?;
            self.file_bytes = needed;
        }
        self.write(&frame, offset)?;
        self.end = end;
        Ok(offset)
    }

    fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let written = self.file.write_all_at(bytes, offset).and_then(|()| self.file.sync_data());
        written.context(|| format!("writing the namenode's log {}", self.path.display()))
    }
}

fn open(path: &Path) -> Result<Arc<File>> {
    Ok(Arc::new(
        File::options().read(true).write(true).mode(0o600).open(path).context(|| path.display())?,
    ))
}

/// Judges what follows the last sound record: nothing, a torn write, or damage.
fn torn_bytes(bytes: &[u8], end: usize) -> Result<usize> {
    let tail = &bytes[end..];
    let size = frame::size(tail, end as u64);
    if tail.len() < size.unwrap_or(0) + HEADER_BYTES {
        bail!(Corrupt, "it is cut short at byte {}", bytes.len());
    }
    if is_zero(tail) {
        return Ok(0);
    }
    let written = tail.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    let frame_bytes = size.unwrap_or(HEADER_BYTES);
    let mut sectors = end / SECTOR_BYTES..(end + frame_bytes).div_ceil(SECTOR_BYTES);
    let has_hole = sectors.any(|sector| {
        is_zero(
            &bytes[end.max(sector * SECTOR_BYTES)..bytes.len().min((sector + 1) * SECTOR_BYTES)],
        )
    });
    // Only one record is ever unsynced, so anything after it shows that it was acknowledged.
    let has_successor = match size {
        Some(size) => written > size,
        None => (1..written).any(|skip| frame::size(&tail[skip..], (end + skip) as u64).is_some()),
    };
    if has_successor || !(has_hole || written < frame_bytes) {
        bail!(Corrupt, "it is damaged at byte {end}");
    }
    Ok(written)
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.chunks(SECTOR_BYTES).all(|chunk| *chunk == [0; SECTOR_BYTES][..chunk.len()])
}
