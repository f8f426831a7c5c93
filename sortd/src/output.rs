//! Writes one file of a job's output, through buffers that are used again and again.

use std::collections::VecDeque;
use std::io::Write;

use bytes::{Bytes, BytesMut};
use dfs_proto::Result;

use crate::Task;
use crate::storage::Sink;
use crate::wire::Compression;

const SEND_BYTES: usize = 512 << 10;

impl Compression {
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
    }
}

/// The way from a part's bytes to its file.
enum Outlet {
    Plain(Sink),
    Gzip(flate2::write::GzEncoder<Sink>),
    Zstd(zstd::Encoder<'static, Sink>),
}

impl Outlet {
    fn new(sink: Sink, compression: Option<Compression>) -> Result<Self> {
        Ok(match compression {
            None => Self::Plain(sink),
            Some(Compression::Gzip) => {
                Self::Gzip(flate2::write::GzEncoder::new(sink, Default::default()))
            }
            Some(Compression::Zstd) => {
                let mut encoder = zstd::Encoder::new(sink, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Self::Zstd(encoder)
            }
        })
    }

    fn send(&mut self, bytes: Bytes) -> Result<()> {
        match self {
            Self::Plain(sink) => sink.send(bytes),
            Self::Gzip(encoder) => Ok(encoder.write_all(&bytes)?),
            Self::Zstd(encoder) => Ok(encoder.write_all(&bytes)?),
        }
    }

    fn close(self) -> Result<u64> {
        match self {
            Self::Plain(sink) => sink.close(),
            Self::Gzip(encoder) => encoder.finish()?.close(),
            Self::Zstd(encoder) => encoder.finish()?.close(),
        }
    }
}

/// A file of the output. It counts only if it is closed and its attempt wins.
pub struct Part<'a> {
    task: &'a Task,
    name: String,
    outlet: Outlet,
    buffer: BytesMut,
    filled: usize,
    sent: VecDeque<Bytes>,
}

impl<'a> Part<'a> {
    /// The most that [`Part::room`] gives at once.
    pub const ROOM_BYTES: usize = 32 << 10;

    pub(crate) fn new(
        task: &'a Task,
        name: String,
        sink: Sink,
        compression: Option<Compression>,
    ) -> Result<Self> {
        let buffer = BytesMut::zeroed(SEND_BYTES + Self::ROOM_BYTES);
        Ok(Self {
            task,
            name,
            outlet: Outlet::new(sink, compression)?,
            buffer,
            filled: 0,
            sent: VecDeque::new(),
        })
    }

    /// Space to print into directly; say how much was used with [`Part::advance`].
    #[inline]
    pub fn room(&mut self) -> &mut [u8] {
        &mut self.buffer[self.filled..self.filled + Self::ROOM_BYTES]
    }

    #[inline]
    pub fn advance(&mut self, bytes: usize) -> Result<()> {
        self.filled += bytes;
        if self.filled >= SEND_BYTES { self.send(SEND_BYTES) } else { Ok(()) }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        bytes.chunks(Self::ROOM_BYTES).try_for_each(|piece| {
            self.room()[..piece.len()].copy_from_slice(piece);
            self.advance(piece.len())
        })
    }

    #[inline]
    pub fn write_line(&mut self, line: &[u8]) -> Result<()> {
        if line.len() >= Self::ROOM_BYTES {
            self.write(line)?;
            return self.write(b"\n");
        }
        let room = self.room();
        room[..line.len()].copy_from_slice(line);
        room[line.len()] = b'\n';
        self.advance(line.len() + 1)
    }

    fn send(&mut self, bytes: usize) -> Result<()> {
        let full = std::mem::take(&mut self.buffer).freeze();
        self.outlet.send(full.slice(..bytes))?;
        let rest = bytes..self.filled;
        self.filled = rest.len();
        self.buffer = match full.try_into_mut() {
            Ok(mut same) => {
                same.copy_within(rest, 0);
                same
            }
            Err(full) => {
                // The one that was freed last is the likeliest to be in the cache still.
                let free = self
                    .sent
                    .iter()
                    .rposition(Bytes::is_unique)
                    .and_then(|at| self.sent.remove(at));
                let mut next = free.map_or_else(|| BytesMut::zeroed(full.len()), BytesMut::from);
                next[..rest.len()].copy_from_slice(&full[rest]);
                self.sent.push_back(full);
                next
            }
        };
        Ok(())
    }

    /// Makes the file durable.
    pub fn close(mut self) -> Result<()> {
        if self.filled > 0 {
            self.outlet.send(self.buffer.freeze().slice(..self.filled))?;
        }
        self.task.count("output_bytes", self.outlet.close()?);
        self.task.add_file(self.name);
        Ok(())
    }
}
