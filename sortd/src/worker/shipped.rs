//! The files that come with a job: fetched once to each worker, and linked into each task's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::sync::Arc;

use dfs_proto::{Context, Result, bail};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::Task;
use crate::wire::ShippedFile;
use crate::wire::shipped_file::Source;

const DIR_PREFIX: &str = "sortd-files-";
const COPY_BYTES: u64 = 1 << 20;

/// For each job that the worker has had a task of.
#[derive(Default)]
pub(crate) struct ShippedFiles(Mutex<BTreeMap<String, Arc<Shipment>>>);

#[derive(Default)]
pub(super) struct Shipment(Mutex<Option<TempDir>>);

impl ShippedFiles {
    pub(super) fn of(&self, job: &str) -> Arc<Shipment> {
        self.0.lock().entry(job.into()).or_default().clone()
    }

    pub(super) fn remove(&self, is_over: impl Fn(&str) -> bool) {
        self.0.lock().retain(|job, _| !is_over(job));
    }
}

impl Shipment {
    pub fn working_dir(&self, task: &Task) -> Result<TempDir> {
        let (files, scratch_dir) = (&task.launch.spec.files, &task.worker.scratch_dir);
        let make_dir =
            || TempDir::with_prefix_in(DIR_PREFIX, scratch_dir).context(|| scratch_dir.display());
        let mut fetched = self.0.lock();
        let store = match &mut *fetched {
            Some(store) => store,
            None => {
                let store = make_dir()?;
                files
                    .iter()
                    .try_for_each(|file| fetch(task, file, &store.path().join(&file.name)))?;
                fetched.insert(store)
            }
        };
        let dir = make_dir()?;
        let names: BTreeSet<_> =
            files.iter().filter_map(|file| file.name.split('/').next()).collect();
        names
            .iter()
            .try_for_each(|name| symlink(store.path().join(name), dir.path().join(name)))?;
        Ok(dir)
    }
}

fn fetch(task: &Task, file: &ShippedFile, path: &Path) -> Result<()> {
    let Some(Source::Location(location)) = &file.source else {
        bail!(Internal, "{} was not stored", file.name)
    };
    let found = task.storage.find(location)?;
    let is_file = task.storage.probe(&task.storage.locate(location)?)? == Some(false);
    let Some([placed]) = found.as_deref().filter(|_| is_file) else {
        bail!(
            InvalidInput,
            "{location} is not a file, and only files can be shipped from the cluster"
        )
    };
    let source = task.storage.open(&placed.file)?;
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut copy = File::options()
        .write(true)
        .create_new(true)
        .mode(0o500)
        .open(path)
        .context(|| &file.name)?;
    let mut buffer = Vec::new();
    for offset in (0..placed.file.length).step_by(COPY_BYTES as usize) {
        buffer.resize(COPY_BYTES.min(placed.file.length - offset) as usize, 0);
        source.read_exact_at(offset, &mut buffer)?;
        copy.write_all(&buffer).context(|| path.display())?;
    }
    Ok(())
}

/// Removes the folders of a worker that was killed.
pub(super) fn clear_leftovers(scratch_dir: &Path) -> Result<()> {
    for entry in scratch_dir.read_dir()? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(DIR_PREFIX.as_bytes()) {
            fs::remove_dir_all(entry.path()).context(|| entry.path().display().to_string())?;
        }
    }
    Ok(())
}
