//! A writer's steps: open a file, add and restamp blocks, close it.

use dfs_proto::limits::MAX_REPLICATION;
use dfs_proto::wire::{BlockRequest, FileKind, UpdatePipelineRequest};
use dfs_proto::{Block, BlockId, DfsPath, NodeId, Result, Stamp, bail, error};

use super::rows::extent_key;
use super::tree::{Parents, check_block_size, check_layout, check_mode};
use super::{Change, Namespace};
use crate::stored::{
    AddBlock, Append, BlockRecord, Command, Commit, Complete, Construction, Create, Destination,
    Inode, OpenBlock, Outcome,
};

const FILE_MODE: u32 = 0o644;

/// What a writer is told: its file, and the block that it is to write.
pub(super) fn opened(file: Inode, record: Option<BlockRecord>) -> Outcome {
    let block = record.map(|BlockRecord { block, open, .. }| OpenBlock {
        block,
        offset: file.status.length - block.length,
        pipeline: open.unwrap_or_default().pipeline,
    });
    Outcome { status: Some(file.status), block }
}

impl Namespace {
    pub(super) fn create(&mut self, command: &Command, create: &Create) -> Result<Outcome> {
        let request = &create.request;
        let path = DfsPath::parse(&request.path)?;
        let mode = check_mode(request.mode.unwrap_or(FILE_MODE))?;
        let (parent, name) =
            self.place_of(command, &path, request.parents.then_some(Parents::Inherited))?;
        let mut file = self.new_inode(command, FileKind::File, parent.status.group.clone(), mode);
        file.status.layout = check_layout(request.layout.unwrap_or_default())?;
        file.status.block_size = check_block_size(request.block_size())?;
        self.grant_lease(&mut file, Some(command));
        let block =
            (!create.pipeline.is_empty()).then(|| self.push_block(&mut file, &create.pipeline));
        if request.atomic {
            file.destination = Some(Destination {
                path: path.to_string(),
                overwrite: request.overwrite,
                directory: Some(parent.id()),
                replaces: Some(self.occupant(&parent, name, &path, request.overwrite)?.is_some()),
            });
            self.put_inode(&file);
        } else {
            self.take_name(command, parent, &path, request.overwrite, &mut file)?;
        }
        Ok(opened(file, block))
    }

    /// The file that a new one would replace.
    fn occupant(
        &self,
        parent: &Inode,
        name: &str,
        path: &DfsPath,
        overwrite: bool,
    ) -> Result<Option<Inode>> {
        let Some(id) = self.child(parent.id(), name)? else { return Ok(None) };
        match self.known_inode(id)? {
            _ if !overwrite => bail!(AlreadyExists, "{path} already exists"),
            old if old.is_directory() => bail!(IsADirectory, "{path} is a directory"),
            old => Ok(Some(old)),
        }
    }

    fn take_name(
        &mut self,
        command: &Command,
        mut parent: Inode,
        path: &DfsPath,
        overwrite: bool,
        file: &mut Inode,
    ) -> Result<()> {
        let name = path.name().unwrap_or_default();
        if let Some(old) = self.occupant(&parent, name, path, overwrite)? {
            parent = self.unlink(command, &old)?;
            self.discard(old)?;
        }
        self.link(command, parent, name, file)
    }

    /// The block that an append would reopen.
    pub fn appendable_block(&self, file: &Inode, new_block: bool) -> Result<Option<BlockRecord>> {
        let has_room = |last: &BlockRecord| last.block.length < file.status.block_size;
        Ok(self.last_block(file)?.filter(|last| has_room(last) && !new_block))
    }

    pub(super) fn append(&mut self, command: &Command, append: &Append) -> Result<Outcome> {
        let mut file = self.closed_file(&DfsPath::parse(&append.request.path)?)?;
        let mut last = self.appendable_block(&file, append.request.new_block)?;
        if let Some(record) = &mut last {
            self.reopen(record, append.last.as_ref())?;
            self.put_block(record);
        }
        self.grant_lease(&mut file, Some(command));
        self.put_inode(&file);
        Ok(opened(file, last))
    }

