//! Calls that writers make, and calls that take a file from its writer.

use dfs_proto::wire::{
    AddBlockRequest, AppendRequest, BlockRequest, ClosedReply, CompleteRequest, CreateRequest,
    FileStatus, FindSpareReply, FindSpareRequest, InodeRequest, Layout, LocatedBlock, OpenReply,
    PathRequest, Rights, TruncateRequest, UpdatePipelineRequest,
};
use dfs_proto::{Access, DfsPath, ErrorKind, InodeId, Result, bail, error};

use super::{Api, Caller};
use crate::stored::{Inode, OpenBlock, Operation, Outcome, Recover};

impl Api {
    pub async fn create(&self, caller: &Caller, mut request: CreateRequest) -> Result<OpenReply> {
        request.layout.get_or_insert(Layout::replicated(self.0.config.replication));
        request.block_size.get_or_insert(self.0.config.block_size);
        let outcome = self.change(caller, |blocks, _, _| blocks.plan_create(&request)).await?;
        Ok(self.open_reply(caller, outcome))
    }

    pub async fn append(&self, caller: &Caller, mut request: AppendRequest) -> Result<OpenReply> {
        self.take_if_lapsed(caller, &request.path).await?;
        // The token for a reopened block would let a user who may only write read it.
        request.new_block |= self.find_as(caller, &request.path, Rights::Read).await.is_err();
        let outcome =
            self.change(caller, |blocks, namespace, _| blocks.plan_append(&request, namespace));
        Ok(self.open_reply(caller, outcome.await?))
    }

    pub async fn add_block(
        &self,
        caller: &Caller,
        request: AddBlockRequest,
    ) -> Result<LocatedBlock> {
        let outcome = self.change(caller, |blocks, namespace, overdue| {
            blocks.plan_add_block(&caller.holder, &request, overdue, namespace)
        });
        self.block_reply(caller, outcome.await?)
    }

    pub async fn abandon_block(&self, caller: &Caller, request: BlockRequest) -> Result<()> {
        self.submit(caller, Operation::AbandonBlock(request)).await.map(drop)
    }

    pub async fn next_stamp(&self, caller: &Caller, request: BlockRequest) -> Result<LocatedBlock> {
        self.block_reply(caller, self.submit(caller, Operation::NextStamp(request)).await?)
    }

    pub async fn update_pipeline(
        &self,
        caller: &Caller,
        request: UpdatePipelineRequest,
    ) -> Result<()> {
        self.submit(caller, Operation::UpdatePipeline(request)).await.map(drop)
    }

    pub async fn find_spare(
        &self,
        caller: &Caller,
        request: FindSpareRequest,
    ) -> Result<FindSpareReply> {
        let actor = self.actor(caller).await?;
        self.read(|namespace| namespace.require_writer(actor.as_ref(), request.inode))?;
        let attempt = |_| {
            self.with_blocks(|blocks, namespace| {
                // Until the datanodes have registered, too few of them would seem to be alive.
                blocks.admit_change()?;
                blocks.find_spare(&caller.holder, &request, namespace)
            })
        };
        self.hold(attempt).await
    }

    pub async fn sync(&self, caller: &Caller, request: BlockRequest) -> Result<()> {
        self.submit(caller, Operation::Sync(request)).await.map(drop)
    }

    pub async fn complete(&self, caller: &Caller, request: CompleteRequest) -> Result<FileStatus> {
        let outcome = self.change(caller, |blocks, namespace, overdue| {
            blocks.plan_complete(&caller.holder, &request, overdue, namespace)
        });
        Ok(outcome.await?.status.unwrap_or_default())
    }

    pub async fn abandon(&self, caller: &Caller, request: InodeRequest) -> Result<()> {
        let recover = Recover { inode: request.inode, holder: Some(caller.holder.clone()) };
        self.submit(caller, Operation::Recover(recover)).await.map(drop)
    }

    pub async fn renew_lease(&self, caller: &Caller) -> Result<()> {
        let holder = super::command(caller)?.holder;
        self.0.cluster.with(|driven| driven.blocks.renew_lease(&holder));
        Ok(())
    }

    /// As [`Self::renew_lease`], from a client that lists the files that it is writing.
    pub async fn renew_files(&self, caller: &Caller, inodes: &[InodeId]) -> Result<()> {
        self.0.cluster.with(|driven| driven.blocks.renew_files(&caller.holder, inodes));
        self.renew_lease(caller).await
    }

    pub async fn recover_lease(
        &self,
        caller: &Caller,
        request: PathRequest,
    ) -> Result<ClosedReply> {
        self.find_as(caller, &request.path, Rights::Write).await?;
        let path = DfsPath::parse(&request.path)?;
        self.recover(caller, self.read(|namespace| namespace.find_file(&path))?).await
    }

    pub async fn truncate(&self, caller: &Caller, request: TruncateRequest) -> Result<ClosedReply> {
        self.take_if_lapsed(caller, &request.path).await?;
        let outcome =
            self.change(caller, |blocks, namespace, _| blocks.plan_truncate(&request, namespace));
        self.await_recovery(outcome.await?.status.unwrap_or_default().inode).await
    }

    /// Closes a file whose writer has passed the soft limit, so that the caller may have it.
    async fn take_if_lapsed(&self, caller: &Caller, path: &str) -> Result<()> {
        // The change itself reports a bad path, unless it is the retry of one that succeeded.
        let file = match self.find_as(caller, path, Rights::Write).await {
            Ok(file) => file,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
            Err(_) => return Ok(()),
        };
        let lapsed =
            |holder| self.0.cluster.with(|driven| driven.blocks.is_past_soft_limit(holder));
        if file.is_recovering() || file.holder.as_deref().is_some_and(lapsed) {
            self.recover(&Caller { call: None, ..caller.clone() }, file).await?;
        }
        Ok(())
    }

    async fn recover(&self, caller: &Caller, file: Inode) -> Result<ClosedReply> {
        let inode = file.id();
        if file.holder.is_some() {
            self.submit(caller, Operation::Recover(Recover { inode, holder: file.holder })).await?;
        }
        self.await_recovery(inode).await
    }

    async fn await_recovery(&self, id: InodeId) -> Result<ClosedReply> {
        let attempt = |_| match self.read(|namespace| namespace.live_inode(id))? {
            Some(file) if file.is_recovering() => bail!(Unavailable, "the file is being recovered"),
            _ => Ok(()),
        };
        match self.hold(attempt).await {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                Ok(ClosedReply { closed: false })
            }
            result => result.map(|()| ClosedReply { closed: true }),
        }
    }

    fn open_reply(&self, caller: &Caller, outcome: Outcome) -> OpenReply {
        let block = outcome.block.map(|OpenBlock { block, offset, pipeline }| LocatedBlock {
            block,
            offset,
            nodes: self.0.cluster.with(|driven| driven.blocks.addresses(&pipeline)),
            token: self.0.cluster.token(block.id, &caller.user, Access::Write),
            growing: true,
        });
        let status = outcome.status.unwrap_or_default();
        // A file that is opened again and again may never be open at a renewal.
        self.0.cluster.with(|driven| driven.blocks.renew_files(&caller.holder, &[status.inode]));
        OpenReply { status, block }
    }

    fn block_reply(&self, caller: &Caller, outcome: Outcome) -> Result<LocatedBlock> {
        let reused =
            || error!(InvalidInput, "this call's number was already used for another kind of call");
        self.open_reply(caller, outcome).block.ok_or_else(reused)
    }
}
