//! Runs a job inside the caller's process: the same coordinator and worker, with no cluster.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dfs_client::Client;
use dfs_proto::{Credential, Result, durable};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;

use crate::Jobs;
use crate::coordinator::{Board, Dispatcher, Driver, Workspace, admit};
use crate::memory::Budget;
use crate::storage::{Location, Storage};
use crate::wire::{JobSpec, JobStatus, Join};
use crate::worker::{Attempts, Worker};

const WORKSPACE_PREFIX: &str = ".sortd-";

/// The resources for a job with `file:` paths.
pub struct Standalone {
    pub jobs: Jobs,
    pub memory_bytes: u64,
    pub threads: usize,
    /// Needed only if some of the job's paths are in a cluster.
    pub client: Option<Client>,
}

impl Standalone {
    /// Runs the job to its end, or until `cancel` fires. An error means that it never began.
    pub async fn run(
        self,
        spec: JobSpec,
        cancel: CancellationToken,
        mut show: impl FnMut(&JobStatus),
    ) -> Result<JobStatus> {
        let board = Arc::new(Board::new(&spec.id, cancel.child_token()));
        let _cancel_if_dropped = board.cancel.clone().drop_guard();
        let dispatcher = Arc::new(Dispatcher::new());
        let mut status: watch::Receiver<JobStatus> = board.status.subscribe();
        let mut driving = tokio::task::spawn_blocking({
            let (dispatcher, board) = (dispatcher.clone(), board.clone());
            move || self.drive(spec, dispatcher, board)
        });
        loop {
            tokio::select! {
                outcome = &mut driving => return outcome?.map(|()| status.borrow().clone()),
                Ok(()) = status.changed() => show(&status.borrow_and_update().clone()),
                () = dispatcher.keep_time() => {}
            }
        }
    }

    fn drive(self, spec: JobSpec, dispatcher: Arc<Dispatcher>, board: Arc<Board>) -> Result<()> {
        let storage = Storage::with_local_files(self.client);
        let (record, ancestor) =
            admit(spec, &self.jobs, &storage.until(&board.cancel), self.threads)?;
        let dir = ancestor.join(&format!("{WORKSPACE_PREFIX}{}", board.id))?;
        // The output's disk has room for the data, while the temporary folder may be in memory.
        let (scratch_dir, _lock) = match &dir {
            Location::Local(dir) => (dir.clone(), Some(claim(dir)?)),
            Location::Cluster(_) => (std::env::temp_dir(), None),
        };
        let worker = Arc::new(Worker {
            jobs: self.jobs.clone(),
            storage: storage.clone(),
            budget: Budget::new(self.memory_bytes as usize, self.threads),
            scratch_dir,
            credential: Credential::generate(),
            attempts: Attempts::default(),
        });
        let join =
            Join { name: "this process".into(), slots: self.threads as u32, ..Join::default() };
        let (id, orders) = dispatcher.add_worker(join);
        let (replies, inbox) = mpsc::unbounded_channel();
        let _session = tokio_util::task::AbortOnDropHandle::new(tokio::spawn({
            let dispatcher = dispatcher.clone();
            async move { dispatcher.listen(id, UnboundedReceiverStream::new(inbox)).await }
        }));
        tokio::spawn(worker.attend(UnboundedReceiverStream::new(orders), replies));
        let workspace = Workspace { id: board.id.clone(), dir, storage, ledger: None };
        Driver { jobs: self.jobs, dispatcher, board, workspace }.run(record, Vec::new())
    }
}

/// Makes and locks a workspace, and clears away those beside it whose process was killed.
fn claim(dir: &Path) -> Result<File> {
    /// A younger one may be about to be locked.
    const MIN_AGE: Duration = Duration::from_secs(10);
    durable::create_private_dir(dir)?;
    let lock = durable::lock_dir(dir)?;
    for entry in
        dir.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten()
    {
        let name = entry.file_name();
        let is_ours = name
            .to_str()
            .and_then(|it| it.strip_prefix(WORKSPACE_PREFIX))
            .is_some_and(|id| crate::spec::check_id(id).is_ok());
        let is_old = || {
            entry
                .metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > MIN_AGE))
        };
        if is_ours && is_old() && durable::lock_dir(&entry.path()).is_ok() {
            std::fs::remove_dir_all(entry.path()).ok();
        }
    }
    Ok(lock)
}
