//! Marks a workspace as in use, and clears away those beside it whose process was killed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use dfs_client::{Client, CreateOptions, FileWriter};
use dfs_proto::{DfsPath, Result, durable, now_ms};
use futures::TryStreamExt;

pub(super) const WORKSPACE_PREFIX: &str = ".sortd-";
/// A younger one may be about to be claimed.
const MIN_AGE: Duration = Duration::from_secs(10);

fn is_workspace(name: Option<&str>) -> bool {
    let id = name.and_then(|name| name.strip_prefix(WORKSPACE_PREFIX));
    id.is_some_and(|id| crate::spec::check_id(id).is_ok())
}

/// A local workspace, locked while it is in use and removed afterwards.
pub(super) struct Claim {
    pub dir: PathBuf,
    _lock: File,
}

impl Claim {
    pub fn new(dir: &Path) -> Result<Self> {
        durable::create_private_dir(dir)?;
        let claim = Self { dir: dir.into(), _lock: durable::lock_dir(dir)? };
        for entry in
            dir.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten()
        {
            let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
            if is_workspace(entry.file_name().to_str())
                && age() > Some(MIN_AGE)
                && durable::lock_dir(&entry.path()).is_ok()
            {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        Ok(claim)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.dir).ok();
    }
}

/// In the cluster the lock is an open file, which the namenode closes when its writer is gone.
pub(super) async fn claim_in_cluster(client: &Client, dir: &DfsPath) -> Result<FileWriter> {
    const LOCK: &str = "lock";
    let lock = client
        .create(&dir.join(LOCK)?, CreateOptions { parents: true, ..CreateOptions::default() })
        .await?;
    let mut entries = client.list(&dir.parent().unwrap_or_else(DfsPath::root));
    while let Ok(Some(entry)) = entries.try_next().await {
        let is_old = entry.status.modified_ms + (MIN_AGE.as_millis() as u64) < now_ms();
        if is_workspace(entry.path.name())
            && is_old
            && client.stat(&entry.path.join(LOCK)?).await.is_ok_and(|lock| !lock.open)
        {
            client.delete_all(&entry.path).await.ok();
        }
    }
    Ok(lock)
}
