//! Operation 85: a block's checksum, from which HDFS clients make that of a file.

use dfs_proto::Result;
use dfs_proto::checksum::{CHUNK_BYTES, append_checksums, extend_crc32c};
use dfs_proto::hdfs::{
    BlockChecksum, BlockChecksumType, BlockOpResponse, ChecksumType, OpBlockChecksum,
};

use crate::node::Node;
use crate::store::{Damage, blocking};

pub(super) async fn block_checksum(node: &Node, op: OpBlockChecksum) -> Result<BlockOpResponse> {
    let block = op.header.block();
    let replica = node.store.current(block, block.length)?;
    let (snapshot, buffers) = (replica.clone(), node.store.buffers.clone());
    let compute = move || {
        let content = snapshot.open()?;
        if op.options.unwrap_or_default().r#type() == BlockChecksumType::CompositeCrc {
            let mut crc = 0;
            content.walk(&buffers, 0..block.length, |bytes| crc = extend_crc32c(crc, bytes))?;
            return Ok(crc.to_be_bytes().to_vec());
        }
        let (mut md5, mut checksums) = (md5::Context::new(), Vec::new());
        content.walk(&buffers, 0..block.length, |bytes| {
            checksums.clear();
            append_checksums(bytes, &mut checksums);
            md5.consume(&checksums);
        })?;
        Ok(md5.finalize().to_vec())
    };
    let condemn = |error| node.store.condemn(&replica, Damage::Chunks, error);
    let checksum = BlockChecksum {
        bytes_per_crc: CHUNK_BYTES as u32,
        crc_per_block: replica.block.length.div_ceil(CHUNK_BYTES as u64),
        checksum: blocking(compute).await.map_err(condemn)?.into(),
        crc_type: Some(ChecksumType::Crc32c.into()),
        options: op.options,
    };
    Ok(BlockOpResponse { block_checksum: Some(checksum), ..BlockOpResponse::default() })
}
