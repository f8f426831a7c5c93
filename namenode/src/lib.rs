//! The dfs namenode: namespace, block metadata, placement and repair.
//!
//! [`start`] runs one. Front ends sit on [`Api`]. Beneath it are two deterministic parts,
//! [`namespace::Namespace`] and [`blocks::BlockManager`], and the journal that makes the first durable.

mod api;
pub mod blocks;
mod config;
mod fatal;
mod grpc;
mod hadoop;
mod journal;
pub mod namespace;
mod server;
mod store;
pub mod stored;

pub use api::trash::checkpoint_time_ms as trash_checkpoint_time_ms;
pub use api::{Api, Caller, Session};
pub use config::{Config, Timings};
pub use journal::restore;
pub use server::{Handle, start};
