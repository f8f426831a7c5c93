//! `dfs admin backup` and `restore`: the cluster's metadata as one file.

use std::path::PathBuf;

use dfs_client::{Client, Home};
use dfs_proto::{Context, ErrorKind, Result, bail, durable};

use crate::console::Console;
use crate::roles::{home, namenode};
use crate::transfer::Draft;

/// Save the metadata of the running cluster: names and blocks, but no file content
#[derive(clap::Args)]
pub struct Backup {
    /// Replace FILE if it exists
    #[arg(short)]
    force: bool,
    file: PathBuf,
}

impl Backup {
    pub async fn run(self, console: &Console) -> Result<()> {
        let client = Client::from_env()?;
        let name = self.file.display();
        let mut hold = console.interrupt.hold()?;
        let draft = Draft::create(&self.file, self.force, 0o600)?;
        let mut file = tokio::fs::File::from_std(draft.file()?);
        let length = hold.unless_interrupted(client.backup(&mut file)).await?;
        file.sync_all().await.context(|| &name)?;
        draft.publish()?;
        durable::sync_parent(&self.file)?;
        console.line(format_args!("Saved {length} bytes of metadata to {name}"));
        Ok(())
    }
}

/// Take the stopped cluster's metadata back to a backup
#[derive(clap::Args)]
pub struct Restore {
    /// The namenode's folder [default: DFS_HOME/namenode]
    #[arg(long)]
    dir: Option<PathBuf>,
    file: PathBuf,
}

impl Restore {
    pub async fn run(self, console: &Console) -> Result<()> {
        self.file.metadata().context(|| self.file.display())?;
        let dir = match self.dir {
            Some(dir) => dir,
            None => {
                let home = Home::from_env()?;
                home::make_private(&home)?;
                namenode::default_dir(&home)
            }
        };
        match dfs_namenode::restore(&self.file, &dir) {
            Err(error) if error.kind() == ErrorKind::Busy => {
                bail!(Busy, "the namenode is running; stop it first with `dfs cluster stop`")
            }
            restored => restored?,
        }
        let name = self.file.display();
        console.line(format_args!("Restored {name}; start the cluster with `dfs cluster start`"));
        Ok(())
    }
}
