//! `dfs df`.

use dfs_client::Result;
use dfs_proto::wire::Storage;

use super::{Shell, format, url};
use crate::console::Console;

const HEADER: [&str; 5] = ["Filesystem", "Size", "Used", "Available", "Use%"];

/// Show the capacity of the live datanodes, and how much of it is used and free
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// Print sizes like 1.5 K
    #[arg(short)]
    human: bool,
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
    #[arg(value_name = "PATH", default_value = "/")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let items = shell.items(&self.paths).await?;
        if items.is_empty() {
            return Ok(());
        }
        let report = shell.client.report().await?;
        let total = |bytes: fn(&Storage) -> u64| -> u64 {
            report.datanodes.iter().filter(|node| node.live).map(|node| bytes(&node.storage)).sum()
        };
        let (capacity, used) = (total(|it| it.capacity_bytes), total(|it| it.used_bytes));
        let size = |bytes| format::size(bytes, self.human);
        let row = [
            url::of_cluster(&shell.client),
            size(capacity),
            size(used),
            size(total(|it| it.free_bytes)),
            format!("{:.0}%", 100.0 * used as f64 / capacity.max(1) as f64),
        ];
        let line = |cells: [&str; 5]| {
            let width = |column: usize| row[column].len().max(HEADER[column].len());
            let numbers = (1..cells.len()).map(|at| format!("  {:>1$}", cells[at], width(at)));
            console.line(format_args!("{:2$}{}", cells[0], numbers.collect::<String>(), width(0)));
        };
        line(HEADER);
        items.iter().for_each(|_| line(row.each_ref().map(String::as_str)));
        Ok(())
    }
}
