//! Local sources: finding them, and going through their folders. Symbolic links are followed.

use std::fmt;
use std::fs::{self, File, Metadata, ReadDir};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use dfs_client::{Attributes, ErrorKind, Home, Result, glob};
use dfs_proto::{bail, error};

use super::widen_pipe;
use crate::shell::wording::{About, refusal};

/// A file, a folder, or a stream such as stdin or a named pipe.
#[derive(Clone)]
pub struct LocalFile {
    path: PathBuf,
    /// `None` for stdin.
    metadata: Option<Metadata>,
}

/// What an argument names. A pattern that the user's shell left alone is expanded here.
pub async fn local_sources(path: &Path) -> Result<Vec<LocalFile>> {
    if path.as_os_str() == "-" {
        return Ok(vec![LocalFile { path: path.into(), metadata: None }]);
    }
    let literal = LocalFile::at(path.into());
    let Some(pattern) = path.to_str().filter(|text| literal.is_err() && glob::is_pattern(text))
    else {
        return Ok(vec![literal?]);
    };
    let paths = glob::expand(&LocalTree, pattern).await?.into_iter().map(PathBuf::from);
    let found: Vec<_> = paths.filter(|path| path.symlink_metadata().is_ok()).collect();
    if found.is_empty() {
        return Ok(vec![literal?]);
    }
    found.into_iter().map(LocalFile::at).collect()
}

struct LocalTree;

impl glob::Tree for LocalTree {
    async fn names(&self, path: &str) -> Result<Vec<String>> {
        let folder = Path::new(".").join(path);
        if !folder.is_dir() {
            return Ok(Vec::new());
        }
        let name = |entry: io::Result<fs::DirEntry>| text(&entry.about(path)?.path());
        fs::read_dir(folder).about(path)?.map(name).collect()
    }
}

/// The last name of a path, which in the cluster must be text.
fn text(path: &Path) -> Result<String> {
    let name = path.file_name().unwrap_or_default().to_str().map(String::from);
    name.ok_or_else(|| {
        error!(InvalidPath, "`{}': The name is not UTF-8; rename it", path.display())
    })
}

impl LocalFile {
    fn at(path: PathBuf) -> Result<Self> {
        Ok(Self { metadata: Some(path.metadata().about(path.display())?), path })
    }

    pub fn is_stdin(&self) -> bool {
        self.metadata.is_none()
    }

    pub fn is_terminal(&self) -> bool {
        self.is_stdin() && io::stdin().is_terminal()
    }

    pub fn is_directory(&self) -> bool {
        self.metadata.as_ref().is_some_and(Metadata::is_dir)
    }

    /// `None` unless it is a regular file.
    pub fn length(&self) -> Option<u64> {
        self.metadata.as_ref().filter(|metadata| metadata.is_file()).map(Metadata::len)
    }

