//! `dfs admin`: looking after a cluster.

mod backup;
mod quota;
pub mod report;

use dfs_proto::Result;

use crate::console::Console;

/// Report on the cluster, set quotas, or back up and restore its metadata
#[derive(clap::Args)]
#[command(alias = "dfsadmin")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Report(report::Args),
    #[command(flatten)]
    Quota(quota::Action),
    Backup(backup::Backup),
    Restore(backup::Restore),
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        match self.action {
            Action::Report(args) => args.run(console).await,
            Action::Quota(action) => action.run(console).await,
            Action::Backup(args) => args.run(console).await,
            Action::Restore(args) => args.run(console).await,
        }
    }
}
