//! `dfs test`.

use dfs_client::{ErrorKind, Result, Rights};

use super::{Item, Shell};
use crate::console::Console;

/// Exit with 0 if the answer is yes, and with 1 if it is no
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    question: Question,
    path: String,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Question {
    /// Does it exist?
    #[arg(short)]
    exists: bool,
    /// Is it a directory?
    #[arg(short)]
    directory: bool,
    /// Is it a file?
    #[arg(short)]
    file: bool,
    /// Is it longer than 0 bytes?
    #[arg(short)]
    some_bytes: bool,
    /// Is it 0 bytes long?
    #[arg(short)]
    zero_bytes: bool,
    /// May you read it?
    #[arg(short)]
    readable: bool,
    /// May you write it?
    #[arg(short)]
    writable: bool,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let items = match shell.expand(&self.path).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            items => items?,
        };
        let mut is_yes = !items.is_empty();
        for item in &items {
            is_yes = is_yes && self.question.ask(&shell, item).await?;
        }
        if !is_yes {
            console.fail_silently();
        }
        Ok(())
    }
}

impl Question {
    async fn ask(&self, shell: &Shell<'_>, item: &Item) -> Result<bool> {
        let rights = match self {
            Self { readable: true, .. } => Rights::Read,
            Self { writable: true, .. } => Rights::Write,
            _ => {
                let (is_directory, is_empty) =
                    (item.status.is_directory(), item.status.length == 0);
                let kind = if is_directory { self.directory } else { self.file };
                let size = if is_empty { self.zero_bytes } else { self.some_bytes };
                return Ok(self.exists || kind || size);
            }
        };
        match shell.client.check_access(item.path(), rights).await {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(false),
            allowed => allowed.map(|()| true),
        }
    }
}
