//! Which replicas each namenode has yet to be told about, and how far it has listened.
//!
//! Only ids are queued. A replica's state is looked up when it is sent, so no report is ever old.

use std::collections::VecDeque;
use std::time::Duration;

use dfs_proto::BlockId;
use dfs_proto::limits::REPORT_REPLICAS;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

pub struct Reports {
    pub feeds: Vec<Feed>,
    timeout: Duration,
}

/// The reports to one namenode. A report's sequence number counts the ids that were ever queued.
#[derive(Default)]
pub struct Feed {
    state: Mutex<State>,
    wake: Notify,
    taken: watch::Sender<u64>,
}

#[derive(Default)]
struct State {
    is_open: bool,
    /// It let a writer wait in vain, so none waits for it until it answers again.
    is_lagging: bool,
    queue: VecDeque<BlockId>,
    sent: u64,
    /// The number at which the full report ends, until that is sent.
    complete_at: Option<u64>,
}

pub struct Batch {
    pub sequence: u64,
    pub ids: Vec<BlockId>,
    pub complete: bool,
}

impl Reports {
    pub fn new(namenodes: usize, timeout: Duration) -> Self {
        Self { feeds: (0..namenodes).map(|_| Feed::default()).collect(), timeout }
    }

    /// Reports a replica with whatever goes next, by when it has often changed again.
    pub fn changed_quietly(&self, id: BlockId) {
        for feed in &self.feeds {
            feed.push(id);
        }
    }

    pub fn changed(&self, id: BlockId) {
        self.changed_quietly(id);
        self.feeds.iter().for_each(Feed::wake);
    }

    /// Reports a replica, and waits a short while for the namenodes to have taken that in.
    pub async fn announce(&self, id: BlockId) {
        let sequences: Vec<_> = self.feeds.iter().map(|feed| feed.push(id)).collect();
        self.feeds.iter().for_each(Feed::wake);
        let deadline = Instant::now() + self.timeout;
        for (feed, sequence) in self.feeds.iter().zip(sequences) {
            let Some(sequence) = sequence else { continue };
            let mut taken = feed.taken.subscribe();
            if timeout_at(deadline, taken.wait_for(|taken| *taken >= sequence)).await.is_err() {
                feed.state.lock().is_lagging = true;
            }
        }
    }
}

impl Feed {
    /// Returns the sequence number to wait for, if waiting makes sense.
    fn push(&self, id: BlockId) -> Option<u64> {
        let mut state = self.state.lock();
        state.is_open.then(|| state.queue.push_back(id))?;
        (!state.is_lagging).then(|| state.sent + state.queue.len() as u64)
    }

    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// Starts a session's reports with a full one.
    pub fn open(&self, all: impl FnOnce() -> Vec<BlockId>) {
        // First, so that no change slips in between the list and the queue.
        self.state.lock().is_open = true;
        let all = all();
        let mut state = self.state.lock();
        state.queue.extend(all);
        state.complete_at = Some(state.sent + state.queue.len() as u64);
        self.wake();
    }

    /// Ends a session, and with it every wait.
    pub fn close(&self) {
        let mut state = self.state.lock();
        let sent = state.sent + state.queue.len() as u64 + 1;
        *state = State { sent, ..State::default() };
        self.taken.send_replace(sent);
    }

    pub fn note_taken(&self, sequence: u64) {
        self.state.lock().is_lagging = false;
        self.taken.send_modify(|taken| *taken = sequence.max(*taken));
    }

    /// Waits for something to report. While one report is on its way, the next one grows.
    pub async fn next_batch(&self) -> Batch {
        loop {
            let earlier = {
                let state = self.state.lock();
                if state.complete_at.is_some() { 0 } else { state.sent }
            };
            self.taken.subscribe().wait_for(|taken| *taken >= earlier).await.ok();
            self.wake.notified().await;
            if let Some(batch) = self.take_batch() {
                return batch;
            }
        }
    }

    fn take_batch(&self) -> Option<Batch> {
        let mut state = self.state.lock();
        let count = state.queue.len().min(REPORT_REPLICAS);
        let mut ids: Vec<_> = state.queue.drain(..count).collect();
        state.sent += count as u64;
        let sequence = state.sent;
        let complete = state.complete_at.take_if(|end| *end <= sequence).is_some();
        if !state.queue.is_empty() {
            self.wake();
        }
        ids.sort_unstable();
        ids.dedup();
        (complete || count > 0).then_some(Batch { sequence, ids, complete })
    }

    /// How many ids are waiting, beyond those of the full report.
    pub fn backlog(&self) -> u64 {
        let state = self.state.lock();
        state.sent + state.queue.len() as u64 - state.complete_at.unwrap_or(state.sent)
    }
}
