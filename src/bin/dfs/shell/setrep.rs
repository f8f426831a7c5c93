//! `dfs setrep`.

use std::time::{Duration, Instant};

use dfs_client::{Attributes, Result};
use dfs_proto::bail;

use super::wording::About;
use super::{Item, Shell, Walk};
use crate::console::Console;
use crate::values;

/// `-w` gives up when no replica has been made or removed for this long.
const STALL_PATIENCE: Duration = Duration::from_secs(600);
const PAUSE: Duration = Duration::from_millis(100);

/// Change the number of replicas of files, and of all files under directories
#[derive(clap::Args)]
pub struct Args {
    /// Accepted for Hadoop's sake; directories are always entered
    #[arg(short = 'R')]
    _recursive: bool,
    /// Wait until every block has exactly that many
    #[arg(short)]
    wait: bool,
    #[arg(value_name = "N", value_parser = values::replication)]
    replicas: u32,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let replicas = self.replicas;
        if self.wait {
            let live = shell.client.report().await?.datanodes.iter().filter(|it| it.live).count();
            if replicas as usize > live {
                bail!(
                    InvalidInput,
                    "{replicas} replicas need as many datanodes, and {live} are live; leave out -w \
                     to set the number anyway"
                );
            }
        }
        let roots = shell.items(&self.paths).await?;
        for root in &roots {
            let mut walk = Walk::new(root.clone());
            while let Some((item, _)) = walk.next(&shell).await? {
                if item.status.is_directory() {
                    walk.enter(&shell, &item);
                    continue;
                }
                let change = Attributes { replication: Some(replicas), ..Default::default() };
                let changed = shell.client.set_attributes(item.path(), change).await.about(&item);
                if console.tolerate(changed)?.is_some() {
                    console.line(format_args!("Replication {replicas} set: {item}"));
                }
            }
        }
        for root in roots.iter().filter(|_| self.wait) {
            console.bytes(format!("Waiting for {root} ...").as_bytes());
            console.flush();
            let settled = wait_for(&shell, root).await;
            console.line(if settled.is_ok() { " done" } else { "" });
            console.tolerate(settled)?;
        }
        Ok(())
    }
}

async fn wait_for(shell: &Shell<'_>, item: &Item) -> Result<()> {
    let (mut live_replicas, mut last_change) = (0, Instant::now());
    loop {
        let asked = Instant::now();
        let totals = shell.client.check(item.path(), drop).await.about(item)?;
        if totals.missing_blocks > 0 {
            bail!(
                Corrupt,
                "`{item}': {} blocks are missing; see `dfs fsck`",
                totals.missing_blocks
            );
        }
        if totals.under_replicated_blocks + totals.over_replicated_blocks == 0 {
            return Ok(());
        }
        if totals.live_replicas != live_replicas {
            (live_replicas, last_change) = (totals.live_replicas, Instant::now());
        } else if last_change.elapsed() > STALL_PATIENCE {
            bail!(Busy, "`{item}': Its replication has stalled; see `dfs fsck`");
        }
        // Checking a large tree is costly, so it gets a fifth of the time at most.
        tokio::time::sleep(PAUSE.max(asked.elapsed() * 4)).await;
    }
}
