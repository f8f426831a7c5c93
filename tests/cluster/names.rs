//! The commands that move no content: their output, wording and exit codes.

use std::fs::{File, FileTimes};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, UNIX_EPOCH};

use crate::fixture::{Cluster, Outcome, noise};

/// `/d` holds `a` (1536 bytes, from 2001), `b` (10 bytes, from 2033) and `sub/c` (1 byte).
fn sample() -> Cluster {
    let cluster = Cluster::start("--datanodes 2");
    for (name, length) in [("d/a", 1536), ("d/b", 10), ("d/sub/c", 1)] {
        cluster.write(name, noise(length));
    }
    for (name, seconds, mode) in
        [("d/a", 1_000_000_000, 0o640), ("d/b", 2_000_000_000, 0o644), ("d/sub", 0, 0o755)]
    {
        let (file, time) = (File::open(cluster.local(name)).unwrap(), Duration::from_secs(seconds));
        file.set_times(FileTimes::new().set_modified(UNIX_EPOCH + time)).unwrap();
        file.set_permissions(PermissionsExt::from_mode(mode)).unwrap();
    }
    cluster.dfs("put -p d /").ok();
    cluster
}

#[test]
fn ls_has_hadoops_columns_and_orders() {
    let cluster = sample();
    let owners = cluster.dfs("stat %u:%g /d").ok().trim().replace(':', " ");
    let a = format!("-rw-r-----   2 {owners}       1536 2001-09-09 01:46 /d/a\n");
    let b = format!("-rw-r--r--   2 {owners}         10 2033-05-18 03:33 /d/b\n");
    let sub = format!("drwxr-xr-x   - {owners}          0 1970-01-01 00:00 /d/sub\n");
    assert_eq!(cluster.dfs("ls /d").ok(), format!("Found 3 items\n{a}{b}{sub}"));
    assert_eq!(cluster.dfs("-ls /d/a").ok(), a);
    assert_eq!(cluster.dfs("ls -d /d/sub/").ok(), sub);
    assert_eq!(cluster.dfs("ls -h /d/a").ok(), a.replace(" 1536", "1.5 K"));
    for (arguments, paths) in [
        ("-R /", "/d /d/a /d/b /d/sub /d/sub/c"),
        ("-t /d", "/d/b /d/a /d/sub"),
        ("-S -r /d", "/d/sub /d/b /d/a"),
        ("/d/[ab] /*/s*", "/d/a /d/b /d/sub/c"),
        ("hdfs:///d/sub", "hdfs:///d/sub/c"),
    ] {
        assert_eq!(
            cluster.dfs(&format!("ls -C {arguments}")).ok().trim().replace('\n', " "),
            paths
        );
    }
}

#[test]
fn du_stat_and_setrep_report_as_hadoop_does() {
    let cluster = sample();
    assert_eq!(
        cluster.dfs("du /d").ok(),
        "1536  3072  /d/a\n10    20    /d/b\n1     2     /d/sub\n"
    );
    assert_eq!(cluster.dfs("du -s -h /d").ok(), "1.5 K  3.0 K  /d\n");
    assert!(cluster.dfs("du -v /d").ok().starts_with("SIZE  DISK_SPACE_CONSUMED_WITH_ALL_REP"));
    assert_eq!(cluster.dfs("stat /d/a").ok(), "2001-09-09 01:46:40\n");
    assert_eq!(
        cluster.dfs("stat %n,%F,%b,%r,%a,%A,%Y%% /d/a /d/sub").ok(),
        "a,regular file,1536,2,640,rw-r-----,1000000000000%\nsub,directory,0,0,755,rwxr-xr-x,0%\n"
    );

    let set = cluster.dfs("setrep -w 1 /d/sub").ok();
    assert_eq!(set, "Replication 1 set: /d/sub/c\nWaiting for /d/sub ... done\n");
    assert_eq!(cluster.dfs("fsck --json /d/sub").json()["live_replicas"], 1);
    cluster.dfs("setrep -w 2 /d/sub/c").ok();
    assert_eq!(cluster.dfs("fsck --json /d/sub").json()["live_replicas"], 2);
}

