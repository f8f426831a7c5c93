//! The shared vocabulary of dfs: ids, paths, errors, limits and wire messages. It holds no policy.

mod allow;
pub mod checksum;
mod credential;
pub mod durable;
mod error;
mod failover;
pub mod hadoop;
pub mod hdfs;
mod ids;
pub mod limits;
mod path;
pub mod rpc;
mod token;
pub mod wire;

pub use allow::AllowList;
pub use credential::Credential;
pub use error::{Context, Result};
pub use ids::{BlockId, ClusterId, InodeId, NodeId, Stamp, random_u64};
pub use path::{DfsPath, excerpt};
pub use token::{Access, BlockKey};
pub use wire::{Block, Error, ErrorKind};

// Generated code finds the package under this name.
use wire as dfs;

/// Milliseconds since 1970, the unit of every time on the wire.
pub fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}
