//! The log's segments as a whole: reading them at start, and the thread that appends to them.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use dfs_proto::{Context, Result, bail, durable};
use openraft::storage::IOFlushed;
use parking_lot::Mutex;
use prost::Message;

use super::segment::{self, Segment};
use super::types::{Entry, LogId, Types};
use crate::fatal::Fatal;
use crate::stored::{self, LogRecord};

const SEGMENT_BYTES: u64 = 8 << 20;
const MAX_GROUP_ENTRIES: usize = 4096;
/// Written entries that stay in memory, so that applying them reads no file.
const KEPT_ENTRIES: usize = 512;

/// What the records add up to.
#[derive(Default)]
pub struct Index {
    pub spans: VecDeque<Span>,
    /// The newest entries, among them all that are not yet written.
    pub recent: VecDeque<Entry>,
    pub vote: Option<stored::Vote>,
    pub purged: Option<LogId>,
    pub last_written: Option<LogId>,
}

/// The entries of one record that are still valid.
#[derive(Clone)]
pub struct Span {
    pub first: u64,
    pub last: u64,
    pub segment: u64,
    pub file: Arc<File>,
    pub offset: u64,
}

impl Index {
    fn absorb(&mut self, segment: &Segment, offset: u64, record: &LogRecord) {
        let last = record.last.map(LogId::from);
        if record.cut() {
            let end = last.map_or(0, |last| last.index + 1);
            self.spans.truncate(self.spans.partition_point(|span| span.first < end));
            if let Some(span) = self.spans.back_mut() {
                span.last = span.last.min(end - 1);
            }
            self.recent.retain(|entry| entry.log_id.index < end);
        }
        if record.cut() || last.is_some() {
            self.last_written = last;
        }
        if let (Some(first), Some(last)) = (record.first_index, last) {
            let (file, segment) = (segment.file.clone(), segment.number);
            self.spans.push_back(Span { first, last: last.index, segment, file, offset });
        }
        self.vote = record.vote.or(self.vote);
        if let Some(purged) = record.purged.map(LogId::from) {
            self.purged = Some(purged);
            self.spans.drain(..self.spans.partition_point(|span| span.last <= purged.index));
            self.recent.retain(|entry| entry.log_id.index > purged.index);
        }
    }

    pub fn last(&self) -> Option<LogId> {
        self.recent.back().map(|entry| entry.log_id).or(self.last_written).max(self.purged)
    }

    pub fn first_index(&self) -> u64 {
        self.purged.map_or(0, |purged| purged.index + 1)
    }

    /// A segment starts with this, so that it does not depend on those before it.
    fn opening_record(&self) -> LogRecord {
        let (last, purged) = (self.last_written.map(Into::into), self.purged.map(Into::into));
        LogRecord { last, purged, vote: self.vote, ..LogRecord::default() }
    }
}

pub enum Job {
    Append(Vec<Entry>, IOFlushed<Types>),
    Mark(LogRecord, tokio::sync::oneshot::Sender<Result<()>>),
    Stop,
}

pub struct LogFiles {
    dir: PathBuf,
    pub index: Arc<Mutex<Index>>,
    oldest: u64,
    newest: Segment,
}

impl LogFiles {
    /// Starts a log that follows the given entry, if any.
    pub fn create(dir: &Path, after: Option<LogId>) -> Result<()> {
        durable::create_private_dir(dir)?;
        let vote = after.map(|id| stored::Vote {
            term: id.leader_id.term,
            leader: id.leader_id.node_id,
            committed: false,
        });
        let index = Index { vote, purged: after, ..Index::default() };
        Segment::create(dir, 1, &index.opening_record()).map(drop)
    }

