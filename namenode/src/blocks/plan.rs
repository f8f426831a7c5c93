//! Turns a writer's request into an operation, by adding what only the block manager knows.
//!
//! The namespace checks everything again when the operation is applied. `Unavailable` means that the
//! plan may succeed once more reports are in.

use dfs_proto::wire::{
    AddBlockRequest, AppendRequest, BlockRequest, CompleteRequest, CreateRequest, FindSpareReply,
    FindSpareRequest, Placement, TruncateRequest,
};
use dfs_proto::{Block, DfsPath, Result, bail};

use super::BlockManager;
use crate::namespace::{Namespace, check_layout};
use crate::stored::{
    AddBlock, Append, BlockRecord, Commit, Complete, Create, Inode, Operation, Reopen, Truncate,
};

impl BlockManager {
    /// The request must name its layout and block size.
    pub fn plan_create(&mut self, request: &CreateRequest) -> Result<Operation> {
        let wanted = check_layout(request.layout.unwrap_or_default())?.replicas() as usize;
        let mut request = request.clone();
        // A file may stay empty, so a want of nodes is left for AddBlock to report.
        let pipeline = (request.first_block.take())
            .and_then(|placement| self.place(wanted, request.block_size(), &placement).ok());
        Ok(Operation::Create(Create { request, pipeline: pipeline.unwrap_or_default() }))
    }

    pub fn plan_append(&self, request: &AppendRequest, namespace: &Namespace) -> Result<Operation> {
        let path = DfsPath::parse(&request.path)?;
        let file = namespace.closed_file(&path)?;
        let last = namespace.appendable_block(&file, request.new_block)?;
        let last = last.map(|last| self.plan_reopen(&path, &file, &last)).transpose()?;
        Ok(Operation::Append(Append { request: request.clone(), last }))
    }

    pub fn plan_truncate(
        &self,
        request: &TruncateRequest,
        namespace: &Namespace,
    ) -> Result<Operation> {
        let path = DfsPath::parse(&request.path)?;
        let file = namespace.file_to_truncate(&path, request)?;
        let cut = namespace.block_to_cut(&file, request.length)?;
        let cut = cut.map(|cut| self.plan_reopen(&path, &file, &cut)).transpose()?;
        Ok(Operation::Truncate(Truncate { request: request.clone(), cut }))
    }

    fn plan_reopen(&self, path: &DfsPath, file: &Inode, record: &BlockRecord) -> Result<Reopen> {
        let block = record.block;
        let holders = self.holders(block.id);
        if holders.live.len() < self.minimum_replicas(file.wanted_replicas())
            && self.awaits_reports()
        {
            bail!(Unavailable, "the datanodes have yet to report {block} of {path}");
        }
        match (holders.live.is_empty(), holders.away.is_empty()) {
            (true, true) => {
                bail!(Corrupt, "{path} has no sound replica of {block}; see `dfs fsck`")
            }
            (true, false) => {
                bail!(Unavailable, "the datanodes that hold {block} of {path} are down")
            }
            (false, _) => Ok(Reopen { block, nodes: holders.live }),
        }
    }

    pub fn plan_add_block(
        &mut self,
        holder: &str,
        request: &AddBlockRequest,
        overdue: bool,
        namespace: &Namespace,
    ) -> Result<Operation> {
        let file = namespace.leased_file(request.inode, holder)?;
        let last = namespace.last_block(&file)?;
        let previous = self.plan_commit(&file, last, request.previous, overdue)?;
        let pipeline =
            self.place(file.wanted_replicas(), file.status.block_size, &request.placement)?;
        Ok(Operation::AddBlock(AddBlock { inode: request.inode, previous, pipeline }))
    }

    pub fn plan_complete(
        &mut self,
        holder: &str,
        request: &CompleteRequest,
        overdue: bool,
        namespace: &Namespace,
    ) -> Result<Operation> {
        let file = namespace.leased_file(request.inode, holder)?;
        let last = namespace.last_block(&file)?;
        // A writer that added nothing may name no block.
        let block = request.last.or(last.as_ref().map(|last| last.block));
        let last = self.plan_commit(&file, last, block, overdue)?;
        Ok(Operation::Complete(Complete { inode: request.inode, last }))
    }

    fn plan_commit(
        &mut self,
        file: &Inode,
        last: Option<BlockRecord>,
        block: Option<Block>,
        overdue: bool,
    ) -> Result<Option<Commit>> {
        let Some(block) = block else { return Ok(None) };
        let mut commit = Commit { block, ..Commit::default() };
        if last.is_some_and(|last| last.accepts(block, file)) {
            commit.digest = self.durable_digest(block, file.wanted_replicas(), overdue)?;
        }
        Ok(Some(commit))
    }

    pub fn find_spare(
        &mut self,
        holder: &str,
        request: &FindSpareRequest,
        namespace: &Namespace,
    ) -> Result<FindSpareReply> {
        let FindSpareRequest { inode, block, nodes, avoid } = request.clone();
        let (file, _) = namespace.open_block(holder, &BlockRequest { inode, block })?;
        let minimum = self.minimum_replicas(file.wanted_replicas());
        let needed = minimum.saturating_sub(nodes.len()).min(1);
        let mut taken = nodes;
        taken.extend(self.copies.unsettled(block.id));
        let placement = Placement { near: None, avoid };
        let spare = self.pick(1, needed, file.status.block_size, &placement, &taken);
        Ok(FindSpareReply { spare: self.addresses(&spare).pop(), minimum_replicas: minimum as u32 })
    }
}
