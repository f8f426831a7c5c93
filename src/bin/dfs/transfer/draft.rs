//! A local file that takes its name only when it is whole.

use std::fs::{File, Metadata, Permissions};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use dfs_client::{ErrorKind, Result};
use tempfile::TempPath;

use crate::shell::wording::{About, refusal};

/// Dropping it leaves nothing behind.
pub struct Draft {
    file: File,
    /// `None` for a device or a pipe, which is written as it is: a rename would destroy it.
    temporary: Option<TempPath>,
    target: PathBuf,
    overwrite: bool,
}

impl Draft {
    /// A new file gets `mode`, less the umask. One that is replaced passes on its own.
    pub fn create(target: &Path, overwrite: bool, mode: u32) -> Result<Self> {
        let shown = target.display();
        let existing = target.metadata().ok();
        let kind = existing.as_ref().map(|existing| existing.file_type());
        let is_sink = kind.is_some_and(|kind| kind.is_char_device() || kind.is_fifo());
        if kind.is_some_and(|kind| kind.is_dir()) {
            return Err(refusal(ErrorKind::IsADirectory, shown));
        }
        if !overwrite && !is_sink && target.symlink_metadata().is_ok() {
            return Err(refusal(ErrorKind::AlreadyExists, shown));
        }
        // /dev/stdout may lead to a file that the user's shell opened with `>>`.
        if target.is_symlink()
            && let Some(file) = existing.as_ref().and_then(as_stdout)
        {
            return Ok(Self { file, temporary: None, target: target.into(), overwrite });
        }
        if kind.is_some_and(|kind| !kind.is_file()) {
            let file = File::options().write(true).open(target).about(shown)?;
            return Ok(Self { file, temporary: None, target: target.into(), overwrite });
        }
        // A symbolic link stays, and the file that it leads to is replaced.
        let target = if existing.is_some() { target.canonicalize() } else { Ok(target.into()) };
        let target = target.about(&shown)?;
        let kept = existing.map(|existing| existing.permissions().mode() & (mode | 0o111));
        let (file, temporary) = tempfile::Builder::new()
            .suffix("._COPYING_")
            .permissions(Permissions::from_mode(kept.unwrap_or(mode)))
            .tempfile_in(target.parent().unwrap_or(&target))
            .map_err(|error| std::io::Error::from(error.kind()))
            .about(&shown)?
            .into_parts();
        if let Some(kept) = kept {
            file.set_permissions(Permissions::from_mode(kept)).about(shown)?;
        }
        Ok(Self { file, temporary: Some(temporary), target, overwrite })
    }

    pub fn file(&self) -> Result<File> {
        self.file.try_clone().about(self.target.display())
    }

    pub fn publish(self) -> Result<()> {
        let published = match self.temporary {
            Some(temporary) if self.overwrite => temporary.persist(&self.target),
            Some(temporary) => temporary.persist_noclobber(&self.target),
            None => Ok(()),
        };
        published.map_err(|failure| failure.error).about(self.target.display())
    }
}

/// Stdout, if it is that very file.
fn as_stdout(file: &Metadata) -> Option<File> {
    let stdout = File::from(std::io::stdout().as_fd().try_clone_to_owned().ok()?);
    let own = stdout.metadata().ok()?;
    ((own.dev(), own.ino()) == (file.dev(), file.ino())).then_some(stdout)
}
