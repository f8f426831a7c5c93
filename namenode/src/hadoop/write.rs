//! The calls of writers, and those that take a file from its writer.

use dfs_proto::hadoop::{
    AbandonBlock, AddBlock, Append, AppendReply, BlockCall, BlockReply, Complete, Create,
    Exception, FindSpare, Fsync, Nothing, Status, StatusReply, Text, UpdatePipeline, Verdict,
};
use dfs_proto::wire::{
    AddBlockRequest, AppendRequest, BlockRequest, CompleteRequest, CreateRequest, FileStatus,
    FindSpareRequest, Layout, LocatedBlock, Placement, UpdatePipelineRequest,
};
use dfs_proto::{Block, Error, ErrorKind, InodeId, Result, bail};

use super::{Handler, at, encode};

const MAY_CREATE: u32 = 1;
const MAY_OVERWRITE: u32 = 2;
const NEW_BLOCK: u32 = 32;
/// The only exception after which a writer asks for its block again.
const NOT_YET: &str = "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException";
/// With more replicas than this, Java gives a write up unless it can replace a failed datanode.
const MOST_REPLICAS_WITHOUT_SPARE: u32 = 2;

fn block_reply(block: &LocatedBlock) -> Result<BlockReply> {
    Ok(BlockReply { block: encode::located(block)? })
}

impl Handler<'_> {
    /// Takes on the writer's name, and finds its file.
    async fn as_writer(&mut self, holder: String, path: String, inode: u64) -> Result<InodeId> {
        self.caller.holder = holder;
        match inode {
            0 => Ok(self.api.stat(&self.caller, at(path)).await?.inode),
            inode => Ok(InodeId(inode)),
        }
    }

    /// A writer uses the replication only to decide whether to insist on a spare datanode. Where
    /// the cluster has none, it is told a number at which it carries on with those that are left.
    fn status_for_writer(&self, status: FileStatus) -> Status {
        let mut status = encode::status(status);
        if !self.api.has_more_nodes_than(status.replication) {
            status.replication = status.replication.min(MOST_REPLICAS_WITHOUT_SPARE);
        }
        status
    }

    pub(super) async fn create(mut self, request: Create) -> Result<StatusReply> {
        if !request.erasure_coding().is_empty() || !request.storage_policy().is_empty() {
            bail!(Unsupported, "dfs has no erasure-coding or storage policies");
        }
        self.caller.holder = request.holder;
        if request.flags & MAY_CREATE == 0 {
            self.api.stat(&self.caller, at(request.path.clone())).await?;
        }
        let request = CreateRequest {
            path: request.path,
            overwrite: request.flags & MAY_OVERWRITE != 0,
            parents: request.parents,
            layout: Some(Layout::replicated(request.replication)),
            block_size: Some(request.block_size),
            mode: Some(request.mode.bits),
            ..CreateRequest::default()
        };
        match self.api.create(&self.caller, request).await {
            Ok(opened) => Ok(StatusReply { status: Some(self.status_for_writer(opened.status)) }),
            Err(error) if error.kind() == ErrorKind::IsADirectory => {
                Err(Error::new(ErrorKind::AlreadyExists, error.message))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn append(mut self, request: Append) -> Result<AppendReply> {
        let new_block = request.flags() & NEW_BLOCK != 0;
        self.caller.holder = request.holder;
        let request = AppendRequest { path: request.path, new_block };
        let opened = self.api.append(&self.caller, request).await?;
        let block = opened.block.as_ref().map(encode::located).transpose()?;
        Ok(AppendReply { block, status: self.status_for_writer(opened.status) })
    }

    pub(super) async fn add_block(mut self, request: AddBlock) -> Result<BlockReply, Exception> {
        let inode = request.inode();
        let request = AddBlockRequest {
            inode: self.as_writer(request.holder, request.path, inode).await?,
            previous: request.previous.as_ref().map(Block::from),
            placement: Placement { near: self.near, avoid: encode::node_ids(&request.avoid)? },
        };
        match self.api.add_block(&self.caller, request).await {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                Err(Exception::of_class(NOT_YET, error))
            }
            added => Ok(block_reply(&added?)?),
        }
    }

    pub(super) async fn abandon_block(mut self, request: AbandonBlock) -> Result<Nothing> {
        let (inode, block) = (request.inode(), Block::from(&request.block));
        let inode = self.as_writer(request.holder, request.path, inode).await?;
        self.api.abandon_block(&self.caller, BlockRequest { inode, block }).await?;
        Ok(Nothing {})
    }

    pub(super) async fn find_spare(mut self, request: FindSpare) -> Result<BlockReply> {
        let inode = request.inode();
        let request = FindSpareRequest {
            inode: self.as_writer(request.holder, request.path, inode).await?,
            block: Block::from(&request.block),
            nodes: encode::node_ids(&request.nodes)?,
            avoid: encode::node_ids(&request.avoid)?,
        };
        block_reply(&self.api.extend_pipeline(&self.caller, request).await?)
    }

    pub(super) async fn next_stamp(mut self, request: BlockCall) -> Result<BlockReply> {
        self.caller.holder = request.holder.unwrap_or_default();
        let block = Block::from(&request.block);
        let request = BlockRequest { inode: self.api.file_of_block(block.id)?, block };
        let mut stamped = self.api.next_stamp(&self.caller, request).await?;
        // The writer knows the length better.
        stamped.block.length = block.length;
        block_reply(&stamped)
    }

    pub(super) async fn update_pipeline(mut self, request: UpdatePipeline) -> Result<Nothing> {
        self.caller.holder = request.holder;
        let (old, new) = (Block::from(&request.old), Block::from(&request.new));
        let nodes = request.nodes.iter().map(encode::node_id).collect::<Result<_>>()?;
        let inode = self.api.file_of_block(old.id)?;
        let request = UpdatePipelineRequest { inode, old, new, nodes };
        self.api.update_pipeline(&self.caller, request).await.map(|()| Nothing {})
    }

    pub(super) async fn flush(mut self, request: Fsync) -> Result<Nothing> {
        let (inode, length) = (request.inode(), request.last_block_length().max(0).cast_unsigned());
        let inode = self.as_writer(request.holder, request.path, inode).await?;
        self.api.flush(&self.caller, inode, length).await.map(|()| Nothing {})
    }

    /// After "false" the writer waits, and asks again.
    pub(super) async fn complete(mut self, request: Complete) -> Result<Verdict> {
        let (inode, last) = (request.inode(), request.last.as_ref().map(Block::from));
        let inode = self.as_writer(request.holder, request.path, inode).await?;
        match self.api.complete(&self.caller, CompleteRequest { inode, last }).await {
            Err(error) if error.kind() == ErrorKind::Unavailable => Ok(Verdict { result: false }),
            closed => closed.map(|_| Verdict { result: true }),
        }
    }

    pub(super) async fn renew_lease(mut self, holder: Text) -> Result<Nothing> {
        self.caller.holder = holder.text;
        self.api.renew_lease(&self.caller).await.map(|()| Nothing {})
    }

    pub(super) async fn recover_lease(self, path: Text) -> Result<Verdict> {
        Ok(Verdict { result: self.api.recover_lease(&self.caller, at(path.text)).await?.closed })
    }

    pub(super) async fn closed(self, path: Text) -> Result<Verdict> {
        Ok(Verdict { result: !self.file(path.text).await?.open })
    }
}