    /// Reads and checks the whole log. It changes nothing.
    pub fn read(dir: &Path) -> Result<Self> {
        let numbers = segment::numbers(dir)?;
        let Some(&oldest) = numbers.first() else {
            bail!(Corrupt, "the log in {} is missing", dir.display());
        };
        let mut index = Index::default();
        let mut number = oldest;
        let newest = loop {
            if !numbers.contains(&number) {
                bail!(
                    Corrupt,
                    "the log segment {} is missing",
                    segment::path(dir, number).display()
                );
            }
            let (segment, records) = Segment::read(dir, number)?;
            records.iter().for_each(|(offset, record)| index.absorb(&segment, *offset, record));
            if !records.last().is_some_and(|(_, record)| record.continued()) {
                break segment;
            }
            number += 1;
        };
        // A crash while the next segment was being opened leaves it with only its first record.
        for later in numbers.into_iter().filter(|later| *later > number) {
            if later > number + 1 || Segment::read(dir, later)?.1.len() > 1 {
                bail!(
                    Corrupt,
                    "the log segment {} has lost its end",
                    segment::path(dir, number).display()
                );
            }
        }
        let first = index.first_index();
        if index.last() > index.purged && index.spans.front().is_none_or(|span| span.first > first)
        {
            bail!(Corrupt, "the log in {} has lost its start, from entry {first}", dir.display());
        }
        Ok(Self { dir: dir.into(), index: Arc::new(Mutex::new(index)), oldest, newest })
    }

    /// Does jobs until told to stop. All appends that are waiting share one record and one sync.
    pub fn serve(mut self, jobs: &mpsc::Receiver<Job>, fatal: &Fatal) {
        let mut held = None;
        while let Some(job) = held.take().or_else(|| jobs.recv().ok()) {
            let result = match job {
                Job::Stop => return,
                Job::Mark(record, done) => {
                    let result = self.mark(&record).inspect_err(|error| fatal.raise(error));
                    drop(done.send(result.clone()));
                    result
                }
                Job::Append(mut entries, flushed) => {
                    let mut callbacks = vec![flushed];
                    while held.is_none() && entries.len() < MAX_GROUP_ENTRIES {
                        match jobs.try_recv() {
                            Ok(Job::Append(more, flushed)) => {
                                entries.extend(more);
                                callbacks.push(flushed);
                            }
                            Ok(other) => held = Some(other),
                            Err(_) => break,
                        }
                    }
                    let result = self.append(&entries).inspect_err(|error| fatal.raise(error));
                    for flushed in callbacks {
                        flushed.io_completed(result.clone().map_err(Into::into));
                    }
                    result
                }
            };
            // After a failed write or sync the file's content is unknown, so nothing more may succeed.
            if result.is_err() {
                return;
            }
        }
    }

    fn append(&mut self, entries: &[Entry]) -> Result<()> {
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return Ok(()) };
        if self.newest.end >= SEGMENT_BYTES {
            self.roll()?;
        }
        self.write(&LogRecord {
            entries: entries
                .iter()
                .map(|entry| stored::Entry::from(entry).encode_to_vec().into())
                .collect(),
            first_index: Some(first.log_id.index),
            last: Some(last.log_id.into()),
            ..LogRecord::default()
        })?;
        let mut index = self.index.lock();
        let written = index.recent.partition_point(|entry| entry.log_id.index <= last.log_id.index);
        index.recent.drain(..written.saturating_sub(KEPT_ENTRIES.max(entries.len())));
        Ok(())
    }

    fn mark(&mut self, record: &LogRecord) -> Result<()> {
        self.write(record)?;
        if record.purged.is_some() {
            self.roll()?;
            let needed =
                self.index.lock().spans.front().map_or(self.newest.number, |span| span.segment);
            while self.oldest < needed {
                let path = segment::path(&self.dir, self.oldest);
                fs::remove_file(&path).context(|| path.display())?;
                // One at a time, so that a crash leaves no gap.
                durable::sync_dir(&self.dir)?;
                self.oldest += 1;
            }
        }
        Ok(())
    }

    fn write(&mut self, record: &LogRecord) -> Result<()> {
        let offset = self.newest.append(record)?;
        self.index.lock().absorb(&self.newest, offset, record);
        Ok(())
    }

    fn roll(&mut self) -> Result<()> {
        let opening = self.index.lock().opening_record();
        let next = Segment::create(&self.dir, self.newest.number + 1, &opening)?;
        self.write(&LogRecord { continued: Some(true), ..LogRecord::default() })?;
        self.newest = next;
        Ok(())
    }
}
