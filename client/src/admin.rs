//! What an operator asks of a cluster: a check of its blocks, and a copy of its metadata.

use dfs_proto::wire::{BlockAtRisk, CheckTotals, Empty};
use dfs_proto::{DfsPath, Result, bail};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::Client;
use crate::namenode::call;
use crate::namespace::path_request;

impl Client {
    /// Checks every block at and beneath a path, and passes each that is at risk to `found`.
    pub async fn check(
        &self,
        path: &DfsPath,
        mut found: impl FnMut(BlockAtRisk),
    ) -> Result<CheckTotals> {
        let mut replies = call!(self, check, path_request(path)).await?;
        while let Some(reply) = replies.message().await? {
            reply.at_risk.into_iter().for_each(&mut found);
            if let Some(totals) = reply.totals {
                return Ok(totals);
            }
        }
        bail!(Unavailable, "the namenode stopped before it had checked {path}; try again")
    }

    /// Writes a fresh copy of the cluster's metadata to `output`, and returns its length. After an
    /// error, what was written is no backup.
    pub async fn backup(&self, output: &mut (impl AsyncWrite + Unpin)) -> Result<u64> {
        let mut pieces = call!(self, backup, Empty {}).await?;
        let mut length = 0;
        while let Some(piece) = pieces.message().await? {
            output.write_all(&piece.data).await?;
            length += piece.data.len() as u64;
            if piece.last {
                output.flush().await?;
                return Ok(length);
            }
        }
        bail!(Unavailable, "the namenode stopped before the backup was whole; try again")
    }
}
