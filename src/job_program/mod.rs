//! The `sortd` command line: runs jobs, shows them, and is the coordinator and the workers.

mod inspect;
mod report;
mod roles;
mod run;

use std::io::Write;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use dfs_proto::{ErrorKind, Result};
use sortd::Jobs;

const USAGE_EXIT: u8 = 255;
const INTERRUPTED_EXIT: u8 = 130;

/// Runs jobs on the nodes that hold their data
#[derive(Parser)]
#[command(name = "sortd", version)]
enum Command {
    /// Run a job and wait for it
    Run,
    #[command(flatten)]
    Inspect(inspect::Command),
    /// Print a script that makes a shell complete commands and flags
    Completions { shell: clap_complete::Shell },
    /// Run the coordinator in the foreground
    Coordinator(roles::Coordinator),
    /// Run a worker in the foreground
    Worker(roles::Worker),
}

/// All of a `sortd` program. One with jobs of its own passes them here.
pub fn main(jobs: Jobs) -> ExitCode {
    let parser = grammar(&jobs);
    let arguments = run::double_dashes(&parser, std::env::args_os().collect());
    let parsed = parser
        .try_get_matches_from(arguments)
        .and_then(|all| Ok((Command::from_arg_matches(&all)?, all)));
    let (command, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(usage) => {
            usage.print().ok();
            return if usage.use_stderr() { USAGE_EXIT.into() } else { ExitCode::SUCCESS };
        }
    };
    match execute(command, &matches, jobs.clone()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            writeln!(std::io::stderr(), "sortd: {error}").ok();
            ExitCode::from(match (error.kind(), run::chosen_job(&matches)) {
                (ErrorKind::Cancelled, _) => INTERRUPTED_EXIT,
                (kind, Some((job, _))) => jobs.exit_code(job, kind),
                (_, None) => 1,
            })
        }
    }
}

fn grammar(jobs: &Jobs) -> clap::Command {
    Command::command().mut_subcommand("run", |run| run::with_jobs(run, jobs))
}

fn print_completions(shell: clap_complete::Shell, jobs: &Jobs) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar(jobs), "sortd", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

fn execute(command: Command, matches: &ArgMatches, jobs: Jobs) -> Result<()> {
    // Tasks have threads of their own, so only a worker has much for the runtime to do.
    let mut builder = match command {
        Command::Worker(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().max_blocking_threads(2048).build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Run => run::run(matches, jobs).await,
            Command::Inspect(command) => command.run().await,
            Command::Completions { shell } => print_completions(shell, &jobs),
            Command::Coordinator(coordinator) => coordinator.run(jobs).await,
            Command::Worker(worker) => worker.run(jobs).await,
        }
    });
    runtime.shutdown_background();
    outcome
}
