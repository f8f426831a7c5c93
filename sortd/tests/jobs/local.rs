//! Runs jobs on files in a temporary folder.

use std::fs;
use std::path::PathBuf;

use dfs_proto::Result;
use sortd::{Job, JobSpec, JobStatus, Jobs, Standalone};

pub struct Folder {
    dir: tempfile::TempDir,
    pub memory_bytes: u64,
    pub parts: Option<u32>,
}

impl Folder {
    /// The files are named `in/0`, `in/1` and so on.
    pub fn with_inputs(files: &[impl AsRef<[u8]>]) -> Self {
        let folder =
            Self { dir: tempfile::tempdir().unwrap(), memory_bytes: 64 << 20, parts: None };
        fs::create_dir(folder.path("in")).unwrap();
        for (index, content) in files.iter().enumerate() {
            fs::write(folder.path(&format!("in/{index}")), content).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn names(&self, dir: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(dir)).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub async fn run_on(&self, job: &impl Job, input: &str, output: &str) -> Result<JobStatus> {
        let [input, output] =
            [input, output].map(|name| format!("file:{}", self.path(name).display()));
        let spec = JobSpec { parts: self.parts, ..JobSpec::new(job, &[&input], &output)? };
        let standalone = Standalone {
            jobs: Jobs::built_in(),
            memory_bytes: self.memory_bytes,
            threads: 2,
            client: None,
        };
        let status = standalone.run(spec, Default::default(), |_| {}).await?;
        status.error.clone().map_or(Ok(status), Err)
    }

    /// From `in` to `out`.
    pub async fn run(&self, job: &impl Job) -> Result<JobStatus> {
        self.run_on(job, "in", "out").await
    }

    /// The parts, joined in name order.
    pub fn output(&self) -> Vec<u8> {
        let parts = self.names("out").into_iter().filter(|name| name.starts_with("part-"));
        parts.flat_map(|name| fs::read(self.path("out").join(name)).unwrap()).collect()
    }
}
