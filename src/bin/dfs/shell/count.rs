//! `dfs count`.

use dfs_client::{Result, Summary};

use super::wording::About;
use super::{Item, Shell, format};
use crate::console::Console;

const QUOTA_HEADER: [&str; 4] = ["QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA"];
const COUNT_HEADER: [&str; 3] = ["DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"];

/// Count the directories, files and bytes at and beneath each path
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// First show the quotas of names and of space, and what is left of each
    #[arg(short)]
    quotas: bool,
    /// Show only the quotas
    #[arg(short)]
    usage_only: bool,
    /// Print numbers like 1.5 K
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
        if self.verbose {
            let (quotas, counts) = (QUOTA_HEADER.map(String::from), COUNT_HEADER.map(String::from));
            console.line(self.columns(quotas, counts) + "PATHNAME");
        }
        let count = async |item: &Item| {
            let summary = shell.client.summarize(item.path()).await.about(item)?;
            let counts = [summary.directories, summary.files, summary.bytes];
            let counts = counts.map(|count| format::size(count, self.human));
            console
                .line(format_args!("{}{item}", self.columns(self.quota_cells(&summary), counts)));
            Ok(())
        };
        shell.each(&self.paths, count).await
    }

    fn quota_cells(&self, summary: &Summary) -> [String; 4] {
        let cells = |quota: Option<u64>, used: u64| {
            let Some(quota) = quota else { return ["none".into(), "inf".into()] };
            let sign = if used > quota { "-" } else { "" };
            let left = format::size(quota.abs_diff(used), self.human);
            [format::size(quota, self.human), format!("{sign}{left}")]
        };
        let [names, names_left] = cells(summary.name_quota, summary.directories + summary.files);
        let [space, space_left] =
            cells(summary.space_quota, summary.bytes_with_replicas + summary.reserved_bytes);
        [names, names_left, space, space_left]
    }

    fn columns(&self, quotas: [String; 4], [directories, files, bytes]: [String; 3]) -> String {
        let [names, names_left, space, space_left] = quotas;
        let quotas = format!("{names:>12} {names_left:>15} {space:>15} {space_left:>15} ");
        let counts = format!("{directories:>12} {files:>12} {bytes:>18} ");
        match (self.quotas, self.usage_only) {
            (true, _) => quotas + &counts,
            (false, true) => quotas,
            (false, false) => counts,
        }
    }
}
