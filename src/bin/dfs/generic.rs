//! Hadoop's generic options, which come before the command.

use dfs_client::{Client, CreateOptions};
use dfs_proto::{Result, bail, error};

use crate::console::Console;
use crate::shell::url;
use crate::values;

// A doc comment here would replace the program's own in its help.
#[derive(clap::Args)]
pub struct Generic {
    /// dfs.replication=N or dfs.blocksize=SIZE, for the files that the command makes
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = Setting::parse)]
    settings: Vec<Setting>,
    /// Fail unless this hdfs:// URL is the cluster's
    #[arg(long, value_name = "URL", global = true, hide_short_help = true)]
    fs: Option<String>,
}

#[derive(Clone)]
enum Setting {
    Replication(u32),
    BlockSize(u64),
    FileSystem(String),
    Other(String),
}

impl Setting {
    fn parse(text: &str) -> Result<Self> {
        let (name, value) =
            text.split_once('=').ok_or_else(|| error!(InvalidInput, "write NAME=VALUE"))?;
        Ok(match name {
            "dfs.replication" => Self::Replication(values::replication(value)?),
            "dfs.blocksize" | "dfs.block.size" => Self::BlockSize(values::block_size(value)?),
            "fs.defaultFS" | "fs.default.name" => Self::FileSystem(value.into()),
            _ => Self::Other(name.into()),
        })
    }
}

impl Generic {
    /// How the command is to make new files.
    pub fn create_options(&self) -> CreateOptions {
        let mut options = CreateOptions { atomic: true, ..Default::default() };
        for setting in &self.settings {
            match *setting {
                Setting::Replication(replicas) => options.replication = Some(replicas),
                Setting::BlockSize(bytes) => options.block_size = Some(bytes),
                Setting::FileSystem(_) | Setting::Other(_) => {}
            }
        }
        options
    }

    /// Refuses a command that was meant for another file system, and names what has no effect.
    pub fn check(&self, console: &Console) -> Result<()> {
        for setting in &self.settings {
            match setting {
                Setting::FileSystem(url) => require_own(url)?,
                Setting::Other(name) => console.note(format_args!("dfs: -D {name} has no effect")),
                Setting::Replication(_) | Setting::BlockSize(_) => {}
            }
        }
        self.fs.as_deref().map_or(Ok(()), require_own)
    }
}

fn require_own(text: &str) -> Result<()> {
    let client = Client::from_env()?;
    if url::split(&client, text)?.0.is_empty() {
        bail!(InvalidInput, "`{text}': Is no URL; this cluster's is {}", url::of_cluster(&client));
    }
    Ok(())
}
