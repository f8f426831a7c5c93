//! What a job's code is given on the coordinator: the means to run one stage after another.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use dfs_proto::checksum::crc32c;
use dfs_proto::{NodeId, Result, error};
use prost::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedReceiver;

use super::board::Board;
use super::dispatch::{Dispatcher, StagePlan, TaskPlan, Update};
use super::workspace::Workspace;
use crate::input::{Cutting, Share, share_out};
use crate::job;
use crate::scheduler::{JobKey, NewTask};
use crate::storage::Storage;
use crate::wire::{
    Buckets, FinishedTask, JobRecord, JobSpec, Launch, PlacedFile, Split, StageProgress,
};

/// A restarted coordinator repeats at most this much finished work.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// Runs a job's stages. Each call returns when all tasks of its stage have succeeded.
pub struct Planner {
    spec: JobSpec,
    slots: u32,
    inputs: Vec<PlacedFile>,
    shares: Vec<Share>,
    key: JobKey,
    dispatcher: Arc<Dispatcher>,
    updates: UnboundedReceiver<Update>,
    board: Arc<Board>,
    storage: Storage,
    workspace: Workspace,
    stage_count: usize,
    /// What earlier coordinators saw finish, by plan, stage and task.
    inherited: BTreeMap<(u32, u32, u32), FinishedTask>,
    unsaved: Vec<FinishedTask>,
    saved_at: Instant,
    /// The winning attempt for each file of the output.
    pub(super) files: BTreeMap<String, u64>,
}

/// A finished stage.
pub struct Stage {
    index: usize,
    reports: Vec<Bytes>,
    /// What its tasks together wrote to each bucket; empty if they wrote nothing.
    pub bucket_bytes: Vec<u64>,
}

impl Stage {
    /// What each task passed to [`Task::report`](crate::Task::report), in the order of the tasks.
    pub fn reports<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.reports.iter().map(|report| job::decode(report)).collect()
    }
}

impl Planner {
    pub(super) fn new(
        record: JobRecord,
        inherited: Vec<FinishedTask>,
        dispatcher: Arc<Dispatcher>,
        board: Arc<Board>,
        workspace: Workspace,
    ) -> Result<Self> {
        let spec = JobSpec { inputs: Vec::new(), ..record.spec };
        let attempts_dir = workspace.attempts_dir()?.to_string();
        let launch = Launch { spec: spec.clone(), attempts_dir, ..Launch::default() };
        let (key, updates) = dispatcher.add_job(launch, board.clone());
        Ok(Self {
            spec,
            slots: record.slots,
            shares: share_out(&record.files, record.slots, Cutting::Free),
            inputs: record.files,
            key,
            dispatcher,
            updates,
            storage: workspace.storage.until(&board.cancel),
            board,
            workspace,
            stage_count: 0,
            inherited: inherited.into_iter().map(|it| ((it.plan, it.stage, it.task), it)).collect(),
            unsaved: Vec::new(),
            saved_at: Instant::now(),
            files: BTreeMap::new(),
        })
    }

