//! The handle through which a file is written.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use dfs_proto::wire::{BlockRequest, FileStatus, OpenReply};
use dfs_proto::{Block, DfsPath, Error, Result, error};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::lease::Lease;
use super::parcel::{Cutter, Parcel, Reason};
use super::route::Origin;
use super::streamer::Streamer;
use crate::Client;
use crate::namenode::call;

/// Bytes that may be on their way and not yet acknowledged.
const WINDOW_BYTES: usize = 8 << 20;
/// What even an empty packet takes of the window, so that their number is bounded too.
const SMALLEST_SHARE_BYTES: usize = 8 << 10;

/// A file that is open for writing.
///
/// Only [`close`](FileWriter::close) finishes the file; dropping the writer abandons it. After one
/// call has failed, every later one fails. If a write is dropped half-way,
/// [`position`](FileWriter::position) tells how much of it was taken.
pub struct FileWriter {
    path: DfsPath,
    position: u64,
    cutter: Cutter,
    window: Arc<Semaphore>,
    parcels: mpsc::UnboundedSender<Parcel>,
    /// The file's last block, as far as it is acknowledged.
    acknowledged: watch::Receiver<Option<Block>>,
    /// Ends only by failing.
    streamer: AbortOnDropHandle<Error>,
    failure: Option<Error>,
    lease: Lease,
}

impl FileWriter {
    pub(super) fn new(client: Client, path: DfsPath, opened: OpenReply, origin: Origin) -> Self {
        let OpenReply { status, block } = opened;
        let last = block.as_ref().map(|located| located.block);
        let offset = last.map_or(0, |block| block.length);
        let (parcels, queue) = mpsc::unbounded_channel();
        let (progress, acknowledged) = watch::channel(last);
        let streamer = Streamer::new(client.clone(), status.clone(), queue, progress);
        let lease = Lease::new(client.clone(), status.inode);
        let superseded = lease.superseded.clone();
        let streaming = async move {
            let ended = superseded.run_until_cancelled(streamer.run(block, origin)).await;
            ended.unwrap_or_else(|| error!(LeaseLost, "it has been taken from this writer"))
        };
        Self {
            path,
            position: status.length,
            cutter: Cutter::new(client.buffers().clone(), status.block_size, offset),
            window: Arc::new(Semaphore::new(WINDOW_BYTES)),
            parcels,
            acknowledged,
            streamer: AbortOnDropHandle::new(tokio::spawn(streaming)),
            failure: None,
            lease,
        }
    }

    /// The length that the file has with everything written so far.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Copies the bytes, and returns once they are queued.
    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.check().await?;
        while !bytes.is_empty() {
            let count = self.cutter.stage(bytes);
            self.position += count as u64;
            bytes = &bytes[count..];
            if self.cutter.room() == 0 {
                self.send_staged(Reason::Full).await?;
            }
        }
        Ok(())
    }

    /// Like [`write`](FileWriter::write), but without copying the bulk of the bytes.
    ///
    /// They are dropped once the datanodes have them, which needs no further call.
    pub async fn write_bytes(&mut self, mut bytes: Bytes) -> Result<()> {
        self.check().await?;
        while !bytes.is_empty() {
            if let Some(len) = self.cutter.bulk_len(bytes.len()) {
                let room = self.reserve(self.cutter.staged() + len).await?;
                self.position += len as u64;
                self.send(bytes.split_to(len), Reason::Full, room);
            } else {
                let count = bytes.len().min(self.cutter.room().max(1));
                self.write(&bytes[..count]).await?;
                bytes.advance(count);
            }
        }
        Ok(())
    }

    /// Returns when readers that open the file will see everything written so far.
    pub async fn flush(&mut self) -> Result<()> {
        self.drain(Reason::Flush).await.map(drop)
    }

    /// Returns when everything written so far would survive a power cut of the whole cluster.
    pub async fn sync(&mut self) -> Result<()> {
        let Some(block) = self.drain(Reason::Sync).await? else { return Ok(()) };
        let request = BlockRequest { inode: self.lease.inode, block };
        let recorded = call!(self.lease.client, sync, request).await;
        recorded.map(drop).inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Makes the file durable, and closes it.
    pub async fn close(mut self) -> Result<FileStatus> {
        let outcome = match self.drain(Reason::Close).await {
            Ok(last) => self.lease.complete(last).await,
            Err(error) => Err(error),
        };
        match outcome {
            Ok(status) => Ok(status),
            Err(error) => Err(self.give_up(error).await),
        }
    }

    /// Gives the file up: an atomic one vanishes, and any other is closed with what has arrived.
    pub async fn abort(mut self) -> Result<()> {
        self.streamer.abort();
        self.lease.abandon().await
    }

    /// Aborts because of an error, which matters more than any that aborting meets.
    pub(super) async fn give_up(self, cause: Error) -> Error {
        if let Err(error) = self.abort().await {
            tracing::debug!("abandoning a file: {error}");
        }
        cause
    }

    /// Sends what is staged, waits for every acknowledgement, and returns the file's last block.
    async fn drain(&mut self, reason: Reason) -> Result<Option<Block>> {
        self.check().await?;
        // A dropped write can leave a full packet behind, which may end its block.
        if self.cutter.room() == 0 {
            self.send_staged(Reason::Full).await?;
        }
        if self.cutter.is_inside_block() {
            self.send_staged(reason).await?;
        }
        drop(self.reserve(WINDOW_BYTES).await?);
        Ok(*self.acknowledged.borrow())
    }

    async fn send_staged(&mut self, reason: Reason) -> Result<()> {
        let room = self.reserve(self.cutter.staged()).await?;
        self.send(Bytes::new(), reason, room);
        Ok(())
    }

    fn send(&mut self, bulk: Bytes, reason: Reason, room: OwnedSemaphorePermit) {
        // If the streamer has failed, the next wait finds out why.
        self.parcels.send(self.cutter.cut(bulk, reason, room)).ok();
    }

    async fn reserve(&mut self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        let share = bytes.max(SMALLEST_SHARE_BYTES) as u32;
        let room = self.window.clone().acquire_many_owned(share).await;
        // A streamer that fails frees the window too, but only after it has closed the queue.
        self.check().await?;
        room.map_err(|closed| error!(Internal, "{closed}"))
    }

    async fn check(&mut self) -> Result<()> {
        let has_ended = self.parcels.is_closed() || self.lease.superseded.is_cancelled();
        if self.failure.is_none() && has_ended {
            let error = (&mut self.streamer).await.unwrap_or_else(Error::from);
            self.failure = Some(error.context(&self.path));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}
