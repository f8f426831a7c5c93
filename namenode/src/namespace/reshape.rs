//! Changes to the blocks of closed files: truncate, concat, and catching up after a restore.

use dfs_proto::wire::{ConcatRequest, FileStatus, TruncateRequest};
use dfs_proto::{DfsPath, Result, bail};

use super::rows::extent_key;
use super::write::opened;
use super::{Change, Namespace};
use crate::stored::{BlockRecord, Command, Commit, Inode, Outcome, Truncate};

/// Bounds the time for which one command holds the namespace.
const MAX_BLOCKS_PER_COMMAND: usize = 50_000;

impl Namespace {
    /// A closed file, or one whose recovery waits for a block that the truncation drops whole.
    pub fn file_to_truncate(&self, path: &DfsPath, request: &TruncateRequest) -> Result<Inode> {
        let file = self.find_file(path)?;
        if file.is_recovering()
            && request.unchanged.is_none()
            && let Some(last) = self.last_block(&file)?
            && request.length <= file.status.length - last.block.length
        {
            return Ok(file);
        }
        self.closed_file(path)
    }

    /// The block inside which a truncation to this length falls.
    pub fn block_to_cut(&self, file: &Inode, length: u64) -> Result<Option<BlockRecord>> {
        let block = self.blocks(file, length, 1)?.pop();
        Ok(block.filter(|(start, _)| *start < length).map(|(_, record)| record))
    }

    pub(super) fn truncate(&mut self, command: &Command, truncate: &Truncate) -> Result<Outcome> {
        let (path, length) = (DfsPath::parse(&truncate.request.path)?, truncate.request.length);
        let mut file = self.file_to_truncate(&path, &truncate.request)?;
        let version = |status: &FileStatus| (status.inode, status.length, status.modified_ms);
        if truncate
            .request
            .unchanged
            .as_ref()
            .is_some_and(|old| version(old) != version(&file.status))
        {
            bail!(Busy, "{path} has been changed meanwhile, and is left as it is");
        }
        if length > file.status.length {
            bail!(
                InvalidInput,
                "{path} has {} bytes, and cannot be truncated to {length}",
                file.status.length
            );
        }
        let blocks = self.blocks(&file, length, MAX_BLOCKS_PER_COMMAND + 1)?;
        if blocks.len() > MAX_BLOCKS_PER_COMMAND {
            bail!(
                InvalidInput,
                "{path} would lose over {MAX_BLOCKS_PER_COMMAND} blocks at once; truncate it in steps"
            );
        }
        if file.is_recovering() {
            self.close(command, &mut file);
        }
        for (start, mut record) in blocks.into_iter().rev() {
            file.status.modified_ms = command.time_ms;
            if start >= length {
                self.pop_block(&mut file, record.block)?;
                continue;
            }
            self.reopen(&mut record, truncate.cut.as_ref())?;
            (file.status.length, record.block.length) = (length, length - start);
            let open = record.open.get_or_insert_default();
            (open.truncating, open.committed_length) = (true, length - start);
            self.start_recovery(&mut file, record);
        }
        self.put_inode(&file);
        Ok(opened(file, None))
    }

    pub(super) fn concat(&mut self, command: &Command, request: &ConcatRequest) -> Result<()> {
        let target_path = DfsPath::parse(&request.target)?;
        let mut target = self.closed_file(&target_path)?;
        if request.sources.is_empty() {
            bail!(InvalidInput, "no files were named to add to {target_path}");
        }
        let mut budget = MAX_BLOCKS_PER_COMMAND;
        for source in &request.sources {
            let path = DfsPath::parse(source)?;
            let source = self.closed_file(&path)?;
            if source.id() == target.id() {
                bail!(InvalidInput, "{path} cannot be added to itself");
            }
            if source.status.block_size > target.status.block_size {
                bail!(InvalidInput, "{path} has a larger block size than {target_path}");
            }
            let blocks = self.blocks(&source, 0, budget + 1)?;
            let Some(left) = budget.checked_sub(blocks.len().max(1)) else {
                bail!(
                    InvalidInput,
                    "at most {MAX_BLOCKS_PER_COMMAND} blocks can be added to {target_path} at once"
                );
            };
            budget = left;
            for (start, record) in blocks {
                let block = record.block;
                self.store.remove(extent_key(source.id(), start + block.length));
                if let Some(previous) = target.last_block.replace(block.id) {
                    self.store.put(extent_key(target.id(), target.status.length), &previous);
                }
                target.status.length += block.length;
                self.put_block(&BlockRecord { inode: target.id(), ..record });
            }
            self.unlink(command, &source)?;
            self.discard(Inode { last_block: None, ..source })?;
        }
        target.status.modified_ms = command.time_ms;
        self.put_inode(&target);
        self.changes.push(Change::Layout(target.id()));
        Ok(())
    }

    /// Takes the form that a file's last block was given after the restored backup was made.
    pub(super) fn adopt(&mut self, commit: &Commit) -> Result<()> {
        let Some(last) = self.block(commit.block.id)? else { return Ok(()) };
        let ends_with_it =
            |file: &Inode| file.last_block == Some(last.block.id) && !file.status.open;
        if let Some(mut file) = self.live_inode(last.inode)?.filter(ends_with_it)
            && self.predates_restore(last.block.stamp.0)
            && last.block.stamp <= commit.block.stamp
        {
            self.changes.push(Change::Reopened(last.clone()));
            self.settle(&mut file, last, commit);
            self.put_inode(&file);
        }
        Ok(())
    }
}
