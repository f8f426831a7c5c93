//! The quota commands of `hdfs dfsadmin`.

use dfs_client::{ErrorKind, Limit};
use dfs_proto::{Result, error};

use crate::console::Console;
use crate::shell::Shell;

/// Where `hdfs dfs` exits with 1, `hdfs dfsadmin` exits with this.
const FAILED: i32 = 255;

#[derive(clap::Subcommand)]
#[command(rename_all = "camelCase")]
pub enum Action {
    /// Limit the number of files and directories in each tree, its top included
    SetQuota {
        #[arg(value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
        names: u64,
        #[command(flatten)]
        directories: Directories,
    },
    /// Remove the limit on names
    ClrQuota(Directories),
    /// Limit the bytes in each tree, counting every replica
    SetSpaceQuota {
        #[arg(value_name = "SIZE", value_parser = dfs::size::parse)]
        bytes: u64,
        #[command(flatten)]
        directories: Directories,
    },
    /// Remove the limit on bytes
    ClrSpaceQuota(Directories),
}

#[derive(clap::Args)]
pub struct Directories {
    #[arg(required = true, value_name = "DIR")]
    paths: Vec<String>,
}

impl Action {
    pub async fn run(self, console: &Console) -> Result<()> {
        use Limit::{AtMost, Clear, Keep};
        let (name, names, bytes, directories) = match self {
            Self::SetQuota { names, directories } => ("setQuota", AtMost(names), Keep, directories),
            Self::ClrQuota(directories) => ("clrQuota", Clear, Keep, directories),
            Self::SetSpaceQuota { bytes, directories } => {
                ("setSpaceQuota", Keep, AtMost(bytes), directories)
            }
            Self::ClrSpaceQuota(directories) => ("clrSpaceQuota", Keep, Clear, directories),
        };
        console.fail_as(name, FAILED);
        let shell = Shell::new(console)?;
        for text in &directories.paths {
            let items = shell.expand(text).await.map_err(|error| match error.kind() {
                ErrorKind::NotFound => error!(NotFound, "Directory does not exist: {text}"),
                _ => error,
            });
            for item in console.tolerate(items)?.into_iter().flatten() {
                console.tolerate(match item.status.is_directory() {
                    true => shell.client.set_quota(item.path(), names, bytes).await,
                    false => Err(error!(NotADirectory, "`{item}': Is not a directory")),
                })?;
            }
        }
        Ok(())
    }
}
