//! `dfs stat`.

use dfs_client::Result;
use jiff::tz::TimeZone;

use super::{Item, Shell, format};
use crate::console::Console;

/// Print facts about files and directories
#[derive(clap::Args)]
#[command(after_help = "\
FORMAT: %n name, %F type, %b bytes, %o block size, %r replication, %u owner, %g group,
%a octal mode, %A mode as letters, %y and %Y time of change (UTC; milliseconds), %x and %X of access.
The default is %y.")]
pub struct Args {
    #[arg(required = true, value_name = "[FORMAT] PATH")]
    arguments: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let (pattern, paths) = match self.arguments.as_slice() {
            [first, paths @ ..] if first.contains('%') && !paths.is_empty() => (&**first, paths),
            paths => ("%y", paths),
        };
        for item in Shell::new(console)?.items(paths).await? {
            console.line(describe(&item, pattern));
        }
        Ok(())
    }
}

fn describe(item: &Item, pattern: &str) -> String {
    let status = &item.status;
    let time = |ms| format::time(ms, &TimeZone::UTC, "%Y-%m-%d %H:%M:%S");
    let mut text = String::new();
    let mut chars = pattern.chars();
    while let Some(char) = chars.next() {
        if char != '%' {
            text.push(char);
            continue;
        }
        text += &match chars.next() {
            Some('a') => format!("{:o}", status.mode),
            Some('A') => format::permissions(status.mode),
            Some('b') => status.length.to_string(),
            Some('F') => if status.is_directory() { "directory" } else { "regular file" }.into(),
            Some('g') => status.group.clone(),
            Some('n') => item.path().name().unwrap_or_default().into(),
            Some('o') => status.block_size.to_string(),
            Some('r') => status.layout.replicas().to_string(),
            Some('u') => status.owner.clone(),
            Some('x') => time(status.accessed_ms),
            Some('X') => status.accessed_ms.to_string(),
            Some('y') => time(status.modified_ms),
            Some('Y') => status.modified_ms.to_string(),
            other => other.into_iter().collect(),
        };
    }
    text
}