    fn push_block(&mut self, file: &mut Inode, pipeline: &[NodeId]) -> BlockRecord {
        let serial = self.next_serial();
        let block = Block { id: BlockId(serial.cast_signed()), stamp: Stamp(serial), length: 0 };
        if let Some(previous) = file.last_block.replace(block.id) {
            self.store.put(extent_key(file.id(), file.status.length), &previous);
        }
        let open = Construction {
            pipeline: pipeline.into(),
            promised: block.stamp,
            ..Construction::default()
        };
        let record =
            BlockRecord { block, inode: file.id(), open: Some(open), ..BlockRecord::default() };
        self.put_block(&record);
        record
    }

    /// Removes the file's last block; the one before it becomes the last.
    pub(super) fn pop_block(&mut self, file: &mut Inode, last: Block) -> Result<()> {
        self.remove_block(last.id);
        file.status.length -= last.length;
        let key = extent_key(file.id(), file.status.length);
        file.last_block = self.store.get(&key)?;
        if file.last_block.is_some() {
            self.store.remove(key);
        }
        Ok(())
    }

    pub(super) fn add_block(&mut self, command: &Command, add: &AddBlock) -> Result<Outcome> {
        let mut file = self.leased_file(add.inode, &command.holder)?;
        if let Some(last) = self.last_block(&file)?.filter(|last| last.block.length == 0) {
            let before: Option<BlockId> =
                self.store.get(&extent_key(file.id(), file.status.length))?;
            if add.previous.as_ref().is_none_or(|previous| Some(previous.block.id) == before) {
                // The writer never learned of the block that it was given.
                return Ok(opened(file, Some(last)));
            }
        }
        self.commit_last(&mut file, add.previous.as_ref())?;
        let block = self.push_block(&mut file, &add.pipeline);
        self.put_inode(&file);
        Ok(opened(file, Some(block)))
    }

    /// Checks a writer's word on its last block against the record, and makes that block final.
    fn commit_last(&mut self, file: &mut Inode, commit: Option<&Commit>) -> Result<()> {
        let last = self.last_block(file)?;
        let Some(commit) = commit else {
            if let Some(last) = last.filter(|last| last.open.is_some()) {
                bail!(
                    InvalidInput,
                    "{} of {} is still being written",
                    last.block,
                    self.path_of(file)?
                );
            }
            return Ok(());
        };
        let block = commit.block;
        match last {
            Some(last) if last.open.is_none() && last.block == block => Ok(()),
            Some(last) if last.accepts(block, file) => {
                if commit.digest.is_empty() {
                    bail!(Unavailable, "{block} changed during the call; try again");
                }
                self.settle(file, last, commit);
                Ok(())
            }
            _ => bail!(
                InvalidInput,
                "{block} with {} bytes is not the last block of {} as the namenode knows it",
                block.length,
                self.path_of(file)?
            ),
        }
    }

    /// Gives a file's last block its final form. The caller stores the file.
    pub(super) fn settle(&mut self, file: &mut Inode, last: BlockRecord, commit: &Commit) {
        file.status.length = file.status.length - last.block.length + commit.block.length;
        let Commit { block, digest } = commit.clone();
        self.put_block(&BlockRecord { block, digest, inode: file.id(), open: None });
        self.changes.push(Change::Committed(block.id));
    }

    /// The writer's file and its open block, which must be the one named.
    pub fn open_block(&self, holder: &str, request: &BlockRequest) -> Result<(Inode, BlockRecord)> {
        let file = self.leased_file(request.inode, holder)?;
        match self.last_block(&file)? {
            Some(last) if last.block.id == request.block.id && last.open.is_some() => {
                Ok((file, last))
            }
            _ => bail!(
                InvalidInput,
                "{} is not the open block of {}",
                request.block,
                self.path_of(&file)?
            ),
        }
    }

    pub(super) fn abandon_block(
        &mut self,
        command: &Command,
        request: &BlockRequest,
    ) -> Result<()> {
        if self.block(request.block.id)?.is_none() {
            return self.leased_file(request.inode, &command.holder).map(drop);
        }
        let (mut file, last) = self.open_block(&command.holder, request)?;
        if last.open.is_some_and(|open| open.committed_length > 0) {
            bail!(InvalidInput, "{} holds durable bytes of {}", last.block, self.path_of(&file)?);
        }
        self.pop_block(&mut file, last.block)?;
        self.put_inode(&file);
        Ok(())
    }

