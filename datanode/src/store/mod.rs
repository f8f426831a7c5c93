//! The replicas of this node: an index in memory over files and journals on several disks.
//!
//! It knows nothing of sockets or namenodes. A reader takes a snapshot of a replica and needs no
//! lock; whoever changes one holds its [`Claim`].

mod claim;
mod digest;
mod disk;
mod files;
mod identity;
mod journal;
mod load;
mod reclaim;
mod record;
mod replica;
mod segment;
mod sink;
mod uncached;
mod verdict;
mod write_back;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use claim::Claim;
use claim::Claims;
use dfs_client::transfer::Buffers;
use dfs_proto::wire::{self, ReplicaState, Storage};
use dfs_proto::{Block, BlockId, ClusterId, Error, ErrorKind, Result, bail, error};
pub use disk::Disk;
use identity::Identity;
use parking_lot::Mutex;
pub use reclaim::Removal;
pub use replica::{Content, Damage, Replica};
pub use writer::Writer;

use crate::reports::Reports;

/// Runs disk work on a thread that may block.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

pub struct Store {
    /// Those that opened at start-up.
    pub disks: Vec<Arc<Disk>>,
    pub reports: Reports,
    pub buffers: Buffers,
    configured_disks: usize,
    next_disk: AtomicUsize,
    replicas: Mutex<HashMap<BlockId, Replica>>,
    claims: Mutex<Claims>,
    identity: Mutex<Identity>,
    /// What the disks have of it. Locked while they are written.
    saved_identity: Mutex<Identity>,
}

impl Store {
    fn new(disks: Vec<Arc<Disk>>, configured: usize, identity: Identity, reports: Reports) -> Self {
        Self {
            disks,
            reports,
            buffers: Buffers::default(),
            configured_disks: configured,
            next_disk: 0.into(),
            replicas: Mutex::default(),
            claims: Mutex::default(),
            identity: Mutex::new(identity),
            saved_identity: Mutex::new(identity),
        }
    }

    pub fn identity(&self) -> Identity {
        *self.identity.lock()
    }

    /// Ties the folders to a cluster, for good. Blocks on the disks.
    pub fn join(&self, cluster: ClusterId) -> Result<()> {
        let ours = *self.identity.lock().cluster.get_or_insert(cluster);
        if ours != cluster {
            bail!(InvalidInput, "this datanode belongs to cluster {ours}, not to {cluster}");
        }
        self.save_identity_unless(|saved| saved.cluster.is_some())
    }

    fn save_identity_unless(&self, suffices: impl Fn(&Identity) -> bool) -> Result<()> {
        let mut saved = self.saved_identity.lock();
        if !suffices(&saved) {
            let identity = self.identity();
            // The folders are merged when they are loaded, so one that takes it is enough.
            let outcomes = self.working_disks().map(|disk| disk.watch(identity.save(&disk.dir)));
            outcomes.reduce(Result::or).unwrap_or_else(|| Err(no_disk()))?;
            *saved = identity;
        }
        Ok(())
    }

    pub fn get(&self, id: BlockId) -> Option<Replica> {
        self.replicas.lock().get(&id).cloned()
    }

    /// The replica, if it is no older than the block and has at least `length` bytes.
    pub fn current(&self, block: Block, length: u64) -> Result<Replica> {
        let id = block.id;
        let replica = self.get(id).ok_or_else(|| error!(NotFound, "it has no replica of {id}"))?;
        if replica.block.stamp < block.stamp || replica.block.length < length {
            let found = replica.block;
            bail!(NotFound, "its replica is stale: {found} with {} bytes", found.length);
        }
        if replica.damage == Some(Damage::Digest) {
            bail!(Corrupt, "its replica of {id} does not match its digest");
        }
        Ok(replica)
    }

    /// The blocks on one disk, or on all.
    pub fn ids(&self, disk: Option<&Arc<Disk>>) -> Vec<BlockId> {
        let is_wanted =
            |replica: &&Replica| disk.is_none_or(|disk| Arc::ptr_eq(disk, &replica.disk));
        self.replicas.lock().values().filter(is_wanted).map(|replica| replica.block.id).collect()
    }

    pub fn report(&self, id: BlockId) -> wire::Replica {
        self.replicas.lock().get(&id).map(Replica::report).unwrap_or_else(|| wire::Replica {
            block: Block { id, ..Block::default() },
            state: ReplicaState::Gone.into(),
            digest: None,
        })
    }

    /// Notes that the whole pipeline has a growing replica up to this length.
    pub fn reveal(&self, block: Block) {
        self.update(block.id, |replica| {
            if replica.block.stamp == block.stamp {
                replica.visible = block.length.clamp(replica.visible, replica.block.length);
            }
        });
    }

