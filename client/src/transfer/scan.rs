//! Reads a replica on this host: small reads through the page cache, and bulk ones round it.
//!
//! Filling the page cache can cost ten times the CPU of the read itself, and a scan seldom comes
//! back for its bytes before they are evicted.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use dfs_proto::Result;
use tokio::task::{JoinHandle, spawn_blocking};

use super::{Buffers, PACKET_BYTES, PAGE_BYTES, ReplicaFiles};

/// One read, or a run of reads in sequence, is bulk from this size.
const BULK_BYTES: u64 = 256 << 10;
const PIECES_AHEAD: usize = 3;

pub(super) struct Scan {
    files: Arc<ReplicaFiles>,
    /// Where the last read ended, and how many bytes in sequence led there.
    position: u64,
    run_bytes: u64,
    /// Checked bytes from `position` on.
    held: Bytes,
    /// The pieces after `held`, and where they end.
    ahead: VecDeque<JoinHandle<Result<Bytes>>>,
    ahead_end: u64,
}

impl Scan {
    pub fn new(files: ReplicaFiles) -> Self {
        let (files, held, ahead) = (Arc::new(files), Bytes::new(), VecDeque::new());
        Self { files, position: 0, run_bytes: 0, held, ahead, ahead_end: 0 }
    }

    pub fn length(&self) -> u64 {
        self.files.extent.length
    }

    /// Fills `into`, which must not reach past the replica's end.
    pub async fn read(&mut self, buffers: &Buffers, offset: u64, into: &mut [u8]) -> Result<()> {
        if offset != self.position {
            self.restart_at(offset);
        }
        let end = offset + into.len() as u64;
        // Only a reader that has come back for more is likely to want what follows.
        let is_run = self.run_bytes >= BULK_BYTES;
        self.run_bytes += into.len() as u64;
        let is_bulk = self.run_bytes >= BULK_BYTES && self.files.direct.is_some();
        if is_bulk && self.read_direct(buffers, into, is_run).await.is_ok() {
            return Ok(());
        }
        // After a failure too: this reads no more than was asked for, so it has the last word.
        let run_bytes = if is_bulk { 0 } else { self.run_bytes };
        self.restart_at(end);
        self.run_bytes = run_bytes;
        if !self.files.read_cached(offset, into)? {
            let (files, mut buffer) = (self.files.clone(), buffers.take(into.len()));
            let read = move || files.read_blocking(offset, &mut buffer).map(|()| buffer);
            into.copy_from_slice(&spawn_blocking(read).await??);
        }
        Ok(())
    }

    fn restart_at(&mut self, offset: u64) {
        (self.position, self.run_bytes, self.held) = (offset, 0, Bytes::new());
        self.ahead.clear();
        self.ahead_end = offset;
    }

    async fn read_direct(
        &mut self,
        buffers: &Buffers,
        mut into: &mut [u8],
        is_run: bool,
    ) -> Result<()> {
        let limit = if is_run { self.length() } else { self.position + into.len() as u64 };
        while !into.is_empty() {
            if self.held.is_empty() {
                while self.ahead.len() < PIECES_AHEAD && self.ahead_end < limit {
                    self.start_piece(buffers, limit);
                }
                let piece = self.ahead.pop_front().expect("a piece was started for these bytes");
                self.held = piece.await??;
            }
            let (filled, rest) = into.split_at_mut(into.len().min(self.held.len()));
            self.held.copy_to_slice(filled);
            self.position += filled.len() as u64;
            into = rest;
        }
        Ok(())
    }

    fn start_piece(&mut self, buffers: &Buffers, limit: u64) {
        let skipped = self.ahead_end as usize % PAGE_BYTES;
        let start = self.ahead_end - skipped as u64;
        let len = PACKET_BYTES.min(((limit - start) as usize).next_multiple_of(PAGE_BYTES));
        let (files, mut buffer) = (self.files.clone(), buffers.take_aligned(len));
        self.ahead_end = start + len as u64;
        self.ahead.push_back(spawn_blocking(move || {
            let count = files.read_direct_blocking(start, &mut buffer)?;
            Ok(buffer.freeze().slice(skipped..count))
        }));
    }
}
