//! `sortd run`: starts a job, shows its progress, and cancels it on Ctrl-C.

use std::io::IsTerminal;
use std::pin::pin;

use clap::{ArgMatches, Args, FromArgMatches};
use dfs::{machine, server, size};
use dfs_client::{Client, Home};
use dfs_proto::{Result, bail, error};
use indicatif::{ProgressBar, ProgressStyle};
use sortd::{JobClient, JobSpec, JobStatus, Jobs, Standalone, is_local};
use tokio_util::sync::CancellationToken;

use crate::report;

/// What every job takes.
#[derive(Args)]
struct Common {
    /// Files, folders or patterns; with `file:` in front, on the local disk
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    /// A folder that does not exist yet
    output: String,
    /// How many parts the output has [default: by its size]
    #[arg(long, value_name = "N")]
    parts: Option<u32>,
    /// How many copies of the output the cluster keeps [default: the cluster's]
    #[arg(long, value_name = "N")]
    replication: Option<u32>,
    /// The memory of a job with `file:` paths [default: half of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    memory: Option<u64>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn with_jobs(run: clap::Command, jobs: &Jobs) -> clap::Command {
    let with_common = |job: clap::Command| {
        let about = job.get_about().cloned().unwrap_or_default();
        Common::augment_args(job).about(about)
    };
    let run = run.subcommand_required(true).arg_required_else_help(true);
    run.subcommand_value_name("JOB")
        .subcommand_help_heading("Jobs")
        .subcommands(jobs.commands().map(with_common))
}

pub async fn run(matches: &ArgMatches, jobs: Jobs) -> Result<()> {
    let (name, matches) = (matches.subcommand().and_then(|(_, run)| run.subcommand()))
        .expect("the parser requires a job");
    let Common { inputs, output, parts, replication, memory, json } =
        Common::from_arg_matches(matches).map_err(|cause| error!(InvalidInput, "{cause}"))?;
    let spec = JobSpec {
        parts,
        replication,
        ..JobSpec::named(name, jobs.options(name, matches)?, inputs, output)
    };

    let bar = std::io::stderr().is_terminal().then(progress_bar);
    let show = |status: &JobStatus| {
        let Some(bar) = &bar else { return };
        bar.set_prefix(status.stage.name.clone());
        bar.set_message(format!("{}/{} tasks", status.stage.finished_tasks, status.stage.tasks));
        bar.set_position((status.stage.fraction * 1000.0) as u64);
    };
    let outcome = match memory {
        _ if spec.is_local() => run_here(spec, jobs, memory, show).await,
        None => run_on_cluster(spec, show).await,
        Some(_) => bail!(
            InvalidInput,
            "--memory is for file: paths; a cluster's is set by `dfs cluster start --memory`"
        ),
    };
    bar.inspect(|bar| bar.finish_and_clear());

    let status = outcome?;
    if json {
        report::print(report::json(&status))?;
    } else if status.error.is_none() {
        report::print(report::summary(&status))?;
    }
    status.error.map_or(Ok(()), Err)
}

fn progress_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix:>7} [{wide_bar}] {percent:>3}% {msg} {elapsed}");
    ProgressBar::new(1000).with_style(style.expect("the template is valid").progress_chars("=> "))
}

async fn run_here(
    spec: JobSpec,
    jobs: Jobs,
    memory: Option<u64>,
    show: impl Fn(&JobStatus),
) -> Result<JobStatus> {
    let uses_cluster = spec.inputs.iter().chain([&spec.output]).any(|path| !is_local(path));
    let standalone = Standalone {
        jobs,
        memory_bytes: crate::roles::job_memory(memory)?,
        threads: machine::cores(),
        client: uses_cluster.then(Client::from_env).transpose()?,
    };
    let (cancel, interrupted) = (CancellationToken::new(), server::shutdown_signal());
    let mut running = pin!(standalone.run(spec, cancel.clone(), show));
    tokio::select! {
        status = &mut running => return status,
        () = interrupted => cancel.cancel(),
    }
    running.await
}

async fn run_on_cluster(spec: JobSpec, show: impl Fn(&JobStatus)) -> Result<JobStatus> {
    let client = JobClient::from_home(&Home::from_env()?)?;
    let interrupted = server::shutdown_signal();
    let mut submitted = pin!(futures::future::maybe_done(client.submit(&spec)));
    let waiting = async {
        submitted.as_mut().await;
        submitted.as_mut().output_mut().map_or(Ok(()), |outcome| outcome.clone())?;
        client.wait(&spec.id, show).await
    };
    tokio::select! {
        status = waiting => return status,
        () = interrupted => {}
    }
    let cancelling = async {
        // Until the submission is answered, the job may yet begin.
        submitted.as_mut().await;
        submitted.as_mut().take_output().unwrap_or(Ok(()))?;
        // It is refused if the job has just ended, and the status then says how.
        client.cancel(&spec.id).await.ok();
        client.wait(&spec.id, |_| {}).await
    };
    tokio::select! {
        status = cancelling => status,
        () = server::shutdown_signal() => {
            bail!(Cancelled, "the job may still be running; check with `sortd status {}`", spec.id)
        }
    }
}
