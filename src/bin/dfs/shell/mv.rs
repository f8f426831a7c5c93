//! `dfs mv`.

use dfs_client::{ErrorKind, Result};
use dfs_proto::bail;

use super::wording::{About, refusal};
use super::{Destination, Item, Shell};
use crate::console::Console;

/// Move or rename, each source in one step. Nothing is ever overwritten
#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<String>,
    #[arg(value_name = "DST")]
    destination: String,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let items = shell.items(&self.sources).await?;
        if items.is_empty() {
            return Ok(());
        }
        let count = items.len().max(self.sources.len());
        let destination = shell.destination(&self.destination, count).await?;
        for item in &items {
            console.tolerate(move_to(&shell, item, &destination).await)?;
        }
        Ok(())
    }
}

async fn move_to(shell: &Shell<'_>, item: &Item, destination: &Destination) -> Result<()> {
    let target = destination.for_item(item)?;
    if target.path == *item.path() {
        return Err(refusal(ErrorKind::AlreadyExists, target));
    }
    if target.path.starts_with(item.path()) {
        bail!(InvalidInput, "`{item}' to `{target}': is a subdirectory of itself");
    }
    let moved = shell.client.rename(item.path(), &target.path).await;
    if moved.is_err() {
        shell.client.stat(item.path()).await.about(item)?;
    }
    moved.about(target)
}
