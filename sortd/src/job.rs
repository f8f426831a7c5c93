//! What a job is, and the list of the jobs that a program can run.

use std::sync::Arc;

use clap::{ArgMatches, Command};
use dfs_proto::{Result, error, excerpt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Planner, Task};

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
    options: fn(&ArgMatches) -> Result<String>,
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
            command: || J::augment_args(Command::new(J::NAME)).about(J::ABOUT).long_about(None),
            options: |matches| {
                options_of(
                    &J::from_arg_matches(matches)
                        .map_err(|cause| error!(InvalidInput, "{cause}"))?,
                )
            },
            plan: |options, planner| parse::<J>(options)?.plan(planner),
            run: |options, step, task| parse::<J>(options)?.run(decode(step)?, task),
        });
        self
    }

    /// A subcommand for each job, with the job's own options.
    pub fn commands(&self) -> impl Iterator<Item = Command> {
        self.0.iter().map(|kind| (kind.command)())
    }

    /// The options that were given to one of [`Jobs::commands`], as a job's spec holds them.
    pub fn options(&self, name: &str, matches: &ArgMatches) -> Result<String> {
        (self.find(name)?.options)(matches)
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
