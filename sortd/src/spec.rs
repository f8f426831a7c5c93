//! A request to run a job: its id, and the checks on it that need no file system.

use dfs_proto::limits::{MAX_PARTS, MAX_REPLICATION};
use dfs_proto::{Result, bail, excerpt, now_ms, random_u64};

use crate::Job;
use crate::storage::STANDARD_STREAM;
use crate::wire::JobSpec;

impl JobSpec {
    /// A new run of `job`, with the paths that its command line would have.
    pub fn new<J: Job>(
        job: &J,
        paths: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        let mut spec = Self {
            // The time comes first, so that name order is the order of submission.
            id: format!("job_{}_{:06x}", now_ms(), random_u64() >> 40),
            job: J::NAME.into(),
            options: crate::job::options_of(job)?,
            inputs: paths.into_iter().map(Into::into).collect(),
            ..Self::default()
        };
        job.complete(&mut spec)?;
        Ok(spec)
    }

    /// The usual meaning of a command line's paths: one or more inputs, and then the output.
    pub fn take_last_as_output(&mut self) -> Result<()> {
        if self.inputs.len() < 2 {
            bail!(
                InvalidInput,
                "{0} needs an input and an output; see `sortd run {0} --help`",
                self.job
            );
        }
        self.output = self.inputs.pop();
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain(&self.output)
    }

    /// Whether it names a local file, and so runs in the caller's process.
    pub fn is_local(&self) -> bool {
        self.paths().any(|path| crate::is_local(path))
    }

    pub fn is_to_stdout(&self) -> bool {
        self.output
            .as_ref()
            .is_some_and(|output| output.trim_start_matches("file:") == STANDARD_STREAM)
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_id(&self.id)?;
        if self.paths().any(|path| matches!(path.as_str(), "" | "file:")) {
            bail!(InvalidPath, "a path is empty");
        }
        for file in &self.files {
            if file.name.split('/').any(|name| matches!(name, "" | "." | "..")) {
                bail!(
                    InvalidInput,
                    "'{}' cannot be the name of a shipped file",
                    excerpt(&file.name)
                );
            }
        }
        if self.parts.is_some_and(|parts| !(1..=MAX_PARTS).contains(&parts)) {
            bail!(InvalidInput, "--parts must be from 1 to {MAX_PARTS}");
        }
        if self.replication.is_some_and(|replicas| !(1..=MAX_REPLICATION).contains(&replicas)) {
            bail!(InvalidInput, "--replication must be from 1 to {MAX_REPLICATION}");
        }
        Ok(())
    }
}

/// An id becomes a file name.
pub(crate) fn check_id(id: &str) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if !(id.starts_with("job_") && id.len() <= 64 && id.bytes().all(is_plain)) {
        bail!(NotFound, "'{}' is not a job id; `sortd list` shows them", excerpt(id));
    }
    Ok(())
}
