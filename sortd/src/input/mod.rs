//! The input layer that every job shares: which files, which task reads what, and their lines.

mod lines;
mod packing;
mod splits;

use dfs_proto::{Result, bail};

use crate::storage::Storage;
use crate::wire::PlacedFile;
pub(crate) use lines::split_lines;
pub use lines::{Chunk, Lines, Origin};
pub use packing::decompressor;
pub(crate) use splits::{Share, share_out};

/// The files of all the inputs, each once, in name order.
pub(crate) fn find_files(storage: &Storage, inputs: &[String]) -> Result<Vec<PlacedFile>> {
    let mut files = Vec::new();
    for input in inputs {
        match storage.find(input)? {
            Some(found) => files.extend(found),
            None if dfs_client::glob::is_pattern(input) => {
                bail!(NotFound, "Input pattern {input} matches 0 files")
            }
            None => bail!(NotFound, "Input path does not exist: {input}"),
        }
    }
    files.sort_by(|a, b| a.file.location.cmp(&b.file.location));
    files.dedup_by(|a, b| a.file.location == b.file.location);
    Ok(files)
}
