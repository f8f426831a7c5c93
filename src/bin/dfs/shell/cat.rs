//! `dfs cat`.

use dfs_client::{FileReader, Result};
use futures::{StreamExt, stream};

use super::wording::About;
use super::{Item, Shell};
use crate::console::Console;
use crate::transfer::widen_pipe;

/// Small files are opened, and their first piece read, this far ahead of their turn.
const FILES_AHEAD: usize = 8;

/// Print files
#[derive(clap::Args)]
pub struct Args {
    /// Accepted for Hadoop's sake; checksums are always verified
    #[arg(long = "ignoreCrc")]
    _ignore_crc: bool,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        widen_pipe(std::io::stdout());
        let open = async |item: Result<Item>| {
            let item = item?;
            let mut reader = shell.open(&item).await?;
            let is_small = reader.len() <= dfs_client::transfer::PACKET_BYTES as u64;
            let first = if is_small { reader.next_bytes().await.about(&item)? } else { None };
            Ok((item, first, reader))
        };
        let items = shell.items_in_turn(&self.paths).await?;
        let mut opened = stream::iter(items).map(open).buffered(FILES_AHEAD);
        while let Some(file) = opened.next().await.filter(|_| console.is_open()) {
            if let Some((item, first, mut reader)) = console.tolerate(file)? {
                console.bytes(&first.unwrap_or_default());
                console.tolerate(print(&mut reader, console).await.about(item))?;
            }
        }
        Ok(())
    }
}

/// The write blocks only the main thread; the reader's own task goes on fetching meanwhile.
pub async fn print(reader: &mut FileReader, console: &Console) -> Result<()> {
    while console.is_open()
        && let Some(piece) = reader.next_bytes().await?
    {
        console.bytes(&piece);
    }
    Ok(())
}
