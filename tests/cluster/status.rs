//! The commands that read or change a path's status: times, modes, owners, attributes and quotas.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::fixture::{Cluster, Outcome};

/// `/d` holds `a` (3 bytes), `empty` and `sub/B` (1 byte).
fn sample() -> Cluster {
    let cluster = Cluster::start("--datanodes 2 --block-size 1K");
    for (name, content) in [("d/a", "abc"), ("d/empty", ""), ("d/sub/B", "b")] {
        cluster.write(name, content);
    }
    cluster.dfs("put d /").ok();
    cluster
}

fn as_ana(cluster: &Cluster, arguments: &str) -> Outcome {
    let mut command = cluster.command(&format!("dfs {arguments}"));
    Outcome::of(command.env("HADOOP_USER_NAME", "ana").spawn().unwrap())
}

#[test]
fn touch_sets_the_times_that_ls_shows() {
    let cluster = sample();
    cluster.dfs("touch -t 20010203:040506 /d/* /d/new").ok();
    cluster.dfs("touch -a -t 20030101:000000 /d/empty").ok();
    cluster.dfs("touch -m -t 20020101:000000 /d/new").ok();
    cluster.dfs("touch -c /d/never").ok();
    assert_eq!(
        cluster.dfs("stat %b,%x,%y /d/a /d/empty /d/new").ok(),
        "3,2001-02-03 04:05:06,2001-02-03 04:05:06\n0,2003-01-01 00:00:00,2001-02-03 04:05:06\n\
         0,2001-02-03 04:05:06,2002-01-01 00:00:00\n"
    );
    assert!(cluster.dfs("ls -u /d/empty").ok().ends_with(" 2003-01-01 00:00 /d/empty\n"));
    assert!(cluster.dfs("ls -C -t -u /d").ok().starts_with("/d/empty\n"));
    assert!(cluster.dfs("ls -C -t /d").ok().starts_with("/d/new\n"));

    cluster.dfs("touchz /d/empty /d/bell\u{7}").ok();
    assert_eq!(cluster.dfs("ls -C -q /d").ok(), "/d/a\n/d/bell?\n/d/empty\n/d/new\n/d/sub\n");
    assert_eq!(cluster.dfs("touchz /d/a").error(), "touchz: `/d/a': Not a zero-length file");
    cluster.assert_holds("/d/a", "abc");
}

#[test]
fn find_test_and_df_answer_questions() {
    let cluster = sample();
    for (expression, found) in [
        ("", "/d\n/d/a\n/d/empty\n/d/sub\n/d/sub/B\n"),
        ("-name {a,b}", "/d/a\n"),
        ("-iname *b -a -name ? -print0", "/d/sub/B\0"),
    ] {
        assert_eq!(cluster.dfs(&format!("find /d {expression}")).ok(), found);
    }
    assert_eq!(cluster.dfs("find /d -size 1").error(), "find: Unexpected argument: -size");
    cluster.dfs("chmod 600 /d/empty").ok();
    for (path, yes) in [("/d", "edzr"), ("/d/a", "efsr"), ("/d/empty", "efz"), ("/x", "")] {
        for flag in "edfszrw".chars() {
            let answer = as_ana(&cluster, &format!("test -{flag} {path}"));
            let wanted = (Some(i32::from(!yes.contains(flag))), "");
            assert_eq!((answer.code, answer.stderr.as_str()), wanted, "-{flag} {path}");
        }
    }
    let table = cluster.dfs("df").ok();
    let cells: Vec<&str> = table.split_whitespace().collect();
    assert_eq!(cells[..5], ["Filesystem", "Size", "Used", "Available", "Use%"]);
    let report = cluster.dfs("admin report --json").json();
    let one_node = report["datanodes"][0]["capacity_bytes"].as_u64().unwrap();
    assert_eq!(cells[6], (2 * one_node).to_string());
}

