//! Asks where a file's blocks are, and how long the one that is being written has become.

use dfs_proto::wire::locate_request::File;
use dfs_proto::wire::{FileStatus, LocateReply, LocateRequest, LocatedBlock};
use dfs_proto::{DfsPath, ErrorKind, Result};
use tokio::time::Instant;

use crate::Client;
use crate::namenode::call;
use crate::transfer::{visible_length, within};

pub(super) fn end_of(located: &LocatedBlock) -> u64 {
    located.offset + located.block.length
}

impl Client {
    /// A file's status, and all its blocks with the datanodes that hold them.
    pub async fn locate(&self, path: &DfsPath) -> Result<(FileStatus, Vec<LocatedBlock>)> {
        let LocateReply { status, mut blocks, mut more } =
            self.locate_page(File::Path(path.to_string()), 0).await?;
        while more && let Some(offset) = blocks.last().map(end_of) {
            let page = self.locate_page(File::Inode(status.inode), offset).await?;
            more = page.more;
            blocks.extend(page.blocks);
        }
        Ok((status, blocks))
    }

    pub(super) async fn locate_page(&self, file: File, offset: u64) -> Result<LocateReply> {
        let (length, near) = (u64::MAX - offset, self.config().near);
        call!(self, locate, LocateRequest { file: Some(file), offset, length, near }).await
    }

    /// The length of the file whose first page this is, with the visible bytes of a growing block.
    pub(super) async fn readable_length(&self, first: &LocateReply) -> Result<u64> {
        let status = &first.status;
        let last = if first.more && status.open {
            self.locate_page(File::Inode(status.inode), status.length).await?.blocks.pop()
        } else {
            first.blocks.last().cloned()
        };
        match last.filter(|last| last.growing) {
            Some(last) => Ok(status.length.max(last.offset + self.visible_bytes(&last).await?)),
            None => Ok(status.length),
        }
    }

    async fn visible_bytes(&self, growing: &LocatedBlock) -> Result<u64> {
        let (peers, timeout) = (&self.0.peers, self.config().datanode_timeout);
        let mut failure = None;
        let mut not_begun = false;
        for node in peers.best_first(&growing.nodes) {
            let started = Instant::now();
            match within(timeout, visible_length(peers, growing, &node)).await {
                Ok(length) => return Ok(length),
                Err(error) if error.kind() == ErrorKind::NotFound => not_begun = true,
                Err(error) => {
                    peers.shun(node.id, started.elapsed());
                    failure = Some(error.context(&node.name).context(growing.block.id));
                }
            }
        }
        // No byte is acknowledged until every node of the pipeline has a replica.
        failure.filter(|_| !not_begun).map_or(Ok(0), Err)
    }
}
