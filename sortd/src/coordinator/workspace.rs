//! A job's hidden folder: attempts write there, and one rename turns its `result` into the output.

use std::collections::BTreeMap;

use dfs_proto::{ErrorKind, Result, bail};

use super::ledger::Ledger;
use crate::storage::{Location, Storage};
use crate::wire::shipped_file::Source;
use crate::wire::{FinishedTask, JobSpec};
use crate::worker::attempt_file;

#[derive(Clone)]
pub(crate) struct Workspace {
    pub id: String,
    pub dir: Location,
    pub storage: Storage,
    /// Absent when the job runs inside its caller's process, and ends with it.
    pub ledger: Option<Ledger>,
}

impl Workspace {
    pub fn attempts_dir(&self) -> Result<Location> {
        self.dir.join("attempts")
    }

    fn result_dir(&self) -> Result<Location> {
        self.dir.join("result")
    }

    /// Stores the content of the files that came with a job, and leaves their locations in its spec.
    pub fn store_shipped(&self, spec: &mut JobSpec) -> Result<()> {
        for (index, file) in spec.files.iter_mut().enumerate() {
            let Some(Source::Content(content)) = &file.source else { continue };
            let location = self.dir.join(&format!("shipped-{index}"))?;
            self.storage.mkdir_all(&self.dir)?;
            let mut sink = self.storage.create(&location, None)?;
            sink.send(content.clone())?;
            sink.close()?;
            file.source = Some(Source::Location(location.to_string()));
        }
        Ok(())
    }

    pub fn prepare(&self) -> Result<()> {
        self.storage.mkdir_all(&self.attempts_dir()?)
    }

    /// The job goes on if this fails: all that is at stake is work to repeat after a restart.
    pub fn save_finished_tasks(&self, tasks: Vec<FinishedTask>) {
        let Some(ledger) = &self.ledger else { return };
        if let Err(error) = self.storage.wait(ledger.save_finished_tasks(&self.id, tasks)) {
            tracing::warn!(job = self.id, "{error}");
        }
    }

    /// Moves the winning attempts' files into `result`, and marks it whole.
    pub fn gather(&self, files: &BTreeMap<String, u64>) -> Result<()> {
        let (attempts, result) = (self.attempts_dir()?, self.result_dir()?);
        self.storage.mkdir_all(&result)?;
        for (name, &attempt) in files {
            let target = result.join(name)?;
            match self.storage.replace(&attempts.join(&attempt_file(attempt, name))?, &target) {
                // An earlier coordinator got this far.
                Err(error)
                    if error.kind() == ErrorKind::NotFound
                        && self.storage.probe(&target)?.is_some() => {}
                outcome => outcome?,
            }
        }
        self.storage.create(&result.join("_SUCCESS")?, None)?.close().map(drop)
    }

    /// Safe to repeat: once `result` is gone and the output is there, it has been done.
    pub fn publish(&self, output: &Location) -> Result<()> {
        let result = self.result_dir()?;
        match self.storage.publish(&result, output) {
            Err(error) if error.kind() == ErrorKind::Unavailable => Err(error),
            Err(_)
                if self.storage.probe(&result)?.is_none()
                    && self.ledger.is_some()
                    && self.storage.probe(output)?.is_some() =>
            {
                Ok(())
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => refuse_existing(output),
            outcome => outcome,
        }
    }

    pub fn remove(&self) -> Result<()> {
        self.storage.delete_all(&self.dir)
    }
}

/// Checks that the output can be made. Returns the nearest folder above it that exists.
pub(crate) fn check_output(storage: &Storage, output: &Location) -> Result<Location> {
    if storage.probe(output)?.is_some() {
        return refuse_existing(output);
    }
    if matches!(output, Location::Cluster(path) if Ledger::holds(path)) {
        bail!(InvalidPath, "{output} is where sortd keeps its own state; choose another output");
    }
    for ancestor in std::iter::successors(output.parent(), Location::parent) {
        match storage.probe(&ancestor)? {
            Some(true) => return Ok(ancestor),
            Some(false) => bail!(
                NotADirectory,
                "Output directory {output} cannot be made: {ancestor} is a file"
            ),
            None => {}
        }
    }
    bail!(InvalidPath, "Output directory {output} cannot be made")
}

fn refuse_existing<T>(output: &Location) -> Result<T> {
    bail!(AlreadyExists, "Output directory {output} already exists; remove it or choose another")
}
