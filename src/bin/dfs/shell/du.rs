//! `dfs du`.

use dfs_client::Result;
use futures::{StreamExt, stream};

use super::wording::About;
use super::{Item, Shell, format};
use crate::console::Console;

const SUMS_AT_ONCE: usize = 8;
const HEADER: [&str; 3] = ["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"];

/// Show the size of each entry of a directory, without and with its replicas
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// One line for each path, not for each of its entries
    #[arg(short)]
    summary: bool,
    /// Print sizes like 1.5 K
    #[arg(short)]
    human: bool,
    /// Print a header
    #[arg(short)]
    verbose: bool,
    /// Accepted for Hadoop's sake; there are no snapshots to leave out
    #[arg(short = 'x')]
    _without_snapshots: bool,
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let mut rows = Vec::from_iter(self.verbose.then(|| HEADER.map(String::from)));
        let measured = stream::iter(shell.items(&self.paths).await?).flat_map(|item| {
            match item.status.is_directory() && !self.summary {
                true => shell.children(&item.place),
                false => stream::iter([Ok(item)]).boxed(),
            }
        });
        let measure = async |item: Result<Item>| self.row(&shell, item?).await;
        let mut measured = measured.map(measure).buffered(SUMS_AT_ONCE);
        while let Some(row) = measured.next().await {
            rows.extend(console.tolerate(row)?);
        }
        console.table(&rows);
        Ok(())
    }

    async fn row(&self, shell: &Shell<'_>, item: Item) -> Result<[String; 3]> {
        let status = &item.status;
        let (bytes, with_replicas) = if status.is_directory() {
            let summary = shell.client.summarize(item.path()).await.about(&item)?;
            (summary.bytes, summary.bytes_with_replicas)
        } else {
            (status.length, status.length * u64::from(status.layout.replicas()))
        };
        let size = |bytes| format::size(bytes, self.human);
        Ok([size(bytes), size(with_replicas), item.to_string()])
    }
}
