//! `dfs concat`.

use dfs_client::Result;

use super::Shell;
use super::wording::About;
use crate::console::Console;

/// Move the content of files to the end of another, in one step and copying nothing
#[derive(clap::Args)]
pub struct Args {
    target: String,
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let target = shell.place(&self.target).await?;
        shell.client.stat(&target.path).await.about(&target)?;
        let mut sources = Vec::new();
        for text in &self.sources {
            for item in shell.expand(text).await? {
                item.require_file()?;
                sources.push(item.place.path);
            }
        }
        shell.client.concat(&target.path, &sources).await.about(target)
    }
}
