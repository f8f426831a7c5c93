//! One storage folder: its layout, its free space and its health.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};

use dfs_proto::limits::MIB;
use dfs_proto::wire::Storage;
use dfs_proto::{Context, Result, bail, durable};
use rustix::io::Errno;

use super::journal::Journal;
use crate::Config;

/// Room that writes leave free, so that a full disk can still compact its journal and recover files.
const MOST_RESERVED_BYTES: u64 = 64 * MIB;
const RESERVED_SHARE: u64 = 32;

/// Failures that say nothing about the disk's health.
const HARMLESS: [Errno; 5] = [Errno::NOSPC, Errno::DQUOT, Errno::MFILE, Errno::NFILE, Errno::NOMEM];

pub struct Disk {
    pub dir: PathBuf,
    pub(super) journal: Arc<Journal>,
    pub(super) direct_io: bool,
    limit_bytes: u64,
    used_bytes: AtomicI64,
    /// The file system's own figures, as of the last check and the changes since.
    total_bytes: AtomicU64,
    available_bytes: AtomicI64,
    /// Something has gone wrong since the last check.
    suspect: AtomicBool,
    /// A sync of the blocks folder has failed, and no later one can vouch for what it held.
    lost_names: AtomicBool,
    pub(super) failed: AtomicBool,
}

impl Disk {
    pub(super) fn open(dir: PathBuf, config: &Config) -> Result<Arc<Self>> {
        let disk = Self {
            journal: Journal::new(dir.join("journal")),
            dir,
            direct_io: config.direct_io,
            limit_bytes: config.disk_limit_bytes.unwrap_or(u64::MAX),
            used_bytes: 0.into(),
            total_bytes: 0.into(),
            available_bytes: 0.into(),
            suspect: false.into(),
            lost_names: false.into(),
            failed: false.into(),
        };
        durable::create_private_dir(&disk.blocks_dir())?;
        durable::create_private_dir(&disk.journal.dir)?;
        disk.check()?;
        Ok(Arc::new(disk))
    }

    pub(super) fn blocks_dir(&self) -> PathBuf {
        self.dir.join("blocks")
    }

    pub(super) fn set_aside_dir(&self) -> Result<PathBuf> {
        let dir = self.dir.join("set-aside");
        durable::create_private_dir(&dir).map(|()| dir)
    }

    /// Syncs the blocks folder. A failure is final, and the next check leaves the disk out.
    pub(super) fn sync_names(&self, folder: &File) -> Result<()> {
        let synced = folder.sync_all().inspect_err(|_| self.lost_names.store(true, Relaxed));
        synced.context(|| format!("syncing {}", self.blocks_dir().display()))
    }

    pub(super) fn check_names(&self) -> Result<()> {
        if self.lost_names.load(Relaxed) {
            bail!(Io, "a sync of {} has failed; check the disk", self.blocks_dir().display());
        }
        Ok(())
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    pub(super) fn storage(&self) -> Storage {
        let used_bytes = self.used_bytes.load(Relaxed).max(0) as u64;
        let available_bytes = self.available_bytes.load(Relaxed).max(0) as u64;
        Storage {
            capacity_bytes: self.total_bytes.load(Relaxed).min(self.limit_bytes),
            used_bytes,
            free_bytes: available_bytes.min(self.limit_bytes.saturating_sub(used_bytes)),
            failed_disks: 0,
        }
    }

    pub(super) fn check_room(&self, bytes: u64) -> Result<()> {
        if self.storage().free_bytes < bytes {
            bail!(NoSpace, "{} is full; delete files or add a disk", self.dir.display());
        }
        Ok(())
    }

    pub(super) fn charge(&self, bytes: i64) {
        self.used_bytes.fetch_add(bytes, Relaxed);
        self.available_bytes.fetch_sub(bytes, Relaxed);
    }

    /// Passes an outcome on; a failure makes the next check a thorough one.
    pub(super) fn watch<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|_| self.suspect.store(true, Relaxed))
    }

    /// Measures the free space, and fails if the disk no longer works. Blocks on the disk.
    pub fn check(&self) -> Result<()> {
        self.check_names()?;
        match self.probe() {
            Err(cause) if Errno::from_io_error(&cause).is_some_and(|e| HARMLESS.contains(&e)) => {
                Ok(())
            }
            outcome => outcome.context(|| self.dir.display()),
        }
    }

    fn probe(&self) -> io::Result<()> {
        let space = rustix::fs::statvfs(self.blocks_dir())?;
        let total = space.f_blocks * space.f_frsize;
        let reserved = MOST_RESERVED_BYTES.min(total / RESERVED_SHARE);
        self.total_bytes.store(total, Relaxed);
        let available = (space.f_bavail * space.f_frsize).saturating_sub(reserved);
        self.available_bytes.store(available as i64, Relaxed);
        if self.suspect.swap(false, Relaxed) {
            let path = self.journal.dir.join("probe");
            let mut file = File::create(&path)?;
            fs::remove_file(&path)?;
            file.write_all(b"probe")?;
            file.sync_all()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;

    use dfs_proto::{BlockId, Credential};

    use super::super::files::OpenFiles;
    use super::super::record::Record;
    use super::*;

    #[test]
    fn no_commit_succeeds_after_a_failed_sync_of_the_folder() {
        let dir = tempfile::tempdir().unwrap();
        let config = Config::new("node".into(), Vec::new(), Vec::new(), Credential::generate());
        let disk = Disk::open(dir.path().into(), &config).unwrap();
        let mut files = OpenFiles::create(&disk, BlockId(1)).unwrap();
        files.commit(&disk, &Record::default()).unwrap();
        let unsyncable = File::from(OwnedFd::from(io::pipe().unwrap().0));
        disk.sync_names(&unsyncable).unwrap_err();

        let mut reopened = OpenFiles::open(&disk, files.pair, true).unwrap();
        reopened.commit(&disk, &Record::default()).unwrap_err();
        disk.check().unwrap_err();
    }
}
