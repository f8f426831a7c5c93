//! Opens the storage folders at start-up, and puts right whatever a crash left in them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use dfs_proto::checksum::{CHUNK_BYTES, CRC_BYTES, checksums_len, crc32c, first_bad_chunk};
use dfs_proto::{Context, ErrorKind, Result, durable, error};

use super::Store;
use super::disk::Disk;
use super::files::{CHECKSUMS_OFFSET, DATA, FilePair, META, OpenFiles};
use super::identity::Identity;
use super::replica::{Damage, Home, Replica};
use crate::Config;
use crate::reports::Reports;

const SALVAGE_STEP_BYTES: u64 = 1 << 20;

impl Store {
    /// Also returns the locks on the folders. Blocks on the disks.
    pub fn open(config: &Config, reports: Reports) -> Result<(Arc<Self>, Vec<File>)> {
        let mut last_failure = None;
        // One broken disk does not keep the others from serving. A mistake of the operator's does.
        let mut tolerate = |error: dfs_proto::Error| match error.kind() {
            ErrorKind::Busy | ErrorKind::Unsupported => Err(error),
            _ => {
                tracing::error!("a disk is left out: {error}");
                last_failure = Some(error);
                Ok(())
            }
        };

        let (mut folders, mut locks) = (Vec::new(), Vec::new());
        let mut known: Option<Identity> = None;
        for dir in &config.dirs {
            match lock(dir) {
                Ok((lock, found)) => {
                    if let Some(found) = found {
                        known.get_or_insert(found).merge(found, dir)?;
                    }
                    locks.push(lock);
                    folders.push((dir, found));
                }
                Err(error) => tolerate(error)?,
            }
        }

        let identity = known.unwrap_or_else(Identity::generate);
        let (mut disks, mut replicas) = (Vec::new(), Vec::new());
        for (dir, found) in folders {
            let load = || {
                if found.is_none_or(|found| found.cluster != identity.cluster) {
                    identity.save(dir)?;
                }
                let disk = Disk::open(dir.clone(), config)?;
                load_replicas(&disk).map(|replicas| (disk, replicas))
            };
            match load() {
                Ok((disk, found)) => {
                    disks.push(disk);
                    replicas.extend(found);
                }
                Err(error) => tolerate(error)?,
            }
        }
        if disks.is_empty() {
            let no_folder = || error!(InvalidInput, "a datanode needs a storage folder");
            return Err(last_failure.unwrap_or_else(no_folder));
        }

        let store = Self::new(disks, config.dirs.len(), identity, reports);
        // Of two versions of a replica, the better comes later and takes the other's place.
        replicas.sort_by_key(|one| (one.damage.is_none(), one.block.stamp, one.revision));
        for replica in replicas {
            store.install(replica)?.iter().for_each(Replica::delete);
        }
        store.disks.iter().try_for_each(|disk| disk.check())?;
        Ok((Arc::new(store), locks))
    }
}

fn lock(dir: &Path) -> Result<(File, Option<Identity>)> {
    durable::create_private_dir(dir)?;
    Ok((durable::lock_dir(dir)?, Identity::load(dir)?))
}

fn load_replicas(disk: &Arc<Disk>) -> Result<Vec<Replica>> {
    let mut replicas = Vec::new();
    disk.journal.load(|entry| {
        let mut replica =
            Replica::from_record(&entry.record, disk.clone(), Home::Journal(entry.spot));
        let bad = first_bad_chunk(&entry.content.data, &entry.content.checksums);
        let is_wrong = |digest| digest != blake3::hash(&entry.content.data);
        let wrong_digest = replica.digest.is_some_and(is_wrong).then_some(Damage::Digest);
        replica.damage = bad.map(|_| Damage::Chunks).or(wrong_digest);
        replicas.push(replica);
    })?;

    let dir = disk.blocks_dir();
    let mut pairs = BTreeSet::new();
    for file in fs::read_dir(&dir).context(|| dir.display())? {
        pairs.extend(FilePair::parse(&file?.path()));
    }
    for pair in pairs {
        replicas.extend(
            load_files(disk, pair).context(|| pair.path(disk, META).display().to_string())?,
        );
    }
    // A killed process may have left in the page cache what is about to be reported as durable.
    if !replicas.is_empty() {
        rustix::fs::syncfs(File::open(&dir)?).context(|| format!("syncing {}", dir.display()))?;
    }
    Ok(replicas)
}

fn load_files(disk: &Arc<Disk>, pair: FilePair) -> Result<Option<Replica>> {
    let mut files = match OpenFiles::open(disk, pair, true) {
        Err(missing) if missing.kind() == ErrorKind::Corrupt => {
            let has_bytes = pair.path(disk, DATA).try_exists()?;
            return if has_bytes {
                set_aside(disk, pair)
            } else {
                pair.delete(disk).map(|()| None)
            };
        }
        files => files?,
    };
    let record = match files.newest_record() {
        Ok(record) => record,
        Err(newer) if newer.kind() == ErrorKind::Unsupported => return Err(newer),
        // No sync of it was ever acknowledged.
        Err(_) if files.is_new() => return pair.delete(disk).map(|()| None),
        Err(_) => return set_aside(disk, pair),
    };
    files.keep(disk)?;

    let mut replica = Replica::from_record(&record, disk.clone(), Home::Files(pair));
    if files.data.metadata()?.len() < record.block.length {
        replica.damage = Some(Damage::Chunks);
    } else if replica.digest.is_none() {
        salvage(&files, &mut replica)?;
    }
    replica.damage = replica.load_verdict()?.or(replica.damage);
    files.trim(replica.block.length)?;
    Ok(Some(replica))
}

fn set_aside(disk: &Disk, pair: FilePair) -> Result<Option<Replica>> {
    tracing::warn!("{} has no readable record, and is set aside", pair.path(disk, DATA).display());
    pair.set_aside(disk).map(|()| None)
}

/// Lengthens an unfinished replica by the bytes past its record that match their checksums.
fn salvage(files: &OpenFiles, replica: &mut Replica) -> Result<()> {
    let checksum_bytes = files.meta.metadata()?.len().saturating_sub(CHECKSUMS_OFFSET);
    let covered = checksum_bytes / CRC_BYTES as u64 * CHUNK_BYTES as u64;
    let end = files.data.metadata()?.len().min(covered);
    let mut offset = replica.block.length - replica.block.length % CHUNK_BYTES as u64;
    let mut tail_crc = 0;
    while offset < end {
        let mut data = vec![0; (end - offset).min(SALVAGE_STEP_BYTES) as usize];
        let mut checksums = vec![0; checksums_len(data.len())];
        files.data.read_exact_at(&mut data, offset)?;
        let checksums_offset = CHECKSUMS_OFFSET + checksums_len(offset as usize) as u64;
        files.meta.read_exact_at(&mut checksums, checksums_offset)?;

        let bad = first_bad_chunk(&data, &checksums);
        let good = bad.map_or(data.len(), |bad| {
            // The chunk may have grown just before the crash, and its checksum not yet.
            let expected = &checksums[checksums_len(bad)..][..CRC_BYTES];
            let matches = |end: &usize| crc32c(&data[bad..*end]).to_be_bytes() == expected;
            (bad..data.len().min(bad + CHUNK_BYTES)).rfind(matches).unwrap_or(bad)
        });
        tail_crc = crc32c(&data[good - good % CHUNK_BYTES..good]);
        offset += good as u64;
        if bad.is_some() {
            break;
        }
    }
    if offset > replica.block.length {
        (replica.block.length, replica.visible, replica.tail_crc) = (offset, offset, tail_crc);
    }
    Ok(())
}
