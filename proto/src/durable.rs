//! File operations that survive a power cut, and the version check of every stored format.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Context, ErrorKind, Result, bail, error};

/// Makes the names in a folder durable.
pub fn sync_dir(dir: &Path) -> Result<()> {
    File::open(dir).and_then(|dir| dir.sync_all()).context(|| format!("syncing {}", dir.display()))
}

/// Makes the name of this file or folder durable.
pub fn sync_parent(path: &Path) -> Result<()> {
    std::path::absolute(path)?.parent().map_or(Ok(()), sync_dir)
}

/// Makes a folder and any missing parents, durably and closed to other users.
pub fn create_private_dir(dir: &Path) -> Result<()> {
    let missing: Vec<&Path> =
        dir.ancestors().take_while(|dir| !dir.as_os_str().is_empty() && !dir.exists()).collect();
    fs::DirBuilder::new().recursive(true).mode(0o700).create(dir).context(|| dir.display())?;
    missing.into_iter().try_for_each(sync_parent)
}

/// Replaces a file's content in one durable step. Only its owner can read it.
pub fn replace_file(path: &Path, content: &[u8]) -> Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(".new");
    let write = || {
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    write().context(|| format!("writing {}", path.display()))?;
    sync_parent(path)
}

/// Keeps other processes out of a server's folder for as long as the returned file is open.
pub fn lock_dir(dir: &Path) -> Result<File> {
    let lock = File::open(dir).context(|| dir.display())?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(fs::TryLockError::WouldBlock) => {
            bail!(Busy, "{} is in use by another process", dir.display())
        }
        Err(fs::TryLockError::Error(cause)) => Err(cause).context(|| dir.display()),
    }
}

/// Refuses a format that a later release wrote.
pub fn check_version(what: impl std::fmt::Display, found: u32, newest_known: u32) -> Result<()> {
    if found > newest_known {
        bail!(
            Unsupported,
            "{what} has format version {found}, and this program reads up to {newest_known}; \
             run a newer release"
        );
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// Stores a struct as a JSON object with a `version` field.
pub fn save_json<T: Serialize>(path: &Path, version: u32, content: &T) -> Result<()> {
    let text = serde_json::to_string_pretty(&Versioned { version, content })
        .map_err(|cause| error!(Internal, "{}: {cause}", path.display()))?;
    replace_file(path, format!("{text}\n").as_bytes())
}

/// Reads what [`save_json`] stored, or `None` if there is no such file.
pub fn load_json<T: DeserializeOwned>(path: &Path, newest_known: u32) -> Result<Option<T>> {
    let text = match fs::read(path).context(|| path.display()) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        text => text?,
    };
    let damaged = |cause| error!(Corrupt, "{} is damaged: {cause}", path.display());
    let stored: Versioned<serde_json::Value> = serde_json::from_slice(&text).map_err(damaged)?;
    check_version(path.display(), stored.version, newest_known)?;
    serde_json::from_value(stored.content).map(Some).map_err(damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Sample {
        id: u64,
    }

    #[test]
    fn json_comes_back_unless_it_is_newer() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sample.json");
        assert_eq!(load_json::<Sample>(&path, 2).unwrap(), None);
        save_json(&path, 2, &Sample { id: u64::MAX }).unwrap();
        assert_eq!(load_json(&path, 2).unwrap(), Some(Sample { id: u64::MAX }));
        assert_eq!(load_json::<Sample>(&path, 1).unwrap_err().kind(), ErrorKind::Unsupported);
    }

    #[test]
    fn a_folder_has_one_user_at_a_time() {
        let folder = tempfile::tempdir().unwrap();
        let lock = lock_dir(folder.path()).unwrap();
        assert_eq!(lock_dir(folder.path()).unwrap_err().kind(), ErrorKind::Busy);
        drop(lock);
        assert!(lock_dir(folder.path()).is_ok());
    }
}
