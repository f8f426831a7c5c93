//! Every limit that a user or a peer can run into.

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

pub const MAX_NAME_BYTES: usize = 255;
pub const MAX_PATH_BYTES: usize = 8000;
pub const MAX_PATH_DEPTH: usize = 1000;

/// Extended attributes on one file or directory.
pub const MAX_XATTRS: usize = 32;
/// The name and value of one extended attribute, together.
pub const MAX_XATTR_BYTES: usize = 16 << 10;

pub const DEFAULT_REPLICATION: u32 = 3;
pub const MAX_REPLICATION: u32 = 16;

pub const DEFAULT_BLOCK_BYTES: u64 = 128 * MIB;
/// Block sizes are multiples of the checksum chunk.
pub const MIN_BLOCK_BYTES: u64 = crate::checksum::CHUNK_BYTES as u64;
pub const MAX_BLOCK_BYTES: u64 = 2 * GIB;

/// Entries in one page of a listing, and blocks in one page of locations.
pub const PAGE_ENTRIES: usize = 1000;
/// Replicas in one report, and blocks in one order.
pub const REPORT_REPLICAS: usize = 2000;
/// For so long after a change, a retry of it is answered or refused, and never run.
pub const REPLY_LIFETIME_MS: u64 = 10 * 60 * 1000;
/// One gRPC message.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// One call of Hadoop RPC.
pub const MAX_HADOOP_FRAME_BYTES: usize = 1 << 20;
/// One packet of the block protocol.
pub const MAX_PACKET_BYTES: usize = 16 << 20;

/// One line of a job's input.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// Parts of a job's output; their names have five digits.
pub const MAX_PARTS: u32 = 10_000;
/// The local files that are shipped with a job, together.
pub const MAX_SHIPPED_BYTES: u64 = 48 * MIB;
