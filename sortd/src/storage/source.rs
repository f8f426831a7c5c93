//! Reads an input file, and counts how much of it came from this node.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use dfs_client::{FileReader, ReadCounts};
use dfs_proto::{Context, Result, error};

use super::Storage;
use crate::wire::InputFile;

impl Storage {
    pub fn open(&self, file: &InputFile) -> Result<Source> {
        let backing = match (self.local_part(&file.location)?, file.inode) {
            (Some(path), _) => self.spools.open(path).map(SourceBacking::Local),
            (None, Some(inode)) => self
                .wait(self.client()?.open_inode(inode))
                .map(|it| SourceBacking::Cluster(Box::new(it))),
            (None, None) => Err(error!(Internal, "its inode is not known")),
        };
        Ok(Source {
            storage: self.clone(),
            file: file.clone(),
            backing: backing.context(|| &file.location)?,
            counted: Cell::default(),
            counts: Cell::default(),
        })
    }
}

/// An open input file.
pub(crate) struct Source {
    storage: Storage,
    pub file: InputFile,
    backing: SourceBacking,
    /// The offsets whose bytes are the task's own input.
    counted: Cell<[u64; 2]>,
    counts: Cell<ReadCounts>,
}

enum SourceBacking {
    Local(File),
    Cluster(Box<FileReader>),
}

impl Source {
    /// From now on, counts each byte of this range when it is first read.
    pub fn count_reads(&self, start: u64, end: u64) {
        self.counted.set([start, end]);
        self.counts.take();
    }

    pub fn counts(&self) -> ReadCounts {
        self.counts.get()
    }

    pub fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let near_bytes = self.fetch(offset, buffer)?;
        let ([start, end], ReadCounts { total, near }) = (self.counted.get(), self.counts.get());
        let bytes = end.min(offset + buffer.len() as u64).saturating_sub(start.max(offset));
        self.counted.set([start + bytes, end]);
        self.counts.set(ReadCounts { total: total + bytes, near: near + near_bytes.min(bytes) });
        Ok(())
    }

    /// Returns how many of the bytes came from this node.
    fn fetch(&self, offset: u64, buffer: &mut [u8]) -> Result<u64> {
        self.storage.check_cancelled()?;
        let location = &self.file.location;
        let shrunk = || error!(InvalidInput, "{location} was cut short while the job read it");
        match &self.backing {
            SourceBacking::Local(file) => match file.read_exact_at(buffer, offset) {
                Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Err(shrunk()),
                outcome => outcome.map(|()| buffer.len() as u64).context(|| location),
            },
            SourceBacking::Cluster(reader) => {
                let near_before = reader.bytes_read().near;
                if self.storage.wait(reader.read_at(offset, buffer))? < buffer.len() {
                    return Err(shrunk());
                }
                Ok((reader.bytes_read().near - near_before).min(buffer.len() as u64))
            }
        }
    }
}
