//! The attempts that a worker is running, and those whose shuffle output it holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use dfs_proto::{Result, error};
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::shuffle::Output;
use crate::wire::AttemptProgress;

pub(super) type SharedProgress = Arc<Mutex<AttemptProgress>>;

struct Attempt {
    job: String,
    progress: SharedProgress,
    output: Option<Arc<Output>>,
    _cancel: DropGuard,
}

#[derive(Clone, Default)]
pub(crate) struct Attempts(Arc<Mutex<BTreeMap<u64, Attempt>>>);

impl Attempts {
    /// The token fires when the attempt is removed.
    pub(super) fn begin(&self, id: u64, job: &str) -> (CancellationToken, SharedProgress) {
        let (cancel, progress) = (CancellationToken::new(), SharedProgress::default());
        let _cancel = cancel.clone().drop_guard();
        self.0.lock().insert(
            id,
            Attempt { job: job.into(), progress: progress.clone(), output: None, _cancel },
        );
        (cancel, progress)
    }

    /// Keeps the output, unless the attempt was killed meanwhile.
    pub(super) fn end(&self, id: u64, output: Option<Output>) {
        let mut attempts = self.0.lock();
        match (attempts.get_mut(&id), output.filter(|output| output.segment_count() > 0)) {
            (Some(attempt), Some(output)) => attempt.output = Some(Arc::new(output)),
            _ => drop(attempts.remove(&id)),
        }
    }

    /// Stops the attempts that `is_doomed` picks by id and job, and drops their output.
    pub(super) fn remove(&self, is_doomed: impl Fn(u64, &str) -> bool) {
        let mut attempts = self.0.lock();
        let doomed;
        (doomed, *attempts) = (std::mem::take(&mut *attempts).into_iter())
            .partition::<BTreeMap<_, _>, _>(|(id, attempt)| is_doomed(*id, &attempt.job));
        // Unmapping gigabytes takes a while, and no one should wait for it.
        drop(attempts);
        tokio::task::spawn_blocking(move || drop(doomed));
    }

    pub fn output(&self, id: u64) -> Result<Arc<Output>> {
        let output = self.0.lock().get(&id).and_then(|attempt| attempt.output.clone());
        output.ok_or_else(|| error!(Unavailable, "the worker no longer holds it"))
    }

    pub(super) fn progress(&self) -> BTreeMap<u64, AttemptProgress> {
        let attempts = self.0.lock();
        let running = attempts.iter().filter(|(_, attempt)| attempt.output.is_none());
        running.map(|(&id, attempt)| (id, attempt.progress.lock().clone())).collect()
    }
}
