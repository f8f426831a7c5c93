//! `dfs put` and `dfs moveFromLocal`.

use std::path::PathBuf;

use dfs_client::Result;
use dfs_proto::{bail, error};

use super::Shell;
use crate::console::{Console, expect_bytes};
use crate::transfer::{Content, LocalFile, LocalWalk, Upload, UploadFlags, local_sources};

/// Copy local files and folders in. Each file appears whole or not at all
#[derive(clap::Args)]
#[command(visible_alias = "copyFromLocal")]
pub struct Args {
    #[command(flatten)]
    put: Put,
}

// What put and moveFromLocal share. A doc comment here would replace the command's own in its help.
#[derive(clap::Args)]
struct Put {
    #[command(flatten)]
    flags: UploadFlags,
    /// Keep one replica
    #[arg(short, conflicts_with = "replication")]
    lazy: bool,
    /// Files, folders or - for stdin; then where they go, by default the home directory
    #[arg(required = true, value_name = "SRC... DST")]
    paths: Vec<PathBuf>,
}

/// Like put, and then remove the local files, if all were copied
#[derive(clap::Args)]
pub struct Move {
    #[command(flatten)]
    put: Put,
}

impl Move {
    pub async fn run(self, console: &Console) -> Result<()> {
        let mut copied = Vec::new();
        // What lies behind a symbolic link is not ours to remove; the link itself is.
        let mut link_depth = None;
        let record = |file: &LocalFile, depth| {
            if link_depth.is_none_or(|link_depth| depth <= link_depth) {
                link_depth = file.is_link().then_some(depth);
                copied.push(file.clone());
            }
        };
        self.put.copy(console, record).await?;
        if !console.has_failed() {
            for file in copied.iter().rev() {
                console.tolerate(file.remove())?;
            }
        }
        Ok(())
    }
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        self.put.copy(console, |_, _| {}).await
    }
}

impl Put {
    /// Tells `record` of each file and folder, and its depth.
    async fn copy(
        mut self,
        console: &Console,
        mut record: impl FnMut(&LocalFile, usize),
    ) -> Result<()> {
        let shell = Shell::new(console)?;
        let last = if self.paths.len() > 1 { self.paths.pop() } else { None };
        let last = last.unwrap_or_else(|| ".".into());
        let not_text = || error!(InvalidPath, "`{}': The name is not UTF-8", last.display());
        let text = last.to_str().ok_or_else(not_text)?;
        let mut sources = Vec::new();
        for path in &self.paths {
            sources.extend(console.tolerate(local_sources(path).await)?.into_iter().flatten());
        }
        if sources.is_empty() {
            return Ok(());
        }
        let destination = shell.destination(text, sources.len().max(self.paths.len())).await?;
        if destination.is_directory && sources.iter().any(LocalFile::is_stdin) {
            bail!(IsADirectory, "`{text}': Is a directory; give stdin a file name to go to");
        }
        show_progress(&sources, console);

        if self.lazy {
            self.flags.replication = Some(1);
        }
        let mut upload = Upload::new(&shell, &self.flags);
        for source in sources {
            let name = if destination.is_directory { source.name() } else { Ok(None) };
            let target = name.and_then(|name| destination.for_name(name.as_deref()));
            let Some(target) = console.tolerate(target)? else { continue };
            upload.begin_tree(target).await?;
            let mut walk = LocalWalk::new(source);
            while let Some(found) = walk.next() {
                let Some((file, depth)) = console.tolerate(found)? else { continue };
                let name = if depth > 0 { file.name() } else { Ok(None) };
                let Some(name) = console.tolerate(name)? else { continue };
                let (name, attributes) = (name.unwrap_or_default(), file.attributes());
                record(&file, depth);
                if !file.is_directory() {
                    upload.file(depth, &name, Content::Local(file), attributes).await?;
                } else if upload.directory(depth, &name, attributes).await? {
                    console.tolerate(walk.enter(&file))?;
                }
            }
        }
        upload.finish().await
    }
}

/// The total is counted alongside the transfer, which need not wait for it.
fn show_progress(sources: &[LocalFile], console: &Console) {
    let is_typed = sources.iter().any(LocalFile::is_terminal);
    if !is_typed && console.show_progress() {
        let (sources, progress) = (sources.to_vec(), console.progress.clone());
        tokio::task::spawn_blocking(move || {
            if let Some(total) = sources.into_iter().map(LocalWalk::total_bytes).sum() {
                expect_bytes(&progress, total);
            }
        });
    }
}
