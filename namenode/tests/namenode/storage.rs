//! The namenode's folder: damaged, cut, full, and kept short.

use std::fs;
use std::path::{Path, PathBuf};

use dfs_proto::ErrorKind;
use futures::future::try_join_all;

use crate::fixture::{Namenode, copy_folder, eventually};

fn files_in(dir: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

fn sled_folder(namenode: &Namenode) -> PathBuf {
    let is_sled = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with("sled-");
    files_in(&namenode.state_file("")).into_iter().find(is_sled).unwrap()
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

async fn with_checkpoint_and_log() -> Namenode {
    let namenode = Namenode::new().await;
    namenode.mkdir("/in/the/checkpoint").await.unwrap();
    namenode.backup().await;
    eventually("the log is purged", async || namenode.state_file("log/0000000002.log").exists())
        .await;
    namenode.mkdir("/in/the/log").await.unwrap();
    namenode
}

#[tokio::test]
async fn sled_is_reused_only_as_a_clean_stop_left_it() {
    let mut namenode = with_checkpoint_and_log().await;
    let live = namenode.tree().await;
    for harm in ["none", "crash", "flip", "cut", "remove", "mark"] {
        let sled = sled_folder(&namenode);
        namenode.stop(harm != "crash").await;
        match harm {
            "flip" => edit(&sled.join("db"), |bytes| bytes[100] ^= 1),
            "cut" => edit(&sled.join("db"), |bytes| bytes.truncate(50)),
            "remove" => fs::remove_dir_all(&sled).unwrap(),
            "mark" => {
                edit(&namenode.state_file("stopped"), |bytes| *bytes.last_mut().unwrap() ^= 1)
            }
            _ => {}
        }
        namenode.start().await.unwrap();
        assert_eq!(sled_folder(&namenode) == sled, harm == "none", "{harm}");
        assert_eq!(namenode.tree().await, live, "{harm}");
    }
}

#[tokio::test]
async fn a_damaged_checkpoint_or_log_is_refused_with_the_cause() {
    let mut namenode = with_checkpoint_and_log().await;
    let live = namenode.tree().await;
    namenode.stop(true).await;
    let sound = namenode.scratch.path().join("sound");
    copy_folder(&namenode.config.dir, &sound);
    let (checkpoint, log) = (namenode.state_file("checkpoint"), namenode.state_file("log"));
    let segment = files_in(&log).pop().unwrap();
    let lose_last_record = |bytes: &mut Vec<u8>| {
        let end = bytes.iter().rposition(|byte| *byte != 0).unwrap();
        bytes[end] = 0;
    };
    let harms: [(&dyn Fn(), &str); 8] = [
        (&|| edit(&checkpoint, |bytes| bytes[200] ^= 1), "checkpoint: it is damaged"),
        (&|| edit(&checkpoint, |bytes| bytes.truncate(200)), "checkpoint: it is cut short"),
        (&|| edit(&checkpoint, |bytes| bytes[8] = 2), "run a newer release"),
        (&|| fs::remove_file(&checkpoint).unwrap(), "checkpoint is missing"),
        (&|| edit(&segment, |bytes| bytes[30] ^= 1), ".log: it is damaged"),
        (&|| edit(&segment, |bytes| bytes[8] = 2), "run a newer release"),
        (&|| edit(&segment, lose_last_record), "has lost its end"),
        (&|| fs::remove_file(&segment).unwrap(), "is missing"),
    ];
    for (harm, cause) in harms {
        harm();
        let error = namenode.start().await.unwrap_err();
        assert!(error.message.contains(cause), "{cause}: {error}");
        copy_folder(&sound, &namenode.config.dir);
    }
    namenode.start().await.unwrap();
    assert_eq!(namenode.tree().await, live);
}

#[tokio::test]
async fn a_damaged_backup_is_refused_before_anything_moves() {
    let mut namenode = with_checkpoint_and_log().await;
    let backup = namenode.backup().await;
    namenode.stop(true).await;
    edit(&backup, |bytes| bytes.truncate(bytes.len() - 1));
    assert_eq!(
        dfs_namenode::restore(&backup, &namenode.config.dir).unwrap_err().kind(),
        ErrorKind::Corrupt
    );
    assert_eq!(files_in(&namenode.config.dir), [namenode.config.dir.join("current")]);
}

#[tokio::test]
async fn a_full_disk_refuses_changes_and_still_answers() {
    let mut namenode = with_checkpoint_and_log().await;
    let (live, reserve_bytes) = (namenode.tree().await, namenode.config.reserve_bytes);
    namenode.config.reserve_bytes = u64::MAX;
    namenode.restart(false).await;
    let error = namenode.mkdir("/more").await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::NoSpace && error.message.contains("namenode's disk is full")
    );
    assert_eq!(namenode.tree().await, live);
    namenode.config.reserve_bytes = reserve_bytes;
    namenode.restart(false).await;
    namenode.mkdir("/more").await.unwrap();
}

/// Enough rows to pass through every layer above sled, and enough names for several pages.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn checkpoints_under_load_keep_the_log_short_and_lose_nothing() {
    let mut namenode = Namenode::with(|config| config.checkpoint_after_entries = 1500).await;
    for batch in 0..50 {
        let paths = Vec::from_iter((0..100).map(|number| format!("/{number}-{batch}/a/b/c/d/e")));
        try_join_all(paths.iter().map(|path| namenode.mkdir(path))).await.unwrap();
        namenode.delete(&paths[batch]).await.unwrap();
    }
    let live = namenode.tree().await;
    assert_eq!(live.len(), 50 * (100 * 6 - 1));
    namenode.backup().await;
    eventually("the log's start is gone", async || {
        !namenode.state_file("log/0000000001.log").exists()
    })
    .await;
    namenode.mkdir("/~").await.unwrap();
    namenode.restart(false).await;
    assert!(namenode.tree().await.split_last().unwrap().1 == live);
}