    /// The name of the folder that `.` or `..` stands for, and none for the root.
    pub fn name(&self) -> Result<Option<String>> {
        if self.path.file_name().is_some() {
            return text(&self.path).map(Some);
        }
        let name = text(&self.path.canonicalize().about(self)?)?;
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    pub fn attributes(&self) -> Attributes {
        let Some(metadata) = &self.metadata else { return Attributes::default() };
        let ms = |time: io::Result<SystemTime>| {
            Some(time.ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64)
        };
        Attributes {
            modified_ms: ms(metadata.modified()),
            accessed_ms: ms(metadata.accessed()),
            mode: Some(metadata.mode() & 0o1777),
            ..Default::default()
        }
    }

    /// Opening a named pipe would disturb its writer, so only a regular file is tried.
    pub fn require_readable(&self) -> Result<()> {
        if self.is_directory() {
            return Err(refusal(ErrorKind::IsADirectory, self));
        }
        self.length().map_or(Ok(()), |_| self.open().map(drop).about(self))
    }

    /// With a slash at its end, a link's name would stand for what it leads to.
    fn own_path(&self) -> &Path {
        self.path.components().as_path()
    }

    pub fn is_link(&self) -> bool {
        self.own_path().is_symlink()
    }

    /// Removes an empty folder, a link, or a file that is as it was found. A stream stays.
    pub fn remove(&self) -> Result<()> {
        let Some(found) = self.metadata.as_ref().filter(|it| it.is_file() || it.is_dir()) else {
            return Ok(());
        };
        let version = |it: &Metadata| (it.ino(), it.len(), it.mtime(), it.mtime_nsec());
        let now = self.own_path().symlink_metadata().about(self)?;
        if now.is_file() && version(&now) != version(found) {
            bail!(Busy, "`{self}': Changed while it was copied, and is not removed");
        }
        let remove = if now.is_dir() { fs::remove_dir } else { fs::remove_file };
        remove(self.own_path()).about(self)
    }

    /// Blocks until a named pipe has a writer.
    pub fn open(&self) -> io::Result<File> {
        let file = match self.is_stdin() {
            true => io::stdin().as_fd().try_clone_to_owned()?.into(),
            false => File::open(&self.path)?,
        };
        if self.length().is_none() {
            widen_pipe(&file);
        }
        Ok(file)
    }
}

impl fmt::Display for LocalFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

/// A device and an inode.
type FolderId = (u64, u64);

fn folder_id(metadata: &Metadata) -> FolderId {
    (metadata.dev(), metadata.ino())
}

/// A tree, depth first, with the depth of each file. It holds one open folder for each level.
pub struct LocalWalk {
    root: Option<LocalFile>,
    levels: Vec<(LocalFile, ReadDir)>,
    /// The cluster's own folder grows as it is copied in, and holds the credential.
    cluster_home: Option<FolderId>,
}

impl LocalWalk {
    pub fn new(root: LocalFile) -> Self {
        let home = Home::from_env().ok().filter(|_| root.is_directory());
        let cluster_home = home.and_then(|home| home.dir().metadata().ok()).as_ref().map(folder_id);
        Self { root: Some(root), levels: Vec::new(), cluster_home }
    }

    /// Goes into the folder that came last.
    pub fn enter(&mut self, folder: &LocalFile) -> Result<()> {
        self.levels.push((folder.clone(), fs::read_dir(&folder.path).about(folder)?));
        Ok(())
    }

    /// The bytes in the tree, or `None` for a stream.
    pub fn total_bytes(root: LocalFile) -> Option<u64> {
        if !root.is_directory() {
            return root.length();
        }
        let (mut walk, mut total) = (Self::new(root), 0);
        while let Some(found) = walk.next() {
            match found {
                // What cannot be read is reported by the walk that copies.
                Ok((folder, _)) if folder.is_directory() => drop(walk.enter(&folder)),
                found => total += found.ok().and_then(|(file, _)| file.length()).unwrap_or(0),
            }
        }
        Some(total)
    }

    fn admit(&self, file: LocalFile) -> Result<(LocalFile, usize)> {
        let id = |file: &LocalFile| file.metadata.as_ref().map(folder_id);
        if file.is_directory() {
            if id(&file) == self.cluster_home {
                bail!(InvalidInput, "`{file}': Is the cluster's own folder, and is left out");
            }
            if let Some((ancestor, _)) = self.levels.iter().find(|(it, _)| id(it) == id(&file)) {
                bail!(InvalidInput, "`{file}': Leads back to `{ancestor}', and is left out");
            }
        } else if file.length().is_none() && !self.levels.is_empty() {
            bail!(InvalidInput, "`{file}': Is not a regular file; name it by itself to read it");
        }
        Ok((file, self.levels.len()))
    }
}

impl Iterator for LocalWalk {
    type Item = Result<(LocalFile, usize)>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(root) = self.root.take() {
            return Some(self.admit(root));
        }
        loop {
            let (folder, entries) = self.levels.last_mut()?;
            let Some(entry) = entries.next() else {
                self.levels.pop();
                continue;
            };
            let file = entry.about(folder).and_then(|entry| LocalFile::at(entry.path()));
            return Some(file.and_then(|file| self.admit(file)));
        }
    }
}
