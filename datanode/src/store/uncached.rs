//! Makes the next reading of a replica come from the disk, whose rot the page cache would hide.

use std::fs::File;

use dfs_proto::Result;
use rustix::fs::{Advice, fadvise};

use super::replica::{Content, Home, Replica};

impl Replica {
    /// Blocks on the disk.
    pub fn leave_page_cache(&self) -> Result<()> {
        let evict =
            |file: &File| fadvise(file, 0, None, Advice::DontNeed).map_err(std::io::Error::from);
        match (self.open()?, &self.home) {
            (Content::Files(files), _) => evict(&files.data).and(evict(&files.checksums))?,
            // The whole segment, because the kernel keeps a page that a range covers only in part.
            (_, Home::Journal(spot)) => evict(&File::open(&spot.segment.path)?)?,
            _ => {}
        }
        Ok(())
    }
}
