//! How jobs are shown: as a line, a table, a page or JSON.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use dfs_proto::{Context, Result, now_ms};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use sortd::JobStatus;
use sortd::wire::LogLine;

/// A reader that has seen enough, as `head` does, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context(|| "writing to stdout"),
    }
}

pub fn json(status: &JobStatus) -> serde_json::Value {
    let stage = &status.stage;
    json!({
        "job_id": status.id,
        "job": status.job,
        "output": status.output,
        "state": state(status),
        "error": status.error.as_ref().map(|error| &error.message),
        "submitted_ms": status.submitted_ms,
        "finished_ms": status.finished_ms,
        "stage": {"name": stage.name, "tasks": stage.tasks, "finished_tasks": stage.finished_tasks},
        "notes": status.notes,
        "counters": counters(status).collect::<BTreeMap<_, _>>(),
    })
}

pub fn summary(status: &JobStatus) -> String {
    let (counter, verb) =
        if status.output.is_some() { ("records_out", "wrote") } else { ("records_in", "checked") };
    let records = status.counters.get(counter).copied().unwrap_or(0);
    let plural = if records == 1 { "" } else { "s" };
    let place = status.output.as_ref().map(|output| format!(" to {output}")).unwrap_or_default();
    let line =
        format!("{} {verb} {records} record{plural}{place} in {}", status.id, elapsed(status));
    // A program's own counters have a dot in their names.
    let own = counters(status).filter(|(name, _)| name.contains('.'));
    own.fold(line, |lines, (name, value)| format!("{lines}\n  {name} = {value}"))
}

/// Counters wrap round, so that a program may count down.
fn counters(status: &JobStatus) -> impl Iterator<Item = (&String, i64)> {
    status.counters.iter().map(|(name, &value)| (name, value as i64))
}

pub fn table(jobs: &[JobStatus]) -> String {
    let row = |cells: [&str; 6]| {
        let [id, job, state, submitted, time, output] = cells;
        format!("{id:<24}  {job:<12}  {state:<11}  {submitted:<19}  {time:>9}  {output}")
    };
    let rows = jobs.iter().map(|status| {
        let state = if status.is_final() { state(status) } else { progress(status) };
        let submitted = local_time(status.submitted_ms, "%F %T");
        row([&status.id, &status.job, &state, &submitted, &elapsed(status), status.output()])
    });
    let header = row(["ID", "JOB", "STATE", "SUBMITTED", "TIME", "OUTPUT"]);
    [header].into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}

pub fn details(status: &JobStatus) -> String {
    let stage = &status.stage;
    let mut lines = vec![
        format!("Job:       {} ({})", status.id, status.job),
        format!("State:     {}", state(status)),
        format!("Output:    {}", status.output()),
        format!("Submitted: {}", local_time(status.submitted_ms, "%F %T")),
        format!("Time:      {}", elapsed(status)),
        format!(
            "Stage:     {}, {} of {} tasks done",
            progress(status),
            stage.finished_tasks,
            stage.tasks
        ),
    ];
    lines.extend(status.error.iter().map(|error| format!("Error:     {error}")));
    lines.extend(stage.message.iter().map(|message| format!("Message:   {message}")));
    lines.extend(status.notes.iter().map(|note| format!("Note:      {note}")));
    lines.push("Counters:".into());
    lines.extend(counters(status).map(|(name, value)| format!("  {name:<24} {value:>15}")));
    lines.join("\n")
}

pub fn log(lines: &[LogLine]) -> String {
    let lines =
        lines.iter().map(|line| format!("{} {}", local_time(line.time_ms, "%F %T%.3f"), line.text));
    lines.collect::<Vec<_>>().join("\n")
}

fn state(status: &JobStatus) -> String {
    status.state().as_str_name().to_lowercase()
}

fn progress(status: &JobStatus) -> String {
    let stage = if status.stage.name.is_empty() { "planning" } else { &status.stage.name };
    format!("{stage} {:.0}%", status.stage.fraction * 100.0)
}

fn elapsed(status: &JobStatus) -> String {
    let ms = status.finished_ms.unwrap_or_else(now_ms).saturating_sub(status.submitted_ms);
    format!("{:.2} s", ms as f64 / 1000.0)
}

fn local_time(ms: u64, format: &str) -> String {
    let time = Timestamp::from_millisecond(ms as i64).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}
