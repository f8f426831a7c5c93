//! Tells readers where a file's blocks are.

use dfs_proto::hadoop::{BadBlocks, Locate, LocateReply, Locations, Nothing};
use dfs_proto::wire::locate_request::File;
use dfs_proto::wire::{self, BadReplica, LocateRequest};
use dfs_proto::{Result, bail};

use super::{Handler, encode};

/// Hadoop's replies have no pages, so this bounds their size.
const MAX_REPLICAS_IN_REPLY: usize = 150_000;

impl Handler<'_> {
    pub(super) async fn locate(self, request: Locate) -> Result<LocateReply> {
        let locations = self.locations(File::Path(request.path), request.offset, request.length);
        Ok(LocateReply { locations: locations.await? })
    }

    /// The blocks in a range, and the file's last one.
    pub(super) async fn locations(
        &self,
        file: File,
        offset: u64,
        length: u64,
    ) -> Result<Locations> {
        let end = offset.saturating_add(length);
        let mut page = self.page(file, offset, end).await?;
        let file = File::Inode(page.status.inode);
        let (mut blocks, mut replicas) = (Vec::new(), 0);
        loop {
            replicas += page.blocks.iter().map(|block| block.nodes.len().max(1)).sum::<usize>();
            if replicas > MAX_REPLICAS_IN_REPLY {
                bail!(
                    InvalidInput,
                    "the range has over {MAX_REPLICAS_IN_REPLY} replicas; ask for less"
                );
            }
            for block in &page.blocks {
                blocks.push(encode::located(block)?);
            }
            let Some(last) = page.blocks.last().filter(|_| page.more) else { break };
            page = self.page(file.clone(), last.offset + last.block.length, end).await?;
        }
        // The last block and the length must be of one moment, though the file may be growing.
        let mut reaches_end = offset < page.status.length && end > page.status.length;
        while !reaches_end && (page.status.length > 0 || page.status.open) {
            let last_byte = page.status.length.saturating_sub(1);
            page = self.page(file.clone(), last_byte, u64::MAX).await?;
            reaches_end = !page.more && page.status.length >= last_byte;
        }
        let last = page.blocks.last();
        let growing = last.filter(|last| last.growing);
        Ok(Locations {
            length: growing.map_or(page.status.length, |last| last.offset),
            blocks,
            open: page.status.open,
            last: last.map(encode::located).transpose()?,
            last_is_complete: growing.is_none(),
        })
    }

    async fn page(&self, file: File, offset: u64, end: u64) -> Result<wire::LocateReply> {
        let length = end.saturating_sub(offset);
        let request = LocateRequest { file: Some(file), offset, length, near: self.near };
        self.api.locate(&self.caller, request).await
    }

    pub(super) async fn report_bad_blocks(self, request: BadBlocks) -> Result<Nothing> {
        for bad in &request.blocks {
            for node in encode::node_ids(&bad.nodes)? {
                let replica = BadReplica { block: (&bad.block).into(), node };
                self.api.report_bad_replica(&self.caller, replica).await?;
            }
        }
        Ok(Nothing {})
    }
}
