//! The dfs client library: files and folders, read and written asynchronously.

mod client;
pub mod glob;
mod home;
mod namenode;
mod namespace;

pub use client::{Client, Config};
pub use dfs_proto::wire::{ClusterReport, Defaults, FileStatus, Summary};
pub use dfs_proto::{Credential, DfsPath, Error, ErrorKind, NodeId, Result};
pub use home::{Addresses, Home};
pub use namespace::{Attributes, Entry};
