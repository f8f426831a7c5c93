//! Holds the tasks of a streaming job at an exact point, for as long as a test wishes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use crate::fixture::{Cluster, files_under, is_alive, wait_until};

/// `cat`, which first signs in, and waits while its task is held.
const PROGRAM: &str = r#"#!/bin/sh
cd "$(dirname "$0")" || exit 1
[ "$mapreduce_task_ismap" = true ] && role=map || role=reduce
task=$role-$mapreduce_task_partition
: >"started/$task $$ $PPID"
while [ -e "held/$task" ] && [ ! -e "passed/$$" ]; do sleep 0.1; done
exec cat
"#;

/// One run of the program.
#[derive(Clone, Debug)]
pub struct Run {
    /// Such as `map-0` or `reduce-3`.
    pub task: String,
    pub pid: i32,
    pub worker_pid: i32,
}

pub struct Gate<'a>(&'a Cluster);

impl<'a> Gate<'a> {
    /// Also stores `/in`, with blocks on every datanode.
    pub fn new(cluster: &'a Cluster) -> Self {
        cluster.write("gate/program", PROGRAM);
        fs::set_permissions(cluster.local("gate/program"), PermissionsExt::from_mode(0o700))
            .unwrap();
        fs::create_dir(cluster.local("gate/started")).unwrap();
        let lines: String = (0..3000).map(|line| format!("{}\t{line}\n", line * 31 % 97)).collect();
        cluster.feed("dfs put --replication 1 --block-size 4K - /in", lines.as_bytes()).ok();
        Self(cluster)
    }

    pub fn hold(&self, task: &str) {
        self.0.write(format!("gate/held/{task}"), "");
    }

    /// Lets one run through, though its task is held.
    pub fn pass(&self, run: &Run) {
        self.0.write(format!("gate/passed/{}", run.pid), "");
    }

    pub fn open(&self) {
        fs::remove_dir_all(self.0.local("gate/held")).unwrap();
    }

    /// Starts `sortd run` from `/in` to `/out`.
    pub fn start_job(&self, reducers: usize) -> Child {
        let program = self.0.local("gate/program");
        let mut command = self.0.command(&job("/out", reducers));
        command.arg("-mapper").arg(&program);
        if reducers > 0 {
            command.arg("-reducer").arg(&program);
        }
        command.spawn().unwrap()
    }

    pub fn runs(&self) -> Vec<Run> {
        let parse = |file: std::path::PathBuf| {
            let name = file.file_name()?.to_str()?;
            let [task, pid, worker] = Vec::from_iter(name.split(' '))[..] else { return None };
            Some(Run {
                task: task.into(),
                pid: pid.parse().ok()?,
                worker_pid: worker.parse().ok()?,
            })
        };
        files_under(&self.0.local("gate/started"))
            .into_iter()
            .map(|it| parse(it).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn wait_for(&self, is_wanted: impl Fn(&Run) -> bool) -> Run {
        wait_until("a task has started", || self.runs().iter().any(&is_wanted));
        self.runs().into_iter().find(is_wanted).unwrap()
    }

    /// `/out` must equal the output of a run that met no fault.
    #[track_caller]
    pub fn assert_output_is_clean(&self, reducers: usize) {
        let reducer = if reducers > 0 { "-reducer cat" } else { "" };
        self.0.feed(&format!("{} -mapper cat {reducer}", job("/clean", reducers)), b"").ok();
        let clean = self.0.dfs("cat /clean/*").ok();
        assert_eq!(clean.lines().count(), 3000);
        self.0.assert_holds("/out/*", clean);
        let names = |output| self.0.tree(output).join(" ").replace(output, "");
        assert_eq!(names("/out"), names("/clean"));
    }

    /// No program, no scratch file on a worker, and nothing of a running job in the cluster.
    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        wait_until("the programs have gone", || !self.runs().iter().any(|run| is_alive(run.pid)));
        for worker in self.0.nodes().iter().filter(|node| node.role == "worker") {
            wait_until("the scratch has gone", || worker.dir.read_dir().unwrap().next().is_none());
        }
        assert_eq!(self.0.tree("/.sortd/running"), [""; 0]);
    }
}

fn job(output: &str, reducers: usize) -> String {
    format!("sortd run streaming -input /in -output {output} -numReduceTasks {reducers} --json")
}
