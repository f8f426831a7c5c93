//! The checkpoint format: the whole state at one log entry. It is also Raft's snapshot and the backup.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use bytes::Bytes;
use dfs_proto::{Context, Result, bail, durable};
use prost::Message;

use super::frame::{self, Magic, PREAMBLE_BYTES};
use crate::stored::{Head, Page, Row};

const MAGIC: Magic = *b"dfs-ckp\n";
const PAGE_ITEMS: usize = 2000;
/// Syncing as it goes keeps one huge sync from holding up the log's.
const SYNC_BYTES: u64 = 4 << 20;

/// Replaces the file in one durable step.
pub fn write(
    path: &Path,
    head: &Head,
    replies: Vec<Bytes>,
    rows: impl Iterator<Item = Result<Row>>,
) -> Result<()> {
    let draft = path.with_extension("new");
    let written =
        write_draft(&draft, head, replies, rows).and_then(|()| Ok(fs::rename(&draft, path)?));
    if written.is_err() {
        // The draft may be what has filled the disk. The first error is the one to report.
        drop(fs::remove_file(&draft));
    }
    written.context(|| format!("writing {}", path.display()))?;
    durable::sync_parent(path)
}

fn write_draft(
    path: &Path,
    head: &Head,
    replies: Vec<Bytes>,
    mut rows: impl Iterator<Item = Result<Row>>,
) -> Result<()> {
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    let start = [frame::preamble(MAGIC), frame::encode(head, PREAMBLE_BYTES as u64)].concat();
    file.write_all(&start)?;
    let (mut offset, mut synced) = (start.len() as u64, 0);
    let mut replies = replies.into_iter();
    loop {
        let rows = rows.by_ref().take(PAGE_ITEMS).collect::<Result<Vec<_>>>()?;
        let remembered: Vec<_> = replies.by_ref().take(PAGE_ITEMS).collect();
        let last = rows.len() < PAGE_ITEMS && remembered.len() < PAGE_ITEMS;
        let frame = frame::encode(&Page { rows, remembered, last }, offset);
        file.write_all(&frame)?;
        offset += frame.len() as u64;
        if last {
            return Ok(file.sync_all()?);
        }
        if offset - synced >= SYNC_BYTES {
            file.sync_data()?;
            synced = offset;
        }
    }
}

/// Yields the pages. Only a reader that has reached its end has seen a whole checkpoint.
pub struct Reader {
    pub head: Head,
    file: File,
    offset: Option<u64>,
}

impl Reader {
    pub fn new(file: File) -> Result<Self> {
        let mut preamble = [0; PREAMBLE_BYTES];
        let length = file.read_at(&mut preamble, 0)?;
        frame::check_preamble(&preamble[..length], MAGIC)?;
        let (head, offset) = frame::read(&file, PREAMBLE_BYTES as u64)?;
        Ok(Self { head: Head::decode(head)?, file, offset: Some(offset) })
    }

    pub fn open(path: &Path) -> Result<Self> {
        Self::new(File::open(path)?)
    }

    /// Checks every byte without decoding the rows, and returns the head.
    pub fn verify(self) -> Result<Head> {
        let file_bytes = self.file.metadata()?.len();
        let (mut last, mut offset) = (Bytes::new(), self.offset.unwrap_or(file_bytes));
        while offset < file_bytes {
            (last, offset) = frame::read(&self.file, offset)?;
        }
        if !Page::decode(last)?.last {
            bail!(Corrupt, "it is cut short at byte {file_bytes}");
        }
        Ok(self.head)
    }
}

impl Iterator for Reader {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        let read = frame::read(&self.file, self.offset.take()?);
        Some(read.and_then(|(payload, next)| {
            let page = Page::decode(payload)?;
            self.offset = (!page.last).then_some(next);
            Ok(page)
        }))
    }
}
