//! A cluster folder of each format version opens whole, and a newer version is refused.
//!
//! `DFS_SAVE_FORMATS=NAME cargo test a_new_folder` saves today's formats as `tests/formats/NAME.tar.gz`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use dfs_client::{Attributes, CreateOptions, Limit};
use dfs_proto::checksum::{crc32c, extend_crc32c};

use crate::fixture::{Cluster, files_under};
use crate::health::{client_of, is_whole, path};

const SAVED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");
const NEWER: u8 = 99;

/// It compresses well, and does not depend on any library's random numbers.
fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251) as u8).collect()
}

fn tar(cluster: &Cluster, mode: &str, archive: &Path, members: &[&str]) {
    let mut tar = Command::new("tar");
    tar.args(["--no-same-owner", "--numeric-owner", mode]).arg(archive);
    assert!(tar.arg("-C").arg(cluster.home()).args(members).status().unwrap().success());
}

fn unpack(archive: &Path) -> Cluster {
    let cluster = Cluster::unstarted();
    fs::create_dir(cluster.home()).unwrap();
    tar(&cluster, "-xzf", archive, &[]);
    cluster
}

/// A backup makes a checkpoint, so what comes after it is in the log alone.
async fn make_folder(archive: &Path) {
    let cluster = Cluster::start("--datanodes 1 --block-size 512K");
    let client = client_of(&cluster);
    let decorate = async |directory| {
        cluster.dfs(&format!("mkdir -p {directory}")).ok();
        let (directory, owner) = (path(directory), Some("ada".into()));
        let attributes = Attributes { owner, mode: Some(0o750), ..Attributes::default() };
        client.set_attributes(&directory, attributes).await.unwrap();
        client.set_quota(&directory, Limit::AtMost(1), Limit::Keep).await.unwrap();
        client.set_xattr(&directory, "user.note", "kept".into(), Default::default()).await.unwrap();
    };
    decorate("/early/é").await;
    cluster.put("/early/large", pattern(600_000));
    cluster.put("/early/numbers", "10\n-3\n2\n");
    cluster.sortd("run sort /early/numbers /early/sorted").ok();
    cluster.dfs("admin backup saved").ok();

    cluster.put("/draft", pattern(300));
    cluster.feed("dfs appendToFile - /draft", &pattern(1000)[300..]).ok();
    cluster.dfs("truncate 900 /draft").ok();
    cluster.dfs("mv /draft /small").ok();
    cluster.put("/gone", "gone");
    cluster.dfs("rm -skipTrash /gone").ok();
    decorate("/late").await;
    let mut writer = client.create(&path("/open"), CreateOptions::default()).await.unwrap();
    writer.write(&pattern(700)).await.unwrap();
    writer.sync().await.unwrap();
    std::mem::forget(writer);
    cluster.dfs("cluster stop").ok();
    tar(&cluster, "-czf", archive, &["cluster.json", "namenode", "datanode-1"]);
}

async fn assert_opens_whole(archive: &Path) {
    for was_stopped_cleanly in [true, false] {
        let cluster = unpack(archive);
        if !was_stopped_cleanly {
            fs::remove_file(cluster.home().join("namenode/current/stopped")).unwrap();
        }
        cluster.dfs("cluster start").ok();
        assert_eq!(cluster.dfs("ls -C /").ok(), "/.sortd\n/early\n/late\n/open\n/small\n");
        let client = client_of(&cluster);
        for directory in ["/early/é", "/late"] {
            assert_eq!(cluster.dfs(&format!("stat %u,%a {directory}")).ok(), "ada,750\n");
            assert_eq!(client.get_xattr(&path(directory), "user.note").await.unwrap(), "kept");
            cluster.dfs(&format!("mkdir {directory}/more")).fails_with("quota");
        }
        cluster.assert_holds("/early/large", pattern(600_000));
        cluster.assert_holds("/early/sorted/*", "-3\n2\n10\n");
        client.recover_lease(&path("/open")).await.unwrap();
        for (file, length) in [("/small", 900), ("/open", 700)] {
            cluster.feed(&format!("dfs appendToFile - {file}"), &pattern(2000)[length..]).ok();
            cluster.assert_holds(file, pattern(2000));
        }
        let job = cluster.sortd("list --json").json()[0].take();
        assert!(job["state"] == "succeeded" && job["counters"]["records_out"] == 3, "{job}");
        assert!(is_whole(&cluster));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn every_saved_folder_opens_whole() {
    let archives = files_under(SAVED.as_ref());
    assert!(!archives.is_empty());
    for archive in archives {
        assert_opens_whole(&archive).await;
    }
}

/// Changes a stored file so that it claims a newer version, and is otherwise sound.
fn make_newer(file: &Path) {
    let (name, mut bytes) = (file.file_name().unwrap().to_str().unwrap(), fs::read(file).unwrap());
    // A replica's record is sealed with the place where it belongs.
    let mut reseal = |start: usize, salt: u64| {
        let frame = &mut bytes[start..];
        frame[7] = NEWER;
        let end = 12 + u32::from_be_bytes(frame[8..12].try_into().unwrap()) as usize;
        let seal = extend_crc32c(crc32c(&salt.to_be_bytes()), &frame[..end]);
        frame[end..end + 4].copy_from_slice(&seal.to_be_bytes());
    };
    match name.rsplit_once('.') {
        Some((number, "small")) => reseal(1, u64::from_str_radix(number, 16).unwrap()),
        Some((stem, "meta")) => reseal(4096, stem.split('_').nth(1).unwrap().parse().unwrap()),
        Some((_, "json")) => bytes = format!(r#"{{"version": {NEWER}}}"#).into(),
        _ => bytes[8] = NEWER,
    }
    fs::write(file, bytes).unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_new_folder_opens_whole_and_is_refused_if_any_part_is_newer() {
    let scratch = tempfile::tempdir().unwrap();
    let archive = match std::env::var("DFS_SAVE_FORMATS") {
        Ok(name) => PathBuf::from(format!("{SAVED}/{name}.tar.gz")),
        Err(_) => scratch.path().join("folder.tar.gz"),
    };
    make_folder(&archive).await;
    assert_opens_whole(&archive).await;

    let refusal = format!("has format version {NEWER}");
    for ending in ["cluster.json", "checkpoint", ".log", "datanode.json", ".meta", ".small"] {
        let cluster = unpack(&archive);
        let files = files_under(&cluster.home());
        let file = files.iter().find(|file| file.to_str().unwrap().ends_with(ending)).unwrap();
        let original = fs::read(file).unwrap();
        make_newer(file);
        let newer = fs::read(file).unwrap();
        cluster.dfs("cluster start").fails_with(&refusal);
        assert!(fs::read(file).unwrap() == newer, "{ending} was changed");
        fs::write(file, original).unwrap();
    }

    let cluster = unpack(&archive);
    cluster.dfs("cluster start").ok();
    let stored = cluster.tree("/.sortd/finished").remove(0);
    let mut record = cluster.dfs(&format!("cat {stored}")).bytes();
    record[8] = NEWER;
    cluster.feed(&format!("dfs put -f - {stored}"), &record).ok();
    cluster.sortd(&format!("status {}", stored.rsplit('/').next().unwrap())).fails_with(&refusal);
}
