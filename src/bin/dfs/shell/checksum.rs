//! `dfs checksum`.

use dfs_client::Result;
use futures::{StreamExt, stream};

use super::wording::About;
use super::{Item, Shell};
use crate::console::Console;

const FILES_AT_ONCE: usize = 8;

/// Print each file's checksum, as HDFS gives it for the same bytes and block size
#[derive(clap::Args)]
pub struct Args {
    /// Print the block size too
    #[arg(short)]
    verbose: bool,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let describe = async |item: Result<Item>| {
            let item = item?;
            item.require_file()?;
            let sum = shell.client.checksum(item.path()).await.about(&item)?;
            let line = format!("{item}\t{}\t{}", sum.algorithm, sum.hex());
            let block_size = item.status.block_size;
            Ok(if self.verbose { format!("{line}\tBlockSize={block_size}") } else { line })
        };
        let items = shell.items_in_turn(&self.paths).await?;
        let mut lines = stream::iter(items).map(describe).buffered(FILES_AT_ONCE);
        while let Some(line) = lines.next().await.filter(|_| console.is_open()) {
            console.tolerate(line)?.into_iter().for_each(|line| console.line(line));
        }
        Ok(())
    }
}
