//! Operation 86: gives a spare node the start of a block, so that it can join the pipeline.

use dfs_client::transfer::copy_replica;
use dfs_proto::hdfs::{BlockOpResponse, OpTransferBlock};
use dfs_proto::wire::{Datanode, LocatedBlock};
use dfs_proto::{Block, Result};

use crate::copy::copy_here;
use crate::node::Node;

pub(super) async fn transfer_block(node: &Node, op: OpTransferBlock) -> Result<BlockOpResponse> {
    let (block, token) = (op.header.base.block(), op.header.base.token());
    let nodes = op.sources.iter().map(Datanode::try_from).collect::<Result<_>>()?;
    let mut source = LocatedBlock { block, offset: 0, nodes, token, growing: true };
    if op.targets.is_empty() {
        take_copy(node, source).await?;
        return Ok(BlockOpResponse::default());
    }
    // A stock client asks the source, which passes the request on.
    let length = node.store.current(block, 0)?.block.length;
    (source.block, source.nodes) = (Block { length, ..block }, vec![node.me.clone()]);
    for target in &op.targets {
        let target = Datanode::try_from(target)?;
        node.unless_stopping(copy_replica(&node.client, &source, &target)).await?;
    }
    Ok(BlockOpResponse::default())
}

async fn take_copy(node: &Node, source: LocatedBlock) -> Result<()> {
    let block = source.block;
    // A node that was in the pipeline a moment ago may still have all that it needs.
    if node.store.current(block, block.length).is_ok_and(|replica| replica.damage.is_none()) {
        return Ok(());
    }
    let draft = copy_here(node, source).await?;
    draft.adopt(node.store.claim_to_write(block.id, block.stamp).await?).sync().await?;
    node.store.reports.changed_quietly(block.id);
    Ok(())
}
