//! Content going in, out and about.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::Path;

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::Signal;

use crate::fixture::{Cluster, Outcome, files_under, noise, send, wait_until};

const MIB: usize = 1 << 20;

fn contents(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let name = |file: &Path| file.strip_prefix(folder).unwrap().display().to_string();
    files_under(folder).iter().map(|file| (name(file), fs::read(file).unwrap())).collect()
}

#[test]
fn a_tree_survives_put_cp_and_get() {
    let cluster = Cluster::start("--block-size 1M");
    for length in [0, 1, 511, 512, 513, MIB - 1, MIB, MIB + 1, 5 * MIB + 3] {
        cluster.write(format!("in/{length}"), noise(length));
    }
    for number in 0..150 {
        cluster.write(format!("in/é {}/[{number}]*", number % 7), noise(number));
    }
    fs::create_dir(cluster.local("in/empty")).unwrap();

    let put = cluster.dfs("put in /in");
    assert_eq!(put.stderr, "", "there is no progress bar off a terminal");
    put.ok();
    cluster.dfs("cp --replication 1 --block-size 2M /in /copy").ok();
    assert_eq!(cluster.dfs("stat %r,%o /in/1 /copy/1").ok(), "3,1048576\n1,2097152\n");
    cluster.dfs("get /copy out").ok();
    assert!(contents(&cluster.local("out")) == contents(&cluster.local("in")));
    assert!(cluster.local("out/empty").is_dir());

    cluster.dfs("mkdir /some").ok();
    cluster.dfs("put in/51? /some").ok();
    cluster.assert_holds("/some/*", [noise(511), noise(512), noise(513)].concat());
}

#[test]
fn only_force_overwrites() {
    let cluster = Cluster::start("--datanodes 1");
    cluster.write("a/same", "first");
    cluster.write("b/same", "second");
    cluster.dfs("put a/same b/same /").fails_with("`/same': File exists");
    cluster.assert_holds("/same", "first");
    cluster.dfs("put -f a/same b/same /").ok();
    cluster.assert_holds("/same", "second");

    let private = cluster.local("a/same");
    fs::set_permissions(&private, PermissionsExt::from_mode(0o600)).unwrap();
    symlink(&private, cluster.local("link")).unwrap();
    cluster.dfs("get /same a").fails_with("`a/same': File exists");
    assert_eq!(fs::read(&private).unwrap(), b"first");
    cluster.dfs("get -f /same link").ok();
    assert_eq!(contents(&cluster.local("a")), [("same".into(), b"second".into())]);
    assert_eq!(private.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    cluster.dfs("get -p /same").ok();
    let modified = cluster.local("same").metadata().unwrap().modified().unwrap();
    let modified_ms = modified.duration_since(std::time::UNIX_EPOCH).unwrap().as_millis();
    assert_eq!(cluster.dfs("stat %Y /same").ok(), format!("{modified_ms}\n"));
}

#[test]
fn odd_local_files_are_copied_or_named() {
    let cluster = Cluster::start("--datanodes 1");
    cluster.write("in/plain", "plain");
    cluster.write(OsStr::from_bytes(b"in/latin\xe9"), "");
    symlink("plain", cluster.local("in/link")).unwrap();
    symlink("nowhere", cluster.local("in/dangling")).unwrap();
    symlink(".", cluster.local("in/loop")).unwrap();
    symlink(cluster.home(), cluster.local("in/home")).unwrap();
    let pipe = cluster.local("in/pipe");
    mkfifoat(CWD, &pipe, Mode::RWXU).unwrap();

    let put = cluster.dfs("put in /");
    assert_eq!((put.code, put.stderr.lines().count()), (Some(1), 5), "{}", put.stderr);
    for cause in ["not UTF-8", "No such file", "Leads back", "own folder", "not a regular file"] {
        assert!(put.stderr.contains(cause), "{}", put.stderr);
    }
    assert_eq!(cluster.tree("/in"), ["/in/link", "/in/plain"]);
    cluster.assert_holds("/in/link", "plain");

    let put = cluster.spawn("dfs put in/pipe /piped");
    fs::write(&pipe, noise(2 * MIB)).unwrap();
    Outcome::of(put).ok();
    let get = cluster.spawn("dfs get -f /piped in/pipe");
    assert!(fs::read(&pipe).unwrap() == noise(2 * MIB));
    Outcome::of(get).ok();
    assert!(pipe.metadata().unwrap().file_type().is_fifo());

    // Its length is given as 0, yet it has content.
    cluster.dfs("put /proc/version /version").ok();
    cluster.assert_holds("/version", fs::read("/proc/version").unwrap());
}

#[test]
fn files_are_appended_to_truncated_and_joined() {
    let cluster = Cluster::start("--block-size 1K");
    cluster.write("part", noise(700));
    cluster.dfs("appendToFile part /log").ok();
    cluster.feed("dfs -appendToFile - part /log", b"middle").ok();
    let whole = [noise(700), b"middle".into(), noise(700)].concat();
    cluster.assert_holds("/log", &whole);

    assert_eq!(cluster.dfs("truncate -w 703 /log").ok(), "Truncated /log to length: 703\n");
    cluster.put("/x", "x");
    cluster.put("/y", "y");
    cluster.dfs("concat /log /y /x").ok();
    cluster.assert_holds("/log", [&whole[..703], b"yx"].concat());
    assert_eq!(cluster.tree("/"), ["/log"]);
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let cluster = Cluster::start("--datanodes 1");
    cluster.put("/big", noise(8 * MIB));
    let mut cat = cluster.spawn("dfs cat /big");
    cat.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let outcome = Outcome::of(cat);
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));

    for line in ["dfs cat /big", "dfs ls /"] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let child = cluster.command(line).stdout(full).spawn().unwrap();
        Outcome::of(child).fails_with("cannot write to stdout");
    }
}

#[test]
fn an_interrupted_put_leaves_nothing_and_keeps_the_old_content() {
    let cluster = Cluster::start("--datanodes 1");
    cluster.put("/old", "old");
    let empty_bytes = cluster.stored_bytes();
    for (target, signal, code) in [("/new", Signal::INT, 130), ("/old", Signal::TERM, 143)] {
        let mut put = cluster.spawn(&format!("dfs put -f - {target}"));
        let mut stdin = put.stdin.take().unwrap();
        stdin.write_all(&noise(16 * MIB)).unwrap();
        wait_until("data has arrived", || cluster.stored_bytes() > empty_bytes + 8 * MIB as u64);
        send(put.id() as i32, signal);
        let outcome = Outcome::of(put);
        assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(code), ""));
        assert_eq!(cluster.tree("/"), ["/old"]);
        cluster.assert_holds("/old", "old");
        wait_until("the space is back", || cluster.stored_bytes() < empty_bytes + MIB as u64);
    }
}

#[test]
fn an_interrupted_get_leaves_nothing() {
    let cluster = Cluster::start("--datanodes 1");
    cluster.put("/big", noise(2 * MIB));
    cluster.signal("datanode-1", Signal::STOP);
    let get = cluster.spawn("dfs get /big");
    wait_until("the download has begun", || !files_under(&cluster.local("")).is_empty());
    send(get.id() as i32, Signal::INT);
    assert_eq!(Outcome::of(get).code, Some(130));
    assert!(files_under(&cluster.local("")).is_empty());
}
