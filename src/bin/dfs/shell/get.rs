//! `dfs get`.

use std::fs::{self, File, FileTimes, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use dfs_client::{ErrorKind, FileStatus, Result};
use dfs_proto::{bail, error};
use tokio::task::{block_in_place, spawn_blocking};

use super::wording::{About, refusal};
use super::{Item, Shell, Walk};
use crate::console::Console;
use crate::transfer::{CopyFlags, Draft, Job, Pool, show_progress};

/// Copy files and directories out. Each file appears whole or not at all
#[derive(clap::Args)]
#[command(visible_alias = "copyToLocal")]
pub struct Args {
    #[command(flatten)]
    flags: CopyFlags,
    /// Accepted for Hadoop's sake; checksums are always verified
    #[arg(long = "ignoreCrc")]
    _ignore_crc: bool,
    /// Files or directories; then where they go, by default the current folder
    #[arg(required = true, value_name = "SRC... LOCALDST")]
    paths: Vec<PathBuf>,
}

impl Args {
    pub async fn run(mut self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let last = if self.paths.len() > 1 { self.paths.pop() } else { None };
        let destination = last.unwrap_or_else(|| ".".into());
        let text = |path: &PathBuf| {
            let not_text = || error!(InvalidPath, "`{}': The name is not UTF-8", path.display());
            path.to_str().map(String::from).ok_or_else(not_text)
        };
        let texts = self.paths.iter().map(text).collect::<Result<Vec<_>>>()?;
        let sources = shell.items(&texts).await?;
        let is_directory = is_directory(&destination, sources.len().max(texts.len()))?;
        show_progress(&shell, &sources);

        let mut pool = Pool::new(&shell, &self.flags);
        let mut preserved = Vec::new();
        for source in sources {
            let name = source.path().name().filter(|_| is_directory);
            let mut levels = vec![name.map_or(destination.clone(), |name| destination.join(name))];
            pool.claim(levels[0].display().to_string()).await?;
            let mut walk = Walk::new(source);
            while let Some((item, depth)) = walk.next(&shell).await? {
                if depth > 0 {
                    levels.truncate(depth);
                    levels.push(levels[depth - 1].join(item.path().name().unwrap_or_default()));
                }
                let target = levels[depth].clone();
                if !item.status.is_directory() {
                    let (length, flags) = (item.status.length, self.flags.clone());
                    pool.start(Some(length), |job| download(job, item, target, flags)).await?;
                } else if console.tolerate(make_directory(&target))?.is_some() {
                    walk.enter(&shell, &item);
                    preserved.extend(self.flags.preserve.then_some((target, item.status)));
                }
            }
        }
        pool.finish().await?;
        // Filling a directory changes its time, and its mode may forbid the filling.
        for (path, status) in preserved.iter().rev() {
            let outcome = File::open(path).and_then(|directory| preserve(&directory, status));
            console.tolerate(outcome.about(path.display()))?;
        }
        Ok(())
    }
}

fn is_directory(destination: &Path, sources: usize) -> Result<bool> {
    let shown = destination.display();
    let text = destination.as_os_str().as_encoded_bytes();
    if text == b"-" {
        bail!(InvalidInput, "to write to stdout, use `dfs cat`");
    }
    if destination.is_dir() {
        return Ok(true);
    }
    if sources > 1 || text.ends_with(b"/") || text.is_empty() {
        destination.metadata().about(&shown)?;
        return Err(refusal(ErrorKind::NotADirectory, shown));
    }
    Ok(false)
}

fn make_directory(path: &Path) -> Result<()> {
    match fs::create_dir(path) {
        Err(_) if path.is_dir() => Ok(()),
        Err(_) if path.exists() => Err(refusal(ErrorKind::NotADirectory, path.display())),
        made => made.about(path.display()),
    }
}

async fn download(mut job: Job, source: Item, target: PathBuf, flags: CopyFlags) -> Result<()> {
    let mode = if flags.preserve { 0o600 } else { 0o666 };
    // On this task, so that cancelling it cannot leave the draft behind.
    let draft = block_in_place(|| Draft::create(&target, flags.force, mode))?;
    let file = Arc::new(draft.file()?);
    let copy = async {
        let mut reader = job.client.open(source.path()).await.about(&source)?;
        while let Some(piece) = reader.next_bytes().await.about(&source)? {
            job.progress.inc(piece.len() as u64);
            let file = file.clone();
            spawn_blocking(move || (&*file).write_all(&piece)).await?.about(target.display())?;
        }
        Ok(())
    };
    job.hold.unless_interrupted(copy).await?;
    let publish = move || {
        if flags.preserve && file.metadata()?.is_file() {
            preserve(&file, &source.status).about(target.display())?;
        }
        draft.publish()
    };
    spawn_blocking(publish).await?
}

fn preserve(file: &File, status: &FileStatus) -> std::io::Result<()> {
    let time = |ms| UNIX_EPOCH + Duration::from_millis(ms);
    let times = FileTimes::new().set_accessed(time(status.accessed_ms));
    file.set_times(times.set_modified(time(status.modified_ms)))?;
    file.set_permissions(Permissions::from_mode(status.mode & 0o1777))
}
