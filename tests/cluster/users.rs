//! The shell as a user who is not the superuser.

use crate::fixture::{Cluster, Outcome};

#[test]
fn a_new_user_has_a_home_and_a_trash_and_cannot_harm_others() {
    let cluster = Cluster::unstarted();
    let as_ana = |line: &str| {
        Outcome::of(cluster.command(line).env("HADOOP_USER_NAME", "ana").spawn().unwrap())
    };
    // The servers inherit the name, and must not take it for theirs.
    as_ana("dfs cluster start --random-ports --datanodes 1").ok();
    cluster.put("/theirs", "2\n1\n");
    cluster.sortd("run sort /theirs /sorted").ok();
    cluster.write("a", "a");

    as_ana("dfs rm /theirs").fails_with("Permission denied");
    as_ana("dfs put a /a").fails_with("Permission denied");
    as_ana("dfs mkdir -p docs /tmp/ana").ok();
    as_ana("dfs put a docs").ok();
    assert_eq!(cluster.dfs("stat %u /user/ana/docs/a").ok(), "ana\n");
    as_ana("dfs rm -r docs /tmp/ana").ok();
    cluster.assert_holds("/user/ana/.Trash/Current/user/ana/docs/a", "a");
    cluster.assert_holds("/theirs", "2\n1\n");
}