#[test]
fn modes_owners_and_attributes_change_and_cp_keeps_them() {
    let cluster = sample();
    for command in [
        "chmod -R go= /d",
        "chmod -R g+rX /d",
        "chmod -w /d/a",
        "chown -R ana /d",
        "chgrp -R staff /d/sub",
        "chown bob:crew /d/a",
        "touch -t 20010203:040506 /d/a /d/sub",
        "setfattr -n user.hex -v 0x4142 /d/sub/B",
        "setfattr -n user.bare /d/sub/B",
        "cp -p /d /kept",
        "cp -px /d /marked",
    ] {
        assert_eq!(cluster.dfs(command).ok(), "");
    }
    let status = |root: &str| cluster.dfs(&format!("stat %a,%u,%g,%Y {root}/a {root}/sub")).ok();
    assert_eq!(status("/d"), "440,bob,crew,981173106000\n750,ana,staff,981173106000\n");
    assert_eq!(status("/kept"), status("/d"));
    assert_eq!(cluster.dfs("stat %a /marked/a").ok(), "644\n");
    assert_eq!(cluster.dfs("getfattr -d /kept/sub/B").ok(), "# file: /kept/sub/B\n");
    assert_eq!(
        cluster.dfs("getfattr -R -d /marked/sub").ok(),
        "# file: /marked/sub\n# file: /marked/sub/B\nuser.bare\nuser.hex=\"AB\"\n"
    );
    assert!(cluster.dfs("getfattr -n user.hex -e base64 /d/sub/B").ok().ends_with("=0sQUI=\n"));
    cluster.dfs("setfattr -x user.hex /d/sub/B").ok();
    cluster.dfs("getfattr -n user.hex /d/sub/B").fails_with("not found");
    as_ana(&cluster, "chmod 777 /d/a")
        .fails_with("changing permissions of '/d/a': Permission denied");

    fs::set_permissions(cluster.local("d/a"), PermissionsExt::from_mode(0o444)).unwrap();
    as_ana(&cluster, "put -p d/a /d/hers").ok();
    assert_eq!(cluster.dfs("stat %a,%u /d/hers").ok(), "444,ana\n");
}

#[test]
fn count_shows_the_quotas_that_admin_sets() {
    let cluster = sample();
    let counts = "           2            3                  4 /d\n";
    assert_eq!(cluster.dfs("count /d").ok(), counts);
    let unset = "        none             inf            none             inf ";
    assert_eq!(cluster.dfs("count -q /d").ok(), format!("{unset}{counts}"));
    cluster.dfs("admin setQuota 4 /d").ok();
    cluster.dfs("dfsadmin -setSpaceQuota 2k /d").ok();
    assert_eq!(
        cluster.dfs("count -u -v -h /d").ok(),
        "       QUOTA       REM_QUOTA     SPACE_QUOTA REM_SPACE_QUOTA PATHNAME\n\
         \x20          4              -1             2 K           2.0 K /d\n"
    );
    cluster.dfs("mkdir /d/more").fails_with("NameSpace quota");
    cluster.dfs("admin clrQuota /d").ok();
    cluster.dfs("put d/a /d/more").fails_with("DiskSpace quota");
    cluster.dfs("admin clrSpaceQuota /d").ok();
    assert_eq!(cluster.dfs("count -u /d").ok(), format!("{unset}/d\n"));
    let refused = cluster.dfs("admin setQuota 9 /d/a");
    assert_eq!(
        (refused.code, &*refused.stderr),
        (Some(255), "setQuota: `/d/a': Is not a directory\n")
    );
}

#[test]
fn rm_safely_asks_before_deleting_many_files() {
    let cluster = sample();
    let names: Vec<String> = (0..101).map(|number| format!("/d/sub/{number}")).collect();
    cluster.dfs(&format!("touchz {}", names.join(" "))).ok();
    assert_eq!(cluster.dfs("rm -safely -skipTrash /d/a").ok(), "Deleted /d/a\n");
    for answer in ["n\n", ""] {
        let refused = cluster.feed("dfs rm -r -safely -skipTrash /d", answer.as_bytes());
        assert!(
            refused.stderr.starts_with("Proceed deleting 103 files?") && refused.code == Some(1)
        );
    }
    assert_eq!(cluster.tree("/d").len(), 104);
    assert_eq!(cluster.feed("dfs rm -r -safely -skipTrash /d", b"Y\n").ok(), "Deleted /d\n");
}
