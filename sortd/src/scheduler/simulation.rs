//! Drives the real scheduler through late and repeated messages, failures, freezes and crashes.
//!
//! `DFS_SIM_SEEDS=FROM..TO` runs other seeds.

use std::collections::{BTreeMap, BTreeSet};

use dfs_proto::{NodeId, error};

use super::*;

const NODES: u64 = 4;
const SLOTS: usize = 2;
/// Few enough that no task runs out of attempts, so every job must succeed.
const FAULTS: u32 = 9;
const MAX_STEPS: u32 = 50_000;

struct Running {
    job: JobKey,
    task: TaskId,
    sources: Vec<(TaskId, Holding)>,
}

#[derive(Default)]
struct SimWorker {
    running: BTreeMap<AttemptId, Option<Running>>,
    outputs: BTreeMap<AttemptId, (JobKey, TaskId)>,
    /// Launched, and not yet reported to the scheduler as ended.
    occupied: BTreeSet<AttemptId>,
    frozen_until_ms: u64,
}

#[derive(Default)]
struct SimJob {
    stages: Vec<(Vec<usize>, Vec<NewTask>)>,
    stages_added: usize,
    counted: BTreeSet<TaskId>,
    is_done: bool,
}

struct World {
    random: fastrand::Rng,
    now_ms: u64,
    scheduler: Scheduler,
    workers: BTreeMap<WorkerId, SimWorker>,
    next_worker: u64,
    jobs: BTreeMap<JobKey, SimJob>,
    in_transit: Vec<Event>,
    really_succeeded: BTreeSet<AttemptId>,
    faults_left: u32,
    failures_left: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut jobs = BTreeMap::new();
        for key in 0..random.u64(1..4) {
            let stages = (0..random.usize(1..5)).map(|stage| {
                let reads = (0..stage).filter(|_| random.bool()).collect();
                let tasks = (0..random.usize(..7)).map(|_| {
                    let preferred =
                        (0..NODES + 1).filter(|_| random.u8(..4) == 0).map(NodeId).collect();
                    NewTask { preferred, finished: false }
                });
                (reads, tasks.collect())
            });
            jobs.insert(JobKey(key), SimJob { stages: stages.collect(), ..SimJob::default() });
        }
        let mut world = Self {
            random,
            now_ms: 0,
            scheduler: Scheduler::new(0),
            workers: BTreeMap::new(),
            next_worker: 0,
            jobs,
            in_transit: Vec::new(),
            really_succeeded: BTreeSet::new(),
            faults_left: FAULTS,
            failures_left: recovery::MAX_FAILURES - 1,
        };
        world.restart_coordinator();
        world
    }

    /// The new one knows of only some of the tasks that finished, and of no output.
    fn restart_coordinator(&mut self) {
        self.scheduler = Scheduler::new(self.scheduler.next_attempt);
        self.workers.clear();
        self.in_transit.clear();
        (0..NODES).for_each(|_| self.add_worker());
        for key in self.jobs.keys().copied().collect::<Vec<_>>() {
            let job = self.jobs.get_mut(&key).unwrap();
            if !job.is_done {
                job.counted.retain(|_| self.random.bool());
                job.stages_added = 0;
                self.next_stage(key);
            }
        }
    }

    fn add_worker(&mut self) {
        let (worker, node) = (WorkerId(self.next_worker), NodeId(self.next_worker % NODES));
        self.next_worker += 1;
        self.workers.insert(worker, SimWorker::default());
        self.deliver(Event::WorkerJoined { worker, node: Some(node), slots: SLOTS });
    }

    fn next_stage(&mut self, key: JobKey) {
        let job = self.jobs.get_mut(&key).unwrap();
        let stage = job.stages_added;
        let Some((reads, mut tasks)) = job.stages.get(stage).cloned() else {
            job.is_done = true;
            return self.in_transit.push(Event::JobEnded(key));
        };
        for (index, task) in tasks.iter_mut().enumerate() {
            task.finished = job.counted.contains(&TaskId { stage, index });
        }
        job.stages_added += 1;
        self.in_transit.push(Event::StageAdded { job: key, reads, tasks });
    }

    fn deliver(&mut self, event: Event) {
        if let Event::AttemptEnded(attempt, _) = &event {
            self.workers.values_mut().for_each(|worker| worker.occupied.retain(|it| it != attempt));
        }
        for effect in self.scheduler.handle(self.now_ms, event) {
            match effect {
                Effect::Launch { job, task, at, sources } => {
                    self.launch(at, Running { job, task, sources })
                }
                Effect::Kill(at) => {
                    let Some(worker) = self.workers.get_mut(&at.worker) else { continue };
                    worker.outputs.remove(&at.attempt);
                    worker.running.entry(at.attempt).and_modify(|running| *running = None);
                }
                Effect::Accept { job, task, attempt, first } => {
                    assert!(
                        self.really_succeeded.remove(&attempt),
                        "an attempt is accepted once, if it succeeded"
                    );
                    assert_eq!(
                        self.jobs.get_mut(&job).unwrap().counted.insert(task),
                        first,
                        "a task counts once"
                    );
                }
                Effect::StageDone(key) => {
                    let job = &self.jobs[&key];
                    let stage = job.stages_added - 1;
                    let counted = job.counted.iter().filter(|task| task.stage == stage).count();
                    assert_eq!(
                        counted,
                        job.stages[stage].1.len(),
                        "a stage is done when all its tasks are"
                    );
                    self.next_stage(key);
                }
                Effect::JobFailed(_, error) => panic!("a job failed: {error}"),
            }
        }
    }

    fn launch(&mut self, at: Holding, running: Running) {
        let stages = &self.jobs[&running.job].stages;
        let tasks_of =
            |&stage: &usize| (0..stages[stage].1.len()).map(move |index| TaskId { stage, index });
        let expected = stages[running.task.stage].0.iter().flat_map(tasks_of);
        assert!(
            running.sources.iter().map(|source| source.0).eq(expected),
            "a task reads every output, in order"
        );
        let Some(worker) = self.workers.get_mut(&at.worker) else { return };
        worker.occupied.insert(at.attempt);
        assert!(worker.occupied.len() <= SLOTS + SPARE_SLOTS, "a worker is never overfilled");
        worker.running.insert(at.attempt, Some(running));
    }

    fn finish_attempt(&mut self, id: WorkerId) {
        let worker = self.workers.get_mut(&id).unwrap();
        let attempts: Vec<_> = worker.running.keys().copied().collect();
        let Some(attempt) =
            self.random.choice(attempts).filter(|_| worker.frozen_until_ms <= self.now_ms)
        else {
            return;
        };
        let outcome = match worker.running.remove(&attempt).unwrap() {
            None => Outcome::Failed(error!(Cancelled, "killed")),
            Some(_) if self.failures_left > 0 && self.random.u8(..20) == 0 => {
                self.failures_left -= 1;
                Outcome::Failed(error!(Io, "disk"))
            }
            Some(Running { job, task, sources }) => {
                let held =
                    |at: &Holding| self.workers.get(&at.worker)?.outputs.get(&at.attempt).copied();
                assert!(
                    sources.iter().all(|(task, at)| held(at).is_none_or(|it| it == (job, *task)))
                );
                match sources.iter().find(|(_, at)| held(at).is_none()) {
                    Some((_, at)) => Outcome::SourceLost(at.worker, error!(Unavailable, "gone")),
                    None => {
                        self.workers.get_mut(&id).unwrap().outputs.insert(attempt, (job, task));
                        self.really_succeeded.insert(attempt);
                        Outcome::Succeeded
                    }
                }
            }
        };
        let copies = if self.random.u8(..10) == 0 { 2 } else { 1 };
        self.in_transit.extend(std::iter::repeat_n(Event::AttemptEnded(attempt, outcome), copies));
    }

    fn cause_fault(&mut self, id: WorkerId) {
        self.faults_left -= 1;
        match self.random.u8(..7) {
            0 => self.restart_coordinator(),
            1 | 2 => {
                self.workers.get_mut(&id).unwrap().frozen_until_ms =
                    self.now_ms + self.random.u64(..20_000)
            }
            3 => drop(self.workers.get_mut(&id).unwrap().outputs.pop_first()),
            _ => {
                // What it had not yet sent is dropped, and the news of its death comes late.
                self.workers.remove(&id);
                self.in_transit.push(Event::WorkerLost(id));
                self.add_worker();
            }
        }
    }

    fn run(mut self) {
        for _ in 0..MAX_STEPS {
            let is_quiet =
                self.in_transit.is_empty() && self.workers.values().all(|it| it.running.is_empty());
            if is_quiet && self.jobs.values().all(|job| job.is_done) {
                assert!(
                    self.scheduler.attempts.is_empty() && self.scheduler.jobs.is_empty(),
                    "nothing is left"
                );
                return;
            }
            let worker = *self.random.choice(self.workers.keys()).unwrap();
            match self.random.u8(..100) {
                0..3 if self.faults_left > 0 => self.cause_fault(worker),
                0..40 => self.finish_attempt(worker),
                40..80 if !self.in_transit.is_empty() => {
                    let event =
                        self.in_transit.swap_remove(self.random.usize(..self.in_transit.len()));
                    self.deliver(event);
                }
                _ => {
                    self.now_ms += self.random.u64(..200);
                    self.deliver(Event::Tick);
                }
            }
        }
        panic!("the jobs never finished");
    }
}

#[test]
fn simulation_of_jobs_under_faults() {
    let seeds = std::env::var("DFS_SIM_SEEDS").unwrap_or("0..300".into());
    let (from, to) = seeds.split_once("..").expect("DFS_SIM_SEEDS is FROM..TO");
    for seed in from.parse::<u64>().unwrap()..to.parse().unwrap() {
        let outcome = std::panic::catch_unwind(|| World::new(seed).run());
        assert!(outcome.is_ok(), "replay with DFS_SIM_SEEDS={seed}..{}", seed + 1);
    }
}
