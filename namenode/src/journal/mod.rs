//! The journal: a command is applied only once it is durable, in the same order after every restart.

mod checkpoint;
mod folder;
mod frame;
mod log;
mod log_files;
mod machine;
mod peers;
mod segment;
mod state;
#[cfg(test)]
mod tests;
mod types;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use dfs_proto::{
    ClusterId, Context, Error, ErrorKind, Result, bail, durable, error, now_ms, random_u64,
};
use openraft::{BasicNode, Raft, ServerState, SnapshotPolicy};
use parking_lot::{Mutex, RwLockReadGuard};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;

pub use folder::restore;
pub(crate) use state::Observer;

use self::log::Log;
use self::log_files::LogFiles;
use self::machine::Machine;
use self::state::State;
use self::types::{Proposal, Types};
use crate::Config;
use crate::fatal::Fatal;
use crate::namespace::Namespace;
use crate::stored::{Begin, Command, Operation, Outcome};

const FIRST_MEMBER: u64 = 1;
/// The election takes two syncs, so only a stuck disk comes near this.
const ELECTION_TIMEOUT: Duration = Duration::from_secs(60);
/// Keeps the cost of checkpoints in proportion to the commands, however large the namespace.
const ROWS_PER_ENTRY: u64 = 4;

pub(crate) struct Journal {
    raft: Raft<Types, Machine>,
    state: Arc<State>,
    log: Log,
    /// The log's thread, and the lock on the folder.
    held: Mutex<Option<(JoinHandle<()>, File)>>,
    dir: PathBuf,
    /// For asking how much space is left.
    disk: File,
    reserve_bytes: u64,
    checkpoint_after_entries: u64,
    next_checkpoint: AtomicU64,
    checkpoint_due: Notify,
}

impl Journal {
    /// Returns once the whole log is applied and this namenode leads.
    pub async fn open(config: &Config, fatal: Fatal) -> Result<Self> {
        let (root, raised) = (config.dir.clone(), fatal.clone());
        let load = move || -> Result<_> {
            let (lock, dir) = folder::open(&root)?;
            let files = LogFiles::read(&dir.join(folder::LOG)).map_err(with_way_out)?;
            let state = State::load(&dir, &files.index.lock(), raised).map_err(with_way_out)?;
            Ok((lock, dir, files, Arc::new(state)))
        };
        let (lock, dir, files, state) = spawn_blocking(load).await??;
        let first_index = files.index.lock().first_index();
        let (log, thread) = Log::start(files, fatal)?;
        let settings = openraft::Config {
            snapshot_policy: SnapshotPolicy::Never,
            max_in_snapshot_log_to_keep: 0,
            // A lone voter needs no timers: it calls its own election.
            enable_tick: false,
            enable_leader_restore: Some(false),
            ..Default::default()
        };
        let raft = Raft::new(
            FIRST_MEMBER,
            Arc::new(settings),
            peers::NoPeers,
            log.clone(),
            Machine(state.clone()),
        );
        let journal = Self {
            raft: raft.await.map_err(|cause| error!(Corrupt, "{}: {cause}", dir.display()))?,
            state,
            log,
            held: Mutex::new(Some((thread, lock))),
            disk: File::open(&dir)?,
            dir,
            reserve_bytes: config.reserve_bytes,
            checkpoint_after_entries: config.checkpoint_after_entries,
            next_checkpoint: AtomicU64::new(
                first_index.saturating_add(config.checkpoint_after_entries),
            ),
            checkpoint_due: Notify::new(),
        };
        if let Err(error) = journal.begin(&config.superuser).await {
            journal.close(false).await?;
            return Err(journal.state.fatal.error().unwrap_or(error));
        }
        Ok(journal)
    }

    async fn begin(&self, superuser: &str) -> Result<()> {
        if self.raft.is_initialized().await.map_err(|cause| self.stopped(cause))? {
            self.raft.trigger().elect(false).await.map_err(|cause| self.stopped(cause))?;
        } else {
            let members = BTreeMap::from([(FIRST_MEMBER, BasicNode::default())]);
            self.raft.initialize(members).await.map_err(|cause| self.stopped(cause))?;
        }
        let elected = self.raft.wait(Some(ELECTION_TIMEOUT));
        elected
            .state(ServerState::Leader, "starting")
            .await
            .map_err(|cause| self.stopped(cause))?;
        let mark = self.dir.join(folder::RESTORED_MARK);
        let begin = Begin { cluster: ClusterId(random_u64()), restored: mark.try_exists()? };
        let operation = Some(Operation::Begin(begin));
        self.write(Command {
            time_ms: now_ms(),
            user: superuser.into(),
            operation,
            ..Command::default()
        })
        .await?;
        if begin.restored {
            std::fs::remove_file(&mark).context(|| mark.display())?;
            durable::sync_dir(&self.dir)?;
        }
        Ok(())
    }

