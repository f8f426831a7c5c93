//! What a job's code is given on a worker: its input, the shuffle, its output and its counters.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use dfs_proto::{Context, Result};
use serde::Serialize;

use super::Worker;
use crate::input::{Chunk, Lines};
use crate::shuffle::{self, Label, Output, Piece};
use crate::storage::Storage;
use crate::wire::{Launch, Split, TaskResult};
use crate::{Part, job};

/// One attempt at one task.
pub struct Task {
    pub(crate) launch: Launch,
    pub(crate) worker: Arc<Worker>,
    pub(crate) lost_source: Cell<Option<u64>>,
    storage: Storage,
    /// The bits of an `f32` from 0 to 1.
    progress: Arc<AtomicU32>,
    output: RefCell<Output>,
    result: RefCell<TaskResult>,
}

impl Task {
    pub(super) fn new(
        launch: Launch,
        worker: Arc<Worker>,
        storage: Storage,
        progress: Arc<AtomicU32>,
    ) -> Self {
        let output = RefCell::new(Output::new(worker.budget.claim()));
        Self {
            launch,
            worker,
            lost_source: Cell::new(None),
            storage,
            progress,
            output,
            result: RefCell::default(),
        }
    }

    /// The task's place among those of its stage.
    pub fn index(&self) -> u32 {
        self.launch.task
    }

    /// What the task may use. The readers and writers here keep to it by themselves.
    pub fn memory_bytes(&self) -> usize {
        self.worker.budget.task_bytes
    }

    /// Call it now and then in a long computation; reading and writing call it themselves.
    pub fn check_cancelled(&self) -> Result<()> {
        self.storage.check_cancelled()
    }

    pub fn set_progress(&self, done: u64, total: u64) {
        self.progress.store((done as f32 / total.max(1) as f32).to_bits(), Relaxed);
    }

    /// Adds to one of the job's counters. Only the attempt that wins is counted.
    pub fn count(&self, counter: &str, amount: u64) {
        *self.result.borrow_mut().counters.entry(counter.into()).or_default() += amount;
    }

    /// Leaves a small value for the plan, which finds it in [`Stage::reports`](crate::Stage::reports).
    pub fn report(&self, value: &impl Serialize) -> Result<()> {
        self.result.borrow_mut().report = job::encode(value)?;
        Ok(())
    }

    /// The task's share of the input.
    pub fn splits(&self) -> &[Split] {
        &self.launch.splits
    }

    /// Opens a split's file, to read parts of it that the job picks.
    pub fn open(&self, split: &Split) -> Result<Lines> {
        self.storage.open(&split.file).map(Lines::new)
    }

    /// Reads all of the task's input, in order.
    pub fn read_input(&self, mut visit: impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        let total_bytes = self.splits().iter().map(|split| split.end - split.start).sum();
        let mut done_bytes = 0;
        for split in self.splits() {
            let mut lines = self.open(split)?;
            lines.select(split.start, split.end);
            while let Some(chunk) = lines.next_chunk()? {
                visit(chunk)?;
                self.set_progress(done_bytes + lines.read_bytes, total_bytes);
            }
            done_bytes += lines.read_bytes;
            self.count("input_bytes", lines.read_bytes);
            self.count("local_input_bytes", lines.local_bytes);
        }
        Ok(())
    }

    /// Adds a segment to the task's shuffle output; [`RecordWriter`](crate::records::RecordWriter) is the
    /// easy way to. `sizes` has the bytes of each bucket. `fill` gets their room, and each one's offset in it.
    pub fn write_segment(
        &self,
        label: Label,
        sizes: &[u32],
        fill: impl FnOnce(&mut [u8], &mut [u32]),
    ) -> Result<()> {
        self.output.borrow_mut().write_segment(&self.worker.scratch_dir, label, sizes, fill)
    }

    /// How many bytes to gather for one segment: enough for slices of some size, and no more.
    pub fn segment_bytes(&self, buckets: usize) -> usize {
        (buckets << 12).max(8 << 20).min(self.memory_bytes() / 3)
    }

    /// Reads the task's buckets from the stages before it, in order.
    pub fn read_buckets(&self, visit: impl FnMut(Piece) -> Result<()>) -> Result<()> {
        shuffle::read_buckets(self, visit)
    }

    /// Starts this task's part of the output, `part-r-NNNNN`.
    pub fn create_part(&self) -> Result<Part<'_>> {
        let name = format!("part-r-{:05}", self.index());
        let location = self
            .storage
            .locate(&self.launch.attempts_dir)?
            .join(&attempt_file(self.launch.attempt, &name))?;
        Ok(Part::new(self, name, self.storage.create(&location, self.launch.spec.replication)?))
    }

    /// A file with no name on the worker's disk.
    pub fn scratch_file(&self) -> Result<File> {
        let dir = &self.worker.scratch_dir;
        tempfile::tempfile_in(dir).context(|| format!("making a scratch file in {}", dir.display()))
    }

    pub(crate) fn add_file(&self, name: String) {
        self.result.borrow_mut().files.push(name);
    }

    /// Marks a failure as that of the worker whose shuffle output was being read.
    pub(crate) fn blame<T>(&self, worker: u64, outcome: Result<T>) -> Result<T> {
        outcome
            .inspect_err(|_| self.lost_source.set(Some(worker)))
            .context(|| "reading another task's output")
    }

    pub(super) fn finish(self) -> (TaskResult, Output) {
        let output = self.output.borrow();
        if output.segment_count() > 0 {
            self.count("shuffle_bytes", output.bucket_bytes.iter().sum());
            self.count("spilled_bytes", output.spilled_bytes);
        }
        drop(output);
        let (mut result, mut output) = (self.result.into_inner(), self.output.into_inner());
        output.finish();
        result.segments = output.segment_count();
        result.bucket_bytes = std::mem::take(&mut output.bucket_bytes);
        (result, output)
    }
}

/// The name under which an attempt writes a file, until the coordinator picks it for the output.
pub(crate) fn attempt_file(attempt: u64, name: &str) -> String {
    format!("{attempt}-{name}")
}
