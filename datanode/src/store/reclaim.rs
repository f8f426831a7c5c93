//! Gives space back: removes replicas, and empties journal segments that are largely dead.

use std::sync::Arc;

use dfs_proto::{Block, Result, durable, random_u64};
use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use super::disk::Disk;
use super::replica::{Content, Home, Replica};
use super::segment::{Entry, Segment};
use super::{Store, blocking};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Delete,
    SetAside,
}

impl Replica {
    /// Deletes the bytes of a replica that has left the index. Blocks on the disk.
    pub(super) fn delete(&self) {
        let outcome = match &self.home {
            Home::Nowhere => Ok(()),
            Home::Journal(spot) => spot.mark_dead(),
            Home::Files(pair) => pair.delete(&self.disk),
        };
        if let Err(error) = self.disk.watch(outcome) {
            tracing::warn!("deleting {}: {error}", self.block);
        }
    }

    /// Moves or copies the bytes to where an operator can find them. Blocks on the disk.
    fn set_aside(&self) -> Result<()> {
        if let Home::Files(pair) = self.home {
            return pair.set_aside(&self.disk);
        }
        let Content::Small(small) = self.open()? else { return Ok(()) };
        let name = format!("{}_{:08x}.data", self.block.id, random_u64() as u32);
        durable::replace_file(&self.disk.set_aside_dir()?.join(name), &small.data)
    }
}

impl Store {
    /// Removes each replica whose stamp is no higher than its block's, and reports what is left.
    pub async fn remove(self: &Arc<Self>, blocks: &[Block], removal: Removal) -> Result<()> {
        let mut blocks = blocks.to_vec();
        // A second claim on the same block would wait for the first.
        blocks.sort_by_key(|block| (block.id, std::cmp::Reverse(block.stamp)));
        blocks.dedup_by_key(|block| block.id);
        let mut claimed = Vec::new();
        for block in &blocks {
            if let Ok(claim) = self.claim(block.id, block.stamp).await {
                claimed.extend(self.get(block.id).map(|replica| (replica, claim)));
            }
        }
        let store = self.clone();
        blocking(move || {
            // These replicas may be the last trace of the highest ids. A full disk must still delete.
            let covered =
                |saved: &super::Identity| claimed.iter().all(|(r, _)| saved.covers(r.block));
            if let Err(error) = store.save_identity_unless(covered) {
                tracing::warn!("{error}");
            }
            for (replica, _claim) in claimed {
                store.remove_one(&replica, removal);
            }
            Ok(())
        })
        .await?;
        blocks.iter().for_each(|block| self.reports.changed(block.id));
        Ok(())
    }

    fn remove_one(&self, replica: &Replica, removal: Removal) {
        if removal == Removal::SetAside
            && let Err(error) = replica.set_aside()
        {
            return tracing::warn!("setting {} aside: {error}", replica.block);
        }
        // The journal may have moved it since it was claimed.
        let removed = self.replicas.lock().remove(&replica.block.id);
        if let Some(removed) = removed {
            removed.disk.charge(-removed.stored_bytes());
            removed.delete();
        }
    }

    /// Moves what is live out of a disk's wasteful segments, and deletes them.
    pub async fn compact(&self, disk: &Arc<Disk>, stopping: &CancellationToken) -> Result<()> {
        let delete_unused = |disk: &Disk| disk.journal.delete_unused(|| disk.set_aside_dir());
        let owned = disk.clone();
        let wasteful = blocking(move || delete_unused(&owned).map(|()| owned.journal.wasteful()));
        for segment in
            disk.watch(wasteful.await)?.into_iter().take_while(|_| !stopping.is_cancelled())
        {
            disk.watch(self.empty(disk, segment).await)?;
            let owned = disk.clone();
            disk.watch(blocking(move || delete_unused(&owned)).await)?;
        }
        Ok(())
    }

    async fn empty(&self, disk: &Disk, segment: Arc<Segment>) -> Result<()> {
        let entries = blocking(move || segment.scan()).await?;
        // Every move runs to its end even if one fails, or its copy would never be marked dead.
        join_all(entries.into_iter().map(|entry| self.relocate(disk, entry)))
            .await
            .into_iter()
            .collect()
    }

    async fn relocate(&self, disk: &Disk, Entry { spot, record, content }: Entry) -> Result<()> {
        let (id, old) = (record.block.id, Home::Journal(spot));
        if self.get(id).is_none_or(|replica| replica.home != old) {
            return Ok(());
        }
        let new = disk.journal.append(record, Arc::new(content)).await?;
        let moved = self.update(id, |replica| {
            (replica.home == old).then(|| replica.home = Home::Journal(new.clone()))
        });
        match moved.flatten() {
            Some(()) => Ok(()),
            None => blocking(move || new.mark_dead()).await,
        }
    }
}
