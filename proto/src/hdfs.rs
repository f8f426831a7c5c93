//! The messages of HDFS's block protocol, and their translation to and from our own types.

use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;

use crate::checksum::CHUNK_BYTES;
use crate::wire::Datanode;
use crate::{Block, BlockId, Error, ErrorKind, NodeId, Result, Stamp, error, excerpt};

tonic::include_proto!("hdfs");

pub const TRANSFER_VERSION: u16 = 28;
pub const OP_WRITE_BLOCK: u8 = 80;
pub const OP_READ_BLOCK: u8 = 81;
pub const OP_BLOCK_CHECKSUM: u8 = 85;
pub const OP_TRANSFER_BLOCK: u8 = 86;

/// The number of a packet that only shows that its writer is alive.
pub const HEARTBEAT_SEQNO: i64 = -1;
/// The number of an acknowledgement that reports a failure.
pub const UNKNOWN_SEQNO: i64 = -2;

impl Checksum {
    /// What replicas are stored and served with.
    pub const STORED: Self =
        Self { r#type: ChecksumType::Crc32c as i32, bytes_per_checksum: CHUNK_BYTES as u32 };
}

impl From<Block> for ExtendedBlock {
    fn from(block: Block) -> Self {
        Self {
            // The token already binds the block to its cluster.
            pool_id: String::new(),
            block_id: block.id.0 as u64,
            generation_stamp: block.stamp.0,
            num_bytes: Some(block.length),
        }
    }
}

impl From<&ExtendedBlock> for Block {
    fn from(block: &ExtendedBlock) -> Self {
        Self {
            id: BlockId(block.block_id as i64),
            stamp: Stamp(block.generation_stamp),
            length: block.num_bytes(),
        }
    }
}

impl OperationHeader {
    pub fn new(block: Block, token: &Bytes, node: NodeId) -> Self {
        let block = block.into();
        let token = Some(Token { password: token.clone(), ..Token::default() });
        Self { base: BaseHeader { block, token, node: Some(node) }, client_name: String::new() }
    }
}

impl BaseHeader {
    pub fn block(&self) -> Block {
        Block::from(&self.block)
    }

    pub fn token(&self) -> Bytes {
        self.token.as_ref().map(|token| token.password.clone()).unwrap_or_default()
    }
}

impl Datanode {
    pub fn socket_address(&self) -> Result<SocketAddr> {
        self.address.parse().map_err(|_| not_a_datanode(&self.address))
    }
}

impl TryFrom<&Datanode> for DatanodeInfo {
    type Error = Error;

    fn try_from(node: &Datanode) -> Result<Self> {
        let address = node.socket_address()?;
        let id = DatanodeId {
            ip_addr: address.ip().to_string(),
            host_name: node.name.clone(),
            datanode_uuid: node.id.to_string(),
            xfer_port: address.port().into(),
            ..DatanodeId::default()
        };
        Ok(Self { id, ..Self::default() })
    }
}

impl TryFrom<&DatanodeInfo> for Datanode {
    type Error = Error;

    fn try_from(DatanodeInfo { id: node, .. }: &DatanodeInfo) -> Result<Self> {
        let id = u64::from_str_radix(&node.datanode_uuid, 16).ok();
        let ip = node.ip_addr.parse::<IpAddr>().ok();
        let port = u16::try_from(node.xfer_port).ok();
        let (id, address) = id.zip(ip.zip(port)).ok_or_else(|| not_a_datanode(&node.ip_addr))?;
        let address = SocketAddr::from(address).to_string();
        Ok(Self { id: NodeId(id), name: node.host_name.clone(), address, rack: String::new() })
    }
}

fn not_a_datanode(address: &str) -> Error {
    error!(InvalidInput, "the datanode at {} has no valid id, IP address or port", excerpt(address))
}

impl Failure {
    /// The same failure, as the node in front sees it.
    pub fn behind(self) -> Self {
        Self { index: self.index.saturating_add(1), ..self }
    }

    pub fn status(&self) -> Status {
        match self.error.kind() {
            ErrorKind::PermissionDenied => Status::ErrorAccessToken,
            ErrorKind::Corrupt => Status::ErrorChecksum,
            ErrorKind::Unsupported => Status::ErrorUnsupported,
            _ => Status::Error,
        }
    }
}

/// A failure of the nearest node.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { index: 0, error }
    }
}

impl From<Failure> for BlockOpResponse {
    fn from(failure: Failure) -> Self {
        Self {
            status: failure.status().into(),
            message: Some(failure.error.message.clone()),
            failure: Some(failure),
            ..Self::default()
        }
    }
}

impl BlockOpResponse {
    pub fn into_result(self) -> Result<Self, Failure> {
        match self.failure {
            Some(failure) => Err(failure),
            None if self.status == Status::Success as i32 => Ok(self),
            None => Err(error!(Io, "refused: {}", self.message()).into()),
        }
    }
}