    /// Marks a replica as damaged if the error shows that, unless it has changed since the
    /// snapshot was taken. Returns the error to pass on.
    pub fn condemn(&self, snapshot: &Replica, damage: Damage, error: Error) -> Error {
        if error.kind() != ErrorKind::Corrupt {
            return error;
        }
        let marked = self.update(snapshot.block.id, |replica| {
            let is_same = replica.revision == snapshot.revision && replica.home == snapshot.home;
            let is_news = replica.damage.is_none();
            is_same.then(|| replica.damage.get_or_insert(damage)).map(|_| is_news)
        });
        let Some(is_news) = marked.flatten() else {
            return error!(NotFound, "{} changed while it was being read", snapshot.block);
        };
        if is_news {
            let replica = snapshot.clone();
            tokio::task::spawn_blocking(move || {
                if let Err(error) = replica.save_verdict(damage) {
                    tracing::warn!("noting that {} is corrupt: {error}", replica.block);
                }
            });
        }
        tracing::warn!("{} is corrupt: {error}", snapshot.block);
        self.reports.changed(snapshot.block.id);
        snapshot.disk.watch(Err::<(), _>(error.clone())).ok();
        error
    }

    fn update<T>(&self, id: BlockId, change: impl FnOnce(&mut Replica) -> T) -> Option<T> {
        let mut replicas = self.replicas.lock();
        let replica = replicas.get_mut(&id)?;
        let before = replica.stored_bytes();
        let outcome = change(replica);
        replica.disk.charge(replica.stored_bytes() - before);
        Some(outcome)
    }

    /// Puts a replica in the index, and returns the one it replaces if that leaves bytes to delete.
    fn install(&self, replica: Replica) -> Result<Option<Replica>> {
        self.identity.lock().note(replica.block);
        let mut replicas = self.replicas.lock();
        if replica.disk.has_failed() {
            bail!(Io, "{} has failed", replica.disk.dir.display());
        }
        replica.disk.charge(replica.stored_bytes());
        let (disk, home) = (replica.disk.clone(), replica.home.clone());
        let old = replicas.insert(replica.block.id, replica);
        let old = old.inspect(|old| old.disk.charge(-old.stored_bytes()));
        let has_moved = |old: &Replica| old.home != home || !Arc::ptr_eq(&old.disk, &disk);
        Ok(old.filter(|old| old.home != replica::Home::Nowhere && has_moved(old)))
    }

    fn working_disks(&self) -> impl Iterator<Item = &Arc<Disk>> {
        self.disks.iter().filter(|disk| !disk.has_failed())
    }

    /// Takes the disks in turn among those with room for so much, or else the emptiest.
    fn choose_disk(&self, expected_bytes: u64) -> Result<Arc<Disk>> {
        let free = |disk: &&Arc<Disk>| disk.storage().free_bytes;
        let roomy: Vec<_> =
            self.working_disks().filter(|disk| free(disk) > expected_bytes).collect();
        let turn = self.next_disk.fetch_add(1, Relaxed).checked_rem(roomy.len());
        let disk = turn.map(|turn| roomy[turn]).or_else(|| self.working_disks().max_by_key(free));
        disk.cloned().ok_or_else(no_disk)
    }

    pub fn storage(&self) -> Storage {
        let none = Storage { failed_disks: self.configured_disks as u32, ..Storage::default() };
        self.working_disks().map(|disk| disk.storage()).fold(none, |sum, disk| Storage {
            capacity_bytes: sum.capacity_bytes + disk.capacity_bytes,
            used_bytes: sum.used_bytes + disk.used_bytes,
            free_bytes: sum.free_bytes + disk.free_bytes,
            failed_disks: sum.failed_disks - 1,
        })
    }

    /// Stops using a disk, and reports its replicas gone. Fails if it was the last.
    pub fn fail_disk(&self, disk: &Arc<Disk>, cause: Error) -> Result<()> {
        tracing::error!("a disk has failed, and is left out until a restart: {cause}");
        disk.failed.store(true, Relaxed);
        let is_lost = |_: &BlockId, replica: &mut Replica| Arc::ptr_eq(disk, &replica.disk);
        let lost: Vec<_> = self.replicas.lock().extract_if(is_lost).map(|(id, _)| id).collect();
        lost.into_iter().for_each(|id| self.reports.changed(id));
        self.working_disks().next().map(drop).ok_or_else(|| cause.context(no_disk()))
    }
}

fn no_disk() -> Error {
    error!(Io, "every disk of this datanode has failed")
}
