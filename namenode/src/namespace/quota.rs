//! The totals that every directory keeps of what lies beneath it, and the quotas that limit them.
//!
//! A change updates the directories above it and nothing else, so renaming, deleting, counting or
//! limiting a tree takes the same time whatever its size.

use dfs_proto::wire::{Quota, SetQuotaRequest, Summary};
use dfs_proto::{DfsPath, InodeId, Result, bail, error};

use super::Namespace;
use crate::stored::{Inode, Operation, Usage};

/// Hadoop's clients hold a quota in a signed number, whose highest value means "no change".
const MAX_QUOTA: u64 = i64::MAX as u64 - 1;

/// What the command being applied has done that the totals or the quotas must yet follow.
#[derive(Default)]
pub(super) struct Tally {
    /// Files that may have changed size.
    stored: Vec<InodeId>,
    /// Directories with a quota whose totals have changed, and what those were before.
    limited: Vec<(InodeId, Usage)>,
}

impl Tally {
    pub fn note_stored(&mut self, inode: &Inode) {
        let may_count =
            inode.last_block.is_some() || inode.usage.is_some() || inode.destination.is_some();
        if may_count && !inode.is_directory() && self.stored.last() != Some(&inode.id()) {
            self.stored.push(inode.id());
        }
    }

    pub fn clear(&mut self) {
        self.stored.clear();
        self.limited.clear();
    }
}

impl Usage {
    fn combine(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        Self {
            directories: by(self.directories, other.directories),
            files: by(self.files, other.files),
            bytes: by(self.bytes, other.bytes),
            bytes_with_replicas: by(self.bytes_with_replicas, other.bytes_with_replicas),
            reserved_bytes: by(self.reserved_bytes, other.reserved_bytes),
            reserved_names: by(self.reserved_names, other.reserved_names),
        }
    }

    fn names(&self) -> u64 {
        self.directories + self.files + self.reserved_names
    }

    fn space(&self) -> u64 {
        self.bytes_with_replicas + self.reserved_bytes
    }
}

impl Inode {
    /// What the inode adds to the directories above it, once it has a name.
    pub(super) fn total(&self) -> Usage {
        let mut total = self.usage.unwrap_or_default();
        *if self.is_directory() { &mut total.directories } else { &mut total.files } += 1;
        total
    }

    pub fn summary(&self) -> Summary {
        let Usage { directories, files, bytes, bytes_with_replicas, reserved_bytes, .. } =
            self.total();
        let (name_quota, space_quota) = (self.name_quota, self.space_quota);
        Summary {
            directories,
            files,
            bytes,
            bytes_with_replicas,
            reserved_bytes,
            name_quota,
            space_quota,
        }
    }
}

impl Namespace {
    /// Changes a directory's totals, and stores it. The caller goes on to its parent.
    pub(super) fn recount_one(&mut self, directory: &mut Inode, less: Usage, more: Usage) {
        let limited = &mut self.tally.limited;
        if directory.name_quota.or(directory.space_quota).is_some()
            && limited.iter().all(|(id, _)| *id != directory.id())
        {
            limited.push((directory.id(), directory.total()));
        }
        let usage = directory.usage.unwrap_or_default().combine(more, u64::saturating_add);
        directory.usage = Some(usage.combine(less, u64::saturating_sub));
        self.put_inode(directory);
    }

    /// Changes the totals of a directory and of all above it. It may have been freed already.
    pub(super) fn recount(
        &mut self,
        mut next: Option<InodeId>,
        less: Usage,
        more: Usage,
    ) -> Result<()> {
        while let Some(mut directory) = next.map(|id| self.inode(id)).transpose()?.flatten() {
            self.recount_one(&mut directory, less, more);
            next = directory.parent;
        }
        Ok(())
    }

