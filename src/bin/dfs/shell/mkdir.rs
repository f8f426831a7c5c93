//! `dfs mkdir`.

use dfs_client::{ErrorKind, Result};

use super::Shell;
use super::wording::{About, refusal};
use crate::console::Console;

/// Make directories
#[derive(clap::Args)]
pub struct Args {
    /// Make missing parents, and accept a directory that exists
    #[arg(short)]
    parents: bool,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        for text in &self.paths {
            console.tolerate(self.make(&shell, text).await)?;
        }
        Ok(())
    }

    async fn make(&self, shell: &Shell<'_>, text: &str) -> Result<()> {
        let place = shell.new_place(text).await?;
        if self.parents {
            return match shell.client.mkdir_all(&place.path).await {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    Err(refusal(ErrorKind::NotADirectory, place))
                }
                made => made.about(place),
            };
        }
        match (shell.client.mkdir(&place.path).await, place.path.parent()) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
                Err(error).about(parent)
            }
            (made, _) => made.about(place),
        }
    }
}
