//! The worker: runs the tasks that the coordinator gives it, beside one datanode.

mod attempts;
mod reading;
mod server;
mod shipped;
mod task;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dfs_proto::Credential;
use futures::{Stream, StreamExt};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::MissedTickBehavior;

use crate::Jobs;
use crate::memory::Budget;
use crate::storage::Storage;
use crate::wire::attempt_ended::Outcome;
use crate::wire::{AttemptEnded, Launch, Progress, from_worker, to_worker};
pub(crate) use attempts::Attempts;
pub use server::{Config, start};
pub(crate) use shipped::ShippedFiles;
pub use task::Task;
pub(crate) use task::attempt_file;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

/// What the tasks of one worker share.
pub(crate) struct Worker {
    pub jobs: Jobs,
    pub storage: Storage,
    pub budget: Arc<Budget>,
    pub scratch_dir: PathBuf,
    pub credential: Credential,
    pub attempts: Attempts,
    pub shipped: ShippedFiles,
}

type Replies = UnboundedSender<from_worker::Message>;

impl Worker {
    /// Obeys one coordinator until its orders end, and then drops all that it did for it.
    pub(crate) async fn attend(
        self: Arc<Self>,
        orders: impl Stream<Item = to_worker::Message>,
        replies: Replies,
    ) {
        let mut orders = std::pin::pin!(orders);
        let mut ticks = tokio::time::interval(PROGRESS_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                order = orders.next() => match order {
                    Some(to_worker::Message::Launch(launch)) => self.launch(*launch, replies.clone()),
                    Some(to_worker::Message::Kill(attempt)) => self.attempts.remove(|id, _| id == attempt),
                    Some(to_worker::Message::Forget(job)) => self.forget(|owner| owner == job),
                    None => return self.forget(|_| true),
                },
                _ = ticks.tick() => {
                    self.budget.release_idle();
                    let attempts = self.attempts.progress();
                    if !attempts.is_empty() {
                        replies.send(from_worker::Message::Progress(Progress { attempts })).ok();
                    }
                }
            }
        }
    }

    /// Drops all that the worker has of some jobs.
    fn forget(&self, is_over: impl Fn(&str) -> bool) {
        self.attempts.remove(|_, job| is_over(job));
        self.shipped.remove(is_over);
    }

    fn launch(self: &Arc<Self>, launch: Launch, replies: Replies) {
        let attempt = launch.attempt;
        let (cancel, progress) = self.attempts.begin(attempt, &launch.spec.id);
        let shipped = self.shipped.of(&launch.spec.id);
        let task = Task::new(launch, self.clone(), self.storage.until(&cancel), progress, shipped);
        let running = tokio::task::spawn_blocking(move || {
            let Launch { spec, step, .. } = &task.launch;
            match task
                .worker
                .jobs
                .find(&spec.job)
                .and_then(|kind| (kind.run)(&spec.options, step, &task))
            {
                Ok(()) => Ok(task.finish()),
                Err(error) => Err((error, task.lost_source.get())),
            }
        });
        let attempts = self.attempts.clone();
        tokio::spawn(async move {
            let (outcome, output, lost_source) = match running.await {
                Ok(Ok((result, output))) => (Outcome::Result(result), Some(output), None),
                Ok(Err((error, lost_source))) => (Outcome::Error(error), None, lost_source),
                Err(panic) => (Outcome::Error(panic.into()), None, None),
            };
            attempts.end(attempt, output);
            let ended = AttemptEnded { attempt, outcome: Some(outcome), lost_source };
            replies.send(from_worker::Message::Ended(ended)).ok();
        });
    }
}
