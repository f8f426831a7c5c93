//! `dfs appendToFile`.

use std::path::PathBuf;

use dfs_client::{ErrorKind, Result};

use super::Shell;
use super::wording::{About, refusal};
use crate::console::Console;
use crate::transfer::{Content, Job, LocalFile, local_sources};

/// Add local files to the end of a file, which is made if it is missing
#[derive(clap::Args)]
pub struct Args {
    /// Start a new block, even if the last has room
    #[arg(short)]
    new_block: bool,
    /// Local files, or - for stdin
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<PathBuf>,
    #[arg(value_name = "DST")]
    destination: String,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        // An append cannot be undone, so every source is checked before it begins.
        let mut sources = Vec::new();
        for path in &self.sources {
            sources.extend(local_sources(path).await?);
        }
        sources.iter().try_for_each(LocalFile::require_readable)?;
        let destination = shell.destination(&self.destination, 1).await?;
        let target = destination.place;
        if destination.is_directory {
            return Err(refusal(ErrorKind::IsADirectory, target));
        }
        if !sources.iter().any(LocalFile::is_terminal) {
            console.show_progress();
        }

        let job = Job::new(&shell, Default::default())?;
        let reopened = match self.new_block {
            true => shell.client.append_in_new_block(&target.path).await,
            false => shell.client.append(&target.path).await,
        };
        let writer = match reopened {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                shell.client.create(&target.path, shell.create_options()).await
            }
            writer => writer,
        };
        let contents = sources.into_iter().map(Content::Local).collect();
        job.fill(writer.about(&target)?, contents, &target).await
    }
}
