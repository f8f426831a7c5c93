//! `dfs expunge`.

use dfs_client::{ErrorKind, Result};
use futures::TryStreamExt;

use super::Shell;
use crate::console::Console;

/// Empty the trash of what has expired
#[derive(clap::Args)]
pub struct Args {
    /// Empty it of everything, now
    #[arg(long)]
    immediate: bool,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let Shell { client, .. } = Shell::new(console)?;
        let trash = client.trash_directory().await?;
        if client.lookup(&trash).await?.is_none() {
            return Ok(());
        }
        let expiry_ms = dfs_proto::now_ms().saturating_sub(client.defaults().await?.trash_ms);
        let mut entries = client.list(&trash);
        while let Some(entry) = entries.try_next().await? {
            let closed_ms = entry.path.name().and_then(dfs_namenode::trash_checkpoint_time_ms);
            if self.immediate || closed_ms.is_some_and(|closed_ms| closed_ms <= expiry_ms) {
                match client.delete_all(&entry.path).await {
                    // The namenode empties the trash too.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    deleted => deleted?,
                }
            }
        }
        Ok(())
    }
}
