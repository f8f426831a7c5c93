//! The applied state and its files: loading it, moving changes to sled, checkpoints, the clean stop.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use dfs_proto::{Context, Result, bail, durable};
use parking_lot::{Mutex, RwLock};
use tokio::sync::OwnedMutexGuard;
use tokio::task::spawn_blocking;

use super::checkpoint::{self, Reader};
use super::log_files::Index;
use super::types::Progress;
use crate::fatal::Fatal;
use crate::namespace::{Change, Namespace, Replies};
use crate::store::{Disk, Store};
use crate::stored::Head;

pub const CHECKPOINT: &str = "checkpoint";
/// A checkpoint whose rows are in the sled folder that it names.
const CLEAN_MARK: &str = "stopped";

const FLUSH_ROWS: usize = 16_384;
/// Past this, applying waits for sled.
const MAX_RECENT_ROWS: usize = 2_000_000;

/// Hears of each command's changes before any reader can see them.
pub type Observer = Box<dyn Fn(&Namespace, Vec<Change>) + Send + Sync>;

pub struct State {
    pub namespace: RwLock<Namespace>,
    /// Changed only under the namespace's write lock.
    pub progress: Mutex<Progress>,
    pub observer: OnceLock<Observer>,
    pub fatal: Fatal,
    /// The newest checkpoint is one that Raft has yet to be given.
    pub unannounced: Mutex<bool>,
    /// Held by whoever is writing to sled, or needs it to stand still.
    disk_turn: Arc<tokio::sync::Mutex<()>>,
    dir: PathBuf,
}

impl State {
    /// Refuses a damaged checkpoint, or one that the log does not carry on from.
    pub fn load(dir: &Path, log: &Index, fatal: Fatal) -> Result<Self> {
        let path = dir.join(CHECKPOINT);
        let named = || format!("the checkpoint {}", path.display());
        let head =
            path.try_exists()?.then(|| Reader::open(&path)?.verify()).transpose().context(named)?;
        let checkpointed = head.as_ref().and_then(|head| head.applied).map(Into::into);
        if checkpointed < log.purged {
            bail!(Corrupt, "{} is missing, or is older than the start of the log", named());
        }
        let mark_path = dir.join(CLEAN_MARK);
        let mark = Reader::open(&mark_path).ok();
        let stopped_at = mark.as_ref().and_then(|mark| mark.head.applied).map(Into::into);
        if let Some(applied) =
            checkpointed.max(stopped_at).filter(|applied| Some(*applied) > log.last())
        {
            bail!(
                Corrupt,
                "the log in {} has lost its end: it lacks entry {}",
                dir.display(),
                applied.index
            );
        }
        if mark_path.try_exists()? {
            fs::remove_file(&mark_path).context(|| mark_path.display())?;
            durable::sync_dir(dir)?;
        }
        let reused = mark.filter(|_| stopped_at >= checkpointed).and_then(|mark| {
            let disk = Disk::reopen(dir, mark.head.seal.as_ref()?);
            let loaded = disk.and_then(|disk| fill(disk, Some(mark)));
            loaded.inspect_err(|error| tracing::warn!("rebuilding the sled folder: {error}")).ok()
        });
        let (namespace, progress) = match reused {
            Some(loaded) => loaded,
            None => {
                Disk::remove_all(dir)?;
                fill(Disk::create(dir)?, head.map(|_| Reader::open(&path)).transpose()?)?
            }
        };
        Ok(Self {
            namespace: RwLock::new(namespace),
            progress: Mutex::new(progress),
            observer: OnceLock::new(),
            fatal,
            unannounced: Mutex::new(false),
            disk_turn: Arc::default(),
            dir: dir.into(),
        })
    }

