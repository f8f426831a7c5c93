//! Real disks that fill up or fail.

use rustix::process::Signal;

use crate::device::Device;
use crate::fixture::{Cluster, files_under, noise, wait_until};
use crate::health::{MIB, heal, is_whole};
use crate::roles::Server;

#[test]
fn a_namenode_with_a_full_disk_refuses_clearly_and_loses_nothing() {
    let Some(cluster) = Device::is_available().then(Cluster::unstarted) else { return };
    let disk = Device::new(&cluster.home().join("namenode"), 48);
    cluster.dfs("cluster start --random-ports --datanodes 1").ok();
    let mut acknowledged = Vec::new();
    for spare_bytes in [MIB as u64, 0] {
        let ballast = disk.fill(spare_bytes);
        wait_until("a put is refused", || {
            let file = format!("/{:04}", acknowledged.len());
            let outcome = cluster.feed(&format!("dfs put - {file}"), file.as_bytes());
            if outcome.code == Some(0) {
                acknowledged.push(file);
                return false;
            }
            outcome.fails_with("namenode's disk is full");
            true
        });
        assert_eq!(cluster.tree("/"), acknowledged);

        drop(ballast);
        let file = format!("/{:04}", acknowledged.len());
        wait_until("a put is taken again", || {
            cluster.feed(&format!("dfs put - {file}"), file.as_bytes()).code == Some(0)
        });
        acknowledged.push(file);
        cluster.signal("namenode", Signal::KILL);
        heal(&cluster);
        assert_eq!(cluster.tree("/"), acknowledged);
        acknowledged.iter().for_each(|file| cluster.assert_holds(file, file));
    }
}

#[test]
fn a_cluster_of_full_disks_refuses_puts_and_still_reads_and_deletes() {
    let Some(cluster) = Device::is_available().then(Cluster::unstarted) else { return };
    let _disks = ["datanode-1", "datanode-2"].map(|it| Device::new(&cluster.home().join(it), 32));
    cluster.dfs("cluster start --random-ports --datanodes 2").ok();
    let bytes = noise(16 * MIB);
    cluster.put("/fits", &bytes);
    // The datanode's own count may run out first, or the disk itself.
    let error = cluster.feed("dfs put - /next", &bytes).error();
    assert!(error.contains("delete files") || error.contains("No space left"), "{error}");
    assert_eq!(cluster.tree("/"), ["/fits"]);
    cluster.assert_holds("/fits", &bytes);

    cluster.dfs("rm -skipTrash /fits").ok();
    wait_until("there is room again", || cluster.feed("dfs put - /next", &bytes).code == Some(0));
    cluster.assert_holds("/next", &bytes);
}

#[test]
fn a_datanode_outlives_one_of_its_disks() {
    let Some(cluster) = Device::is_available().then(Cluster::unstarted) else { return };
    let disk = Device::new(&cluster.local("frail"), 64);
    cluster.dfs("cluster start --random-ports --datanodes 1 --block-size 1M").ok();
    let _node =
        Server::start(&cluster, "dfs datanode --listen 127.0.0.1:0 --dir frail --dir sound");
    let report = || cluster.dfs("admin report --json").json()["datanodes"].take();
    wait_until("both datanodes are live", || (0..2).all(|node| report()[node]["live"] == true));
    let put = |file, length| {
        cluster.feed(&format!("dfs put --replication 2 - {file}"), &noise(length)).ok()
    };
    put("/before", 6 * MIB);
    let replicas_on = |disk| files_under(&cluster.local(disk).join("blocks")).len() / 2;
    assert_eq!((replicas_on("frail"), replicas_on("sound")), (3, 3));

    disk.cut_power();
    cluster.assert_holds("/before", noise(6 * MIB));
    put("/after", 4 * MIB);
    wait_until("the sound disk has it all", || replicas_on("sound") == 10 && is_whole(&cluster));
    wait_until("the failure is known", || (0..2).any(|node| report()[node]["failed_disks"] == 1));
    cluster.signal("datanode-1", Signal::KILL);
    cluster.assert_holds("/before", noise(6 * MIB));
    cluster.assert_holds("/after", noise(4 * MIB));
}
