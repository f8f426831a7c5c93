//! `dfs ls`.

use std::cmp::Reverse;

use dfs_client::Result;
use futures::TryStreamExt;
use jiff::tz::TimeZone;

use super::{Item, Shell, format};
use crate::console::Console;

/// List directories and files
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// Print only the paths
    #[arg(short = 'C')]
    paths_only: bool,
    /// List a directory itself, not what it holds
    #[arg(short)]
    directory: bool,
    /// Print sizes like 1.5 K
    #[arg(short)]
    human: bool,
    /// Print ? for each control character
    #[arg(short)]
    quiet: bool,
    /// List everything beneath
    #[arg(short = 'R')]
    recursive: bool,
    /// Newest first
    #[arg(short)]
    time_order: bool,
    /// Largest first
    #[arg(short = 'S')]
    size_order: bool,
    /// Reverse the order
    #[arg(short)]
    reverse: bool,
    /// Show and sort by the time of access, not of change
    #[arg(short)]
    use_access_time: bool,
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<String>,
}

/// As in Hadoop, a column only ever grows during one command.
struct Columns {
    owner: usize,
    group: usize,
    size: usize,
    zone: TimeZone,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let mut columns = Columns { owner: 0, group: 0, size: 10, zone: TimeZone::system() };
        let items = shell.items(&self.paths).await?;
        let is_opened = |item: &Item| item.status.is_directory() && !self.directory;
        items
            .iter()
            .filter(|item| !is_opened(item))
            .for_each(|item| self.widen(&mut columns, item));
        for item in items {
            if !is_opened(&item) {
                self.print(&item, &columns, console);
                continue;
            }
            let children = self.children(&shell, &item, &mut columns).await?;
            if !self.recursive && !self.paths_only && !children.is_empty() {
                console.line(format_args!("Found {} items", children.len()));
            }
            let mut pending: Vec<Item> = children.into_iter().rev().collect();
            while console.is_open()
                && let Some(item) = pending.pop()
            {
                self.print(&item, &columns, console);
                if self.recursive && item.status.is_directory() {
                    let children = self.children(&shell, &item, &mut columns).await?;
                    pending.extend(children.into_iter().rev());
                }
            }
        }
        Ok(())
    }

    async fn children(
        &self,
        shell: &Shell<'_>,
        directory: &Item,
        columns: &mut Columns,
    ) -> Result<Vec<Item>> {
        let children = shell.children(&directory.place).try_collect().await;
        let mut children: Vec<Item> = shell.console.tolerate(children)?.unwrap_or_default();
        if self.time_order {
            children.sort_by_key(|item| Reverse(self.time_ms(item)));
        } else if self.size_order {
            children.sort_by_key(|item| Reverse(item.status.length));
        }
        if self.reverse {
            children.reverse();
        }
        children.iter().for_each(|item| self.widen(columns, item));
        Ok(children)
    }

    fn time_ms(&self, item: &Item) -> u64 {
        if self.use_access_time { item.status.accessed_ms } else { item.status.modified_ms }
    }

    fn widen(&self, columns: &mut Columns, Item { status, .. }: &Item) {
        columns.owner = columns.owner.max(status.owner.chars().count());
        columns.group = columns.group.max(status.group.chars().count());
        columns.size = columns.size.max(status.length.max(1).ilog10() as usize + 1);
    }

    fn print(&self, item: &Item, columns: &Columns, console: &Console) {
        let mut path = item.to_string();
        if self.quiet {
            path = path.replace(char::is_control, "?");
        }
        if self.paths_only {
            return console.line(path);
        }
        let Columns { owner, group, size, zone } = columns;
        let status = &item.status;
        let (kind, replicas) = match status.is_directory() {
            true => ('d', "-".into()),
            false => ('-', status.layout.replicas().to_string()),
        };
        console.line(format_args!(
            "{kind}{} {replicas:>3} {:owner$} {:group$} {:>size$} {} {path}",
            format::permissions(status.mode),
            status.owner,
            status.group,
            format::size(status.length, self.human),
            format::time(self.time_ms(item), zone, "%Y-%m-%d %H:%M"),
        ));
    }
}
