//! `dfs truncate`.

use dfs_client::Result;
use dfs_proto::bail;

use super::wording::About;
use super::{Item, Shell};
use crate::console::Console;

/// Shorten files
#[derive(clap::Args)]
pub struct Args {
    /// Accepted for Hadoop's sake; the command always waits until the file is closed
    #[arg(short = 'w')]
    _wait: bool,
    #[arg(value_parser = dfs::size::parse)]
    length: u64,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let length = self.length;
        let truncate = async |item: &Item| {
            item.require_file()?;
            if length > item.status.length && !item.status.open {
                console.blame_usage();
                bail!(
                    InvalidInput,
                    "`{item}': Cannot truncate to a larger file size. Current size: {}, truncate \
                     size: {length}.",
                    item.status.length
                );
            }
            shell.client.truncate(item.path(), length).await.about(item)?;
            console.line(format_args!("Truncated {item} to length: {length}"));
            Ok(())
        };
        shell.each(&self.paths, truncate).await
    }
}
