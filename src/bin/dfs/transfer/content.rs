//! Reading a source piece by piece, and writing it to a file in the cluster.

use std::fs::File;
use std::io::{self, Read};

use bytes::Bytes;
use dfs_client::transfer::{Buffers, PACKET_BYTES};
use dfs_client::{CreateOptions, FileReader, FileWriter, Result};
use tokio::task::{JoinHandle, spawn_blocking};

use super::{Job, LocalFile};
use crate::shell::wording::About;
use crate::shell::{Item, Place};

pub enum Content {
    Local(LocalFile),
    Remote(Item),
}

impl Content {
    /// `None` for a stream.
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::Local(file) => file.length(),
            Self::Remote(item) => Some(item.status.length),
        }
    }
}

/// An open source, with its next piece on the way.
enum Pieces {
    Local { name: String, buffers: Buffers, next: Option<JoinHandle<io::Result<Piece>>> },
    Remote { name: String, reader: FileReader },
}

/// Some bytes of a local file, and the file unless it has ended.
type Piece = (Bytes, Option<File>);

impl Pieces {
    async fn open(
        content: Content,
        client: &dfs_client::Client,
        buffers: &Buffers,
    ) -> Result<Self> {
        Ok(match content {
            Content::Local(file) => {
                let (name, pool) = (file.to_string(), buffers.clone());
                // One byte over the length finds the end, or finds that the length was wrong.
                let length = file.length().map_or(u64::MAX, |length| length + 1);
                let length = length.min(PACKET_BYTES as u64) as usize;
                let next = spawn_blocking(move || read_piece(file.open()?, length, &pool));
                Self::Local { name, buffers: buffers.clone(), next: Some(next) }
            }
            Content::Remote(item) => {
                let reader = client.open(item.path()).await.about(&item)?;
                Self::Remote { name: item.to_string(), reader }
            }
        })
    }

    /// Empty once [`Pieces::has_ended`].
    async fn next(&mut self) -> Result<Bytes> {
        match self {
            Self::Local { name, buffers, next } => {
                let Some(reading) = next.take() else { return Ok(Bytes::new()) };
                let (piece, rest) = reading.await?.about(name)?;
                let pool = buffers.clone();
                *next =
                    rest.map(|file| spawn_blocking(move || read_piece(file, PACKET_BYTES, &pool)));
                Ok(piece)
            }
            Self::Remote { name, reader } => {
                Ok(reader.next_bytes().await.about(name)?.unwrap_or_default())
            }
        }
    }

    fn has_ended(&self) -> bool {
        match self {
            Self::Local { next, .. } => next.is_none(),
            Self::Remote { reader, .. } => reader.position() == reader.len(),
        }
    }
}

fn read_piece(mut file: File, length: usize, buffers: &Buffers) -> io::Result<Piece> {
    // A small file must not tie up a whole pooled buffer.
    if length < PACKET_BYTES {
        let mut piece = Vec::with_capacity(length);
        let count = (&mut file).take(length as u64).read_to_end(&mut piece)?;
        return Ok((piece.into(), (count == length).then_some(file)));
    }
    let mut buffer = buffers.take(length);
    let mut count = 0;
    while count < length {
        match file.read(&mut buffer[count..]) {
            Ok(0) => break,
            Ok(read) => count += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok((buffer.freeze().slice(..count), (count == length).then_some(file)))
}

impl Job {
    /// Makes a new file. One that fits in a piece takes the client's shortest path.
    pub async fn create(
        mut self,
        content: Content,
        target: &Place,
        options: CreateOptions,
    ) -> Result<()> {
        let is_small = content.length().is_some_and(|length| length < PACKET_BYTES as u64);
        let mut pieces = Pieces::open(content, &self.client, &self.buffers).await?;
        let first = if is_small { pieces.next().await? } else { Bytes::new() };
        self.progress.inc(first.len() as u64);
        if pieces.has_ended() {
            return self
                .client
                .write_file(&target.path, first, options)
                .await
                .map(drop)
                .about(target);
        }
        let mut writer = self.client.create(&target.path, options).await.about(target)?;
        let mut outcome = writer.write_bytes(first).await.about(target);
        if outcome.is_ok() {
            outcome = self.pour(pieces, &mut writer, target).await;
        }
        self.conclude(writer, outcome, target).await
    }

    /// Writes the contents one after another, and closes the file.
    pub async fn fill(
        mut self,
        mut writer: FileWriter,
        contents: Vec<Content>,
        target: &Place,
    ) -> Result<()> {
        let pour_all = async {
            for content in contents {
                let pieces = Pieces::open(content, &self.client, &self.buffers).await?;
                self.pour(pieces, &mut writer, target).await?;
            }
            Ok(())
        };
        let outcome = pour_all.await;
        self.conclude(writer, outcome, target).await
    }

    async fn pour(
        &mut self,
        mut pieces: Pieces,
        writer: &mut FileWriter,
        target: &Place,
    ) -> Result<()> {
        let pour = async {
            while !pieces.has_ended() {
                let piece = pieces.next().await?;
                self.progress.inc(piece.len() as u64);
                writer.write_bytes(piece).await.about(target)?;
            }
            Ok(())
        };
        self.hold.unless_interrupted(pour).await
    }

    async fn conclude(
        &mut self,
        writer: FileWriter,
        poured: Result<()>,
        target: &Place,
    ) -> Result<()> {
        if let Err(error) = poured {
            // Should this fail too, the file is given up when its lease runs out.
            let _ = writer.abort().await;
            return Err(error);
        }
        // Ctrl-C also ends the program that feeds stdin, and what looks like its end may be that.
        self.hold.unless_interrupted(async { writer.close().await.map(drop).about(target) }).await
    }
}
