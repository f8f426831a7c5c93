//! `dfs rm`.

use dfs_client::{ErrorKind, Result};
use dfs_proto::{bail, error};

use super::wording::About;
use super::{Item, Shell};
use crate::console::Console;

/// `-safely` asks before deleting more files than this.
const SAFE_FILES: u64 = 100;

/// Move files to the trash, or delete them
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// Say nothing of a path that does not exist
    #[arg(short)]
    force: bool,
    /// Remove directories and all that they hold
    #[arg(short, visible_short_alias = 'R')]
    recursive: bool,
    /// Delete at once, for good
    #[arg(long = "skipTrash")]
    skip_trash: bool,
    /// Ask before deleting over 100 files for good
    #[arg(long)]
    safely: bool,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        for text in &self.paths {
            let items = console.tolerate(self.excuse(shell.expand(text).await))?;
            for item in items.into_iter().flatten() {
                console.tolerate(self.excuse(self.remove(&shell, &item).await))?;
            }
        }
        Ok(())
    }

    fn excuse<T: Default>(&self, outcome: Result<T>) -> Result<T> {
        match outcome {
            Err(error) if self.force && error.kind() == ErrorKind::NotFound => Ok(T::default()),
            outcome => outcome,
        }
    }

    async fn remove(&self, shell: &Shell<'_>, item: &Item) -> Result<()> {
        let Shell { client, console } = shell;
        if !self.recursive {
            item.require_file()?;
        }
        if item.path().is_root() {
            bail!(InvalidInput, "`{item}': The root cannot be removed");
        }
        if !self.skip_trash {
            let moved = match client.move_to_trash(item.path()).await {
                Err(cause)
                    if matches!(cause.kind(), ErrorKind::InvalidInput | ErrorKind::InvalidPath) =>
                {
                    Err(error!(InvalidInput, "{cause}; use -skipTrash to delete it for good"))
                }
                moved => moved,
            };
            if let Some(place) = moved.about(item)? {
                console.note(format_args!("Moved: '{}' to trash at: {place}", item.path()));
                return Ok(());
            }
        }
        if self.safely && !is_confirmed(shell, item).await? {
            bail!(InvalidInput, "`{item}': Delete aborted at user request");
        }
        match item.status.is_directory() {
            true => client.delete_all(item.path()).await.about(item)?,
            false => client.delete(item.path()).await.about(item)?,
        }
        console.line(format_args!("Deleted {item}"));
        Ok(())
    }
}

async fn is_confirmed(shell: &Shell<'_>, item: &Item) -> Result<bool> {
    let files = shell.client.summarize(item.path()).await.about(item)?.files;
    if files <= SAFE_FILES {
        return Ok(true);
    }
    shell.console.note(format_args!("Proceed deleting {files} files? (Y or N)"));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
