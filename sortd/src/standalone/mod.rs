//! Runs a job inside the caller's process: the same coordinator and worker, with no cluster.

mod claim;

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use dfs_client::Client;
use dfs_proto::{Context, Credential, Result, error};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;

use crate::Jobs;
use crate::coordinator::{Board, Dispatcher, Driver, Workspace, admit};
use crate::memory::Budget;
use crate::storage::{Location, Storage};
use crate::wire::{JobSpec, JobStatus, Join};
use crate::worker::{Attempts, ShippedFiles, Worker};

use claim::{Claim, WORKSPACE_PREFIX, claim_in_cluster};

const STDOUT_DIR: &str = "out";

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
        let for_stdout = loop {
            tokio::select! {
                outcome = &mut driving => break outcome??,
                Ok(()) = status.changed() => show(&status.borrow_and_update().clone()),
                () = dispatcher.keep_time() => {}
            }
        };
        let status = status.borrow().clone();
        if let Some(claim) = for_stdout.filter(|_| status.error.is_none()) {
            let dir = claim.dir.join(STDOUT_DIR);
            let printing = tokio::task::spawn_blocking(move || print_output(&dir));
            cancel
                .run_until_cancelled(printing)
                .await
                .ok_or_else(|| error!(Cancelled, "the output was cut short"))???;
        }
        Ok(status)
    }

    /// Returns the folder that holds the output, if that is meant for stdout.
    fn drive(
        self,
        mut spec: JobSpec,
        dispatcher: Arc<Dispatcher>,
        board: Arc<Board>,
    ) -> Result<Option<Claim>> {
        let mut storage = Storage::with_local_files(self.client);
        let name = format!("{WORKSPACE_PREFIX}{}", board.id);
        let temporary = std::env::temp_dir().join(&name);
        let for_stdout = spec.is_to_stdout().then(|| Claim::new(&temporary)).transpose()?;
        if for_stdout.is_some() {
            (spec.output, spec.joined) =
                (Some(Location::Local(temporary.join(STDOUT_DIR)).to_string()), Some(true));
            storage.syncs_files = false;
        }
        let (mut record, ancestor) =
            admit(spec, &self.jobs, &storage.until(&board.cancel), self.threads)?;
        let dir = ancestor
            .map_or(Ok(Location::Local(temporary.clone())), |ancestor| ancestor.join(&name))?;
        // The output's disk has room for the data, while the temporary folder may be in memory.
        let scratch_dir =
            if let Location::Local(dir) = &dir { dir.clone() } else { temporary.clone() };
        let _claim = Claim::new(&scratch_dir)?;
        let _lock = match &dir {
            Location::Cluster(dir) => Some(storage.wait(claim_in_cluster(storage.client()?, dir))?),
            Location::Local(_) => None,
        };
        let worker = Arc::new(Worker {
            jobs: self.jobs.clone(),
            storage: storage.clone(),
            budget: Budget::new(self.memory_bytes as usize, self.threads).into(),
            scratch_dir,
            credential: Credential::generate(),
            attempts: Attempts::default(),
            shipped: ShippedFiles::default(),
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
        workspace.store_shipped(&mut record.spec)?;
        Driver { jobs: self.jobs, dispatcher, board, workspace }.run(record, Vec::new())?;
        Ok(for_stdout)
    }
}

/// The parts go to stdout, and what was set aside to stderr. A reader that has seen enough is no error.
fn print_output(dir: &Path) -> Result<()> {
    let mut names =
        dir.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    names.sort();
    let printed = names.iter().try_for_each(|name| {
        let mut file = File::open(dir.join(name))?;
        if name.as_encoded_bytes().starts_with(b"_") {
            io::copy(&mut file, &mut io::stderr().lock()).map(drop)
        } else {
            io::copy(&mut file, &mut io::stdout().lock()).map(drop)
        }
    });
    match printed.and_then(|()| io::Write::flush(&mut io::stdout())) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context(|| "writing to stdout"),
    }
}
