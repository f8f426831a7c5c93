//! TeraGen, TeraSort and TeraValidate, with the very bytes of Hadoop's.

mod generate;
mod sort;
mod validate;

use dfs_proto::{Result, bail};

use crate::Planner;
pub use generate::TeraGen;
pub use sort::TeraSort;
pub use validate::TeraValidate;

const ROW_BYTES: usize = 100;
const KEY_BYTES: usize = 10;

fn check_lengths(planner: &Planner) -> Result<()> {
    match planner.splits().find(|split| split.file.length % ROW_BYTES as u64 != 0) {
        Some(split) => bail!(
            InvalidInput,
            "{} is not whole rows of {ROW_BYTES} bytes; make the input with teragen, and leave it uncompressed",
            split.file.location
        ),
        None => Ok(()),
    }
}