    async fn with_disk<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.disk_turn.clone().lock_owned().await;
        self.spawn(turn, work).await?
    }

    fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        turn: OwnedMutexGuard<()>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        let state = self.clone();
        spawn_blocking(move || {
            let _turn = turn;
            work(&state)
        })
    }

    /// Starts to move recent changes to sled, if there are enough.
    pub async fn relieve(self: &Arc<Self>, recent_rows: usize) {
        let turn = match recent_rows {
            ..FLUSH_ROWS => None,
            FLUSH_ROWS..MAX_RECENT_ROWS => self.disk_turn.clone().try_lock_owned().ok(),
            _ => Some(self.disk_turn.clone().lock_owned().await),
        };
        if let Some(turn) = turn {
            self.spawn(turn, |state| drop(state.flush(|_| ())));
        }
    }

    /// Leaves sled holding exactly the state that `capture` sees.
    fn flush<T>(&self, capture: impl FnOnce(&Namespace) -> T) -> Result<(Disk, T)> {
        let mut namespace = self.namespace.write();
        let (disk, frozen) = namespace.store.freeze()?;
        let namespace = parking_lot::RwLockWriteGuard::downgrade(namespace);
        let captured = capture(&namespace);
        drop(namespace);
        disk.write(&frozen).inspect_err(|error| self.fatal.raise(error))?;
        self.namespace.write().store.thaw();
        Ok((disk, captured))
    }

    fn flush_with_head(&self) -> Result<(Disk, (Head, Vec<Bytes>))> {
        self.flush(|namespace| (Head::new(&self.progress.lock()), namespace.replies.save()))
    }

    /// Writes a checkpoint while commands go on. Returns how many rows it has.
    pub async fn checkpoint(self: &Arc<Self>) -> Result<u64> {
        self.with_disk(|state| {
            let (disk, (head, replies)) = state.flush_with_head()?;
            let mut count = 0;
            let rows = disk.rows_after(&[]).inspect(|_| count += 1);
            checkpoint::write(&state.dir.join(CHECKPOINT), &head, replies, rows)?;
            *state.unannounced.lock() = true;
            Ok(count)
        })
        .await
    }

    pub fn newest_checkpoint(&self) -> Result<Option<(Progress, File)>> {
        let path = self.dir.join(CHECKPOINT);
        let open = || -> Result<_> {
            let file = File::open(&path)?;
            Ok((Reader::new(file.try_clone()?)?.head.progress()?, file))
        };
        path.try_exists()?.then(open).transpose().context(|| path.display())
    }

    /// Replaces the state with another namenode's checkpoint.
    pub async fn install(self: &Arc<Self>, checkpoint: File) -> Result<()> {
        let install = |state: &Self| {
            let (namespace, progress) =
                fill(Disk::create(&state.dir)?, Some(Reader::new(checkpoint)?))?;
            let mut current = state.namespace.write();
            (*current, *state.progress.lock()) = (namespace, progress);
            Ok(())
        };
        self.with_disk(install).await?;
        self.checkpoint().await.map(drop)
    }

    /// No command may be applied from here on. If `clean`, the next start can reuse sled.
    pub async fn close(self: &Arc<Self>, clean: bool) -> Result<()> {
        self.with_disk(move |state| {
            let flushed = clean.then(|| state.flush_with_head());
            drop(state.namespace.write().store.close());
            let Some((disk, (head, replies))) = flushed.transpose()? else { return Ok(()) };
            let head = Head { seal: Some(disk.seal()?), ..head };
            checkpoint::write(&state.dir.join(CLEAN_MARK), &head, replies, std::iter::empty())
        })
        .await
    }
}

/// Adds what a checkpoint holds to a disk, and opens the namespace there.
fn fill(disk: Disk, checkpoint: Option<Reader>) -> Result<(Namespace, Progress)> {
    let progress = checkpoint.as_ref().map(|reader| reader.head.progress()).transpose()?;
    let mut replies = Replies::default();
    for page in checkpoint.into_iter().flatten() {
        let page = page?;
        page.rows.iter().try_for_each(|row| disk.insert(&row.key, &row.value))?;
        // A copy, or each reply would keep its whole page in memory.
        page.remembered.iter().try_for_each(|reply| replies.load(Bytes::copy_from_slice(reply)))?;
    }
    Ok((Namespace::open(Store::over(disk), replies)?, progress.unwrap_or_default()))
}
