//! Checking a cluster, and bringing its metadata back.

use std::fs;

use rustix::process::Signal;

use crate::fixture::{Cluster, noise, wait_until};

#[test]
fn fsck_and_the_report_follow_the_loss_of_datanodes() {
    let cluster = Cluster::start("--datanodes 2");
    cluster.put("/a", "abc");
    let healthy = cluster.dfs("fsck").ok();
    assert!(healthy.starts_with("Status: HEALTHY\n Total size:\t3 B\n"), "{healthy}");
    assert!(healthy.ends_with("\nThe filesystem under path '/' is HEALTHY\n"), "{healthy}");

    cluster.signal("datanode-1", Signal::KILL);
    wait_until("a replica is missed", || {
        cluster.dfs("fsck --json").json()["under_replicated_blocks"] == 1
    });
    let report = cluster.dfs("admin report").ok();
    assert!(report.contains("Live datanodes (1):") && report.contains("Dead datanodes (1):"));

    cluster.signal("datanode-2", Signal::KILL);
    wait_until("the block is missed", || cluster.dfs("fsck").code == Some(1));
    let corrupt = String::from_utf8(cluster.dfs("fsck /a").stdout).unwrap();
    assert!(corrupt.starts_with("/a: MISSING blk_") && corrupt.ends_with("'/a' is CORRUPT\n"));
    let json: serde_json::Value =
        serde_json::from_slice(&cluster.dfs("fsck --json").stdout).unwrap();
    assert_eq!((&json["missing_blocks"], &json["at_risk"][0]["path"]), (&1.into(), &"/a".into()));

    cluster.dfs("cluster start").ok();
    assert_eq!(cluster.dfs("fsck").ok(), healthy);
}

#[test]
fn a_backup_brings_back_a_lost_namenode() {
    let cluster = Cluster::start("--datanodes 2 --block-size 1M");
    cluster.put("/kept", noise(3 << 20));
    cluster.dfs("admin backup saved").ok();
    cluster.dfs("admin backup saved").fails_with("File exists");
    cluster.put("/later", "later");
    cluster.dfs("admin restore saved").fails_with("dfs cluster stop");
    cluster.dfs("cluster stop").ok();

    let saved = fs::read(cluster.local("saved")).unwrap();
    cluster.write("cut", &saved[..saved.len() - 1]);
    cluster.dfs("admin restore cut").fails_with("cut");
    cluster.dfs("cluster start").ok();
    assert_eq!(cluster.tree("/"), ["/kept", "/later"]);
    cluster.dfs("cluster stop").ok();

    fs::remove_dir_all(cluster.node("namenode").dir).unwrap();
    cluster.dfs("admin restore saved").ok();
    cluster.dfs("cluster start").ok();
    assert_eq!(cluster.tree("/"), ["/kept"]);
    cluster.assert_holds("/kept", noise(3 << 20));
    cluster.put("/new", "new");
    cluster.assert_holds("/new", "new");
}