#[test]
fn names_are_made_moved_and_removed() {
    let cluster = sample();
    for command in ["mkdir -p /x/y /d", "mkdir /x/z", "mv /d/a /x/first", "mv /d/* /x/y"] {
        assert_eq!(cluster.dfs(command).ok(), "");
    }
    cluster.dfs("rmdir --ignore-fail-on-non-empty /d /x/y /x/z").ok();
    assert_eq!(cluster.tree("/").join(" "), "/x /x/first /x/y /x/y/b /x/y/sub /x/y/sub/c");
    assert_eq!(cluster.dfs("-rm -R -skipTrash /x/*").ok(), "Deleted /x/first\nDeleted /x/y\n");
    assert_eq!(cluster.dfs("rm -f /x/first").ok(), "");

    cluster.dfs("mkdir mine").ok();
    cluster.dfs("put d/b").ok();
    cluster.dfs("cp b mine/").ok();
    assert_eq!(cluster.tree(""), ["b", "mine", "mine/b"]);
    assert_eq!(cluster.dfs("ls -C m*/?").ok(), "mine/b\n");
    cluster.assert_holds(&format!("{}/mine/b", cluster.user_directory()), noise(10));
}

#[test]
fn bad_input_gets_one_line_and_changes_nothing() {
    let cluster = sample();
    let before = cluster.dfs("ls -R /").ok();
    for (command, error) in [
        ("ls /x", "`/x': No such file or directory"),
        ("ls /d/x*", "`/d/x*': No such file or directory"),
        ("cat /d", "`/d': Is a directory"),
        ("du /d/a/x", "`/d/a/x': No such file or directory"),
        ("fsck /x", "`/x': No such file or directory"),
        ("mkdir /d", "`/d': File exists"),
        ("mkdir /x/y", "`/x': No such file or directory"),
        ("mkdir -p /d/a/y", "`/d/a/y': Is not a directory"),
        ("mv /d/a /d/b", "`/d/b': File exists"),
        ("mv /d/a /x/y", "`/x/y': No such file or directory"),
        ("mv /d/a /d/sub /d/b", "`/d/b': Is not a directory"),
        ("mv /d /d/sub", "`/d' to `/d/sub/d': is a subdirectory of itself"),
        ("cp /d /d/sub", "`/d' to `/d/sub/d': is a subdirectory of itself"),
        ("cp -f /d/a /d", "`/d/a' to `/d/a': are identical"),
        ("cp /d/a /d/b", "`/d/b': File exists"),
        ("rm /d", "`/d': Is a directory"),
        ("rm /x", "`/x': No such file or directory"),
        ("rm -r -skipTrash /", "`/': The root cannot be removed"),
        ("rm file:///d/a", "`file:///d/a': Is not in this cluster; give a path such as /user/data"),
        ("rmdir /d", "`/d': Directory is not empty"),
        ("rmdir /d/a", "`/d/a': Is not a directory"),
        ("put missing /m", "`missing': No such file or directory"),
        ("put d/b /d/a", "`/d/a': File exists"),
        ("put d/b /x/y", "`/x/y': No such file or directory"),
        ("put d/b /x/", "`/x': No such file or directory"),
        ("put d/a d/b /x", "`/x': No such file or directory"),
        ("put -f d /d/a", "`/d/a': Is not a directory"),
        ("put - /d", "`/d': Is a directory; give stdin a file name to go to"),
        ("get /d/a d/b", "`d/b': File exists"),
        ("get /d/a x/y", "`x/y': No such file or directory"),
        ("appendToFile d/a missing /d/a", "`missing': No such file or directory"),
        ("appendToFile d/a /d", "`/d': Is a directory"),
        ("concat /d/a /d/b /x", "`/x': No such file or directory"),
    ] {
        let name = command.split(' ').next().unwrap();
        assert_eq!(cluster.dfs(command).error(), format!("{name}: {error}"));
    }
    let longer = cluster.dfs("truncate 11 /d/b");
    assert!(longer.code == Some(255) && longer.stderr.contains("Cannot truncate to a larger"));
    cluster.dfs("setrep -w 3 /d").fails_with("2 are live");
    Outcome::of(cluster.command("dfs rm -r").arg("").spawn().unwrap()).fails_with("empty string");
    for usage in ["", "frobnicate", "ls -Z", "mv /d", "setrep 0 /d", "put --block-size 7 d /e"] {
        assert_eq!(cluster.dfs(usage).code, Some(255), "{usage}");
    }
    assert_eq!(cluster.dfs("ls -R /").ok(), before);

    let partial = cluster.dfs("cat /d/b /x /d/sub/c");
    assert_eq!(partial.stdout, [noise(10), noise(1)].concat());
    assert_eq!(partial.error(), "cat: `/x': No such file or directory");
}
