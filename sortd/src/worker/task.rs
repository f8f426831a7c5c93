//! What a job's code is given on a worker: its input, the shuffle, its output and its counters.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::sync::Arc;

use dfs_proto::{Context, Result};
use serde::Serialize;

use super::Worker;
use super::attempts::SharedProgress;
use super::shipped::Shipment;

use crate::shuffle::{self, Header, Label, Output, Piece};
use crate::storage::Storage;
use crate::wire::{Launch, TaskResult};
use crate::{Part, job};

/// One attempt at one task.
pub struct Task {
    pub(crate) launch: Launch,
    pub(crate) worker: Arc<Worker>,
    pub(crate) lost_source: Cell<Option<u64>>,
    pub(crate) storage: Storage,
    progress: SharedProgress,
    shipment: Arc<Shipment>,
    /// Where the run of input that is being read begins, and where it has got to.
    pub(super) run: Cell<Option<[u64; 2]>>,
    pub(super) done_bytes: Cell<u64>,
    output: RefCell<Output>,
    result: RefCell<TaskResult>,
}

impl Task {
    pub(super) fn new(
        launch: Launch,
        worker: Arc<Worker>,
        storage: Storage,
        progress: SharedProgress,
        shipment: Arc<Shipment>,
    ) -> Self {
        let output = RefCell::new(Output::new(worker.budget.clone()));
        Self {
            launch,
            worker,
            lost_source: Cell::new(None),
            storage,
            progress,
            shipment,
            run: Cell::new(None),
            done_bytes: Cell::new(0),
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
        self.progress.lock().fraction = done as f32 / total.max(1) as f32;
    }

    /// Shows a short text beside the job's progress.
    pub fn set_message(&self, text: &str) {
        self.progress.lock().message = Some(dfs_proto::excerpt(text));
    }

    /// Adds a line to what `sortd logs` shows, if the attempt succeeds.
    pub fn log(&self, line: String) {
        self.result.borrow_mut().log.push(line);
    }

    pub fn job_id(&self) -> &str {
        &self.launch.spec.id
    }

    /// Differs for each attempt at a task.
    pub fn attempt(&self) -> u64 {
        self.launch.attempt
    }

    /// Adds to one of the job's counters. Only the attempt that wins is counted.
    pub fn count(&self, counter: &str, amount: u64) {
        let counters = &mut self.result.borrow_mut().counters;
        let total = counters.entry(counter.into()).or_default();
        *total = total.wrapping_add(amount);
    }

    /// Leaves a small value for the plan, which finds it in [`Stage::reports`](crate::Stage::reports).
    pub fn report(&self, value: &impl Serialize) -> Result<()> {
        self.result.borrow_mut().report = job::encode(value)?;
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
        let header = Header { label, position: self.run.get().map_or(0, |[start, _]| start) };
        self.output.borrow_mut().write_segment(&self.worker.scratch_dir, header, sizes, fill)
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
        self.create_file(format!("part-r-{:05}", self.index()))
    }

    /// Starts a file of the output. Unless its name begins with `_`, it is compressed if the user asked.
    pub fn create_file(&self, mut name: String) -> Result<Part<'_>> {
        let spec = &self.launch.spec;
        let compression =
            spec.compression.filter(|_| !name.starts_with('_')).map(|_| spec.compression());
        name += compression.map_or("", |compression| compression.suffix());
        let location = self
            .storage
            .locate(&self.launch.attempts_dir)?
            .join(&attempt_file(self.attempt(), &name))?;
        Part::new(self, name, self.storage.create(&location, spec.replication)?, compression)
    }

    /// Whether the parts are to be read as one stream, so that only the first should have a header.
    pub fn is_output_joined(&self) -> bool {
        self.launch.spec.joined()
    }

    /// A fresh folder with the job's shipped files in it, which is removed when it is dropped.
    pub fn working_dir(&self) -> Result<tempfile::TempDir> {
        self.shipment.working_dir(self)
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