    pub(super) fn next_stamp(
        &mut self,
        command: &Command,
        request: &BlockRequest,
    ) -> Result<Outcome> {
        let (file, mut last) = self.open_block(&command.holder, request)?;
        // A recovery came in between, and the same client has opened the file again.
        if request.block.stamp < last.block.stamp {
            bail!(LeaseLost, "{} has been taken from this writer", self.path_of(&file)?);
        }
        let stamp = Stamp(self.next_serial());
        last.open.get_or_insert_default().promised = stamp;
        self.put_block(&last);
        last.block.stamp = stamp;
        Ok(opened(file, Some(last)))
    }

    pub(super) fn update_pipeline(
        &mut self,
        command: &Command,
        request: &UpdatePipelineRequest,
    ) -> Result<()> {
        let UpdatePipelineRequest { inode, old, new, ref nodes } = *request;
        let (file, mut last) =
            self.open_block(&command.holder, &BlockRequest { inode, block: old })?;
        let open = last.open.get_or_insert_default();
        if new.id != old.id || !(last.block.stamp..=open.promised).contains(&new.stamp) {
            bail!(InvalidInput, "{new} is not a stamp that was issued to follow {}", last.block);
        }
        if !(1..=2 * MAX_REPLICATION as usize).contains(&nodes.len()) {
            bail!(InvalidInput, "a pipeline of {} nodes cannot hold {new}", nodes.len());
        }
        open.pipeline = nodes.clone();
        last.block.stamp = new.stamp;
        self.record_length(file, last, new.length)
    }

    pub(super) fn sync(&mut self, command: &Command, request: &BlockRequest) -> Result<()> {
        let finished = |record: BlockRecord| record.inode == request.inode && record.open.is_none();
        if self.block(request.block.id)?.is_some_and(finished) {
            return self.leased_file(request.inode, &command.holder).map(drop);
        }
        let (file, mut last) = self.open_block(&command.holder, request)?;
        let open = last.open.get_or_insert_default();
        open.committed_length = open.committed_length.max(request.block.length);
        self.record_length(file, last, request.block.length)
    }

    pub(super) fn flush(&mut self, command: &Command, request: &BlockRequest) -> Result<()> {
        let (file, last) = self.open_block(&command.holder, request)?;
        self.record_length(file, last, request.block.length)
    }

    fn record_length(&mut self, mut file: Inode, mut last: BlockRecord, length: u64) -> Result<()> {
        if length > file.status.block_size {
            let path = self.path_of(&file)?;
            return Err(error!(InvalidInput, "{length} bytes do not fit in a block of {path}"));
        }
        let growth = length.saturating_sub(last.block.length);
        last.block.length += growth;
        file.status.length += growth;
        self.put_block(&last);
        self.put_inode(&file);
        Ok(())
    }

    pub(super) fn complete(&mut self, command: &Command, complete: &Complete) -> Result<Outcome> {
        let mut file = self.leased_file(complete.inode, &command.holder)?;
        let empty = self.last_block(&file)?.map(|last| last.block).filter(|last| last.length == 0);
        match (empty, &complete.last) {
            (Some(empty), Some(last)) if last.block.id == empty.id && last.block.length == 0 => {
                self.pop_block(&mut file, empty)?;
            }
            (_, last) => self.commit_last(&mut file, last.as_ref())?,
        }
        self.release_reservation(&mut file)?;
        let destination = file.destination.take();
        self.close(command, &mut file);
        if let Some(Destination { path, overwrite, .. }) = destination {
            let path = DfsPath::parse(&path)?;
            let (parent, _) = self.place_of(command, &path, None)?;
            self.take_name(command, parent, &path, overwrite, &mut file)?;
        }
        Ok(opened(file, None))
    }
}

impl BlockRecord {
    /// Whether this is an open block that its writer may commit in that form.
    pub fn accepts(&self, block: Block, file: &Inode) -> bool {
        self.open.is_some()
            && (self.block.id, self.block.stamp) == (block.id, block.stamp)
            && (self.block.length.max(1)..=file.status.block_size).contains(&block.length)
    }
}