    pub fn observe(&self, observer: Observer) {
        self.state.observer.get_or_init(|| observer);
    }

    /// With one voter, every acknowledged command is already applied here, so a read needs no barrier.
    pub fn namespace(&self) -> RwLockReadGuard<'_, Namespace> {
        self.state.namespace.read()
    }

    pub fn is_leader(&self) -> bool {
        self.raft.is_leader()
    }

    /// Makes a command durable, then applies it. That goes on even if this future is dropped.
    pub async fn propose(&self, command: Command) -> Result<Outcome> {
        let space = rustix::fs::fstatvfs(&self.disk)?;
        let free_bytes = space.f_bavail.saturating_mul(space.f_frsize);
        // The datanodes may share this disk, and then deleting is the way out.
        let frees_space = matches!(
            command.operation,
            Some(Operation::Delete(_) | Operation::Reclaim(_) | Operation::Join(_))
        );
        if free_bytes < self.reserve_bytes / if frees_space { 4 } else { 1 } {
            bail!(
                NoSpace,
                "the namenode's disk is full ({free_bytes} bytes are free under {}), so it takes no changes; free some space there",
                self.dir.display()
            );
        }
        self.write(command).await
    }

    async fn write(&self, command: Command) -> Result<Outcome> {
        let written = self.raft.client_write(Proposal(Arc::new(command))).await;
        let written = written.map_err(|cause| self.stopped(cause))?;
        if written.log_id.index >= self.next_checkpoint.load(Relaxed) {
            self.checkpoint_due.notify_one();
        }
        written.data
    }

    /// The command may be in the log, so the caller should try again rather than give up.
    fn stopped(&self, cause: impl std::fmt::Display) -> Error {
        let cause =
            self.state.fatal.error().map_or_else(|| cause.to_string(), |error| error.message);
        error!(Unavailable, "the namenode has stopped: {cause}")
    }

    /// Keeps the log short. Returns only if Raft has stopped, with the cause.
    pub async fn maintain(&self) -> Error {
        let checkpoints = async {
            loop {
                self.checkpoint_due.notified().await;
                if self.applied_index() >= self.next_checkpoint.load(Relaxed)
                    && let Err(error) = self.checkpoint().await
                {
                    tracing::warn!("the log stays long for now: {error}");
                }
            }
        };
        let raft = self.raft.wait(None);
        let failure = raft.metrics(|metrics| metrics.running_state.is_err(), "running");
        tokio::select! {
            error = checkpoints => error,
            metrics = failure => error!(Internal, "Raft stopped: {:?}", metrics.map(|metrics| metrics.running_state)),
        }
    }

    fn applied_index(&self) -> u64 {
        self.state.progress.lock().last_log_id.map_or(0, |applied| applied.index)
    }

    /// Writes a checkpoint that covers every command acknowledged so far, and opens it.
    pub async fn checkpoint(&self) -> Result<File> {
        let index = self.applied_index();
        let rows = self.state.checkpoint().await;
        let interval = self
            .checkpoint_after_entries
            .max(rows.as_ref().map_or(0, |rows| rows / ROWS_PER_ENTRY));
        self.next_checkpoint.store(index.saturating_add(interval), Relaxed);
        rows?;
        self.raft.trigger().snapshot().await.map_err(|cause| self.stopped(cause))?;
        open_checkpoint(&self.dir)
    }

    /// Stops, and lets go of the folder.
    pub async fn close(&self, clean: bool) -> Result<()> {
        let Some((thread, lock)) = self.held.lock().take() else { return Ok(()) };
        let stopped = self.raft.try_shutdown().await;
        self.log.stop();
        let joined = spawn_blocking(move || thread.join()).await?;
        let sound = stopped.is_ok() && joined.is_ok() && self.state.fatal.error().is_none();
        let closed = self.state.close(clean && sound).await;
        // Closing is not enough: a process forked just now shares the lock until it execs.
        lock.unlock()?;
        closed
    }
}

fn open_checkpoint(dir: &Path) -> Result<File> {
    let path = dir.join(state::CHECKPOINT);
    File::open(&path).context(|| path.display())
}

fn with_way_out(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Corrupt => error!(
            Corrupt,
            "{error}; bring the folder back from a copy, or a backup with `dfs admin restore`"
        ),
        _ => error,
    }
}
