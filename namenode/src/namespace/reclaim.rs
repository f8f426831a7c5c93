//! Frees deleted trees bit by bit, so that a delete of any size takes constant time.

use dfs_proto::{BlockId, InodeId, Result, error};

use super::rows::{Table, block_key, entry_key, extent_key};
use super::{Change, Namespace};
use crate::stored::{Garbage, Inode};

pub(super) const ROWS_PER_COMMAND: usize = 1000;
/// Enough that an ordinary file is gone with the command that deletes it.
const ROWS_AT_ONCE: usize = 32;

impl Namespace {
    /// Whether `Operation::Reclaim` has work to do.
    pub fn has_garbage(&self) -> bool {
        self.counters.garbage > 0
    }

    /// Starts to free an inode that has no name, and all beneath it.
    pub(super) fn discard(&mut self, mut inode: Inode) -> Result<()> {
        self.release_reservation(&mut inode)?;
        let id = inode.id();
        self.put_inode(&Inode { parent: None, destination: None, ..inode });
        self.push_garbage(id);
        self.reclaim(ROWS_AT_ONCE)
    }

    fn push_garbage(&mut self, inode: InodeId) {
        let garbage = Garbage { inode, ..Garbage::default() };
        self.store.put(Table::Garbage.key(self.counters.garbage), &garbage);
        self.counters.garbage += 1;
    }

    /// A directory stays on the stack beneath its children, so every inode's parent still exists.
    pub(super) fn reclaim(&mut self, mut budget: usize) -> Result<()> {
        while budget > 0 && self.has_garbage() {
            let top = Table::Garbage.key(self.counters.garbage - 1);
            let missing = || error!(Corrupt, "the namespace is damaged at its garbage stack");
            let mut garbage: Garbage = self.store.get(&top)?.ok_or_else(missing)?;
            let inode = self.known_inode(garbage.inode)?;
            let freed = if inode.is_directory() {
                self.release_children(&mut garbage, budget)?
            } else {
                self.release_extents(&inode, &mut garbage, budget)?
            };
            if freed > 0 {
                self.store.put(top, &garbage);
            } else {
                inode.last_block.into_iter().for_each(|id| self.remove_block(id));
                if inode.status.open {
                    self.store.remove(Table::Leases.key(inode.id().0));
                }
                self.release_xattrs(&inode)?;
                self.store.remove(Table::Inodes.key(inode.id().0));
                self.store.remove(top);
                self.counters.garbage -= 1;
            }
            budget -= freed.max(1);
        }
        Ok(())
    }

    fn release_children(&mut self, garbage: &mut Garbage, limit: usize) -> Result<usize> {
        let entries = self.entries(garbage.inode, &garbage.after_name, limit)?;
        let count = entries.len();
        for (name, child) in entries {
            self.store.remove(entry_key(garbage.inode, &name));
            self.push_garbage(child);
            garbage.after_name = name;
        }
        Ok(count)
    }

    fn release_extents(
        &mut self,
        file: &Inode,
        garbage: &mut Garbage,
        limit: usize,
    ) -> Result<usize> {
        let extents = self.extents(file.id(), garbage.after_offset, limit)?;
        for &(end, id) in &extents {
            self.store.remove(extent_key(file.id(), end));
            self.remove_block(id);
            garbage.after_offset = end;
        }
        Ok(extents.len())
    }

    /// An issued id with no record is the durable proof that a block was deleted.
    pub(super) fn remove_block(&mut self, id: BlockId) {
        self.store.remove(block_key(id));
        self.changes.push(Change::Removed(id));
    }
}
