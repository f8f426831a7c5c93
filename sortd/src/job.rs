//! What a job is, and the list of the jobs that a program can run.

use std::sync::Arc;

use clap::{ArgMatches, Command};
use dfs_proto::{ErrorKind, Result, error, excerpt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{JobSpec, Planner, Task};

/// A kind of job. The type's fields are its command-line options.
///
/// Both methods run on threads of their own, and may block. Either may be called again after a
/// failure, so both must give the same result each time.
pub trait Job: clap::Args + Serialize + DeserializeOwned + 'static {
    /// The word after `sortd run`.
    const NAME: &'static str;
    /// One line for `--help`.
    const ABOUT: &'static str;
    /// What the plan tells the tasks of one stage.
    type Step: Serialize + DeserializeOwned;

    /// The arguments after the options, as `--help` shows them.
    const PATHS: &'static str = "INPUT... OUTPUT";

    /// Fills in what the job reads, writes and ships. It runs where the user is, and `spec.inputs` comes
    /// holding the paths of the command line.
    fn complete(&self, spec: &mut JobSpec) -> Result<()> {
        spec.take_last_as_output()
    }

    /// The exit code of `sortd run` when the job fails in this way.
    fn exit_code(_: ErrorKind) -> u8 {
        1
    }

    /// Runs on the coordinator, and starts one stage after another.
    fn plan(&self, planner: &mut Planner) -> Result<()>;

    /// Runs on a worker, once for each task. An `InvalidInput` error ends the job with no retry.
    fn run(&self, step: Self::Step, task: &Task) -> Result<()>;
}

/// A job with its type erased, so that jobs of many types share one list.
#[derive(Clone)]
pub(crate) struct Kind {
    name: &'static str,
    command: fn() -> Command,
    spec: fn(&ArgMatches, Vec<String>) -> Result<JobSpec>,
    exit_code: fn(ErrorKind) -> u8,
    pub plan: fn(&str, &mut Planner) -> Result<()>,
    pub run: fn(&str, &[u8], &Task) -> Result<()>,
}

/// The jobs that a coordinator, its workers and the command line all know.
#[derive(Clone, Default)]
pub struct Jobs(Arc<Vec<Kind>>);

impl Jobs {
    pub fn with<J: Job>(mut self) -> Self {
        Arc::make_mut(&mut self.0).push(Kind {
            name: J::NAME,
            command: || {
                let usage = format!("sortd run {} [OPTIONS] {}", J::NAME, J::PATHS);
                J::augment_args(Command::new(J::NAME))
                    .about(J::ABOUT)
                    .long_about(None)
                    .override_usage(usage)
            },
            spec: |matches, paths| {
                JobSpec::new(
                    &J::from_arg_matches(matches)
                        .map_err(|cause| error!(InvalidInput, "{cause}"))?,
                    paths,
                )
            },
            exit_code: J::exit_code,
            plan: |options, planner| parse::<J>(options)?.plan(planner),
            run: |options, step, task| parse::<J>(options)?.run(decode(step)?, task),
        });
        self
    }

    /// A subcommand for each job, with the job's own options.
    pub fn commands(&self) -> impl Iterator<Item = Command> {
        self.0.iter().map(|kind| (kind.command)())
    }

    /// A new run, from the options that were given to one of [`Jobs::commands`].
    pub fn spec(&self, name: &str, matches: &ArgMatches, paths: Vec<String>) -> Result<JobSpec> {
        (self.find(name)?.spec)(matches, paths)
    }

    pub fn exit_code(&self, name: &str, failure: ErrorKind) -> u8 {
        self.find(name).map_or(1, |kind| (kind.exit_code)(failure))
    }

    pub(crate) fn find(&self, name: &str) -> Result<&Kind> {
        self.0.iter().find(|kind| kind.name == name).ok_or_else(|| {
            let known: Vec<_> = self.0.iter().map(|kind| kind.name).collect();
            error!(InvalidInput, "there is no job '{}'; try {}", excerpt(name), known.join(", "))
        })
    }
}

pub(crate) fn options_of<J: Job>(job: &J) -> Result<String> {
    serde_json::to_string(job)
        .map_err(|cause| error!(InvalidInput, "the options of {}: {cause}", J::NAME))
}

fn parse<J: Job>(options: &str) -> Result<J> {
    serde_json::from_str(options)
        .map_err(|cause| error!(InvalidInput, "the options of {}: {cause}", J::NAME))
}

pub(crate) fn encode(value: &impl Serialize) -> Result<bytes::Bytes> {
    postcard::to_stdvec(value)
        .map(Into::into)
        .map_err(|cause| error!(Internal, "encoding a job's message: {cause}"))
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|cause| {
        error!(
            Unsupported,
            "a job's message cannot be read ({cause}); run one release on all nodes"
        )
    })
}
