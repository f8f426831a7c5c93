//! The dfs datanode: replicas on disk, the write pipeline and the scrubber.
//!
//! `docs/datanode.md` describes its stored formats, its protocol and its time limits.

mod config;
mod copy;
mod node;
mod orders;
mod reports;
mod scrub;
mod serve;
mod session;
mod store;
mod upkeep;

pub use config::Config;
pub use node::{Handle, start};
