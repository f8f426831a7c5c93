//! The operations that start a write, or end somebody else's.

use std::time::Duration;

use bytes::Bytes;
use dfs_proto::wire::{self, FileStatus, Layout, Placement};
use dfs_proto::{DfsPath, Result, bail};
use tokio::time::{Instant, sleep};

use super::FileWriter;
use super::route::Origin;
use crate::Client;
use crate::namenode::call;
use crate::namespace::path_request;

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// How to make a file; `None` means the cluster's default.
#[derive(Clone, Debug, Default)]
pub struct CreateOptions {
    /// Replace a file of the same name.
    pub overwrite: bool,
    /// Make missing parent directories.
    pub parents: bool,
    /// The file takes its name only when it is closed, and vanishes if it never is.
    pub atomic: bool,
    pub replication: Option<u32>,
    pub block_size: Option<u64>,
    pub mode: Option<u32>,
}

impl Client {
    pub async fn create(&self, path: &DfsPath, options: CreateOptions) -> Result<FileWriter> {
        self.create_with(path, options, None).await
    }

    /// Makes a file with this content, durably, in the fewest round trips.
    pub async fn write_file(
        &self,
        path: &DfsPath,
        content: Bytes,
        options: CreateOptions,
    ) -> Result<FileStatus> {
        let first_block = (!content.is_empty()).then(|| self.placement());
        let mut writer = self.create_with(path, options, first_block).await?;
        match writer.write_bytes(content).await {
            Ok(()) => writer.close().await,
            Err(error) => Err(writer.give_up(error).await),
        }
    }

    async fn create_with(
        &self,
        path: &DfsPath,
        options: CreateOptions,
        first_block: Option<Placement>,
    ) -> Result<FileWriter> {
        let CreateOptions { overwrite, parents, atomic, replication, block_size, mode } = options;
        let request = wire::CreateRequest {
            path: path.to_string(),
            overwrite,
            parents,
            atomic,
            layout: replication.map(Layout::replicated),
            block_size,
            mode,
            first_block,
        };
        let reply = call!(self, create, request).await?;
        Ok(FileWriter::new(self.clone(), path.clone(), reply, Origin::New))
    }

    /// Opens a file to write at its end.
    pub async fn append(&self, path: &DfsPath) -> Result<FileWriter> {
        self.reopen(path, false).await
    }

    /// Like [`Client::append`], but leaves the last block as it is, even if it has room.
    pub async fn append_in_new_block(&self, path: &DfsPath) -> Result<FileWriter> {
        self.reopen(path, true).await
    }

    async fn reopen(&self, path: &DfsPath, new_block: bool) -> Result<FileWriter> {
        let request = wire::AppendRequest { path: path.to_string(), new_block };
        let (client, path) = (self.clone(), path.clone());
        // In a task, so that a cancelled call still makes the writer that gives the file back.
        let open = async move {
            let reply = call!(client, append, request).await?;
            Ok(FileWriter::new(client, path, reply, Origin::Reopened))
        };
        tokio::spawn(open).await?
    }

    /// Shortens a file, and returns when it is closed again.
    pub async fn truncate(&self, path: &DfsPath, length: u64) -> Result<()> {
        self.shorten(path, length, None).await
    }

    /// Takes back an append that ended with this status, unless the file has changed since.
    pub async fn retract(&self, path: &DfsPath, closed: FileStatus, length: u64) -> Result<()> {
        self.shorten(path, length, Some(closed)).await
    }

    async fn shorten(
        &self,
        path: &DfsPath,
        length: u64,
        unchanged: Option<FileStatus>,
    ) -> Result<()> {
        let request = wire::TruncateRequest { path: path.to_string(), length, unchanged };
        let reply = call!(self, truncate, request).await?;
        self.wait_until_closed(path, reply.closed).await
    }

    /// Takes a file from its writer, and returns when it is closed with every synced byte.
    pub async fn recover_lease(&self, path: &DfsPath) -> Result<()> {
        let reply = call!(self, recover_lease, path_request(path)).await?;
        self.wait_until_closed(path, reply.closed).await
    }

    async fn wait_until_closed(&self, path: &DfsPath, mut closed: bool) -> Result<()> {
        let deadline = Instant::now() + self.config().patience;
        let mut pause = FIRST_PAUSE;
        while !closed {
            if Instant::now() >= deadline {
                bail!(
                    Busy,
                    "{path} still waits for the datanodes of its last block; see `dfs fsck`"
                );
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            closed = !self.stat(path).await?.open;
        }
        Ok(())
    }

    pub(super) fn placement(&self) -> Placement {
        Placement { near: self.config().near, avoid: self.0.peers.shunned() }
    }
}
