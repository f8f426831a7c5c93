//! Joins the scheduler to the world: workers' messages go in as events, and its effects go out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use dfs_proto::{Error, ErrorKind, error, now_ms};
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::board::Board;
use crate::scheduler::{
    AttemptId, Effect, Event, Holding, JobKey, NewTask, Outcome, Scheduler, TaskId, WorkerId,
};
use crate::wire::{
    self, AttemptEnded, AttemptProgress, Buckets, Join, Launch, MapOutput, Split, TaskResult,
    from_worker, to_worker,
};

const TICK: Duration = Duration::from_millis(100);

/// The channels here need no bound of their own: the workers' slots bound what is sent.
pub(crate) struct Dispatcher(Mutex<State>);

pub(super) struct StagePlan {
    pub name: String,
    pub step: Bytes,
    pub tasks: Vec<TaskPlan>,
}

#[derive(Default)]
pub(super) struct TaskPlan {
    pub splits: Vec<Split>,
    pub buckets: Buckets,
    /// Of its standing output.
    pub segments: u32,
}

/// News for a job's planner.
pub(super) enum Update {
    Finished { task: usize, attempt: u64, result: TaskResult },
    StageDone,
    Failed(Error),
}

struct Job {
    /// What all of the job's launches have in common.
    launch: Launch,
    stages: Vec<StagePlan>,
    board: Arc<Board>,
    updates: UnboundedSender<Update>,
    /// The scheduler has dropped the job, which can happen between two of its stages.
    failure: Option<Error>,
}

struct State {
    scheduler: Scheduler,
    epoch: Instant,
    next_key: u64,
    workers: BTreeMap<WorkerId, (Join, UnboundedSender<to_worker::Message>)>,
    jobs: BTreeMap<JobKey, Job>,
    progress: BTreeMap<AttemptId, AttemptProgress>,
}

impl Dispatcher {
    pub fn new() -> Self {
        Self(Mutex::new(State {
            scheduler: Scheduler::new(now_ms() * 10_000),
            epoch: Instant::now(),
            next_key: 0,
            workers: BTreeMap::new(),
            jobs: BTreeMap::new(),
            progress: BTreeMap::new(),
        }))
    }

    pub fn worker_count(&self) -> usize {
        self.0.lock().workers.len()
    }

    pub fn slots(&self) -> usize {
        self.0.lock().scheduler.slots()
    }

    /// Lets waits run out, and keeps each job's progress fresh. It never returns.
    pub async fn keep_time(&self) {
        loop {
            tokio::time::sleep(TICK).await;
            let mut state = self.0.lock();
            state.apply(Event::Tick, None);
            state.show_progress();
        }
    }

    pub fn add_worker(&self, join: Join) -> (WorkerId, UnboundedReceiver<to_worker::Message>) {
        let mut state = self.0.lock();
        let (worker, (orders, outbox)) = (WorkerId(state.fresh_key()), unbounded_channel());
        tracing::info!(worker = join.name, "a worker joined");
        let event =
            Event::WorkerJoined { worker, node: join.node, slots: join.slots.max(1) as usize };
        state.workers.insert(worker, (join, orders));
        state.apply(event, None);
        (worker, outbox)
    }

    /// Takes a worker's messages until they end, which means that it is lost.
    pub async fn listen(
        &self,
        worker: WorkerId,
        messages: impl Stream<Item = from_worker::Message>,
    ) {
        let mut messages = std::pin::pin!(messages);
        while let Some(message) = messages.next().await {
            let mut state = self.0.lock();
            match message {
                from_worker::Message::Ended(ended) => state.end_attempt(worker, ended),
                from_worker::Message::Progress(progress) => {
                    state
                        .progress
                        .extend(progress.attempts.into_iter().map(|(id, it)| (AttemptId(id), it)));
                }
                from_worker::Message::Join(_) => break,
            }
        }
        let mut state = self.0.lock();
        if let Some((join, _)) = state.workers.remove(&worker) {
            tracing::warn!(worker = join.name, "a worker was lost");
            state.jobs.values().for_each(|job| job.board.note(format!("{} was lost", join.name)));
        }
        state.apply(Event::WorkerLost(worker), None);
    }

    pub(super) fn add_job(
        &self,
        launch: Launch,
        board: Arc<Board>,
    ) -> (JobKey, UnboundedReceiver<Update>) {
        let mut state = self.0.lock();
        let (key, (updates, inbox)) = (JobKey(state.fresh_key()), unbounded_channel());
        state.jobs.insert(key, Job { launch, stages: Vec::new(), board, updates, failure: None });
        (key, inbox)
    }

    pub(super) fn add_stage(
        &self,
        job: JobKey,
        plan: StagePlan,
        reads: Vec<usize>,
        tasks: Vec<NewTask>,
    ) {
        let mut state = self.0.lock();
        let Job { stages, updates, failure, .. } = state.job(job);
        if let Some(error) = failure {
            return drop(updates.send(Update::Failed(error.clone())));
        }
        stages.push(plan);
        state.apply(Event::StageAdded { job, reads, tasks }, None);
    }

    pub(super) fn remove_job(&self, key: JobKey) {
        let mut state = self.0.lock();
        state.apply(Event::JobEnded(key), None);
        let Some(job) = state.jobs.remove(&key) else { return };
        for (_, orders) in state.workers.values() {
            orders.send(to_worker::Message::Forget(job.board.id.clone())).ok();
        }
    }
}

impl State {
    fn fresh_key(&mut self) -> u64 {
        self.next_key += 1;
        self.next_key
    }

