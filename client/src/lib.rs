//! The dfs client library: files and folders, read and written asynchronously.
//!
#![doc = include_str!("../../docs/client.md")]

mod admin;
mod checksum;
mod client;
pub mod glob;
mod home;
mod namenode;
mod namespace;
mod read;
mod rights;
pub mod transfer;
mod trash;
pub mod webhdfs;
mod write;
mod xattr_text;

pub use checksum::FileChecksum;
pub use client::{Client, Config};
pub use dfs_proto::wire::{
    ClusterReport, Defaults, FileStatus, LocatedBlock, Rights, Summary, Xattr, XattrRule,
};
pub use dfs_proto::{Credential, DfsPath, Error, ErrorKind, InodeId, NodeId, Result};
pub use home::{Addresses, Home};
pub use namespace::{Attributes, Entry};
pub use read::{FileReader, ReadCounts};
pub use rights::Limit;
pub use write::{AsyncWriter, CreateOptions, FileWriter};
pub use xattr_text::XattrEncoding;
