//! What HDFS's own clients leave unsaid, or need besides, when they write.

use std::net::IpAddr;

use dfs_proto::wire::{BlockRequest, FindSpareRequest, LocatedBlock};
use dfs_proto::{Access, Block, BlockId, InodeId, NodeId, Result, error};

use super::{Api, Caller};
use crate::stored::Operation;

impl Api {
    pub(crate) fn file_of_block(&self, id: BlockId) -> Result<InodeId> {
        let record = self.read(|namespace| namespace.block(id))?;
        record.map(|record| record.inode).ok_or_else(|| error!(LeaseLost, "{id} has been deleted"))
    }

    /// The live datanode at an address, unless there are several.
    pub(crate) fn only_node_at(&self, ip: IpAddr) -> Option<NodeId> {
        self.0.cluster.with(|driven| {
            let is_there = |address: std::net::SocketAddr| address.ip() == ip.to_canonical();
            let mut nodes =
                driven.blocks.live().filter(|it| it.socket_address().is_ok_and(is_there));
            nodes.next().map(|node| node.id).filter(|_| nodes.next().is_none())
        })
    }

    pub(crate) fn has_more_nodes_than(&self, count: u32) -> bool {
        self.0.cluster.with(|driven| driven.blocks.live().nth(count as usize).is_some())
    }

    /// Shows the length that the last block has reached. Unlike [`Api::sync`] it does not take
    /// those bytes for durable: stock clients send the same call after a mere flush.
    pub(crate) async fn flush(&self, caller: &Caller, inode: InodeId, length: u64) -> Result<()> {
        let last = self.read(|namespace| {
            namespace.last_block(&namespace.leased_file(inode, &caller.holder)?)
        })?;
        let Some(last) = last.filter(|last| last.block.length < length) else { return Ok(()) };
        let request = BlockRequest { inode, block: Block { length, ..last.block } };
        self.submit(caller, Operation::Flush(request)).await.map(drop)
    }

    /// What is left of a pipeline, and then a spare if there is one.
    pub(crate) async fn extend_pipeline(
        &self,
        caller: &Caller,
        request: FindSpareRequest,
    ) -> Result<LocatedBlock> {
        let mut spare = self.find_spare(caller, request.clone()).await?.spare;
        if spare.is_none() {
            // Java gives up without one, so a node that failed it and is back is worth a try.
            let anyone = FindSpareRequest { avoid: Vec::new(), ..request.clone() };
            spare = self.find_spare(caller, anyone).await?.spare;
        }
        let mut nodes = self.0.cluster.with(|driven| driven.blocks.addresses(&request.nodes));
        nodes.extend(spare);
        let token = self.0.cluster.token(request.block.id, &caller.user, Access::Write);
        Ok(LocatedBlock { block: request.block, offset: 0, nodes, token, growing: true })
    }
}
