//! Decides which task runs where. It knows no job, and has no clock or socket of its own.

mod locality;
mod recovery;
#[cfg(test)]
mod simulation;
mod stage;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use dfs_proto::{Error, NodeId};

pub use locality::SPARE_SLOTS;
use stage::Job;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobKey(pub u64);

/// One session of a worker; after a break it comes back as another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkerId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AttemptId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId {
    pub stage: usize,
    pub index: usize,
}

/// Where the shuffle output of a finished task lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holding {
    pub worker: WorkerId,
    pub attempt: AttemptId,
}

#[derive(Clone, Debug, Default)]
pub struct NewTask {
    pub preferred: Vec<NodeId>,
    /// It finished under an earlier coordinator, and runs again only if its output is read.
    pub finished: bool,
}

#[derive(Clone, Debug)]
pub enum Event {
    WorkerJoined {
        worker: WorkerId,
        node: Option<NodeId>,
        slots: usize,
    },
    WorkerLost(WorkerId),
    /// The job's next stage. Its tasks read the shuffle output of the stages in `reads`.
    StageAdded {
        job: JobKey,
        reads: Vec<usize>,
        tasks: Vec<NewTask>,
    },
    AttemptEnded(AttemptId, Outcome),
    JobEnded(JobKey),
    /// Time has passed.
    Tick,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Succeeded,
    /// Worth another try.
    Failed(Error),
    /// The input is bad, so every try would end the same way.
    Rejected(Error),
    /// Another worker's shuffle output could not be read.
    SourceLost(WorkerId, Error),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Launch {
        job: JobKey,
        task: TaskId,
        at: Holding,
        sources: Vec<(TaskId, Holding)>,
    },
    Kill(Holding),
    /// This attempt's output stands. Its result counts only if it is the task's `first`.
    Accept {
        job: JobKey,
        task: TaskId,
        attempt: AttemptId,
        first: bool,
    },
    StageDone(JobKey),
    JobFailed(JobKey, Error),
}

struct Worker {
    node: Option<NodeId>,
    slots: usize,
    running: usize,
}

struct Attempt {
    job: JobKey,
    task: TaskId,
    worker: WorkerId,
    started_ms: u64,
    /// A killed attempt keeps its slot until the worker says that it has stopped.
    killed: bool,
}

pub struct Scheduler {
    now_ms: u64,
    workers: BTreeMap<WorkerId, Worker>,
    jobs: BTreeMap<JobKey, Job>,
    attempts: BTreeMap<AttemptId, Attempt>,
    next_attempt: u64,
    effects: Vec<Effect>,
}

impl Scheduler {
    /// Attempts name files, so `first_attempt` must lie above those of earlier coordinators.
    pub fn new(first_attempt: u64) -> Self {
        Self {
            now_ms: 0,
            workers: BTreeMap::new(),
            jobs: BTreeMap::new(),
            attempts: BTreeMap::new(),
            next_attempt: first_attempt,
            effects: Vec::new(),
        }
    }

    pub fn handle(&mut self, now_ms: u64, event: Event) -> Vec<Effect> {
        self.now_ms = now_ms;
        match event {
            Event::WorkerJoined { worker, node, slots } => {
                self.workers.insert(worker, Worker { node, slots, running: 0 });
                self.requeue_all();
            }
            Event::WorkerLost(worker) => self.lose_worker(worker),
            Event::StageAdded { job, reads, tasks } => self.add_stage(job, reads, tasks),
            Event::AttemptEnded(attempt, outcome) => self.end_attempt(attempt, outcome),
            Event::JobEnded(job) => self.remove_job(job),
            Event::Tick => self.fail_jobs_without_workers(),
        }
        self.fill_slots();
        self.back_up_stragglers();
        std::mem::take(&mut self.effects)
    }

    pub fn slots(&self) -> usize {
        self.workers.values().map(|worker| worker.slots).sum()
    }

    /// The job and task of an attempt that has not ended.
    pub fn task_of(&self, attempt: AttemptId) -> Option<(JobKey, TaskId)> {
        self.attempts.get(&attempt).filter(|it| !it.killed).map(|it| (it.job, it.task))
    }

    fn launch(&mut self, key: JobKey, task: TaskId, worker: WorkerId) {
        let attempt = AttemptId(self.next_attempt);
        self.next_attempt += 1;
        let job = self.jobs.get_mut(&key).expect("only a live job launches");
        let sources = job.sources(task.stage).expect("only a task with all its sources launches");
        job.task_mut(task).running.push(attempt);
        job.running += 1;
        job.last_launch = Some(attempt);
        self.workers.get_mut(&worker).expect("only a live worker is chosen").running += 1;
        let started_ms = self.now_ms;
        self.attempts
            .insert(attempt, Attempt { job: key, task, worker, started_ms, killed: false });
        self.effects.push(Effect::Launch {
            job: key,
            task,
            at: Holding { worker, attempt },
            sources,
        });
    }

    fn kill(&mut self, id: AttemptId) {
        if let Some(attempt) = self.attempts.get_mut(&id) {
            attempt.killed = true;
            self.effects.push(Effect::Kill(Holding { worker: attempt.worker, attempt: id }));
        }
    }

    fn remove_job(&mut self, key: JobKey) {
        let Some(mut job) = self.jobs.remove(&key) else { return };
        let running: Vec<_> = job.tasks_mut().flat_map(|task| task.running.drain(..)).collect();
        running.into_iter().for_each(|attempt| self.kill(attempt));
    }

    fn fail_job(&mut self, key: JobKey, error: Error) {
        self.remove_job(key);
        self.effects.push(Effect::JobFailed(key, error));
    }
}
