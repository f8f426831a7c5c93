//! The only file that uses sled.
//!
//! sled's own syncing and recovery are not relied on. Its folder is reused only if it is byte for byte
//! what a clean stop left, and is otherwise rebuilt from the checkpoint and the log.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bytes::Bytes;
use dfs_proto::checksum::crc32c;
use dfs_proto::{Context, Error, Result, bail, durable, error, random_u64};
use prost::Message;

use super::Layer;
use crate::stored::{Row, Seal};

const FOLDER_PREFIX: &str = "sled-";
/// Resident memory is three to five times this, once the namespace is that large.
const CACHE_BYTES: u64 = 128 << 20;
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Disk {
    db: sled::Db,
    parent: PathBuf,
    folder: String,
}

fn failed(cause: sled::Error) -> Error {
    error!(Io, "the namenode's sled folder failed: {cause}; a restart rebuilds it")
}

impl Disk {
    /// An empty store. Its folder has a new name, as sled's threads may still write to an old one.
    pub fn create(parent: &Path) -> Result<Self> {
        Self::open(parent, format!("{FOLDER_PREFIX}{:016x}", random_u64()))
    }

    /// Opens the folder that [`Self::seal`] left, unless it has changed since.
    pub fn reopen(parent: &Path, seal: &Seal) -> Result<Self> {
        let path = parent.join(&seal.folder);
        if checksum(&path, false).context(|| path.display())? != seal.checksum {
            bail!(Corrupt, "{} has changed since the namenode stopped", path.display());
        }
        Self::open(parent, seal.folder.clone())
    }

    fn open(parent: &Path, folder: String) -> Result<Self> {
        let config = sled::Config::new().path(parent.join(&folder)).cache_capacity(CACHE_BYTES);
        Ok(Self { db: config.open().map_err(failed)?, parent: parent.into(), folder })
    }

    /// Frees the space of every sled folder under `parent`.
    pub fn remove_all(parent: &Path) -> Result<()> {
        for entry in fs::read_dir(parent).context(|| parent.display())? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX) {
                fs::remove_dir_all(entry.path()).context(|| entry.path().display().to_string())?;
            }
        }
        Ok(())
    }

    pub fn get<M: Message + Default>(&self, key: &[u8]) -> Result<Option<M>> {
        Ok(self.db.get(key).map_err(failed)?.as_deref().map(M::decode).transpose()?)
    }

    pub fn rows_after(&self, key: &[u8]) -> impl Iterator<Item = Result<Row>> + use<> {
        self.db.range::<&[u8], _>((Bound::Excluded(key), Bound::Unbounded)).map(|row| {
            let (key, value) = row.map_err(failed)?;
            Ok(Row { key: Bytes::copy_from_slice(&key), value: Bytes::copy_from_slice(&value) })
        })
    }

    pub fn insert(&self, key: &[u8], value: &[u8]) -> Result<()> {
        self.db.insert(key, value).map(drop).map_err(failed)
    }

    /// Row by row, because sled's batches can use memory without bound.
    pub fn write(&self, layer: &Layer) -> Result<()> {
        layer.iter().try_for_each(|(key, value)| match value {
            Some(value) => self.insert(key, value),
            None => self.db.remove(key).map(drop).map_err(failed),
        })
    }

    /// Closes sled, makes its files durable, and returns the proof that reopening needs.
    pub fn seal(self) -> Result<Seal> {
        let Self { db, parent, folder } = self;
        db.flush().map_err(failed)?;
        drop(db);
        let path = parent.join(&folder);
        // sled's threads hold its lock, and may write, for a moment after the drop.
        let deadline = Instant::now() + RELEASE_TIMEOUT;
        while let Err(error) = durable::lock_dir(&path.join("db")) {
            if Instant::now() > deadline {
                return Err(error);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(Seal { checksum: checksum(&path, true).context(|| path.display())?, folder })
    }
}

/// Covers the names and bytes of everything at and beneath a path.
fn checksum(path: &Path, sync: bool) -> io::Result<u32> {
    const PIECE_BYTES: u64 = 1 << 20;
    let mut file = File::open(path)?;
    let mut parts = Vec::new();
    if file.metadata()?.is_dir() {
        let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort();
        for name in names {
            parts.extend(name.as_encoded_bytes());
            parts.extend(checksum(&path.join(name), sync)?.to_le_bytes());
        }
    } else {
        let mut piece = Vec::new();
        while file.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)? > 0 {
            parts.extend(crc32c(&piece).to_le_bytes());
            piece.clear();
        }
    }
    if sync {
        file.sync_all()?;
    }
    Ok(crc32c(&parts))
}
