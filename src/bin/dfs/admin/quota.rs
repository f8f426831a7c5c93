//! The quota commands of `hdfs dfsadmin`.

use dfs_client::{ErrorKind, Limit};
use dfs_proto::Result;

use crate::console::Console;
use crate::shell::wording::{About, refusal};
use crate::shell::{Item, Shell};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Limit the number of files and directories in each tree, its top included
    #[command(name = "setQuota")]
    LimitNames {
        #[arg(value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
        names: u64,
        #[command(flatten)]
        directories: Directories,
    },
    /// Remove the limit on names
    #[command(name = "clrQuota")]
    FreeNames(Directories),
    /// Limit the bytes in each tree, counting every replica
    #[command(name = "setSpaceQuota")]
    LimitSpace {
        #[arg(value_name = "SIZE", value_parser = dfs::size::parse)]
        bytes: u64,
        #[command(flatten)]
        directories: Directories,
    },
    /// Remove the limit on bytes
    #[command(name = "clrSpaceQuota")]
    FreeSpace(Directories),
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
            Self::LimitNames { names, directories } => {
                ("setQuota", AtMost(names), Keep, directories)
            }
            Self::FreeNames(directories) => ("clrQuota", Clear, Keep, directories),
            Self::LimitSpace { bytes, directories } => {
                ("setSpaceQuota", Keep, AtMost(bytes), directories)
            }
            Self::FreeSpace(directories) => ("clrSpaceQuota", Keep, Clear, directories),
        };
        console.rename(name);
        // `hdfs dfsadmin` has one exit code for every failure.
        console.blame_usage();
        let shell = Shell::new(console)?;
        let set = async |item: &Item| match item.status.is_directory() {
            true => shell.client.set_quota(item.path(), names, bytes).await.about(item),
            false => Err(refusal(ErrorKind::NotADirectory, item)),
        };
        shell.each(&directories.paths, set).await
    }
}
