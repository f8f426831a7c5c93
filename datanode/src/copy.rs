//! Copies a block from other datanodes into a draft on this one.

use std::sync::Arc;

use dfs_client::transfer::{BlockReader, PACKET_BYTES, Packet};
use dfs_proto::Result;
use dfs_proto::checksum::append_checksums;
use dfs_proto::hdfs::PacketHeader;
use dfs_proto::wire::LocatedBlock;

use crate::node::Node;
use crate::store::Writer;

pub(crate) async fn copy_here(node: &Node, source: LocatedBlock) -> Result<Writer> {
    let length = source.block.length;
    let mut draft = Writer::draft(&node.store, source.block, length)?;
    let mut reader = BlockReader::new(node.client.clone(), source);
    for offset in (0..length).step_by(PACKET_BYTES) {
        let mut data = node.store.buffers.take(PACKET_BYTES.min((length - offset) as usize));
        let mut filled = 0;
        while filled < data.len() {
            let read = reader.read(offset + filled as u64, &mut data[filled..]);
            filled += node.unless_stopping(read).await?.0;
        }
        let mut checksums = Vec::new();
        append_checksums(&data, &mut checksums);
        let header = PacketHeader { offset_in_block: offset as i64, ..PacketHeader::default() };
        draft =
            draft.write(vec![Arc::new(Packet { header, checksums, data: data.freeze() })]).await?;
    }
    Ok(draft)
}
