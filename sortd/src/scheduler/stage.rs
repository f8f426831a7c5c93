//! A job's stages and tasks, and which of them can run now.

use std::collections::BTreeSet;

use dfs_proto::NodeId;

use super::locality::Queue;
use super::{Attempt, AttemptId, Effect, Holding, JobKey, NewTask, Scheduler, TaskId, WorkerId};

#[derive(Default)]
pub(super) struct Task {
    pub preferred: Vec<NodeId>,
    pub finished: bool,
    pub output: Option<Holding>,
    pub running: Vec<AttemptId>,
    /// The worker of each attempt that failed by itself.
    pub failed_on: Vec<WorkerId>,
    /// Attempts that ended because a worker was lost.
    pub setbacks: u32,
}

pub(super) struct Stage {
    pub reads: Vec<usize>,
    pub tasks: Vec<Task>,
    pub unfinished: usize,
    /// How long its attempts took, shortest first.
    pub durations_ms: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Job {
    pub stages: Vec<Stage>,
    pub queue: Queue,
    pub running: usize,
    pub last_launch: Option<AttemptId>,
    pub without_workers_since_ms: Option<u64>,
}

impl Job {
    pub fn task(&self, id: TaskId) -> &Task {
        &self.stages[id.stage].tasks[id.index]
    }

    pub fn task_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self.stages[id.stage].tasks[id.index]
    }

    pub fn tasks_mut(&mut self) -> impl Iterator<Item = &mut Task> {
        self.stages.iter_mut().flat_map(|stage| &mut stage.tasks)
    }

    fn task_ids(&self, stage: usize) -> impl Iterator<Item = TaskId> + use<> {
        (0..self.stages[stage].tasks.len()).map(move |index| TaskId { stage, index })
    }

    /// The outputs that a stage reads, unless one is missing.
    pub fn sources(&self, stage: usize) -> Option<Vec<(TaskId, Holding)>> {
        let producers = self.stages[stage].reads.iter().flat_map(|&read| self.task_ids(read));
        producers.map(|id| Some((id, self.task(id).output?))).collect()
    }

    /// The idle tasks that can start: those of the last stage, or else those that remake what it lacks.
    fn ready_tasks(&self) -> Vec<TaskId> {
        let last = self.stages.len() - 1;
        let mut ready = Vec::new();
        let mut needed = BTreeSet::from([last]);
        while let Some(stage) = needed.pop_last() {
            let is_due = |id: &TaskId| match self.task(*id) {
                task if stage == last => !task.finished,
                task => task.output.is_none(),
            };
            let due: Vec<_> = self.task_ids(stage).filter(is_due).collect();
            if due.is_empty() {
                continue;
            }
            if self.sources(stage).is_some() {
                ready.extend(due.into_iter().filter(|&id| self.task(id).running.is_empty()));
            } else {
                needed.extend(&self.stages[stage].reads);
            }
        }
        ready
    }
}

impl Scheduler {
    pub(super) fn add_stage(&mut self, key: JobKey, reads: Vec<usize>, tasks: Vec<NewTask>) {
        let unfinished = tasks.iter().filter(|task| !task.finished).count();
        let tasks = tasks.into_iter().map(|NewTask { preferred, finished }| Task {
            preferred,
            finished,
            ..Task::default()
        });
        let job = self.jobs.entry(key).or_default();
        job.stages.push(Stage {
            reads,
            tasks: tasks.collect(),
            unfinished,
            durations_ms: Vec::new(),
        });
        job.queue = Queue::default();
        if unfinished == 0 {
            self.effects.push(Effect::StageDone(key));
        }
        self.requeue(key);
    }

    /// Works out afresh what a job can run. Anything but a plain success calls for it.
    pub(super) fn requeue(&mut self, key: JobKey) {
        let staffed: BTreeSet<_> = self.workers.values().filter_map(|worker| worker.node).collect();
        let Some(job) = self.jobs.get_mut(&key) else { return };
        let ready = job.ready_tasks().into_iter().map(|id| {
            let task = &job.stages[id.stage].tasks[id.index];
            // After a failure, another node matters more than a near one.
            let nodes = if task.failed_on.is_empty() { &task.preferred[..] } else { &[] };
            (id, nodes.iter().copied().filter(|node| staffed.contains(node)).collect())
        });
        job.queue.refill(ready);
    }

    pub(super) fn requeue_all(&mut self) {
        let keys: Vec<_> = self.jobs.keys().copied().collect();
        keys.into_iter().for_each(|key| self.requeue(key));
    }

    pub(super) fn accept(&mut self, id: AttemptId, attempt: &Attempt) {
        let job = self.jobs.get_mut(&attempt.job).expect("a live attempt has its job");
        let is_last_stage = attempt.task.stage + 1 == job.stages.len();
        let stage = &mut job.stages[attempt.task.stage];
        let took_ms = self.now_ms - attempt.started_ms;
        stage.durations_ms.insert(stage.durations_ms.partition_point(|&ms| ms < took_ms), took_ms);

        let task = &mut stage.tasks[attempt.task.index];
        task.output = Some(Holding { worker: attempt.worker, attempt: id });
        let first = !std::mem::replace(&mut task.finished, true);
        let rivals = std::mem::take(&mut task.running);
        job.running -= rivals.len();
        stage.unfinished -= usize::from(first);

        self.effects.push(Effect::Accept {
            job: attempt.job,
            task: attempt.task,
            attempt: id,
            first,
        });
        if first && stage.unfinished == 0 {
            self.effects.push(Effect::StageDone(attempt.job));
        }
        rivals.into_iter().for_each(|rival| self.kill(rival));
        if !is_last_stage {
            self.requeue(attempt.job);
        }
    }
}
