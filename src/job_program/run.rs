//! `sortd run`: starts a job, shows its progress, and cancels it on Ctrl-C.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::pin::pin;

use crate::{machine, server, size};
use clap::{ArgMatches, Args, FromArgMatches};
use dfs_client::{Client, Home};
use dfs_proto::{Result, bail, error};
use indicatif::{ProgressBar, ProgressStyle};
use sortd::wire::Compression;
use sortd::wire::shipped_file::Source;
use sortd::{JobClient, JobSpec, JobStatus, Jobs, Standalone, is_local};
use tokio_util::sync::CancellationToken;

use super::report;

/// What every job takes.
#[derive(Args)]
#[command(next_help_heading = "All jobs")]
struct Common {
    /// An input is a file, a folder or a pattern; the output is a folder that does not exist yet.
    /// With `file:` in front, a path is on the local disk; `-` is stdin or stdout
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Compress the parts of the output
    #[arg(long, value_name = "FORMAT", value_parser = ["gzip", "zstd"])]
    compress: Option<String>,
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

/// Hadoop writes long options with one dash, as in `-mapper`, and so may any job's.
pub fn double_dashes(parser: &clap::Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let [_, verb, job, options @ ..] = &mut arguments[..] else { return arguments };
    let job = parser.find_subcommand(&*verb).and_then(|run| run.find_subcommand(&*job));
    let names = |option: &'_ clap::Arg| {
        option
            .get_long_and_visible_aliases()
            .unwrap_or_default()
            .into_iter()
            .map(|name| format!("-{name}"))
            .collect::<Vec<_>>()
    };
    let long: Vec<_> =
        job.into_iter().flat_map(clap::Command::get_arguments).flat_map(names).collect();
    for option in options.iter_mut().filter(|option| long.iter().any(|name| **option == **name)) {
        *option = format!("-{}", option.display()).into();
    }
    arguments
}

pub fn chosen_job(matches: &ArgMatches) -> Option<(&str, &ArgMatches)> {
    matches.subcommand_matches("run")?.subcommand()
}

pub async fn run(matches: &ArgMatches, jobs: Jobs) -> Result<()> {
    let (name, matches) = chosen_job(matches).expect("the parser requires a job");
    let Common { paths, compress, parts, replication, memory, json } =
        Common::from_arg_matches(matches).map_err(|cause| error!(InvalidInput, "{cause}"))?;
    let mut spec = JobSpec { parts, replication, ..jobs.spec(name, matches, paths)? };
    if let Some(compression) =
        compress.and_then(|name| Compression::from_str_name(&name.to_uppercase()))
    {
        spec.set_compression(compression);
    }
    let is_to_stdout = spec.is_to_stdout();
    if json && is_to_stdout {
        bail!(InvalidInput, "--json and the output cannot both go to stdout");
    }

    let bar = (std::io::stderr().is_terminal() && !is_to_stdout).then(progress_bar);
    let show = |status: &JobStatus| {
        let Some(bar) = &bar else { return };
        bar.set_prefix(status.stage.name.clone());
        bar.set_message(format!(
            "{}/{} tasks {}",
            status.stage.finished_tasks,
            status.stage.tasks,
            status.stage.message()
        ));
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
    for note in &status.notes {
        writeln!(std::io::stderr(), "sortd: {note}").ok();
    }
    if json {
        report::print(report::json(&status))?;
    } else if status.error.is_none() && !is_to_stdout {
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
    let uses_cluster = spec.paths().any(|path| !is_local(path))
        || spec.files.iter().any(|file| matches!(file.source, Some(Source::Location(_))));
    let standalone = Standalone {
        jobs,
        memory_bytes: super::roles::job_memory(memory)?,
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

async fn run_on_cluster(mut spec: JobSpec, show: impl Fn(&JobStatus)) -> Result<JobStatus> {
    let client = JobClient::from_home(&Home::from_env()?)?;
    // Only this side knows whose home a relative path lies in.
    for path in spec.inputs.iter_mut().chain(&mut spec.output) {
        if !path.is_empty() && !path.starts_with('/') && !path.starts_with("hdfs:/") {
            *path = format!("{}/{path}", Client::from_env()?.home_directory().await?);
        }
    }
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
