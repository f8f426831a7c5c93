//! Servers run one by one, in the foreground.

use std::process::{Child, Stdio};

use rustix::process::Signal;

use crate::fixture::{Cluster, files_under, noise, send, wait_until};

/// Killed when dropped, should the test fail.
pub struct Server(pub Child);

impl Server {
    pub fn start(cluster: &Cluster, line: &str) -> Self {
        Self(cluster.command(line).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_namenode_and_a_datanode_with_two_disks_serve_until_sigterm() {
    const NAMENODE: &str = "dfs namenode --listen 127.0.0.1:0 --http 127.0.0.1:0 --block-size 2M";
    let cluster = Cluster::unstarted();
    let namenode = Server::start(&cluster, NAMENODE);
    wait_until("the namenode answers", || cluster.dfs("ls /").code == Some(0));
    let datanode = Server::start(&cluster, "dfs datanode --listen 127.0.0.1:0 --dir a --dir b");
    wait_until("the datanode is live", || {
        cluster.dfs("admin report --json").json()["datanodes"][0]["live"] == true
    });
    cluster.put("/file", noise(16 << 20));
    cluster.assert_holds("/file", noise(16 << 20));
    for disk in ["a", "b"] {
        let files = files_under(&cluster.local(disk));
        assert!(files.iter().any(|file| file.metadata().is_ok_and(|it| it.len() >= 2 << 20)));
    }
    cluster.feed(NAMENODE, b"").fails_with("in use by another process");

    for mut server in [datanode, namenode] {
        send(server.0.id() as i32, Signal::TERM);
        assert_eq!(server.0.wait().unwrap().code(), Some(0));
    }
}
