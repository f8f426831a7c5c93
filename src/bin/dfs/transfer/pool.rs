//! Runs the copies of many files at once, as many as fit in a budget of memory.

use std::collections::HashSet;

use dfs_client::transfer::Buffers;
use dfs_client::{Client, Result};
use dfs_proto::limits::{KIB, MIB};
use indicatif::ProgressBar;
use tokio::task::JoinSet;

use super::CopyFlags;
use crate::interrupt::Hold;
use crate::shell::Shell;

const BUDGET_BYTES: u64 = 32 * MIB;
/// The share of a tiny file, so that 64 run at once and their syncs are grouped.
const SMALLEST_SHARE_BYTES: u64 = 512 * KIB;
/// About what the client keeps in flight for one file, however long.
const LARGEST_SHARE_BYTES: u64 = 10 * MIB;

/// What the copy of one file works with.
pub struct Job {
    pub client: Client,
    pub progress: ProgressBar,
    pub buffers: Buffers,
    pub hold: Hold,
}

impl Job {
    pub fn new(shell: &Shell<'_>, buffers: Buffers) -> Result<Self> {
        let Shell { client, console } = shell;
        let hold = console.interrupt.hold()?;
        Ok(Self { client: client.clone(), progress: console.progress.clone(), buffers, hold })
    }
}

pub struct Pool<'a> {
    shell: &'a Shell<'a>,
    buffers: Buffers,
    most_files: usize,
    /// Each gives back its share.
    running: JoinSet<(u64, Result<()>)>,
    free_bytes: u64,
    claimed: HashSet<String>,
}

impl<'a> Pool<'a> {
    pub fn new(shell: &'a Shell<'a>, flags: &CopyFlags) -> Self {
        Self {
            shell,
            buffers: Buffers::default(),
            most_files: flags.threads.map_or(usize::MAX, usize::from),
            running: JoinSet::new(),
            free_bytes: BUDGET_BYTES,
            claimed: HashSet::new(),
        }
    }

    /// Makes two arguments with one target take turns, so that the outcome is no matter of luck.
    pub async fn claim(&mut self, target: String) -> Result<()> {
        if self.claimed.insert(target) { Ok(()) } else { self.finish().await }
    }

    /// Starts a copy once there is room. The length of a stream is `None`.
    pub async fn start<F>(&mut self, length: Option<u64>, copy: impl FnOnce(Job) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        // A file may fill only part of its last buffer.
        let share = length.map_or(u64::MAX, |length| length.saturating_mul(2));
        let share = share.clamp(SMALLEST_SHARE_BYTES, LARGEST_SHARE_BYTES);
        while self.free_bytes < share || self.running.len() >= self.most_files {
            self.finish_one().await?;
        }
        let job = Job::new(self.shell, self.buffers.clone());
        let copy = copy(self.drain_after(job).await?);
        self.free_bytes -= share;
        self.running.spawn(async move { (share, copy.await) });
        Ok(())
    }

    pub async fn finish(&mut self) -> Result<()> {
        while !self.running.is_empty() {
            self.finish_one().await?;
        }
        Ok(())
    }

    async fn finish_one(&mut self) -> Result<()> {
        let Some(ended) = self.running.join_next().await else { return Ok(()) };
        let (share, outcome) = ended?;
        self.free_bytes += share;
        self.drain_after(self.shell.console.tolerate(outcome)).await.map(drop)
    }

    /// Before an error ends the command, the other copies get to finish or to clean up.
    async fn drain_after<T>(&mut self, outcome: Result<T>) -> Result<T> {
        while outcome.is_err() && self.running.join_next().await.is_some() {}
        outcome
    }
}
