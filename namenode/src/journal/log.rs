//! The log as openraft sees it.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use dfs_proto::{Context, Result, error};
use futures::{Stream, StreamExt, stream};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use parking_lot::Mutex;
use prost::Message;

use super::frame;
use super::log_files::{Index, Job, LogFiles};
use super::types::{Entry, LogId, Types, Vote};
use crate::fatal::Fatal;
use crate::stored::{self, LogRecord};

/// Bounds the memory that replaying a long log takes.
const STREAM_PAGE_ENTRIES: u64 = 4096;

#[derive(Clone)]
pub struct Log {
    index: Arc<Mutex<Index>>,
    jobs: mpsc::Sender<Job>,
}

impl Log {
    pub fn start(files: LogFiles, fatal: Fatal) -> Result<(Self, JoinHandle<()>)> {
        let (jobs, queue) = mpsc::channel();
        let index = files.index.clone();
        let thread = std::thread::Builder::new().name("namenode-log".into());
        Ok((Self { index, jobs }, thread.spawn(move || files.serve(&queue, &fatal))?))
    }

    /// Ends the writing thread, once it has done the jobs that it has.
    pub fn stop(&self) {
        drop(self.jobs.send(Job::Stop));
    }

    async fn mark(&self, record: LogRecord) -> io::Result<()> {
        let (done, result) = tokio::sync::oneshot::channel();
        self.jobs.send(Job::Mark(record, done)).map_err(stopped)?;
        Ok(result.await.map_err(stopped)??)
    }

    /// The part of a range that the log holds.
    fn clamp(&self, range: &impl RangeBounds<u64>) -> Range<u64> {
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(end) => end.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => u64::MAX,
        };
        let index = self.index.lock();
        start.max(index.first_index())..end.min(index.last().map_or(0, |last| last.index + 1))
    }

    fn entries(&self, range: Range<u64>) -> io::Result<Vec<Entry>> {
        let index = self.index.lock();
        let recent = index
            .recent
            .range(index.recent.partition_point(|entry| entry.log_id.index < range.start)..);
        let recent: Vec<_> =
            recent.take_while(|entry| entry.log_id.index < range.end).cloned().collect();
        let older = range.start..recent.first().map_or(range.end, |entry| entry.log_id.index);
        if older.is_empty() {
            return Ok(recent);
        }
        let spans =
            index.spans.range(index.spans.partition_point(|span| span.last < older.start)..);
        let spans: Vec<_> = spans.take_while(|span| span.first < older.end).cloned().collect();
        drop(index);
        let mut entries = Vec::new();
        for span in spans {
            let (payload, _) = frame::read(&span.file, span.offset)
                .context(|| format!("log segment {}", span.segment))?;
            for encoded in LogRecord::decode(payload)?.entries {
                let entry = stored::Entry::decode(encoded)?;
                if older.contains(&entry.position.index) && entry.position.index <= span.last {
                    entries.push(entry.into_raft()?);
                }
            }
        }
        entries.extend(recent);
        Ok(entries)
    }
}

fn stopped<E>(_: E) -> io::Error {
    error!(Unavailable, "the namenode's log has stopped").into()
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        self.entries(self.clamp(&range))
    }

    async fn entries_stream<R>(&mut self, range: R) -> impl Stream<Item = io::Result<Entry>> + Send
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let Range { start, end } = self.clamp(&range);
        stream::iter((start..end).step_by(STREAM_PAGE_ENTRIES as usize)).flat_map(move |start| {
            stream::iter(match self.entries(start..end.min(start + STREAM_PAGE_ENTRIES)) {
                Ok(entries) => entries.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            })
        })
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.index.lock().vote.map(Into::into))
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let index = self.index.lock();
        Ok(LogState { last_purged_log_id: index.purged, last_log_id: index.last() })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.mark(LogRecord { vote: Some((*vote).into()), ..LogRecord::default() }).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<_> = entries.into_iter().collect();
        self.index.lock().recent.extend(entries.iter().cloned());
        self.jobs.send(Job::Append(entries, flushed)).map_err(stopped)
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        if last >= self.index.lock().last() {
            return Ok(());
        }
        self.mark(LogRecord { cut: Some(true), last: last.map(Into::into), ..LogRecord::default() })
            .await
    }

    async fn purge(&mut self, up_to: LogId) -> io::Result<()> {
        self.mark(LogRecord { purged: Some(up_to.into()), ..LogRecord::default() }).await
    }
}
