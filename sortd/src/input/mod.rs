//! The input layer that every job shares: which files, which task reads what, and their lines.

mod lines;
mod packing;
mod splits;

use std::collections::BTreeMap;

use dfs_proto::{Result, bail};

use crate::storage::Storage;
use crate::wire::PlacedFile;
pub(crate) use lines::{BYTE_ORDER_MARK, split_lines};
pub use lines::{Chunk, Lines, Origin};
pub use packing::decompressor;
pub(crate) use splits::{Cutting, Share, runs, share_out};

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
    // Two spellings of one local path are one file.
    let name = |placed: &PlacedFile| match placed.file.inode {
        None => Ok(storage.locate(&placed.file.location)?.to_string()),
        Some(_) => Ok(placed.file.location.clone()),
    };
    let named = files.into_iter().map(|placed| name(&placed).map(|name| (name, placed)));
    Ok(named.collect::<Result<BTreeMap<_, _>>>()?.into_values().collect())
}
