//! The handle through which a file is read: by position, in sequence, or by tokio's traits.

use std::io::{self, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use dfs_proto::wire::FileStatus;
use dfs_proto::wire::locate_request::File;
use dfs_proto::{DfsPath, InodeId, Result, error};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncSeek, ReadBuf};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::open_file::{OpenFile, ReadCounts};
use crate::Client;
use crate::transfer::PACKET_BYTES;

const PIECES_AHEAD: usize = 4;

impl Client {
    pub async fn open(&self, path: &DfsPath) -> Result<FileReader> {
        self.open_file(File::Path(path.to_string()), path.to_string()).await
    }

    /// Opens a file whatever its name has become.
    pub async fn open_inode(&self, inode: InodeId) -> Result<FileReader> {
        self.open_file(File::Inode(inode), format!("inode {inode}")).await
    }

    async fn open_file(&self, file: File, name: String) -> Result<FileReader> {
        let file = Arc::new(OpenFile::open(self.clone(), file, name, Arc::default()).await?);
        Ok(FileReader { file, position: 0, held: Bytes::new(), ahead: None })
    }

    /// Reads a whole file into memory.
    pub async fn read_file(&self, path: &DfsPath) -> Result<Bytes> {
        let reader = self.open(path).await?;
        let mut content = vec![0; reader.len() as usize];
        reader.read_at(0, &mut content).await?;
        Ok(content.into())
    }
}

/// An open file. Every byte that it returns has been checked against the writer's checksum.
pub struct FileReader {
    file: Arc<OpenFile>,
    position: u64,
    /// Bytes from `position` on that were read ahead.
    held: Bytes,
    /// The pieces that follow `held`, and the task that reads them.
    ahead: Option<(mpsc::Receiver<Result<Bytes>>, AbortOnDropHandle<()>)>,
}

impl FileReader {
    pub fn status(&self) -> &FileStatus {
        &self.file.status
    }

    /// The length when the file was opened or refreshed, with what its writer had flushed.
    pub fn len(&self) -> u64 {
        self.file.length
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn bytes_read(&self) -> ReadCounts {
        self.file.counters.get()
    }

    /// Learns the present length and status of a file that may have changed. The position stays.
    pub async fn refresh(&mut self) -> Result<()> {
        let OpenFile { client, status, name, counters, .. } = &*self.file;
        let inode = File::Inode(status.inode);
        let file = OpenFile::open(client.clone(), inode, name.clone(), counters.clone()).await?;
        (self.file, self.held, self.ahead) = (Arc::new(file), Bytes::new(), None);
        Ok(())
    }

    /// Fills the buffer, unless the file ends first. Several calls may run at once.
    pub async fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.file.read_at(offset, buffer).await
    }

    /// Like [`FileReader::read_at`], from the position, which it advances.
    pub async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let count = self.read_at(self.position, buffer).await?;
        self.seek(self.position + count as u64);
        Ok(count)
    }

    /// The next piece of the file, or `None` at its end. The pieces after it are read meanwhile.
    pub async fn next_bytes(&mut self) -> Result<Option<Bytes>> {
        std::future::poll_fn(|context| self.poll_hold(context)).await?;
        let piece = std::mem::take(&mut self.held);
        self.position += piece.len() as u64;
        Ok(Some(piece).filter(|piece| !piece.is_empty()))
    }

    /// Past the end, reads return nothing.
    pub fn seek(&mut self, position: u64) {
        match position.checked_sub(self.position) {
            Some(skipped) if skipped <= self.held.len() as u64 => {
                self.held.advance(skipped as usize)
            }
            _ => (self.held, self.ahead) = (Bytes::new(), None),
        }
        self.position = position;
    }

    /// Makes `held` non-empty, unless the file has ended.
    fn poll_hold(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if self.held.is_empty() && self.position < self.len() {
            let (pieces, _) = self.ahead.get_or_insert_with(|| {
                let (sender, pieces) = mpsc::channel(PIECES_AHEAD);
                let task = tokio::spawn(read_ahead(self.file.clone(), self.position, sender));
                (pieces, AbortOnDropHandle::new(task))
            });
            let piece = ready!(pieces.poll_recv(context));
            let piece = piece.unwrap_or_else(|| Err(error!(Cancelled, "the runtime has stopped")));
            self.held = piece.inspect_err(|_| self.ahead = None)?;
        }
        Poll::Ready(Ok(()))
    }
}

async fn read_ahead(file: Arc<OpenFile>, mut offset: u64, pieces: mpsc::Sender<Result<Bytes>>) {
    while offset < file.length
        && let Ok(slot) = pieces.reserve().await
    {
        let end = file.length.min((offset + 1).next_multiple_of(PACKET_BYTES as u64));
        let mut buffer = file.client.buffers().take((end - offset) as usize);
        match file.read_at(offset, &mut buffer).await {
            Ok(_) => slot.send(Ok(buffer.freeze())),
            Err(error) => return slot.send(Err(error)),
        }
        offset = end;
    }
}

impl AsyncBufRead for FileReader {
    fn poll_fill_buf(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let reader = self.get_mut();
        ready!(reader.poll_hold(context))?;
        Poll::Ready(Ok(&reader.held))
    }

    fn consume(mut self: Pin<&mut Self>, count: usize) {
        let position = self.position + count as u64;
        self.seek(position);
    }
}

impl AsyncRead for FileReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let held = ready!(self.as_mut().poll_fill_buf(context))?;
        let count = held.len().min(buffer.remaining());
        buffer.put_slice(&held[..count]);
        self.consume(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncSeek for FileReader {
    fn start_seek(mut self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.len().checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        let outside = || io::Error::new(io::ErrorKind::InvalidInput, "seek to a negative position");
        self.seek(position.ok_or_else(outside)?);
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<u64>> {
        Poll::Ready(Ok(self.position))
    }
}
