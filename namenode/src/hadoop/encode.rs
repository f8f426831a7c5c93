//! Our statuses, blocks and datanodes, as Hadoop spells them.

use dfs_proto::hadoop::{self, FileType, Located, Mode, Status};
use dfs_proto::hdfs::{DatanodeInfo, ExtendedBlock, Token};
use dfs_proto::wire::{Datanode, FileStatus, LocatedBlock};
use dfs_proto::{NodeId, Result, error, excerpt};

/// Clients only pass it along.
const BLOCK_POOL: &str = "dfs";
const DISK: u32 = 1;

pub(super) fn status(status: FileStatus) -> Status {
    let is_directory = status.is_directory();
    Status {
        r#type: if is_directory { FileType::Directory } else { FileType::File }.into(),
        name: String::new(),
        length: status.length,
        mode: Mode { bits: status.mode },
        modified_ms: status.modified_ms,
        accessed_ms: status.accessed_ms,
        replication: status.layout.replicas(),
        block_size: status.block_size,
        locations: None,
        inode: status.inode.0,
        owner: status.owner,
        group: status.group,
    }
}

pub(super) fn located(located: &LocatedBlock) -> Result<Located> {
    let nodes = &located.nodes;
    Ok(Located {
        block: ExtendedBlock { pool_id: BLOCK_POOL.into(), ..located.block.into() },
        offset: located.offset,
        nodes: nodes.iter().map(datanode).collect::<Result<_>>()?,
        corrupt: false,
        token: Token { password: located.token.clone(), ..Token::default() },
        cached: vec![false; nodes.len()],
        storage_types: vec![DISK; nodes.len()],
        storage_ids: nodes.iter().map(|node| node.id.to_string()).collect(),
    })
}

pub(super) fn datanode(node: &Datanode) -> Result<DatanodeInfo> {
    let mut info = DatanodeInfo::try_from(node)?;
    // Clients connect to the host name, and Spark places tasks by it; a node's name is no host.
    info.id.host_name = info.id.ip_addr.clone();
    info.id.ipc_port = info.id.xfer_port;
    info.rack = Some(node.rack.clone());
    Ok(info)
}

pub(super) fn node_id(node: &hadoop::NodeId) -> Result<NodeId> {
    let id = u64::from_str_radix(&node.hex, 16).map(NodeId);
    id.map_err(|_| error!(InvalidInput, "'{}' is not the id of a datanode", excerpt(&node.hex)))
}

pub(super) fn node_ids(nodes: &[hadoop::Node]) -> Result<Vec<NodeId>> {
    nodes.iter().map(|node| node_id(&node.id)).collect()
}
