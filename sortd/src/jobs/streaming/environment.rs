//! The folder and the variables that a task's programs get.

use std::process::Command;

use dfs_proto::{Result, error};
use tempfile::TempDir;

use super::Streaming;
use super::process::Process;
use super::settings::Settings;
use super::shuffle::Partitions;
use super::warden::Warden;
use crate::{Split, Task};

/// All else is withheld, so that no secret of the worker's reaches a program.
const INHERITED: [&str; 7] = ["PATH", "HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ"];

pub(super) struct Environment<'a> {
    pub job: &'a Streaming,
    pub settings: Settings,
    pub task: &'a Task,
    pub partitions: Partitions,
    /// Before the folder, so that the programs are gone when that is removed.
    pub warden: Warden,
    dir: TempDir,
}

impl<'a> Environment<'a> {
    pub fn new(job: &'a Streaming, task: &'a Task, partitions: Partitions) -> Result<Self> {
        let (settings, warden) = (job.resolve()?, Warden::start()?);
        Ok(Self { job, settings, task, partitions, warden, dir: task.working_dir()? })
    }

    /// `None` if the command only passes its lines on.
    pub fn start(
        &self,
        role: &str,
        command: Option<&str>,
        split: Option<&Split>,
    ) -> Result<Option<Process<'_>>> {
        let Some(text) = command.filter(|text| {
            !text.ends_with(".IdentityMapper") && !text.ends_with(".IdentityReducer")
        }) else {
            return Ok(None);
        };
        let words = words(role, text)?;
        let shipped = self.dir.path().join(&words[0]);
        let mut command =
            if shipped.is_file() { Command::new(shipped) } else { Command::new(&words[0]) };
        command.args(&words[1..]).current_dir(&self.dir).env_clear();
        command
            .envs(INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // With no DFS_HOME, a client would find the credential through HOME.
        command.env("DFS_HOME", self.dir.path()).env("TMPDIR", self.dir.path());
        let variable = |name: &str| name.replace(|char: char| !char.is_ascii_alphanumeric(), "_");
        command.envs(self.job.settings.iter().map(|(name, value)| (variable(name), value)));
        for (names, value) in self.facts(role != "reducer", split) {
            command.envs(names.map(|name| (name, &value)));
        }
        command.envs(self.job.cmdenv.iter().cloned());
        self.warden.watch(&mut command);
        Process::start(self, format!("the {role} `{text}`"), command).map(Some)
    }

    /// Each under its new name and its old one.
    fn facts(&self, is_map: bool, split: Option<&Split>) -> Vec<([&'static str; 2], String)> {
        let (job, index) = (self.task.job_id(), self.task.index());
        let task = format!(
            "{}_{}_{index:06}",
            job.trim_start_matches("job_"),
            if is_map { 'm' } else { 'r' }
        );
        let mut facts = vec![
            (["mapreduce_job_id", "mapred_job_id"], job.into()),
            (
                ["mapreduce_job_reduces", "mapred_reduce_tasks"],
                self.partitions.reducers.to_string(),
            ),
            (["mapreduce_task_id", "mapred_tip_id"], format!("task_{task}")),
            (
                ["mapreduce_task_attempt_id", "mapred_task_id"],
                format!("attempt_{task}_{}", self.task.attempt()),
            ),
            (["mapreduce_task_partition", "mapred_task_partition"], index.to_string()),
            (["mapreduce_task_ismap", "mapred_task_is_map"], is_map.to_string()),
        ];
        facts.extend(split.into_iter().flat_map(|split| {
            [
                (["mapreduce_map_input_file", "map_input_file"], split.file.location.clone()),
                (["mapreduce_map_input_start", "map_input_start"], split.start.to_string()),
                (
                    ["mapreduce_map_input_length", "map_input_length"],
                    (split.end - split.start).to_string(),
                ),
            ]
        }));
        facts
    }
}

/// At least one.
pub(super) fn words(role: &str, command: &str) -> Result<Vec<String>> {
    let words = shlex::split(command).filter(|words| !words.is_empty());
    words.ok_or_else(|| {
        error!(InvalidInput, "the {role} `{command}` is empty, or has a quote that is not closed")
    })
}
