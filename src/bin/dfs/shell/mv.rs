//! `dfs mv`.

use dfs_client::{ErrorKind, Result};

use super::wording::{About, refusal};
use super::{Destination, Item, Route, Shell};
use crate::console::Console;

/// Move or rename, each source in one step. Nothing is ever overwritten
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    route: Route,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let Some((items, destination)) = self.route.resolve(&shell).await? else { return Ok(()) };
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
    let moved = shell.client.rename(item.path(), &target.path).await;
    if moved.is_err() {
        shell.client.stat(item.path()).await.about(item)?;
    }
    moved.about(target)
}
