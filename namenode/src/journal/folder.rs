//! The namenode's folder: making it at first start, and replacing its content with a backup.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use dfs_proto::{Context, Result, bail, durable, now_ms};

use super::checkpoint::Reader;
use super::log_files::LogFiles;
use super::state::CHECKPOINT;

const CURRENT: &str = "current";
/// A state that is being put together. It is worthless after a crash.
const DRAFT: &str = "draft";
/// A whole restored state that is about to become the current one.
const INCOMING: &str = "incoming";
pub const LOG: &str = "log";
/// The state has been restored, and the log does not yet say so.
pub const RESTORED_MARK: &str = "restored";

/// Locks the folder, and returns the lock and the path of the current state.
pub fn open(dir: &Path) -> Result<(File, PathBuf)> {
    let lock = lock(dir)?;
    let current = dir.join(CURRENT);
    if !current.try_exists()? {
        let draft = fresh_draft(dir)?;
        LogFiles::create(&draft.join(LOG), None)?;
        rename(&draft, &current)?;
    }
    Ok((lock, current))
}

/// Makes a backup the state of the namenode whose folder is `dir`. That namenode must be stopped.
///
/// The backup is verified first. Any present state is kept in `dir`, as `set-aside-TIME`.
pub fn restore(backup: &Path, dir: &Path) -> Result<()> {
    let named = || format!("the backup {}", backup.display());
    let head = Reader::open(backup).and_then(Reader::verify).context(named)?;
    if head.seal.is_some() || head.applied.is_none() {
        bail!(InvalidInput, "{} was not made by `dfs admin backup`", backup.display());
    }
    let _lock = lock(dir).context(|| "a restore needs the namenode stopped")?;
    let draft = fresh_draft(dir)?;
    let copy = draft.join(CHECKPOINT);
    fs::copy(backup, &copy).and_then(|_| File::open(&copy)?.sync_all()).context(named)?;
    LogFiles::create(&draft.join(LOG), head.applied.map(Into::into))?;
    durable::replace_file(&draft.join(RESTORED_MARK), &[])?;
    rename(&draft, &dir.join(INCOMING))?;
    finish_restore(dir)
}

fn lock(dir: &Path) -> Result<File> {
    durable::create_private_dir(dir)?;
    let lock = durable::lock_dir(dir)?;
    finish_restore(dir)?;
    Ok(lock)
}

fn finish_restore(dir: &Path) -> Result<()> {
    let (incoming, current) = (dir.join(INCOMING), dir.join(CURRENT));
    if !incoming.try_exists()? {
        return Ok(());
    }
    if current.try_exists()? {
        let mut time_ms = now_ms();
        let aside = |time_ms| dir.join(format!("set-aside-{time_ms}"));
        while aside(time_ms).try_exists()? {
            time_ms += 1;
        }
        rename(&current, &aside(time_ms))?;
    }
    rename(&incoming, &current)
}

fn fresh_draft(dir: &Path) -> Result<PathBuf> {
    let draft = dir.join(DRAFT);
    if draft.try_exists()? {
        fs::remove_dir_all(&draft).context(|| draft.display())?;
    }
    durable::create_private_dir(&draft)?;
    Ok(draft)
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).context(|| format!("renaming {} to {}", from.display(), to.display()))?;
    durable::sync_parent(to)
}
