//! Servers and writers are killed or frozen in the middle of their work.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::future::join_all;
use rustix::process::Signal;

use crate::fixture::{Cluster, Outcome, files_under, noise, send, wait_until};
use crate::health::{MIB, client_of, fsck, heal, is_whole, path};

const DATANODES: [&str; 3] = ["datanode-1", "datanode-2", "datanode-3"];

fn feed(child: &mut Child, bytes: &[u8]) {
    child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
}

/// Starts a command, and returns when some of what it was fed is on the datanodes.
fn begin_writing(cluster: &Cluster, line: &str, bytes: &[u8]) -> Child {
    let (before, mut child) = (cluster.stored_bytes(), cluster.spawn(line));
    feed(&mut child, bytes);
    wait_until("data has arrived", || cluster.stored_bytes() > before + bytes.len() as u64);
    child
}

/// Reads the file from each datanode alone.
fn assert_each_node_holds(cluster: &Cluster, file: &str, bytes: &[u8]) {
    for survivor in DATANODES {
        heal(cluster);
        let others = DATANODES.into_iter().filter(|&node| node != survivor);
        others.for_each(|node| cluster.signal(node, Signal::KILL));
        cluster.assert_holds(file, bytes);
    }
}

#[test]
fn a_put_outlives_each_datanode_of_its_pipeline() {
    let (cluster, bytes) = (Cluster::start(""), noise(6 * MIB + 77));
    let (head, rest) = bytes.split_at(4 * MIB + 301);
    for victim in DATANODES {
        let mut put = begin_writing(&cluster, &format!("dfs put - /{victim}"), head);
        cluster.signal(victim, Signal::KILL);
        feed(&mut put, rest);
        Outcome::of(put).ok();
        heal(&cluster);
    }
    assert_each_node_holds(&cluster, "/datanode-*", &bytes.repeat(3));
}

