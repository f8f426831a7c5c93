//! The scheduler's rules, one scenario each.

use dfs_proto::{NodeId, error};

use super::locality::LOCALITY_WAIT_MS;
use super::recovery::{MAX_FAILURES, STRAGGLER_MS, WORKER_WAIT_MS};
use super::*;

const JOB: JobKey = JobKey(1);

/// Worker `n` has one slot, and runs on node `n`.
fn with_workers(count: u64) -> Scheduler {
    let mut scheduler = Scheduler::new(0);
    for n in 0..count {
        scheduler.handle(
            0,
            Event::WorkerJoined { worker: WorkerId(n), node: Some(NodeId(n)), slots: 1 },
        );
    }
    scheduler
}

fn stage(job: JobKey, reads: &[usize], preferred: &[&[u64]]) -> Event {
    let task = |nodes: &&[u64]| NewTask {
        preferred: nodes.iter().copied().map(NodeId).collect(),
        finished: false,
    };
    Event::StageAdded { job, reads: reads.to_vec(), tasks: preferred.iter().map(task).collect() }
}

fn ended(attempt: u64, outcome: Outcome) -> Event {
    Event::AttemptEnded(AttemptId(attempt), outcome)
}

/// Tasks are written STAGE.INDEX, and attempts count up from #0.
fn transcript(effects: Vec<Effect>) -> String {
    let lines = effects.into_iter().map(|effect| match effect {
        Effect::Launch { job, task, at, .. } => {
            let other_job = if job == JOB { String::new() } else { format!(" of job {}", job.0) };
            format!("run {}.{}{other_job} on {}", task.stage, task.index, at.worker.0)
        }
        Effect::Kill(at) => format!("kill #{}", at.attempt.0),
        Effect::Accept { attempt, first: true, .. } => format!("count #{}", attempt.0),
        Effect::Accept { attempt, first: false, .. } => format!("keep #{}", attempt.0),
        Effect::StageDone(_) => "done".into(),
        Effect::JobFailed(_, error) => format!("fail: {error}"),
    });
    lines.collect::<Vec<_>>().join(", ")
}

macro_rules! expect {
    ($scheduler:ident: $($now:expr, $event:expr => $transcript:expr;)+) => {
        $(assert_eq!(transcript($scheduler.handle($now, $event)), $transcript);)+
    };
}

#[test]
fn tasks_run_by_their_data_and_elsewhere_only_after_a_wait() {
    let mut scheduler = with_workers(2);
    expect! { scheduler:
        0, stage(JOB, &[], &[&[1], &[1], &[1]]) => "run 0.0 on 1";
        LOCALITY_WAIT_MS - 1, Event::Tick => "";
        LOCALITY_WAIT_MS, Event::Tick => "run 0.2 on 0";
    }
}

#[test]
fn no_one_waits_for_a_node_without_a_worker() {
    let mut scheduler = with_workers(1);
    expect! { scheduler: 0, stage(JOB, &[], &[&[7]]) => "run 0.0 on 0"; }
}

#[test]
fn a_failed_task_moves_on_and_at_last_fails_the_job() {
    let mut scheduler = with_workers(2);
    let failed = || Outcome::Failed(error!(Io, "disk"));
    expect! { scheduler:
        0, stage(JOB, &[], &[&[0]]) => "run 0.0 on 0";
        1, ended(0, failed()) => "run 0.0 on 1";
        2, ended(1, failed()) => "run 0.0 on 0";
        3, ended(2, failed()) => "run 0.0 on 0";
        4, ended(3, failed()) => format!("fail: a task failed {MAX_FAILURES} times: disk");
    }
}

#[test]
fn bad_input_ends_the_job_at_once() {
    let mut scheduler = with_workers(2);
    expect! { scheduler:
        0, stage(JOB, &[], &[&[], &[], &[]]) => "run 0.0 on 0, run 0.1 on 1";
        1, ended(0, Outcome::Rejected(error!(InvalidInput, "line 7"))) => "kill #1, fail: line 7";
    }
}

#[test]
fn lost_output_is_made_again_and_not_counted_twice() {
    let mut scheduler = with_workers(2);
    expect! { scheduler:
        0, stage(JOB, &[], &[&[0], &[1]]) => "run 0.0 on 0, run 0.1 on 1";
        1, ended(0, Outcome::Succeeded) => "count #0";
        1, ended(1, Outcome::Succeeded) => "count #1, done";
        2, stage(JOB, &[0], &[&[]]) => "run 1.0 on 0";
        3, Event::WorkerLost(WorkerId(1)) => "";
        4, ended(2, Outcome::SourceLost(WorkerId(1), error!(Io, "reset"))) => "run 0.1 on 0";
        5, ended(3, Outcome::Succeeded) => "keep #3, run 1.0 on 0";
        6, ended(4, Outcome::Succeeded) => "count #4, done";
    }
}

#[test]
fn a_straggler_gets_a_backup_and_only_the_winner_counts() {
    let mut scheduler = with_workers(2);
    expect! { scheduler:
        0, stage(JOB, &[], &[&[0], &[1]]) => "run 0.0 on 0, run 0.1 on 1";
        100, ended(0, Outcome::Succeeded) => "count #0";
        STRAGGLER_MS - 1, Event::Tick => "";
        STRAGGLER_MS, Event::Tick => "run 0.1 on 0";
        STRAGGLER_MS + 100, ended(2, Outcome::Succeeded) => "count #2, done, kill #1";
        STRAGGLER_MS + 101, ended(1, Outcome::Succeeded) => "";
    }
}

#[test]
fn a_small_job_is_not_stuck_behind_a_large_one() {
    let mut scheduler = with_workers(2);
    expect! { scheduler:
        0, stage(JOB, &[], &[&[][..]; 9]) => "run 0.0 on 0, run 0.1 on 1";
        1, stage(JobKey(2), &[], &[&[], &[]]) => "run 0.0 of job 2 on 0";
        2, ended(2, Outcome::Succeeded) => "count #2, run 0.1 of job 2 on 0";
    }
}

#[test]
fn a_job_waits_for_workers_but_not_for_ever() {
    let mut scheduler = with_workers(0);
    expect! { scheduler:
        0, stage(JOB, &[], &[&[]]) => "";
        0, Event::Tick => "";
        WORKER_WAIT_MS - 1, Event::Tick => "";
        WORKER_WAIT_MS, Event::Tick => "fail: no worker has been running for 60 s; start them with `dfs cluster start`";
    }
}
