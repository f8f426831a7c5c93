//! `dfs touch` and `dfs touchz`.

use bytes::Bytes;
use dfs_client::{Attributes, ErrorKind, Result, glob};
use dfs_proto::{bail, error, now_ms};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::wording::About;
use super::{Item, Shell};
use crate::console::Console;

/// Set the times of files and directories, and make the files that are missing
#[derive(clap::Args)]
pub struct Touch {
    /// Only the time of access
    #[arg(short)]
    access: bool,
    /// Only the time of change
    #[arg(short)]
    modification: bool,
    /// This local time, not now
    #[arg(short, value_name = "yyyyMMdd:HHmmss", value_parser = parse_time_ms)]
    time_ms: Option<u64>,
    /// Make no file
    #[arg(short = 'c')]
    no_create: bool,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

/// Make empty files. One that exists must be empty already
#[derive(clap::Args)]
pub struct Touchz {
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

fn parse_time_ms(text: &str) -> Result<u64> {
    let time = DateTime::strptime("%Y%m%d:%H%M%S", text);
    let time = time.and_then(|time| TimeZone::system().to_timestamp(time)).ok();
    time.and_then(|time| time.as_millisecond().try_into().ok())
        .ok_or_else(|| error!(InvalidInput, "write a time since 1970 like 20270131:235959"))
}

impl Touch {
    pub async fn run(self, console: &Console) -> Result<()> {
        let time = Some(self.time_ms.unwrap_or_else(now_ms));
        let times = Attributes {
            accessed_ms: time.filter(|_| self.access || !self.modification),
            modified_ms: time.filter(|_| self.modification || !self.access),
            ..Default::default()
        };
        touch(console, &self.paths, !self.no_create, times, |_| Ok(())).await
    }
}

impl Touchz {
    pub async fn run(self, console: &Console) -> Result<()> {
        let now = Some(now_ms());
        let times = Attributes { accessed_ms: now, modified_ms: now, ..Default::default() };
        let require_empty = |item: &Item| {
            if item.status.length > 0 {
                bail!(InvalidInput, "`{item}': Not a zero-length file");
            }
            item.require_file()
        };
        touch(console, &self.paths, true, times, require_empty).await
    }
}

async fn touch(
    console: &Console,
    texts: &[String],
    may_create: bool,
    times: Attributes,
    admit: fn(&Item) -> Result<()>,
) -> Result<()> {
    let shell = Shell::new(console)?;
    for text in texts {
        let items = match shell.expand(text).await {
            Err(error) if error.kind() == ErrorKind::NotFound && !glob::is_pattern(text) => {
                if may_create {
                    create(&shell, text).await
                } else {
                    Ok(Vec::new())
                }
            }
            items => items,
        };
        for item in console.tolerate(items)?.into_iter().flatten() {
            if console.tolerate(admit(&item))?.is_some() {
                let set = shell.client.set_attributes(item.path(), times.clone()).await;
                console.tolerate(set.about(&item))?;
            }
        }
    }
    Ok(())
}

async fn create(shell: &Shell<'_>, text: &str) -> Result<Vec<Item>> {
    let place = shell.new_place(text).await?;
    match shell.client.write_file(&place.path, Bytes::new(), shell.create_options()).await {
        // Somebody else was quicker.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => shell.expand(text).await,
        made => Ok(vec![Item { status: made.about(&place)?, place }]),
    }
}