    /// A file's own usage. As in HDFS, a block that can still grow counts as if it were full.
    pub(super) fn measure(&self, file: &Inode) -> Result<Option<Usage>> {
        let mut room = 0;
        if file.status.open
            && let Some(last) = self.last_block(file)?
            && last.open.is_some_and(|open| !open.truncating)
        {
            room = file.status.block_size.saturating_sub(last.block.length);
        }
        let (bytes, replicas) = (file.status.length, file.wanted_replicas() as u64);
        let mut usage = Usage::default();
        if let Some(destination) = &file.destination {
            usage.reserved_bytes = (bytes + room) * replicas;
            usage.reserved_names = u64::from(!destination.replaces());
        } else {
            (usage.bytes, usage.bytes_with_replicas) = (bytes, bytes * replicas);
            usage.reserved_bytes = room * replicas;
        }
        Ok((usage != Usage::default()).then_some(usage))
    }

    /// Gives back what an unfinished atomic file holds in the directory where it was begun.
    pub(super) fn release_reservation(&mut self, file: &mut Inode) -> Result<()> {
        let Some(destination) = &file.destination else { return Ok(()) };
        let held = file.usage.take().unwrap_or_default();
        self.recount(destination.directory, held, Usage::default())
    }

    /// Ends every command: brings the totals up to date, and refuses growth past a quota.
    pub(super) fn close_tally(&mut self, operation: &Operation) -> Result<()> {
        for index in 0..self.tally.stored.len() {
            let Some(mut file) = self.inode(self.tally.stored[index])? else { continue };
            let usage = self.measure(&file)?;
            if usage != file.usage {
                let old = std::mem::replace(&mut file.usage, usage).unwrap_or_default();
                self.put_inode(&file);
                let directory = file.parent.or(file.destination.and_then(|to| to.directory));
                self.recount(directory, old, usage.unwrap_or_default())?;
            }
        }
        // These record what is on the datanodes already.
        if matches!(operation, Operation::Adopt(_) | Operation::Recovered(_)) {
            return Ok(());
        }
        self.tally.limited.iter().try_for_each(|(id, before)| self.check_quotas(*id, before))
    }

    /// A directory that is over its quota may still shrink, or be rearranged.
    fn check_quotas(&self, id: InodeId, before: &Usage) -> Result<()> {
        let Some(directory) = self.inode(id)? else { return Ok(()) };
        let (names, space) = (directory.total().names(), directory.total().space());
        if let Some(quota) = directory.name_quota.filter(|quota| names > before.names().max(*quota))
        {
            bail!(
                NameQuotaExceeded,
                "The NameSpace quota (directories and files) of directory {} is exceeded: \
                 quota={quota} file count={names}",
                self.path_of(&directory)?
            );
        }
        if let Some(quota) =
            directory.space_quota.filter(|quota| space > before.space().max(*quota))
        {
            bail!(
                SpaceQuotaExceeded,
                "The DiskSpace quota of {} is exceeded: quota = {quota} B but diskspace consumed = \
                 {space} B, counting every replica, and each block that is being written as full",
                self.path_of(&directory)?
            );
        }
        Ok(())
    }

    pub(super) fn set_quota(&mut self, request: &SetQuotaRequest) -> Result<()> {
        let path = DfsPath::parse(&request.path)?;
        let mut directory = self.find(&path)?;
        if !directory.is_directory() {
            bail!(NotADirectory, "{path} is not a directory, and only directories have quotas");
        }
        let changed = |old, new: Option<Quota>, least| match new.map_or(old, |new| new.limit) {
            Some(limit) if !(least..=MAX_QUOTA).contains(&limit) => {
                Err(error!(InvalidInput, "the quota {limit} is not from {least} to {MAX_QUOTA}"))
            }
            limit => Ok(limit),
        };
        // A directory counts towards its own name quota.
        directory.name_quota = changed(directory.name_quota, request.names, 1)?;
        directory.space_quota = changed(directory.space_quota, request.bytes, 0)?;
        self.put_inode(&directory);
        Ok(())
    }
}
