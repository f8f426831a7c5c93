//! Where removed files go, and when their space comes back.

use crate::fixture::{Cluster, noise, wait_until};

#[test]
fn removed_files_wait_in_the_trash_whatever_their_names() {
    let cluster = Cluster::start("--datanodes 1");
    let trash = format!("{}/.Trash", cluster.user_directory());
    cluster.put("/a", "first");
    let removed = cluster.dfs("rm /a");
    assert_eq!(removed.stderr, format!("Moved: '/a' to trash at: {trash}/Current/a\n"));
    assert_eq!(removed.ok(), "");
    assert_eq!(cluster.dfs(&format!("stat %a {trash}")).ok(), "700\n");

    cluster.put("/a", "second");
    cluster.dfs("rm /a").ok();
    cluster.dfs("mkdir /a").ok();
    cluster.put("/a/b", "third");
    cluster.dfs("rm /a/b").ok();
    cluster.assert_holds(".Trash/*/a?*/b", "third");
    assert_eq!(cluster.dfs("du -s .Trash").ok(), "16  16  .Trash\n");
    cluster.dfs("mv .Trash/*/a /back").ok();
    cluster.assert_holds("/back", "first");

    cluster.dfs("rm -r /user").fails_with("contains the trash; use -skipTrash");
    assert!(cluster.dfs("rm .Trash/*/a?*/b").ok().starts_with("Deleted .Trash/"));
    cluster.dfs("expunge").ok();
    assert_eq!(cluster.dfs("du -s .Trash").ok(), "6  6  .Trash\n");
    cluster.dfs("expunge -immediate").ok();
    assert!(cluster.tree(&trash).is_empty());
}

#[test]
fn space_comes_back_at_once_without_the_trash_and_in_time_with_it() {
    const LENGTH: u64 = 8 << 20;
    let cluster = Cluster::start("--trash 2s");
    for command in ["rm -skipTrash /big", "rm /big"] {
        cluster.put("/big", noise(LENGTH as usize));
        assert!(cluster.stored_bytes() >= 3 * LENGTH);
        cluster.dfs(command).ok();
        wait_until("the space is back", || cluster.stored_bytes() < LENGTH / 2);
    }
    cluster.dfs("cluster start --trash 0").ok();
    cluster.put("/a", "a");
    assert_eq!(cluster.dfs("rm /a").ok(), "Deleted /a\n");
}
