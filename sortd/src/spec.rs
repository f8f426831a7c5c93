//! A request to run a job: its id, and the checks on it that need no file system.

use dfs_proto::limits::{MAX_PARTS, MAX_REPLICATION};
use dfs_proto::{Result, bail, excerpt, now_ms, random_u64};

use crate::Job;
use crate::wire::JobSpec;

impl JobSpec {
    /// A new run of `job`.
    pub fn new<J: Job>(job: &J, inputs: &[&str], output: &str) -> Result<Self> {
        let inputs = inputs.iter().map(|&input| input.into()).collect();
        Ok(Self::named(J::NAME, crate::job::options_of(job)?, inputs, output.into()))
    }

    /// A new run of the job of this name, with its options as JSON.
    pub fn named(job: &str, options: String, inputs: Vec<String>, output: String) -> Self {
        // The time comes first, so that name order is the order of submission.
        let id = format!("job_{}_{:06x}", now_ms(), random_u64() >> 40);
        Self { id, job: job.into(), options, inputs, output, replication: None, parts: None }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain([&self.output])
    }

    /// Whether it names a local file, and so runs in the caller's process.
    pub fn is_local(&self) -> bool {
        self.paths().any(|path| crate::is_local(path))
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_id(&self.id)?;
        if self.paths().any(|path| matches!(path.as_str(), "" | "file:")) {
            bail!(InvalidPath, "a path is empty");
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
