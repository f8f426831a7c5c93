//! Jobs outlive their workers, their coordinator, and the file system's servers.

use std::process::Child;

use dfs_client::Attributes;
use rustix::process::Signal;

use crate::fixture::{Cluster, Outcome, is_alive, send, wait_until};
use crate::gate::{Gate, Run};
use crate::health::{client_of, path};

const REDUCERS: usize = 12;

/// Returns when half of the reducers have started, and one of the others is held.
fn run_until_mid_shuffle(gate: &Gate) -> (Child, Run) {
    let late = Vec::from_iter((REDUCERS / 2..REDUCERS).map(|task| format!("reduce-{task}")));
    late.iter().for_each(|task| gate.hold(task));
    let job = gate.start_job(REDUCERS);
    let has_mapped = |worker_pid| {
        gate.runs().iter().any(|run| run.task.starts_with("map") && run.worker_pid == worker_pid)
    };
    (job, gate.wait_for(|run| late.contains(&run.task) && has_mapped(run.worker_pid)))
}

fn assert_counted_once(job: Child) {
    let counters = Outcome::of(job).json()["counters"].take();
    assert_eq!([&counters["records_in"], &counters["records_out"]], [3000; 2]);
}

#[test]
fn a_worker_killed_mid_shuffle_takes_its_programs_along_and_changes_no_byte() {
    let cluster = Cluster::start("");
    let gate = Gate::new(&cluster);
    let (job, held) = run_until_mid_shuffle(&gate);
    let maps = || gate.runs().iter().filter(|run| run.task.starts_with("map")).count();
    let maps_before = maps();
    send(held.worker_pid, Signal::KILL);
    wait_until("its program has gone", || !is_alive(held.pid));

    gate.open();
    assert_counted_once(job);
    assert!(maps() > maps_before, "the lost output was made again");
    gate.assert_output_is_clean(REDUCERS);
    cluster.dfs("cluster start").ok();
    gate.assert_nothing_is_left();
}

#[test]
fn a_paused_attempt_loses_to_its_backup_and_wakes_to_no_effect() {
    for wakes_during_the_job in [true, false] {
        let cluster = Cluster::start("");
        let gate = Gate::new(&cluster);
        gate.hold("map-0");
        gate.hold("reduce-0");
        let job = gate.start_job(1);
        let paused = gate.wait_for(|run| run.task == "map-0");
        send(paused.worker_pid, Signal::STOP);
        gate.pass(&paused);
        if !wakes_during_the_job {
            gate.open();
        }
        wait_until("the backup has won", || {
            let runs = gate.runs();
            runs.iter().filter(|run| run.task == "map-0").for_each(|run| gate.pass(run));
            runs.iter().any(|run| run.task == "reduce-0")
        });
        if wakes_during_the_job {
            send(paused.worker_pid, Signal::CONT);
            wait_until("the paused attempt has ended", || !is_alive(paused.pid));
            gate.open();
        }
        assert_counted_once(job);
        send(paused.worker_pid, Signal::CONT);
        gate.assert_output_is_clean(1);
        gate.assert_nothing_is_left();
    }
}

#[test]
fn a_killed_coordinator_carries_on_and_the_waiting_command_reconnects() {
    let cluster = Cluster::start("");
    let gate = Gate::new(&cluster);
    let (job, held) = run_until_mid_shuffle(&gate);
    cluster.signal("coordinator", Signal::KILL);
    wait_until("the workers have let go", || !is_alive(held.pid));
    cluster.dfs("cluster start").ok();
    gate.open();
    assert_counted_once(job);
    gate.assert_output_is_clean(REDUCERS);
    gate.assert_nothing_is_left();
}

#[test]
fn a_job_outlives_a_kill_of_every_server() {
    let cluster = Cluster::start("");
    let gate = Gate::new(&cluster);
    let (job, _) = run_until_mid_shuffle(&gate);
    cluster.kill_all();
    gate.open();
    cluster.dfs("cluster start").ok();
    assert_counted_once(job);
    gate.assert_output_is_clean(REDUCERS);
    gate.assert_nothing_is_left();
}

#[test]
fn a_task_that_fails_is_tried_again_on_another_worker() {
    let cluster = Cluster::start("--datanodes 2");
    let gate = Gate::new(&cluster);
    gate.hold("reduce-0");
    let job = gate.start_job(1);
    let failed = gate.wait_for(|run| run.task == "reduce-0");
    send(failed.pid, Signal::KILL);
    let retry = gate.wait_for(|run| run.task == "reduce-0" && run.pid != failed.pid);
    assert_ne!(retry.worker_pid, failed.worker_pid);
    gate.open();
    assert_counted_once(job);
    gate.assert_output_is_clean(1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn what_a_killed_local_job_left_in_the_cluster_goes_with_a_later_one() {
    let cluster = Cluster::start("--datanodes 1");
    let gate = Gate::new(&cluster);
    gate.hold("map-0");
    cluster.write("in", "1\n");
    let mut command = cluster.command("sortd run streaming -input file:in -output /out -mapper");
    command.arg(cluster.local("gate/program")).env("TMPDIR", cluster.local(""));
    let job = command.spawn().unwrap();
    let held = gate.wait_for(|run| run.task == "map-0");
    let top = || cluster.dfs("ls -C /").ok();
    let workspace = top().lines().find(|it| it.starts_with("/.sortd-")).unwrap().to_owned();
    let (client, long_ago) =
        (client_of(&cluster), Attributes { modified_ms: Some(1), ..Attributes::default() });
    client.set_attributes(&path(&workspace), long_ago).await.unwrap();
    cluster.sortd("run sort file:in /meanwhile").ok();
    assert!(top().contains(&workspace));

    send(job.id() as i32, Signal::KILL);
    assert_eq!(Outcome::of(job).code, None);
    wait_until("its program has gone", || !is_alive(held.pid));
    // The namenode would do this by itself in two minutes.
    client.recover_lease(&path(&format!("{workspace}/lock"))).await.unwrap();
    cluster.sortd("run sort file:in /later").ok();
    assert!(!top().contains("/.sortd-"));
}
