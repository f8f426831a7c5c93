//! Storage folders: whose they are, and what happens when they fill or fail.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use dfs_client::{CreateOptions, Credential, ErrorKind};
use futures::future::join_all;

use crate::fixture::*;

fn snapshot(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let contents = |path: PathBuf| match path.is_dir() {
        true => snapshot(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    paths.flat_map(contents).collect()
}

fn two_disks(config: &mut dfs_datanode::Config) {
    config.dirs.push(config.dirs[0].with_extension("second"));
}

#[tokio::test]
async fn another_cluster_and_a_fresh_namenode_both_refuse_a_node_and_leave_it_untouched() {
    let mut cluster = Cluster::start(1).await;
    let files = [(path("/small"), content(1, 1000)), (path("/large"), content(2, MIB))];
    for (file, bytes) in &files {
        put(&cluster.client, file, bytes).await;
    }
    cluster.nodes[0].kill();
    let mut config = cluster.nodes[0].config.clone();
    let before = snapshot(&config.dirs[0]);
    for (name, credential) in
        [("other", Credential::generate()), ("fresh", config.credential.clone())]
    {
        let (_namenode, address) =
            start_namenode(&cluster.folder.path().join(name), &credential).await;
        (config.namenodes, config.credential) = (vec![address], credential);
        let datanode = dfs_datanode::start(config.clone(), listen().await).await.unwrap();
        let error = datanode.failed().await;
        assert!(error.message.contains("cluster"), "{error}");
        datanode.stop().await.unwrap();
        assert!(snapshot(&config.dirs[0]) == before);
    }
    cluster.restart(0).await;
    for (file, bytes) in &files {
        assert_holds(&cluster.client, file, bytes).await;
    }
}

#[tokio::test]
async fn a_folder_that_is_in_use_anothers_or_newer_is_refused() {
    let mut cluster = Cluster::start(2).await;
    let mut config = cluster.nodes[0].config.clone();
    let refusal = async |config: &dfs_datanode::Config| {
        dfs_datanode::start(config.clone(), listen().await).await.err().unwrap().kind()
    };
    assert_eq!(refusal(&config).await, ErrorKind::Busy);

    cluster.nodes.iter_mut().for_each(Node::kill);
    config.dirs.push(cluster.nodes[1].config.dirs[0].clone());
    assert_eq!(refusal(&config).await, ErrorKind::InvalidInput);

    fs::write(config.dirs[1].join("datanode.json"), r#"{"version": 99}"#).unwrap();
    assert_eq!(refusal(&config).await, ErrorKind::Unsupported);
}

#[tokio::test]
async fn deleted_space_comes_back_and_what_is_kept_survives() {
    let mut cluster = Cluster::start(1).await;
    let len = |n| if n % 100 == 1 { MIB } else { 4 * KIB };
    let files: Vec<_> = (0..400).map(|n| (path(&format!("/{n}")), content(n, len(n)))).collect();
    join_all(files.iter().map(|(file, bytes)| put(&cluster.client, file, bytes))).await;
    let (kept, deleted): (Vec<_>, Vec<_>) = (0..files.len()).partition(|n| n % 10 == 0);
    for index in deleted {
        cluster.client.delete(&files[index].0).await.unwrap();
    }
    let is_tight = async || cluster.nodes[0].stored_bytes() < kept.len() * 6 * KIB;
    eventually("the space is back", is_tight).await;

    cluster.restart(0).await;
    for (file, bytes) in kept.into_iter().map(|index| &files[index]) {
        assert_holds(&cluster.client, file, bytes).await;
        cluster.client.delete(file).await.unwrap();
    }
    eventually("nothing is left", async || cluster.nodes[0].data_files().is_empty()).await;
}

#[tokio::test]
async fn a_failed_disk_is_left_out_and_its_replicas_are_made_again() {
    let mut cluster = Cluster::start_with(2, two_disks).await;
    let len = |n| if n < 4 { MIB } else { 1000 };
    let files: Vec<_> = (0..8).map(|n| (path(&format!("/{n}")), content(n, len(n)))).collect();
    for (file, bytes) in &files {
        put(&cluster.client, file, bytes).await;
    }
    let broken = cluster.nodes[0].config.dirs[0].clone();
    assert!(snapshot(&broken).len() > 3, "both disks are used");
    fs::rename(&broken, broken.with_extension("unplugged")).unwrap();
    fs::write(&broken, b"not a folder").unwrap();

    for _before_and_after_a_restart in 0..2 {
        eventually("the failure is known", async || {
            let nodes = cluster.client.report().await.unwrap().datanodes;
            nodes.iter().map(|node| node.storage.failed_disks).sum::<u32>() == 1
        })
        .await;
        for (file, bytes) in &files {
            eventually("it is whole", async || cluster.good_replicas(file, bytes).await == 2).await;
        }
        cluster.restart(0).await;
    }
}

#[tokio::test]
async fn a_full_cluster_says_so_and_still_reads_and_deletes() {
    let cluster = Cluster::start_with(3, |config| {
        two_disks(config);
        config.disk_limit_bytes = Some(4 * MIB as u64);
    })
    .await;
    let (client, bytes) = (&cluster.client, content(1, 5 * MIB));
    let options = CreateOptions { atomic: true, ..options(3, MIB) };
    client.write_file(&path("/fits"), bytes.clone(), options.clone()).await.unwrap();
    let error =
        client.write_file(&path("/next"), bytes.clone(), options.clone()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoSpace, "{error}");

    assert_holds(client, &path("/fits"), &bytes).await;
    client.delete(&path("/fits")).await.unwrap();
    let fits =
        async || client.write_file(&path("/next"), bytes.clone(), options.clone()).await.is_ok();
    eventually("there is room again", fits).await;
}

#[tokio::test]
async fn a_write_is_not_acknowledged_on_one_copy_because_the_other_node_is_full() {
    let cluster = Cluster::start_with(2, |config| {
        config.disk_limit_bytes = (config.name == "node0").then_some(3 * MIB as u64);
    })
    .await;
    let written =
        cluster.client.write_file(&path("/f"), content(1, 6 * MIB), options(2, 2 * MIB)).await;
    assert_eq!(written.unwrap_err().kind(), ErrorKind::NoSpace);
}

#[tokio::test]
async fn compaction_sets_aside_an_entry_whose_record_is_unreadable() {
    let (mut cluster, bytes) = (Cluster::start(1).await, content(1, 4 * KIB));
    put(&cluster.client, &path("/damaged"), &bytes).await;
    put(&cluster.client, &path("/sound"), &content(2, KIB)).await;
    cluster.nodes[0].kill();
    let [journal] = cluster.nodes[0].data_files().try_into().unwrap();
    flip(&journal, 20);

    cluster.restart(0).await;
    eventually("the segment is compacted", async || !journal.exists()).await;
    let [aside] = cluster.nodes[0].files("set-aside", "small").try_into().unwrap();
    assert!(fs::read(aside).unwrap().ends_with(&bytes));
    assert_holds(&cluster.client, &path("/sound"), &content(2, KIB)).await;
}
