//! What happens when attempts fail, workers vanish or one task lags behind the rest.

use dfs_proto::{Error, error};

use super::{Attempt, AttemptId, Effect, JobKey, Outcome, Scheduler, WorkerId};

pub(super) const MAX_FAILURES: usize = 4;
/// Lost workers are not a task's fault, unless it is the task that brings them down.
const MAX_SETBACKS: u32 = 12;
pub(super) const WORKER_WAIT_MS: u64 = 60_000;

/// A straggler has run for this long, and for this many times its stage's median.
pub(super) const STRAGGLER_MS: u64 = 3000;
const STRAGGLER_FACTOR: u64 = 3;

impl Scheduler {
    pub(super) fn end_attempt(&mut self, id: AttemptId, outcome: Outcome) {
        let Some(attempt) = self.release(id) else { return };
        match outcome {
            Outcome::Succeeded => return self.accept(id, &attempt),
            Outcome::Rejected(error) => self.fail_job(attempt.job, error),
            Outcome::Failed(error) => {
                let job = self.jobs.get_mut(&attempt.job).expect("a live attempt has its job");
                let failed_on = &mut job.task_mut(attempt.task).failed_on;
                failed_on.push(attempt.worker);
                if failed_on.len() >= MAX_FAILURES {
                    let error = error.context(format!("a task failed {MAX_FAILURES} times"));
                    self.fail_job(attempt.job, error);
                }
            }
            Outcome::SourceLost(source, error) => {
                self.drop_outputs(attempt.job, source, id);
                self.set_back(&attempt, error);
            }
        }
        self.requeue(attempt.job);
    }

    /// Frees an attempt's slot. Returns the attempt if its outcome still matters.
    fn release(&mut self, id: AttemptId) -> Option<Attempt> {
        let attempt = self.attempts.remove(&id)?;
        if let Some(worker) = self.workers.get_mut(&attempt.worker) {
            worker.running -= 1;
        }
        let job = self.jobs.get_mut(&attempt.job).filter(|_| !attempt.killed)?;
        job.running -= 1;
        job.task_mut(attempt.task).running.retain(|&other| other != id);
        Some(attempt)
    }

    fn set_back(&mut self, attempt: &Attempt, cause: Error) {
        let job = self.jobs.get_mut(&attempt.job).expect("a live attempt has its job");
        let task = job.task_mut(attempt.task);
        task.setbacks += 1;
        if task.setbacks >= MAX_SETBACKS {
            self.fail_job(
                attempt.job,
                cause.context(format!("a task was cut off {MAX_SETBACKS} times")),
            );
        }
    }

    /// Gives up a worker's outputs, except those that were remade after `reader` began.
    fn drop_outputs(&mut self, key: JobKey, worker: WorkerId, reader: AttemptId) {
        let tasks = self.jobs.get_mut(&key).into_iter().flat_map(|job| job.tasks_mut());
        let lost = tasks.filter_map(|task| {
            task.output.take_if(|at| at.worker == worker && at.attempt < reader)
        });
        self.effects.extend(lost.map(Effect::Kill));
    }

    pub(super) fn lose_worker(&mut self, worker: WorkerId) {
        self.workers.remove(&worker);
        for task in self.jobs.values_mut().flat_map(|job| job.tasks_mut()) {
            task.output.take_if(|at| at.worker == worker);
        }
        let there = self.attempts.iter().filter(|(_, attempt)| attempt.worker == worker);
        for id in there.map(|(&id, _)| id).collect::<Vec<_>>() {
            if let Some(attempt) = self.release(id) {
                self.set_back(&attempt, error!(Unavailable, "its worker was lost"));
            }
        }
        self.requeue_all();
    }

    pub(super) fn fail_jobs_without_workers(&mut self) {
        let mut stranded = Vec::new();
        for (&key, job) in &mut self.jobs {
            if !self.workers.is_empty() || job.queue.is_empty() {
                job.without_workers_since_ms = None;
            } else if self.now_ms
                >= *job.without_workers_since_ms.get_or_insert(self.now_ms) + WORKER_WAIT_MS
            {
                stranded.push(key);
            }
        }
        for key in stranded {
            let seconds = WORKER_WAIT_MS / 1000;
            let error = error!(
                Unavailable,
                "no worker has been running for {seconds} s; start them with `dfs cluster start`"
            );
            self.fail_job(key, error);
        }
    }

    pub(super) fn back_up_stragglers(&mut self) {
        let stragglers = self.attempts.values().filter(|attempt| self.is_straggler(attempt));
        let stragglers: Vec<_> = stragglers.map(|it| (it.job, it.task, it.worker)).collect();
        for (key, task, slow_worker) in stragglers {
            let failed_on = &self.jobs[&key].task(task).failed_on;
            let is_fit = |worker: &WorkerId| *worker != slow_worker && !failed_on.contains(worker);
            if let Some(worker) = self.free_workers(0).into_iter().find(is_fit) {
                self.launch(key, task, worker);
            }
        }
    }

    fn is_straggler(&self, attempt: &Attempt) -> bool {
        let running_ms = self.now_ms - attempt.started_ms;
        if attempt.killed || running_ms < STRAGGLER_MS {
            return false;
        }
        let job = &self.jobs[&attempt.job];
        let durations_ms = &job.stages[attempt.task.stage].durations_ms;
        job.queue.is_empty()
            && job.task(attempt.task).running.len() == 1
            && durations_ms
                .get(durations_ms.len() / 2)
                .is_some_and(|median| running_ms > median * STRAGGLER_FACTOR)
            && job.sources(attempt.task.stage).is_some()
    }
}