    fn job(&mut self, key: JobKey) -> &mut Job {
        self.jobs.get_mut(&key).expect("a job leaves the scheduler before it leaves the dispatcher")
    }

    fn note(&self, key: JobKey, task: TaskId, worker: WorkerId, what: impl std::fmt::Display) {
        let (job, name) = (&self.jobs[&key], &self.workers[&worker].0.name);
        job.board
            .note(format!("{} task {} on {name}: {what}", job.stages[task.stage].name, task.index));
    }

    fn end_attempt(&mut self, worker: WorkerId, ended: AttemptEnded) {
        let attempt = AttemptId(ended.attempt);
        let (outcome, result) = match (ended.outcome, ended.lost_source) {
            (Some(wire::attempt_ended::Outcome::Result(result)), _) => {
                (Outcome::Succeeded, Ok(result))
            }
            (Some(wire::attempt_ended::Outcome::Error(error)), source) => {
                (judge(error.clone(), source), Err(error))
            }
            (None, _) => {
                return self.apply(
                    Event::AttemptEnded(attempt, Outcome::Failed(error!(Internal, "no outcome"))),
                    None,
                );
            }
        };
        if let Some((key, task)) = self.scheduler.task_of(attempt) {
            result
                .iter()
                .flat_map(|result| &result.log)
                .for_each(|line| self.note(key, task, worker, line));
            self.note(
                key,
                task,
                worker,
                result.as_ref().map_or_else(|error| format!("failed: {error}"), |_| "done".into()),
            );
        }
        self.apply(Event::AttemptEnded(attempt, outcome), result.ok());
    }

    /// `result` is that of the attempt whose success is the event.
    fn apply(&mut self, event: Event, mut result: Option<TaskResult>) {
        for effect in self.scheduler.handle(self.epoch.elapsed().as_millis() as u64, event) {
            match effect {
                Effect::Launch { job, task, at, sources } => {
                    self.note(job, task, at.worker, "started");
                    self.order(
                        at.worker,
                        to_worker::Message::Launch(
                            self.launch(job, task, at.attempt, &sources).into(),
                        ),
                    );
                }
                Effect::Kill(at) => self.order(at.worker, to_worker::Message::Kill(at.attempt.0)),
                Effect::Accept { job, task, attempt, first } => {
                    let (job, result) =
                        (self.job(job), result.take().expect("only a success is accepted"));
                    job.stages[task.stage].tasks[task.index].segments = result.segments;
                    if first {
                        job.updates
                            .send(Update::Finished { task: task.index, attempt: attempt.0, result })
                            .ok();
                    }
                }
                Effect::StageDone(job) => drop(self.job(job).updates.send(Update::StageDone)),
                Effect::JobFailed(job, error) => {
                    let job = self.job(job);
                    job.updates.send(Update::Failed(job.failure.insert(error).clone())).ok();
                }
            }
        }
    }

    fn order(&self, worker: WorkerId, order: to_worker::Message) {
        if let Some((_, orders)) = self.workers.get(&worker) {
            orders.send(order).ok();
        }
    }

    fn launch(
        &self,
        key: JobKey,
        task: TaskId,
        attempt: AttemptId,
        sources: &[(TaskId, Holding)],
    ) -> Launch {
        let job = &self.jobs[&key];
        let plan = |task: TaskId| &job.stages[task.stage].tasks[task.index];
        let outputs = sources.iter().map(|&(task, at)| MapOutput {
            stage: task.stage as u32,
            worker: at.worker.0,
            attempt: at.attempt.0,
            segments: plan(task).segments,
        });
        Launch {
            attempt: attempt.0,
            step: job.stages[task.stage].step.clone(),
            task: task.index as u32,
            splits: plan(task).splits.clone(),
            buckets: plan(task).buckets,
            sources: outputs.collect(),
            shuffle_addresses: self
                .workers
                .iter()
                .map(|(id, (join, _))| (id.0, join.shuffle_address.clone()))
                .collect(),
            ..job.launch.clone()
        }
    }

    fn show_progress(&mut self) {
        let mut running: BTreeMap<JobKey, BTreeMap<usize, f32>> = BTreeMap::new();
        self.progress.retain(|&attempt, progress| {
            let Some((key, task)) = self.scheduler.task_of(attempt) else { return false };
            if task.stage + 1 == self.jobs[&key].stages.len() {
                let furthest = running.entry(key).or_default().entry(task.index).or_default();
                *furthest = furthest.max(progress.fraction);
            }
            if let Some(message) = progress.message.take() {
                self.jobs[&key]
                    .board
                    .status
                    .send_modify(|status| status.stage.message = Some(message));
            }
            true
        });
        for (key, tasks) in running {
            self.jobs[&key].board.status.send_modify(|status| {
                let stage = &mut status.stage;
                let done = stage.finished_tasks as f32 + tasks.values().sum::<f32>();
                stage.fraction =
                    (done / stage.tasks.max(1) as f32).clamp(0.0, 1.0).max(stage.fraction);
            });
        }
    }
}

fn judge(error: Error, lost_source: Option<u64>) -> Outcome {
    use ErrorKind::{InvalidInput, InvalidPath, NotFound, PermissionDenied};
    match lost_source {
        Some(worker) => Outcome::SourceLost(WorkerId(worker), error),
        None if matches!(
            error.kind(),
            InvalidInput | InvalidPath | NotFound | PermissionDenied
        ) =>
        {
            Outcome::Rejected(error)
        }
        None => Outcome::Failed(error),
    }
}
