//! The jobs that a cluster's coordinator is running.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dfs_proto::{ErrorKind, Result, bail};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::ledger::Ledger;
use super::{Board, Dispatcher, Driver, Workspace, admit};
use crate::Jobs;
use crate::storage::{Location, Storage};
use crate::wire::{JobRecord, JobSpec};

/// Each has a thread.
const MAX_RUNNING_JOBS: usize = 256;
const NAMENODE_PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Registry {
    pub dispatcher: Arc<Dispatcher>,
    pub ledger: Ledger,
    pub stopping: CancellationToken,
    jobs: Jobs,
    storage: Storage,
    boards: Mutex<BTreeMap<String, Arc<Board>>>,
    drivers: TaskTracker,
}

impl Registry {
    pub fn new(jobs: Jobs, storage: Storage, ledger: Ledger, stopping: CancellationToken) -> Self {
        let dispatcher = Arc::new(Dispatcher::new());
        Self {
            dispatcher,
            ledger,
            stopping,
            jobs,
            storage,
            boards: Mutex::default(),
            drivers: TaskTracker::new(),
        }
    }

    pub fn board(&self, id: &str) -> Option<Arc<Board>> {
        self.boards.lock().get(id).cloned()
    }

    pub fn boards(&self) -> Vec<Arc<Board>> {
        self.boards.lock().values().cloned().collect()
    }

    /// Waits for the namenode, which may be starting at the same time.
    pub async fn resume_all(self: &Arc<Self>) -> Result<()> {
        let mut pause = NAMENODE_PAUSE;
        let ids = loop {
            match self.ledger.running_ids().await {
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    tokio::time::sleep(pause).await
                }
                ids => break ids?,
            }
            pause = (pause + pause / 4).min(NAMENODE_PAUSE * 25);
        };
        for id in ids {
            let board = Arc::new(Board::new(&id, self.stopping.child_token()));
            self.boards.lock().insert(id, board.clone());
            let ledger = self.ledger.clone();
            self.drive(board, move |driver| match driver.resume(&ledger) {
                Err(damage) if damage.kind() == ErrorKind::Corrupt => driver.give_up(damage),
                outcome => outcome,
            })?;
        }
        Ok(())
    }

    /// Returns when the job's record is durable. It blocks.
    pub fn submit(self: &Arc<Self>, spec: JobSpec) -> Result<()> {
        crate::spec::check_id(&spec.id)?;
        if self.board(&spec.id).is_some()
            || self.storage.wait(self.ledger.outcome(&spec.id))?.is_some()
        {
            return Ok(());
        }
        let (mut record, _) = admit(spec, &self.jobs, &self.storage, self.dispatcher.slots())?;
        let Some(board) = self.enter(&record)? else { return Ok(()) };
        let workspace = self.workspace(&board.id)?;
        let saved = (self.storage.wait(self.ledger.prepare()))
            .and_then(|()| workspace.store_shipped(&mut record.spec))
            .and_then(|()| self.storage.wait(self.ledger.save_record(&record)));
        if let Err(error) = saved {
            // Should this fail too, the next coordinator clears it away.
            workspace.remove().ok();
            self.boards.lock().remove(&board.id);
            return Err(error);
        }
        tracing::info!(job = board.id, kind = record.spec.job, "a job began");
        self.drive(board, move |driver| driver.run(record, Vec::new()))
    }

    /// Claims the job's id and its output; `None` if a repeat of the request got there first.
    fn enter(&self, record: &JobRecord) -> Result<Option<Arc<Board>>> {
        let JobSpec { id, output, .. } = &record.spec;
        let mut boards = self.boards.lock();
        if boards.contains_key(id) {
            return Ok(None);
        }
        let writes_there = |board: &&Arc<Board>| {
            let status = board.status.borrow();
            status.output == *output && !status.is_final()
        };
        if let Some((rival, output)) = boards.values().find(writes_there).zip(output.as_ref()) {
            bail!(AlreadyExists, "Output directory {output} is being written by {}", rival.id);
        }
        if boards.len() >= MAX_RUNNING_JOBS {
            bail!(
                Busy,
                "{MAX_RUNNING_JOBS} jobs are running, which is the limit; try again when one has ended"
            );
        }
        let board = Arc::new(Board::new(id, self.stopping.child_token()));
        board.describe(record);
        boards.insert(id.clone(), board.clone());
        Ok(Some(board))
    }

    fn drive(
        self: &Arc<Self>,
        board: Arc<Board>,
        work: impl FnOnce(&Driver) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let workspace = self.workspace(&board.id)?;
        let driver = Driver {
            jobs: self.jobs.clone(),
            dispatcher: self.dispatcher.clone(),
            board,
            workspace,
        };
        let registry = self.clone();
        self.drivers.spawn_blocking(move || {
            let outcome = work(&driver);
            registry.boards.lock().remove(&driver.board.id);
            match outcome.and_then(|()| registry.storage.wait(registry.ledger.trim_history())) {
                Err(error) if !registry.stopping.is_cancelled() => {
                    tracing::error!(job = driver.board.id, "{error}")
                }
                _ => {}
            }
        });
        Ok(())
    }

    fn workspace(&self, id: &str) -> Result<Workspace> {
        let dir = Location::Cluster(self.ledger.workspace(id)?);
        Ok(Workspace {
            id: id.into(),
            dir,
            storage: self.storage.clone(),
            ledger: Some(self.ledger.clone()),
        })
    }

    pub async fn join_drivers(&self) {
        self.drivers.close();
        self.drivers.wait().await;
    }
}
