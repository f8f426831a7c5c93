//! Takes one job from its record to its end, on a thread of its own.

use std::sync::Arc;
use std::time::Duration;

use dfs_proto::{Error, ErrorKind, Result, now_ms};

use super::board::Board;
use super::dispatch::Dispatcher;
use super::ledger::Ledger;
use super::planner::Planner;
use super::workspace::Workspace;
use crate::Jobs;
use crate::wire::{FinishedTask, JobOutcome, JobRecord, JobState, JobStatus};

const OUTAGE_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Driver {
    pub jobs: Jobs,
    pub dispatcher: Arc<Dispatcher>,
    pub board: Arc<Board>,
    /// Its storage gives up only when the coordinator stops, so a cancelled job is still cleaned up.
    pub workspace: Workspace,
}

impl Driver {
    /// An error means that the job was left for the next coordinator.
    pub fn run(&self, record: JobRecord, inherited: Vec<FinishedTask>) -> Result<()> {
        self.board.describe(&record);
        let computed = self.compute(record, inherited);
        self.workspace.storage.check_cancelled()?;
        let status = ended(self.board.status.borrow().clone(), computed);
        let is_recorded = self.record_verdict(&status)?;
        self.conclude(status, is_recorded)
    }

    /// Carries on with a job that an earlier coordinator left.
    pub fn resume(&self, ledger: &Ledger) -> Result<()> {
        let (storage, id) = (&self.workspace.storage, &self.board.id);
        if let Some(outcome) = self.outlast(|| storage.wait(ledger.outcome(id)))? {
            return self.close(outcome.status);
        }
        if let Some(verdict) = self.outlast(|| storage.wait(ledger.verdict(id)))? {
            return self.conclude(verdict.status, true);
        }
        let Some(record) = self.outlast(|| storage.wait(ledger.record(id)))? else {
            // Its submission was cut off, and its submitter will send it again.
            return self.workspace.remove();
        };
        self.board.note("a new coordinator carries on".into());
        self.run(record, self.outlast(|| storage.wait(ledger.finished_tasks(id)))?)
    }

    /// Ends a job whose stored state cannot be read.
    pub fn give_up(&self, cause: Error) -> Result<()> {
        let status = ended(self.board.status.borrow().clone(), Err(cause));
        let is_recorded = self.record_verdict(&status)?;
        self.conclude(status, is_recorded)
    }

    fn compute(&self, record: JobRecord, inherited: Vec<FinishedTask>) -> Result<()> {
        let (plan, options) = (self.jobs.find(&record.spec.job)?.plan, record.spec.options.clone());
        self.workspace.prepare()?;
        let (dispatcher, board) = (self.dispatcher.clone(), self.board.clone());
        let mut planner =
            Planner::new(record, inherited, dispatcher, board, self.workspace.clone())?;
        plan(&options, &mut planner)?;
        if self.board.status.borrow().output.is_some() {
            self.outlast(|| self.workspace.gather(&planner.files))?;
        }
        self.workspace.storage.until(&self.board.cancel).check_cancelled()
    }

    /// A full cluster cannot take the verdict, and the job must end all the same.
    fn record_verdict(&self, status: &JobStatus) -> Result<bool> {
        self.board.note(
            status.error.as_ref().map_or_else(|| "all stages are done".into(), Error::to_string),
        );
        let Workspace { storage, ledger: Some(ledger), .. } = &self.workspace else {
            return Ok(false);
        };
        let saved = storage.wait(
            ledger.save_verdict(&JobOutcome { status: status.clone(), log: self.board.log() }),
        );
        storage.check_cancelled()?;
        Ok(saved.inspect_err(|error| tracing::warn!(job = status.id, "{error}")).is_ok())
    }

    fn conclude(&self, mut status: JobStatus, mut is_recorded: bool) -> Result<()> {
        let Workspace { storage, ledger, .. } = &self.workspace;
        if let (JobState::Succeeded, Some(output)) = (status.state(), &status.output) {
            let published = self.outlast(|| self.workspace.publish(&storage.locate(output)?));
            storage.check_cancelled()?;
            if published.is_err() {
                status = ended(status, published);
                is_recorded = self.record_verdict(&status)?;
            }
        }
        if let Some(ledger) = ledger.as_ref().filter(|_| is_recorded)
            && let Err(error) = self.outlast(|| storage.wait(ledger.archive(&status.id)))
        {
            storage.check_cancelled()?;
            tracing::warn!(job = status.id, "the job is left out of the history: {error}");
        }
        self.close(status)
    }

    fn close(&self, status: JobStatus) -> Result<()> {
        if let Err(error) = self.outlast(|| self.workspace.remove()) {
            self.workspace.storage.check_cancelled()?;
            tracing::warn!(job = status.id, "its scratch files stay for now: {error}");
        }
        tracing::info!(job = status.id, state = status.state().as_str_name(), "a job ended");
        self.board.status.send_replace(status);
        Ok(())
    }

    /// Waits out an outage of the file system: until it is back, no one can know how the job ended.
    fn outlast<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match work() {
                Err(error)
                    if error.kind() == ErrorKind::Unavailable
                        && self.workspace.ledger.is_some() =>
                {
                    self.workspace.storage.wait(async {
                        tokio::time::sleep(OUTAGE_PAUSE).await;
                        Ok(())
                    })?;
                }
                outcome => return outcome,
            }
        }
    }
}

fn ended(mut status: JobStatus, outcome: Result<()>) -> JobStatus {
    status.set_state(match &outcome {
        Ok(()) => JobState::Succeeded,
        Err(error) if error.kind() == ErrorKind::Cancelled => JobState::Cancelled,
        Err(_) => JobState::Failed,
    });
    JobStatus { error: outcome.err(), finished_ms: Some(now_ms()), ..status }
}
