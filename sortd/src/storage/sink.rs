//! Writes an output file, durably.

use bytes::Bytes;
use dfs_client::{CreateOptions, FileWriter};
use dfs_proto::Result;

use super::{Location, Storage, local};

impl Storage {
    /// Makes a file in a folder that exists.
    pub fn create(&self, location: &Location, replication: Option<u32>) -> Result<Sink> {
        let backing = match location {
            Location::Local(path) => {
                SinkBacking::Local(local::Sink::create(path, self.syncs_files)?)
            }
            Location::Cluster(path) => {
                let options =
                    CreateOptions { overwrite: true, replication, ..CreateOptions::default() };
                SinkBacking::Cluster(Box::new(self.wait(self.client()?.create(path, options))?))
            }
        };
        Ok(Sink { storage: self.clone(), backing, sent_bytes: 0 })
    }
}

/// An output file being written.
pub(crate) struct Sink {
    storage: Storage,
    backing: SinkBacking,
    sent_bytes: u64,
}

enum SinkBacking {
    Local(local::Sink),
    Cluster(Box<FileWriter>),
}

impl Sink {
    /// The bytes are dropped once they are no longer needed, so that their buffer can be used again.
    pub fn send(&mut self, bytes: Bytes) -> Result<()> {
        self.storage.check_cancelled()?;
        self.sent_bytes += bytes.len() as u64;
        match &mut self.backing {
            SinkBacking::Local(sink) => sink.write(bytes),
            SinkBacking::Cluster(writer) => self.storage.wait(writer.write_bytes(bytes)),
        }
    }

    /// Returns the file's length, once it is durable.
    pub fn close(self) -> Result<u64> {
        match self.backing {
            SinkBacking::Local(sink) => sink.close()?,
            SinkBacking::Cluster(writer) => drop(self.storage.wait(writer.close())?),
        }
        Ok(self.sent_bytes)
    }
}

impl std::io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.send(Bytes::copy_from_slice(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
