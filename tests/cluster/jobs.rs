//! Jobs that are refused, watched, cancelled, or run side by side.

use rustix::process::Signal;

use crate::fixture::{Cluster, Outcome, send};
use crate::gate::Gate;

fn visible_tree(cluster: &Cluster) -> Vec<String> {
    cluster.tree("/").into_iter().filter(|path| !path.starts_with("/.sortd")).collect()
}

fn last_job(cluster: &Cluster) -> serde_json::Value {
    cluster.sortd("list --json").json().as_array_mut().unwrap().pop().unwrap()
}

#[test]
fn a_job_that_cannot_run_gets_one_line_and_changes_nothing() {
    let cluster = Cluster::unstarted();
    for command in ["run sort /in /out", "list", "status job_1", "cancel job_1"] {
        cluster.sortd(command).fails_with("dfs cluster start");
    }
    cluster.dfs("cluster start --random-ports").ok();
    cluster.put("/good", "2\n1\n");
    cluster.put("/bad", "2\n1\nn/a\n");
    cluster.dfs("mkdir /taken").ok();
    let before = visible_tree(&cluster);
    for (paths, words) in [
        ("/missing /out", "/missing"),
        ("/good /missing* /out", "/missing*"),
        ("/good /taken", "/taken already exists"),
        ("/good /good/out", "/good is a file"),
        ("/good /bad /new/out", "/bad line 3"),
    ] {
        cluster.sortd(&format!("run sort {paths}")).fails_with(words);
        assert_eq!(visible_tree(&cluster), before);
    }
    assert_eq!(cluster.tree("/.sortd/running"), [""; 0]);

    let failed = last_job(&cluster);
    assert_eq!(failed["state"], "failed");
    let log = cluster.sortd(&format!("logs {}", failed["job_id"].as_str().unwrap())).ok();
    assert!(log.matches("failed:").count() <= 1, "bad input was tried again:\n{log}");
}

#[test]
fn a_job_is_listed_shown_and_cancelled() {
    let cluster = Cluster::start("--datanodes 2");
    let gate = Gate::new(&cluster);
    gate.hold("reduce-0");
    let job = gate.start_job(1);
    gate.wait_for(|run| run.task == "reduce-0");

    let listed = last_job(&cluster);
    assert_eq!([&listed["state"], &listed["output"]], ["running", "/out"]);
    let id = listed["job_id"].as_str().unwrap();
    let ask = |command| cluster.sortd(&format!("{command} {id}"));
    assert!(cluster.sortd("list").ok().contains(id));
    assert!(ask("status").ok().contains("State:     running"));
    assert!(ask("logs").ok().contains("reduce task 0 on worker-"));

    ask("cancel").ok();
    assert_eq!(Outcome::of(job).code, Some(130));
    assert_eq!(ask("status --json").json()["state"], "cancelled");
    assert_eq!(visible_tree(&cluster), ["/in"]);
    gate.assert_nothing_is_left();
    cluster.sortd(&format!("status {id}0")).fails_with("job");
}

#[test]
fn ctrl_c_leaves_nothing() {
    for task in ["map-0", "reduce-2"] {
        let cluster = Cluster::start("--datanodes 2");
        let gate = Gate::new(&cluster);
        gate.hold(task);
        let job = gate.start_job(3);
        gate.wait_for(|run| run.task == task);
        send(job.id() as i32, Signal::INT);
        assert_eq!(Outcome::of(job).code, Some(130));
        assert_eq!(visible_tree(&cluster), ["/in"]);
        gate.assert_nothing_is_left();
    }
}

#[test]
fn of_two_jobs_on_one_output_the_second_fails() {
    let cluster = Cluster::start("--datanodes 1");
    let gate = Gate::new(&cluster);
    gate.hold("reduce-0");
    let first = gate.start_job(2);
    gate.wait_for(|run| run.task == "reduce-0");
    cluster.sortd("run sort --by text /in /out").fails_with("is being written by");
    gate.open();
    Outcome::of(first).ok();
    gate.assert_output_is_clean(2);
}

#[test]
fn an_output_that_appears_meanwhile_is_left_alone() {
    let cluster = Cluster::start("--datanodes 1");
    let gate = Gate::new(&cluster);
    gate.hold("reduce-0");
    let job = gate.start_job(1);
    gate.wait_for(|run| run.task == "reduce-0");
    // A job with a local path runs in its own process, where the coordinator cannot refuse it.
    cluster.feed("sortd run sort - /out", b"2\n1\n").ok();
    gate.open();
    let Outcome { code, stderr, .. } = Outcome::of(job);
    assert!(code == Some(4) && stderr.contains("/out already exists"), "{code:?}: {stderr}");
    cluster.assert_holds("/out/*", "1\n2\n");
    gate.assert_nothing_is_left();
}

#[test]
fn a_small_job_passes_one_that_fills_every_slot() {
    let cluster = Cluster::start("--datanodes 1");
    let (gate, slots) = (Gate::new(&cluster), dfs::machine::cores());
    (0..slots * 2).for_each(|task| gate.hold(&format!("reduce-{task}")));
    let large = gate.start_job(slots * 2);
    gate.wait_for(|run| run.task == format!("reduce-{}", slots - 1));

    cluster.put("/small", "2\n1\n");
    cluster.sortd("run sort /small /small-out").ok();
    cluster.assert_holds("/small-out/*", "1\n2\n");
    gate.open();
    Outcome::of(large).ok();
}
