//! Starting, stopping, killing and changing a cluster.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use rustix::process::Signal;

use crate::fixture::{Cluster, Node, Outcome, is_alive, noise, send, wait_until};

const LENGTHS: [usize; 5] = [0, 1, 70_000, 1 << 20, (3 << 20) + 17];

fn fill(cluster: &Cluster, directory: &str) {
    cluster.dfs(&format!("mkdir {directory}")).ok();
    for length in LENGTHS {
        cluster.put(&format!("{directory}/{length}"), noise(length));
    }
}

fn assert_whole(cluster: &Cluster, directory: &str) {
    for length in LENGTHS {
        cluster.assert_holds(&format!("{directory}/{length}"), noise(length));
    }
    assert_eq!(cluster.dfs("fsck --json").json()["under_replicated_blocks"], 0);
}

fn pids(cluster: &Cluster) -> Vec<i32> {
    cluster.nodes().into_iter().filter_map(|node| node.pid).collect()
}

#[test]
fn the_main_job_runs_from_start_to_end() {
    let cluster = Cluster::start("");
    cluster.write("numbers.txt", "10\n-3\n2\n2\n");
    cluster.dfs("mkdir -p /user/input").ok();
    cluster.dfs("put numbers.txt /user/input").ok();
    cluster.sortd("run sort /user/input /user/output").ok();
    cluster.assert_holds("/user/output/part-r-00000", "-3\n2\n2\n10\n");
}

#[test]
fn files_outlive_a_stop_and_a_kill_of_every_process() {
    let cluster = Cluster::start("--block-size 1M");
    let (nodes, running) = (cluster.nodes(), pids(&cluster));
    let roles: Vec<&str> = nodes.iter().map(|node| node.role.as_str()).collect();
    assert_eq!(
        roles.join(" "),
        "namenode datanode datanode datanode coordinator worker worker worker"
    );
    assert!(running.len() == 8 && nodes[0].leader && nodes.iter().all(|node| node.dir.is_dir()));
    fill(&cluster, "/stopped");

    cluster.dfs("cluster stop").ok();
    assert!(!running.into_iter().any(is_alive) && pids(&cluster).is_empty());
    cluster.dfs("ls /").fails_with("dfs cluster start");
    cluster.dfs("cluster start").ok();
    assert_whole(&cluster, "/stopped");
    assert_eq!(cluster.dfs("stat %o /stopped/1").ok(), "1048576\n");
    fill(&cluster, "/killed");

    cluster.kill_all();
    cluster.dfs("cluster start").ok();
    assert_whole(&cluster, "/stopped");
    assert_whole(&cluster, "/killed");
}

#[test]
fn with_no_cluster_each_command_says_how_to_start_one() {
    let cluster = Cluster::unstarted();
    cluster.write("a", "a");
    for command in ["ls / /x", "put a /a", "rm /a /b", "fsck", "admin report", "cluster status"] {
        cluster.dfs(command).fails_with("dfs cluster start");
    }
    cluster.dfs("cluster stop").ok();
    cluster.dfs("cluster start --datanodes 2 --replication 3").fails_with("--datanodes");
    assert_eq!(cluster.dfs("cluster start --block-size 1000").code, Some(255));
    assert!(!cluster.home().exists());
}

#[test]
fn start_touches_only_what_is_down_or_changed() {
    let cluster = Cluster::start("--datanodes 2");
    let restarted_by = |flags: &str, before: Vec<Node>| {
        cluster.dfs(&format!("cluster start {flags}")).ok();
        let changed = cluster.nodes().into_iter().filter(|node| !before.contains(node));
        changed
            .inspect(|node| assert!(node.pid.is_some()))
            .map(|node| node.name)
            .collect::<Vec<_>>()
    };
    assert!(restarted_by("", cluster.nodes()).is_empty());

    let before = cluster.nodes();
    cluster.signal("datanode-2", Signal::KILL);
    cluster.signal("worker-1", Signal::KILL);
    assert_eq!(restarted_by("", before), ["datanode-2", "worker-1"]);
    assert_eq!(restarted_by("--memory 200M", cluster.nodes()), ["worker-1", "worker-2"]);
    assert_eq!(restarted_by("--block-size 2M", cluster.nodes()), ["namenode"]);
    assert!(restarted_by("--datanodes 3", cluster.nodes()).contains(&"datanode-3".into()));
    cluster.put("/a", "a");
    assert_eq!(cluster.dfs("stat %o,%r /a").ok(), "2097152,3\n");

    let before = cluster.nodes();
    cluster.dfs("cluster start --datanodes 2").fails_with("only copy");
    assert_eq!(cluster.nodes(), before);
}

#[test]
fn starts_at_the_same_time_make_one_cluster() {
    let cluster = Cluster::unstarted();
    let starts = [(); 3].map(|()| cluster.spawn("dfs cluster start --random-ports --datanodes 1"));
    for start in starts {
        Outcome::of(start).ok();
    }
    let log = fs::read_to_string(cluster.home().join("logs/namenode.log")).unwrap();
    assert_eq!(log.matches("the namenode is serving").count(), 1);
    assert_eq!(pids(&cluster).len(), 4);
}

#[test]
fn a_port_that_was_taken_meanwhile_is_given_up() {
    let cluster = Cluster::start("--datanodes 1");
    cluster.put("/a", "a");
    let old = cluster.node("namenode");
    send(old.pid.unwrap(), Signal::KILL);
    let mut squatter = None;
    wait_until("the port is free", || {
        squatter = TcpListener::bind(old.address.as_ref().unwrap()).ok();
        squatter.is_some()
    });
    cluster.dfs("cluster start").ok();
    assert_ne!(cluster.node("namenode").address, old.address);
    cluster.assert_holds("/a", "a");
}

#[test]
fn no_process_but_the_clusters_own_is_signalled() {
    let cluster = Cluster::start("--datanodes 1");
    let copy = Cluster::unstarted();
    fs::create_dir(copy.home()).unwrap();
    for file in ["cluster.json", "processes.json"] {
        fs::copy(cluster.home().join(file), copy.home().join(file)).unwrap();
    }
    copy.dfs("cluster stop").ok();
    assert_eq!(pids(&cluster).len(), 4);

    cluster.dfs("cluster stop").ok();
    let mut bystander = Command::new("sleep").arg("600").spawn().unwrap();
    let path = cluster.home().join("processes.json");
    let mut table: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let identity = &mut table["processes"][0][1];
    (identity["pid"], identity["start_ticks"]) = (bystander.id().into(), 1.into());
    fs::write(&path, table.to_string()).unwrap();
    cluster.dfs("cluster stop").ok();
    let was_spared = is_alive(bystander.id() as i32);
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    assert!(was_spared);
}

#[test]
fn a_server_that_cannot_start_is_named_with_its_cause() {
    let cluster = Cluster::start("--datanodes 2");
    cluster.put("/a", "a");
    cluster.dfs("cluster stop").ok();
    let occupy = |name| dfs_proto::durable::lock_dir(&cluster.node(name).dir).unwrap();

    let lock = occupy("namenode");
    let error = cluster.dfs("cluster start").error();
    assert!(error.contains("namenode did not start") && error.contains("in use"), "{error}");
    assert!(pids(&cluster).is_empty());
    drop(lock);

    let lock = occupy("datanode-2");
    cluster.dfs("cluster start").fails_with("datanode-2 did not start");
    cluster.assert_holds("/a", "a");
    drop(lock);
    cluster.dfs("cluster start").ok();
    assert_eq!(pids(&cluster).len(), 6);
}
