//! A whole file's checksum, equal to the one that HDFS gives for the same bytes and block size.

use std::time::Duration;

use dfs_proto::hdfs::{
    BlockChecksum, BlockOpResponse, OP_BLOCK_CHECKSUM, OpBlockChecksum, OperationHeader,
};
use dfs_proto::limits::MIB;
use dfs_proto::wire::{Datanode, LocatedBlock};
use dfs_proto::{DfsPath, Result, bail, error};
use futures::{StreamExt, TryStreamExt, stream};

use crate::Client;
use crate::transfer::within;

const BLOCKS_AT_ONCE: usize = 4;
/// A datanode that hashes more slowly than this has failed.
const SLOWEST_BYTES_PER_SECOND: u64 = 8 * MIB;
/// Hadoop hashes the whole buffer that holds the blocks' digests: one of this size, doubled to fit.
const SMALLEST_BUFFER_BYTES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChecksum {
    /// Such as `MD5-of-0MD5-of-512CRC32C`.
    pub algorithm: String,
    /// The bytes in a chunk (4 bytes), the chunks in a block (8), and the digest (16).
    pub bytes: Vec<u8>,
}

impl FileChecksum {
    /// The bytes as `hadoop fs -checksum` prints them.
    pub fn hex(&self) -> String {
        hex::encode(&self.bytes)
    }

    fn of_blocks(blocks: &[BlockChecksum]) -> Self {
        let (chunk_bytes, block_chunks, crc) = match blocks {
            [] => (0, 0, "CRC32"),
            [only] => (only.bytes_per_crc, 0, "CRC32C"),
            [first, ..] => (first.bytes_per_crc, first.crc_per_block, "CRC32C"),
        };
        let mut digests: Vec<u8> = blocks.iter().flat_map(|block| block.checksum.clone()).collect();
        digests.resize(digests.len().next_power_of_two().max(SMALLEST_BUFFER_BYTES), 0);
        let digest = md5::compute(digests).0;
        Self {
            algorithm: format!("MD5-of-{block_chunks}MD5-of-{chunk_bytes}{crc}"),
            bytes: [&chunk_bytes.to_be_bytes()[..], &block_chunks.to_be_bytes(), &digest].concat(),
        }
    }
}

impl Client {
    /// The datanodes work it out, so no content crosses the network. The file must be closed.
    pub async fn checksum(&self, path: &DfsPath) -> Result<FileChecksum> {
        let (status, blocks) = self.locate(path).await?;
        if status.open {
            bail!(Busy, "{path} is being written, so it has no checksum yet");
        }
        let sums = stream::iter(blocks).map(|located| self.block_checksum(located));
        let sums: Result<Vec<_>> = sums.buffered(BLOCKS_AT_ONCE).try_collect().await;
        Ok(FileChecksum::of_blocks(&sums.map_err(|error| error.context(path))?))
    }

    async fn block_checksum(&self, located: LocatedBlock) -> Result<BlockChecksum> {
        let hashing = Duration::from_secs(located.block.length / SLOWEST_BYTES_PER_SECOND);
        let timeout = self.config().datanode_timeout + hashing;
        let mut failure = error!(Corrupt, "no datanode has it; see `dfs fsck`");
        for node in self.0.peers.best_first(&located.nodes) {
            match within(timeout, self.ask_for_checksum(&located, &node)).await {
                Ok(checksum) => return Ok(checksum),
                Err(error) => failure = error.context(&node.name),
            }
        }
        Err(failure.context(located.block.id))
    }

    async fn ask_for_checksum(
        &self,
        located: &LocatedBlock,
        node: &Datanode,
    ) -> Result<BlockChecksum> {
        let header = OperationHeader::new(located.block, &located.token, node.id).base;
        let mut wire = self.0.peers.connect(node).await?;
        wire.outgoing.queue_request(OP_BLOCK_CHECKSUM, &OpBlockChecksum { header, options: None });
        wire.outgoing.flush().await?;
        let response: BlockOpResponse = wire.incoming.receive().await?;
        let response = response.into_result().map_err(|failure| failure.error)?;
        self.0.peers.keep(node.id, wire);
        response.block_checksum.ok_or_else(|| error!(Io, "its answer holds no checksum"))
    }
}
