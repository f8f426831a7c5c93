//! `dfs head` and `dfs tail`.

use std::time::Duration;

use dfs_client::Result;

use super::wording::About;
use super::{Item, Shell, cat};
use crate::console::Console;

const SHOWN_BYTES: u64 = 1024;

/// Print the first kilobyte of a file
#[derive(clap::Args)]
pub struct Head {
    path: String,
}

/// Print the last kilobyte of a file
#[derive(clap::Args)]
pub struct Tail {
    /// Go on printing what is added, until Ctrl-C
    #[arg(short)]
    follow: bool,
    /// With -f, look again after this many milliseconds
    #[arg(short, value_name = "MS", default_value_t = 1000)]
    sleep_ms: u64,
    path: String,
}

impl Head {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let print = async |item: &Item| {
            let mut start = [0; SHOWN_BYTES as usize];
            let count = shell.open(item).await?.read(&mut start).await.about(item)?;
            console.bytes(&start[..count]);
            Ok(())
        };
        shell.each(&[self.path], print).await
    }
}

impl Tail {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        shell
            .each(std::slice::from_ref(&self.path), async |item| self.print(&shell, item).await)
            .await
    }

    async fn print(&self, shell: &Shell<'_>, item: &Item) -> Result<()> {
        let mut reader = shell.open(item).await?;
        reader.seek(reader.len().saturating_sub(SHOWN_BYTES));
        loop {
            cat::print(&mut reader, shell.console).await.about(item)?;
            shell.console.flush();
            if !self.follow || !shell.console.is_open() {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(self.sleep_ms)).await;
            let (inode, position) = (reader.status().inode, reader.position());
            reader = shell.open(item).await?;
            if reader.status().inode == inode && reader.len() >= position {
                reader.seek(position);
            } else {
                shell.console.note(format_args!("tail: `{item}': Was replaced or truncated"));
            }
        }
    }
}