#[test]
fn a_put_and_a_cat_go_round_a_frozen_datanode() {
    let (cluster, bytes) = (Cluster::start(""), noise(24 * MIB));
    cluster.feed("dfs put --block-size 1M - /old", &bytes).ok();
    let mut put = begin_writing(&cluster, "dfs put - /new", &bytes[..4 * MIB]);
    // Over TCP, since a replica that is read by its descriptor needs no datanode.
    let mut cat = cluster.command("dfs cat /old").env("DFS_SHORT_CIRCUIT", "0").spawn().unwrap();
    let mut first = [0];
    cat.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();

    cluster.signal("datanode-2", Signal::STOP);
    std::thread::scope(|scope| {
        scope.spawn(|| feed(&mut put, &bytes[4 * MIB..]));
        assert!([first.into(), Outcome::of(cat).bytes()].concat() == bytes);
    });
    Outcome::of(put).ok();
    cluster.signal("datanode-2", Signal::CONT);
    assert_each_node_holds(&cluster, "/new", &bytes);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_killed_writer_loses_its_file_and_a_paused_one_is_refused_when_it_wakes() {
    let (cluster, bytes) = (Cluster::start(""), noise(5 * MIB));
    for (file, signal) in [("/killed", Signal::KILL), ("/paused", Signal::STOP)] {
        cluster.put(file, &bytes[..1000]);
        let append = format!("dfs appendToFile - {file}");
        let writer = begin_writing(&cluster, &append, &bytes[1000..]);
        send(writer.id() as i32, signal);
        cluster.signal("datanode-1", Signal::KILL);

        client_of(&cluster).recover_lease(&path(file)).await.unwrap();
        let kept = cluster.dfs(&format!("cat {file}")).bytes();
        assert!(kept.len() >= 1000 && bytes.starts_with(&kept));
        cluster.feed(&append, b"the next writer").ok();
        send(writer.id() as i32, Signal::CONT);
        let outcome = Outcome::of(writer);
        if signal == Signal::STOP {
            outcome.fails_with(file);
        }
        assert_each_node_holds(&cluster, file, &[&kept[..], b"the next writer"].concat());
        heal(&cluster);
    }
}

#[test]
fn a_slow_put_outlives_restarts_of_the_namenode() {
    let (cluster, bytes) = (Cluster::start("--block-size 2M"), noise(12 * MIB));
    let mut put = cluster.spawn("dfs put - /slow");
    // Each restart makes every datanode report, the block that is being written included.
    for (piece, signal) in bytes.chunks(3 * MIB).zip([Signal::KILL, Signal::TERM].iter().cycle()) {
        let (before, namenode) = (cluster.stored_bytes(), cluster.node("namenode").pid);
        feed(&mut put, piece);
        wait_until("data has arrived", || cluster.stored_bytes() > before + MIB as u64);
        cluster.signal("namenode", *signal);
        wait_until("the namenode has gone", || cluster.node("namenode").pid != namenode);
        cluster.dfs("cluster start").ok();
    }
    Outcome::of(put).ok();
    assert_each_node_holds(&cluster, "/slow", &bytes);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn racing_changes_happen_once_while_the_namenode_is_killed() {
    static ROUNDS: AtomicUsize = AtomicUsize::new(0);
    const LAST: usize = usize::MAX / 2;
    let cluster = Cluster::start("--datanodes 1");
    let client = client_of(&cluster);
    let racing = tokio::spawn(async move {
        let mut expected = BTreeSet::new();
        while let round @ ..LAST = ROUNDS.fetch_add(1, Relaxed) {
            let names = ["", "/a", "/b", "/b/a", "/a/b", "/gone", "/gone/late"];
            let [top, a, b, a_in_b, b_in_a, gone, late] =
                names.map(|rest| path(&format!("/{round}{rest}")));
            client.mkdir(&top).await.unwrap();
            let made = join_all([&a, &b, &gone].map(|it| client.mkdir(it))).await;
            made.into_iter().for_each(Result::unwrap);
            let (first, second, deleted, _) = tokio::join!(
                client.rename(&a, &a_in_b),
                client.rename(&b, &b_in_a),
                client.delete_all(&gone),
                client.mkdir(&late)
            );
            assert!(first.is_ok() != second.is_ok(), "{first:?}, {second:?}");
            deleted.unwrap();
            let left = if first.is_ok() { [top, b, a_in_b] } else { [top, a, b_in_a] };
            expected.extend(left.map(|path| path.to_string()));
        }
        expected
    });
    for _ in 0..5 {
        let goal = ROUNDS.load(Relaxed) + 5;
        wait_until("more has changed", || ROUNDS.load(Relaxed) > goal || racing.is_finished());
        cluster.signal("namenode", Signal::KILL);
        cluster.dfs("cluster start").ok();
    }
    ROUNDS.store(LAST, Relaxed);
    assert_eq!(racing.await.unwrap(), BTreeSet::from_iter(cluster.tree("/")));
}

#[test]
fn no_copy_is_given_up_for_one_whose_target_was_killed() {
    let (cluster, bytes) = (Cluster::start("--datanodes 2 --block-size 4M"), noise(32 * MIB));
    cluster.put("/f", &bytes);
    cluster.dfs("cluster start --datanodes 3").ok();
    let target = cluster.node("datanode-3");
    cluster.dfs("setrep 3 /f").ok();
    wait_until("a copy has begun", || !files_under(&target.dir.join("blocks")).is_empty());
    send(target.pid.unwrap(), Signal::KILL);
    wait_until("the target is missed", || fsck(&cluster)["live_replicas"] == 16);

    // Asking for two again makes moves of the copies that had arrived.
    cluster.dfs("setrep 2 /f").ok();
    cluster.dfs("cluster start").ok();
    wait_until("the extra copies are trimmed", || {
        assert_eq!(fsck(&cluster)["under_replicated_blocks"], 0);
        is_whole(&cluster)
    });
    for victim in DATANODES {
        cluster.signal(victim, Signal::KILL);
        cluster.assert_holds("/f", &bytes);
        heal(&cluster);
    }
}