    /// The splits of all tasks, in no set order.
    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.shares.iter().flat_map(|share| &share.splits)
    }

    pub fn input_bytes(&self) -> u64 {
        self.splits().map(|split| split.end - split.start).sum()
    }

    /// Cuts files only where Hadoop does, for tasks whose result depends on where a split begins.
    pub fn cut_at_blocks(&mut self, least_bytes: u64, most_bytes: u64) {
        self.shares =
            share_out(&self.inputs, self.slots, Cutting::AtBlocks { least_bytes, most_bytes });
    }

    /// The most buckets that are worth having if each run of the input makes a segment. With more,
    /// the segments' indexes would rival their data.
    pub fn bucket_limit(&self) -> usize {
        const INPUT_BYTES_PER_ENTRY: u64 = 64;
        let runs: usize = self.shares.iter().map(Share::run_count).sum();
        (self.input_bytes() / runs.max(1) as u64 / INPUT_BYTES_PER_ENTRY).max(1) as usize
    }

    /// The number of parts, if the user gave one.
    pub fn parts(&self) -> Option<u32> {
        self.spec.parts
    }

    /// Tells the user something that does not stop the job.
    pub fn note(&self, text: String) {
        self.board.note(text.clone());
        self.board.status.send_modify(|status| status.notes.push(text));
    }

    /// Runs tasks that read nothing.
    pub fn generate(&mut self, name: &str, step: &impl Serialize, tasks: u32) -> Result<Stage> {
        self.reduce(name, step, &[], &vec![0..0; tasks as usize])
    }

    /// How many parts an output of this size gets: as the user asked, or else enough to use the cluster.
    pub fn parts_for(&self, output_bytes: u64) -> u32 {
        use dfs_proto::limits::{MAX_PARTS, MIB};
        let slots = u64::from(self.slots);
        let even = output_bytes.div_ceil(128 * MIB).next_multiple_of(slots);
        self.spec
            .parts
            .unwrap_or(even.min(output_bytes / (8 * MIB)).clamp(1, MAX_PARTS.into()) as u32)
    }

    /// The sum over the finished tasks.
    pub fn counter(&self, name: &str) -> u64 {
        self.board.status.borrow().counters.get(name).copied().unwrap_or(0)
    }

    /// Runs a task for each share of the input, on a node that holds it.
    pub fn map(&mut self, name: &str, step: &impl Serialize) -> Result<Stage> {
        let task = |share: &Share| {
            (TaskPlan { splits: share.splits.clone(), ..TaskPlan::default() }, share.nodes.clone())
        };
        self.run_stage(name, job::encode(step)?, Vec::new(), self.shares.iter().map(task).collect())
    }

    /// Runs a task for each range of the buckets that the stages in `reads` wrote.
    pub fn reduce(
        &mut self,
        name: &str,
        step: &impl Serialize,
        reads: &[&Stage],
        buckets: &[Range<u32>],
    ) -> Result<Stage> {
        let task = |range: &Range<u32>| {
            (
                TaskPlan {
                    buckets: Buckets { start: range.start, end: range.end },
                    ..TaskPlan::default()
                },
                Vec::new(),
            )
        };
        let reads = reads.iter().map(|stage| stage.index).collect();
        self.run_stage(name, job::encode(step)?, reads, buckets.iter().map(task).collect())
    }

    fn run_stage(
        &mut self,
        name: &str,
        step: Bytes,
        reads: Vec<usize>,
        tasks: Vec<(TaskPlan, Vec<NodeId>)>,
    ) -> Result<Stage> {
        let mut stage = Stage {
            index: self.stage_count,
            reports: vec![Bytes::new(); tasks.len()],
            bucket_bytes: Vec::new(),
        };
        self.stage_count += 1;
        let progress = StageProgress {
            name: name.into(),
            tasks: tasks.len() as u32,
            ..StageProgress::default()
        };
        self.board.status.send_modify(|status| status.stage = progress);
        self.board.note(format!("{name} stage: {} tasks", tasks.len()));

        let (plans, preferred): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
        let plan = fingerprint(&step, &plans);
        let mut tasks = Vec::new();
        for (task, preferred) in preferred.into_iter().enumerate() {
            let inherited = self.inherited.remove(&(plan, stage.index as u32, task as u32));
            inherited.iter().for_each(|finished| self.absorb(&mut stage, finished));
            tasks.push(NewTask { preferred, finished: inherited.is_some() });
        }
        self.dispatcher.add_stage(
            self.key,
            StagePlan { name: name.into(), step, tasks: plans },
            reads,
            tasks,
        );

        loop {
            let update =
                async { Ok(tokio::time::timeout(SAVE_INTERVAL, self.updates.recv()).await) };
            match self.storage.wait(update)? {
                Ok(Some(Update::Finished { task, attempt, result })) => {
                    let finished = FinishedTask {
                        plan,
                        stage: stage.index as u32,
                        task: task as u32,
                        attempt,
                        result,
                    };
                    self.absorb(&mut stage, &finished);
                    self.unsaved.push(finished);
                }
                Ok(Some(Update::StageDone)) => return Ok(stage),
                Ok(Some(Update::Failed(error))) => return Err(error),
                Ok(None) => return Err(error!(Internal, "the scheduler dropped the job")),
                Err(_quiet) => {}
            }
            if self.saved_at.elapsed() >= SAVE_INTERVAL && !self.unsaved.is_empty() {
                self.workspace.save_finished_tasks(std::mem::take(&mut self.unsaved));
                self.saved_at = Instant::now();
            }
        }
    }

    fn absorb(
        &mut self,
        stage: &mut Stage,
        FinishedTask { task, attempt, result, .. }: &FinishedTask,
    ) {
        stage.reports[*task as usize] = result.report.clone();
        stage.bucket_bytes.resize(stage.bucket_bytes.len().max(result.bucket_bytes.len()), 0);
        stage
            .bucket_bytes
            .iter_mut()
            .zip(&result.bucket_bytes)
            .for_each(|(total, bytes)| *total += bytes);
        self.files.extend(result.files.iter().map(|name| (name.clone(), *attempt)));
        self.board.status.send_modify(|status| {
            for (name, amount) in &result.counters {
                let total = status.counters.entry(name.clone()).or_default();
                *total = total.wrapping_add(*amount);
            }
            let stage = &mut status.stage;
            stage.finished_tasks += 1;
            stage.fraction = stage.fraction.max(stage.finished_tasks as f32 / stage.tasks as f32);
        });
    }
}

impl Drop for Planner {
    fn drop(&mut self) {
        self.dispatcher.remove_job(self.key);
    }
}

/// Differs if another release plans the stage otherwise, or words its reports otherwise.
fn fingerprint(step: &[u8], tasks: &[TaskPlan]) -> u32 {
    let mut plan = [env!("CARGO_PKG_VERSION").as_bytes(), step].concat();
    for task in tasks {
        plan.append(&mut task.buckets.encode_to_vec());
        plan.extend(task.splits.iter().flat_map(|split| split.position.to_le_bytes()));
    }
    crc32c(&plan)
}
