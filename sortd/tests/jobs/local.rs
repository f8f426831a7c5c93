//! Runs jobs on files in a temporary folder.

use std::fs;
use std::path::PathBuf;

use dfs_proto::Result;
use sortd::jobs::sort::Sort;
use sortd::{Job, JobSpec, JobStatus, Jobs, Standalone};

/// A job with the options of this command line.
pub fn job<J: Job>(line: &str) -> J {
    let parser = J::augment_args(clap::Command::new("job").no_binary_name(true));
    J::from_arg_matches(&parser.try_get_matches_from(shlex::split(line).unwrap()).unwrap()).unwrap()
}

/// The output of a sort of one file, or its error from the file's name on.
pub async fn sort(options: &str, input: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = Folder::with_inputs(&[input]);
    match folder.run(&job::<Sort>(options)).await {
        Ok(_) => Ok(String::from_utf8(folder.output()).unwrap()),
        Err(error) => {
            assert_eq!(folder.names(""), ["in"]);
            Err(error.message.replace(&folder.location("in/0"), "FILE"))
        }
    }
}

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

    pub fn location(&self, name: &str) -> String {
        format!("file:{}", self.path(name).display())
    }

    pub async fn run_spec(&self, jobs: Jobs, spec: JobSpec) -> Result<JobStatus> {
        let standalone =
            Standalone { jobs, memory_bytes: self.memory_bytes, threads: 2, client: None };
        let status = standalone
            .run(JobSpec { parts: self.parts, ..spec }, Default::default(), |_| {})
            .await?;
        status.error.clone().map_or(Ok(status), Err)
    }

    pub async fn run_on(&self, job: &impl Job, paths: &[&str]) -> Result<JobStatus> {
        self.run_spec(
            Jobs::built_in(),
            JobSpec::new(job, paths.iter().map(|name| self.location(name)))?,
        )
        .await
    }

    /// From `in` to a fresh `out`.
    pub async fn run(&self, job: &impl Job) -> Result<JobStatus> {
        fs::remove_dir_all(self.path("out")).ok();
        self.run_on(job, &["in", "out"]).await
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The parts, joined in name order.
    pub fn output(&self) -> Vec<u8> {
        let parts = self.names("out").into_iter().filter(|name| name.starts_with("part-"));
        parts.flat_map(|name| fs::read(self.path("out").join(name)).unwrap()).collect()
    }
}
