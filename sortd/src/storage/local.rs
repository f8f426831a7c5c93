//! A job's files on the local disk: finding inputs, and writing and publishing output durably.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use dfs_client::glob;
use dfs_proto::{Context, Result, bail, durable, error};
use parking_lot::Mutex;
use rustix::fs::{Advice, CWD, RenameFlags};

use super::{STANDARD_STREAM, is_hidden, is_hidden_match};
use crate::wire::{InputFile, PlacedFile};

struct LocalTree;

impl glob::Tree for LocalTree {
    async fn names(&self, path: &str) -> Result<Vec<String>> {
        let dir = Path::new(if path.is_empty() { "." } else { path });
        if dir.is_dir() { names(dir) } else { Ok(Vec::new()) }
    }
}

fn names(dir: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(dir).context(|| dir.display())?.map(|entry| {
        let entry = entry.context(|| dir.display())?;
        let not_text =
            |_| error!(InvalidPath, "the name of {:?} is not UTF-8; rename it", entry.path());
        entry.file_name().into_string().map_err(not_text)
    });
    entries.collect()
}

/// Copies of the inputs that can be read only once, such as stdin and named pipes.
#[derive(Default)]
pub(super) struct Spools(Mutex<BTreeMap<String, File>>);

impl Spools {
    async fn add(&self, path: &str) -> Result<PlacedFile> {
        let location = format!("file:{path}");
        if !self.0.lock().contains_key(path) {
            let source = path.to_owned();
            let copy = tokio::task::spawn_blocking(move || {
                let mut copy = tempfile::tempfile()?;
                match source.as_str() {
                    STANDARD_STREAM => io::copy(&mut io::stdin().lock(), &mut copy)?,
                    source => io::copy(&mut File::open(source)?, &mut copy)?,
                };
                Ok::<_, io::Error>(copy)
            });
            let copy = copy
                .await?
                .context(|| format!("copying {location} to {}", std::env::temp_dir().display()))?;
            self.0.lock().insert(path.into(), copy);
        }
        let file = InputFile { location, length: self.open(path)?.metadata()?.len(), inode: None };
        Ok(PlacedFile { file, blocks: Vec::new() })
    }

    /// The copy, if there is one, and otherwise the file itself.
    pub fn open(&self, path: &str) -> Result<File> {
        Ok(self.0.lock().get(path).map_or_else(|| File::open(path), File::try_clone)?)
    }
}

pub(super) async fn find(pattern: &str, spools: &Spools) -> Result<Option<Vec<PlacedFile>>> {
    // Pipes, devices and the files under /proc all claim to be empty.
    if pattern == STANDARD_STREAM
        || fs::metadata(pattern).is_ok_and(|it| !it.is_dir() && (!it.is_file() || it.len() == 0))
    {
        return Ok(Some(vec![spools.add(pattern).await?]));
    }
    let mut matches = vec![pattern.to_owned()];
    if probe(pattern.as_ref())?.is_none() {
        matches = glob::expand(&LocalTree, pattern).await?;
        matches.retain(|path| Path::new(path).exists() && !is_hidden_match(pattern, path));
    }
    let mut files = Vec::new();
    for path in &matches {
        walk(path.as_ref(), &mut Vec::new(), &mut files)?;
    }
    Ok((!matches.is_empty()).then_some(files))
}

fn walk(path: &Path, ancestors: &mut Vec<(u64, u64)>, files: &mut Vec<PlacedFile>) -> Result<()> {
    let location = format!("file:{}", path.components().collect::<PathBuf>().display());
    let metadata = fs::metadata(path).context(|| &location)?;
    if metadata.is_dir() {
        let identity = (metadata.dev(), metadata.ino());
        if ancestors.contains(&identity) {
            bail!(InvalidInput, "{location} is a link to a folder that holds it");
        }
        ancestors.push(identity);
        for name in names(path)?.iter().filter(|name| !is_hidden(name)) {
            walk(&path.join(name), ancestors, files)?;
        }
        ancestors.pop();
    } else if metadata.is_file() {
        let file = InputFile { location, length: metadata.len(), inode: None };
        files.push(PlacedFile { file, blocks: Vec::new() });
    } else {
        bail!(
            InvalidInput,
            "{location} is neither a file nor a folder; name it outright to read it"
        );
    }
    Ok(())
}

pub(super) fn probe(path: &Path) -> Result<Option<bool>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match fs::symlink_metadata(path) {
        Ok(_) => Ok(Some(path.is_dir())),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(error).context(|| path.display()),
    }
}

pub(super) fn publish(from: &Path, to: &Path) -> Result<()> {
    durable::sync_dir(from)?;
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS and WSL's Windows drives lack the flag. A plain rename still spares a folder with content.
        Err(rustix::io::Errno::INVAL) => fs::rename(from, to).context(|| to.display())?,
        outcome => outcome.context(|| to.display())?,
    }
    // Every folder that was made for the output must be durable too.
    let is_new = |dir: &&Path| !from.starts_with(dir);
    to.ancestors().take_while(is_new).try_for_each(durable::sync_parent)
}

pub(super) fn delete_all(path: &Path) -> Result<()> {
    // An attempt that has not yet seen its cancellation can add a file behind the removal.
    const TRIES: usize = 100;
    let is_final = |outcome: &io::Result<()>| !matches!(outcome, Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty);
    let outcome = std::iter::repeat_with(|| fs::remove_dir_all(path)).take(TRIES).find(is_final);
    outcome.unwrap_or_else(|| fs::remove_dir_all(path)).context(|| path.display())
}

pub(super) struct Sink {
    path: PathBuf,
    file: File,
    written_bytes: u64,
    flushing_bytes: u64,
    is_synced: bool,
}

impl Sink {
    const FLUSH_BYTES: u64 = 8 << 20;

    pub fn create(path: &Path, is_synced: bool) -> Result<Self> {
        let file = File::create(path).context(|| path.display())?;
        Ok(Self { path: path.into(), file, written_bytes: 0, flushing_bytes: 0, is_synced })
    }

    pub fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.file.write_all(&bytes).context(|| self.path.display())?;
        self.written_bytes += bytes.len() as u64;
        let fresh_bytes = self.written_bytes - self.flushing_bytes;
        if self.is_synced && fresh_bytes >= Self::FLUSH_BYTES {
            // This starts the write-back, so that the final sync has little to wait for. It also frees the
            // pages that are on the disk already, so the same few are used again while they are warm.
            rustix::fs::fadvise(&self.file, 0, None, Advice::DontNeed)?;
            self.flushing_bytes = self.written_bytes;
        }
        Ok(())
    }

    pub fn close(self) -> Result<()> {
        if self.is_synced { self.file.sync_all().context(|| self.path.display()) } else { Ok(()) }
    }
}
