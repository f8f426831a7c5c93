//! Positional reads of a whole file: finds the block, and asks again where it is if all replicas fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use dfs_proto::wire::locate_request::File;
use dfs_proto::wire::{FileStatus, LocatedBlock};
use dfs_proto::{Context, Error, ErrorKind, Result, bail, error};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::locations::end_of;
use crate::Client;
use crate::transfer::BlockReader;

/// Each holds two descriptors or a connection.
const KEPT_READERS: usize = 8;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// The bytes that a reader has fetched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadCounts {
    pub total: u64,
    /// Those that the [`Config::near`](crate::Config::near) node served.
    pub near: u64,
}

#[derive(Default)]
pub(super) struct Counters {
    total: AtomicU64,
    near: AtomicU64,
}

impl Counters {
    pub fn get(&self) -> ReadCounts {
        ReadCounts { total: self.total.load(Relaxed), near: self.near.load(Relaxed) }
    }
}

pub(super) struct OpenFile {
    pub client: Client,
    /// For error messages.
    pub name: String,
    pub status: FileStatus,
    pub length: u64,
    pub counters: Arc<Counters>,
    /// One page of locations.
    blocks: Mutex<Vec<LocatedBlock>>,
    /// Least recently used first.
    readers: Mutex<Vec<BlockReader>>,
}

impl OpenFile {
    pub async fn open(
        client: Client,
        file: File,
        name: String,
        counters: Arc<Counters>,
    ) -> Result<Self> {
        let mut retry = Retry::new(&client);
        loop {
            let page = client.locate_page(file.clone(), 0).await?;
            match client.readable_length(&page).await {
                Ok(length) => {
                    let (status, blocks) = (page.status, Mutex::new(page.blocks));
                    let readers = Mutex::default();
                    return Ok(Self { client, name, status, length, counters, blocks, readers });
                }
                Err(error) => retry.pause(error).await.context(|| &name)?,
            }
        }
    }

    pub async fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let wanted = self.length.saturating_sub(offset).min(buffer.len() as u64) as usize;
        let mut filled = 0;
        while filled < wanted {
            let read = self.read_some(offset + filled as u64, &mut buffer[filled..wanted]);
            filled += read.await.context(|| &self.name)?;
        }
        Ok(wanted)
    }

    async fn read_some(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut reader = match self.kept_reader(offset) {
            Some(reader) => reader,
            None => BlockReader::new(self.client.clone(), self.block_at(offset).await?),
        };
        let mut retry = Retry::new(&self.client);
        let (count, node) = loop {
            let located = reader.located();
            let len = (end_of(located) - offset).min(buffer.len() as u64) as usize;
            match reader.read(offset - located.offset, &mut buffer[..len]).await {
                Ok(served) => break served,
                Err(error) => retry.pause(error).await?,
            }
            let fresh = self.locate_again(offset).await?;
            if fresh.block.id != reader.located().block.id {
                bail!(NotFound, "it was rewritten while it was being read; open it again");
            }
            reader.relocate(fresh);
        };
        self.counters.total.fetch_add(count as u64, Relaxed);
        if Some(node) == self.client.config().near {
            self.counters.near.fetch_add(count as u64, Relaxed);
        }
        if offset + (count as u64) < end_of(reader.located()) {
            let mut readers = self.readers.lock();
            if readers.len() == KEPT_READERS {
                readers.remove(0);
            }
            readers.push(reader);
        }
        Ok(count)
    }

    /// A reader of the right block; for choice, one that stopped at this very offset.
    fn kept_reader(&self, offset: u64) -> Option<BlockReader> {
        let mut readers = self.readers.lock();
        let fitting = readers.iter().enumerate().filter(|(_, kept)| covers(kept.located(), offset));
        let best =
            fitting.max_by_key(|(_, kept)| kept.located().offset + kept.position() == offset);
        best.map(|(index, _)| index).map(|index| readers.remove(index))
    }

    async fn block_at(&self, offset: u64) -> Result<LocatedBlock> {
        let known = self.find(&self.blocks.lock(), offset);
        match known {
            Some(located) => Ok(located),
            None => self.locate_again(offset).await,
        }
    }

    async fn locate_again(&self, offset: u64) -> Result<LocatedBlock> {
        let page = self.client.locate_page(File::Inode(self.status.inode), offset).await?;
        let found = self.find(&page.blocks, offset);
        *self.blocks.lock() = page.blocks;
        found.ok_or_else(|| error!(NotFound, "it was truncated while it was being read"))
    }

    fn find(&self, blocks: &[LocatedBlock], offset: u64) -> Option<LocatedBlock> {
        let index = blocks.partition_point(|located| located.offset <= offset).checked_sub(1)?;
        let mut located = blocks[index].clone();
        if located.growing {
            located.block.length = self.length - located.offset;
        }
        covers(&located, offset).then_some(located)
    }
}

fn covers(located: &LocatedBlock, offset: u64) -> bool {
    (located.offset..end_of(located)).contains(&offset)
}

/// Decides whether to go on after every replica of a block has failed.
struct Retry {
    patience: Duration,
    first_failure: Option<Instant>,
}

impl Retry {
    fn new(client: &Client) -> Self {
        Self { patience: client.config().datanode_patience, first_failure: None }
    }

    async fn pause(&mut self, error: Error) -> Result<()> {
        // The first time, the locations or the token may simply be old.
        let Some(since) = self.first_failure else {
            self.first_failure = Some(Instant::now());
            return Ok(());
        };
        if error.kind() == ErrorKind::Corrupt || since.elapsed() >= self.patience {
            let kind = match error.kind() {
                ErrorKind::Corrupt => ErrorKind::Corrupt,
                _ => ErrorKind::Unavailable,
            };
            return Err(Error::new(
                kind,
                format!("{error}; no replica can be read, see `dfs fsck`"),
            ));
        }
        sleep(RETRY_PAUSE).await;
        Ok(())
    }
}
