//! The sortd job service: a scheduler, workers, a shuffle, and the jobs that run on them.
//!
//! [`JobClient`] submits a job to a cluster, and [`Standalone`] runs one in this process. A new kind of
//! job implements [`Job`].

mod client;
pub mod coordinator;
mod cpu;
mod handle;
mod input;
mod job;
pub mod jobs;
mod memory;
mod output;
pub mod records;
mod scan;
mod scheduler;
mod shuffle;
mod spec;
mod standalone;
mod storage;
pub mod wire;
pub mod worker;

pub use client::JobClient;
pub use coordinator::{Planner, Stage};
pub use dfs_proto::{Error, ErrorKind, Result};
pub use handle::Handle;
pub use input::{Chunk, Lines, Origin, decompressor};
pub use job::{Job, Jobs};
pub use output::Part;
pub use shuffle::{Label, Piece, Slice};
pub use standalone::Standalone;
pub use storage::is_local;
pub use wire::{JobSpec, JobState, JobStatus, Split};
pub use worker::Task;
