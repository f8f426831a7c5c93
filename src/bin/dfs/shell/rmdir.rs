//! `dfs rmdir`.

use dfs_client::{ErrorKind, Result};

use super::Shell;
use super::wording::{About, refusal};
use crate::console::Console;

/// Remove empty directories
#[derive(clap::Args)]
pub struct Args {
    /// Say nothing of a directory that is not empty
    #[arg(long)]
    ignore_fail_on_non_empty: bool,
    #[arg(required = true, value_name = "DIR")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let remove = async |item: &super::Item| {
            if !item.status.is_directory() {
                return Err(refusal(ErrorKind::NotADirectory, item));
            }
            match shell.client.delete(item.path()).await {
                Err(error)
                    if error.kind() == ErrorKind::NotEmpty && self.ignore_fail_on_non_empty =>
                {
                    Ok(())
                }
                removed => removed.about(item),
            }
        };
        shell.each(&self.paths, remove).await
    }
}
