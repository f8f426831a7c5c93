//! What users can see of a running job, and their means to cancel it.

use std::collections::VecDeque;

use dfs_proto::now_ms;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::wire::{JobLog, JobRecord, JobStatus, LogLine};

/// A log keeps its latest lines.
const MAX_LOG_LINES: usize = 2000;

pub(crate) struct Board {
    pub id: String,
    pub status: watch::Sender<JobStatus>,
    pub cancel: CancellationToken,
    log: Mutex<VecDeque<LogLine>>,
}

impl Board {
    pub fn new(id: &str, cancel: CancellationToken) -> Self {
        let counters = ["records_in", "records_out", "input_bytes", "local_input_bytes"];
        let counters = counters.into_iter().map(|name| (name.into(), 0)).collect();
        let status = JobStatus { id: id.into(), counters, ..JobStatus::default() };
        Self { id: id.into(), status: watch::Sender::new(status), cancel, log: Mutex::default() }
    }

    pub fn describe(&self, record: &JobRecord) {
        self.status.send_modify(|status| {
            status.job.clone_from(&record.spec.job);
            status.output.clone_from(&record.spec.output);
            status.submitted_ms = record.submitted_ms;
        });
    }

    pub fn note(&self, text: String) {
        tracing::debug!(job = self.id, "{text}");
        let mut log = self.log.lock();
        if log.len() == MAX_LOG_LINES {
            log.pop_front();
        }
        log.push_back(LogLine { time_ms: now_ms(), text });
    }

    pub fn log(&self) -> JobLog {
        JobLog { lines: self.log.lock().iter().cloned().collect() }
    }

    /// Waits for the job's end. `None` means that the coordinator is stopping, and another carries on.
    pub async fn final_status(mut status: watch::Receiver<JobStatus>) -> Option<JobStatus> {
        status.wait_for(JobStatus::is_final).await.ok().map(|status| status.clone())
    }
}
