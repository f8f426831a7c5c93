//! Files whose writer is gone, and datanodes that restart.

use std::fs;

use dfs_client::{CreateOptions, ErrorKind};

use crate::fixture::*;

#[tokio::test]
async fn a_stalled_writer_loses_its_file_and_is_refused_when_it_wakes() {
    for flushed in [0, 1000, MIB + 1] {
        let (mut cluster, file) = (Cluster::start(3).await, path("/f"));
        let bytes = content(1, flushed + 10);
        let stalled = cluster.client_with(|_| {});
        let mut writer = stalled.create(&file, CreateOptions::default()).await.unwrap();
        writer.write(&bytes[..flushed]).await.unwrap();
        writer.flush().await.unwrap();
        cluster.nodes[0].kill();

        cluster.client.recover_lease(&file).await.unwrap();
        append(&cluster.client, &file, &bytes[flushed..]).await;
        writer.write(b"from beyond the grave").await.unwrap();
        assert_eq!(writer.close().await.unwrap_err().kind(), ErrorKind::LeaseLost);
        assert_eq!(cluster.good_replicas(&file, &bytes).await, 2);
    }
}

#[tokio::test]
async fn an_old_writer_is_refused_though_its_own_client_has_reopened_the_file() {
    for synced in [&b""[..], b"first "] {
        let (cluster, file) = (Cluster::start(2).await, path("/f"));
        let mut old = cluster.client.create(&file, CreateOptions::default()).await.unwrap();
        old.write(synced).await.unwrap();
        old.sync().await.unwrap();
        cluster.client.recover_lease(&file).await.unwrap();
        let mut new = cluster.client.append(&file).await.unwrap();
        new.write(b"new").await.unwrap();
        new.flush().await.unwrap();

        old.write(b"old writer").await.ok();
        assert_eq!(old.close().await.unwrap_err().kind(), ErrorKind::LeaseLost);
        new.close().await.unwrap();
        assert_holds(&cluster.client, &file, &[synced, b"new"].concat()).await;
    }
}

#[tokio::test]
async fn a_file_whose_block_reached_no_datanode_is_closed_empty() {
    let (mut cluster, file) = (Cluster::start(3).await, path("/f"));
    let stalled = cluster.client_with(|_| {});
    let mut writer = stalled.create(&file, CreateOptions::default()).await.unwrap();
    for node in &mut cluster.nodes {
        node.freeze().await;
    }
    writer.write_bytes(content(1, MIB)).await.unwrap();
    eventually("it has a block", async || !cluster.blocks(&file).await.is_empty()).await;
    drop(writer);
    cluster.nodes[0].kill();
    cluster.restart(1).await;
    cluster.restart(2).await;
    cluster.client.recover_lease(&file).await.unwrap();
    append(&cluster.client, &file, b"mine").await;
    assert_holds(&cluster.client, &file, b"mine").await;
}

#[tokio::test]
async fn a_cancelled_append_does_not_leave_its_file_open() {
    let (cluster, file) = (Cluster::start(1).await, path("/f"));
    put(&cluster.client, &file, &content(1, 100)).await;
    let closed = cluster.client.stat(&file).await.unwrap();
    let mut appending = Box::pin(cluster.client.append(&file));
    assert!(futures::poll!(&mut appending).is_pending());
    let has_changed = async || cluster.client.stat(&file).await.unwrap() != closed;
    eventually("it is opened", has_changed).await;
    drop(appending);
    eventually("it is closed", async || !cluster.client.stat(&file).await.unwrap().open).await;
}

#[tokio::test]
async fn flushed_bytes_outlive_every_datanode() {
    for (closed, flushed) in [(0, 700), (100, 700), (0, MIB + 1), (MIB + 1, MIB + 2)] {
        let (mut cluster, file, bytes) = (Cluster::start(2).await, path("/f"), content(1, flushed));
        put(&cluster.client, &file, &bytes.slice(..closed)).await;
        let mut writer = cluster.client_with(|_| {}).append(&file).await.unwrap();
        writer.write(&bytes[closed..]).await.unwrap();
        writer.flush().await.unwrap();
        cluster.nodes.iter_mut().for_each(Node::kill);
        cluster.restart(0).await;
        cluster.restart(1).await;
        cluster.client.recover_lease(&file).await.unwrap();
        assert_holds(&cluster.client, &file, &bytes).await;
    }
}

#[tokio::test]
async fn a_sync_takes_a_second_copy_once_another_datanode_is_back() {
    for len in [1000, 4 * KIB] {
        let (mut cluster, file, bytes) = (Cluster::start(2).await, path("/f"), content(1, len));
        cluster.nodes[1].kill();
        let mut writer = cluster.client.create(&file, options(3, 4 * KIB)).await.unwrap();
        writer.write(&bytes[..100]).await.unwrap();
        writer.sync().await.unwrap();
        cluster.restart(1).await;
        writer.write(&bytes[100..]).await.unwrap();
        writer.sync().await.unwrap();
        cluster.nodes[0].kill();
        assert_holds(&cluster.client, &file, &bytes).await;
    }
}

#[tokio::test]
async fn a_torn_append_keeps_the_synced_bytes_and_serves_no_wrong_ones() {
    let (mut cluster, file, bytes) = (Cluster::start(1).await, path("/f"), content(1, MIB));
    let synced = 300_001;
    let mut writer = cluster.client_with(|_| {}).create(&file, options(1, 8 * MIB)).await.unwrap();
    writer.write(&bytes[..synced]).await.unwrap();
    writer.sync().await.unwrap();
    writer.write(&bytes[synced..]).await.unwrap();
    writer.flush().await.unwrap();
    cluster.nodes[0].kill();
    // The checksum of the grown chunk reached the disk, and its bytes did not.
    flip(&cluster.nodes[0].data_files()[0], synced as u64 + 1);

    cluster.restart(0).await;
    cluster.client.recover_lease(&file).await.unwrap();
    assert_holds(&cluster.client, &file, &bytes[..synced]).await;
}

#[tokio::test]
async fn rot_past_the_bytes_that_must_be_kept_does_not_hold_a_file_open() {
    for len in [10 * KIB, MIB] {
        let (cluster, file, bytes) = (Cluster::start(1).await, path("/f"), content(1, len));
        put(&cluster.client, &file, &bytes).await;
        cluster.nodes[0].rot();
        cluster.client.truncate(&file, 5000).await.unwrap();
        append(&cluster.client, &file, &bytes[5000..]).await;
        assert_eq!(cluster.good_replicas(&file, &bytes).await, 1);
    }
}

#[tokio::test]
async fn damage_to_a_journal_costs_only_the_replicas_that_it_touches() {
    let mut cluster = Cluster::start(1).await;
    let files: Vec<_> = (0..5).map(|n| (path(&format!("/{n}")), content(n, 4 * KIB))).collect();
    for (file, bytes) in &files {
        put(&cluster.client, file, bytes).await;
    }
    cluster.nodes[0].kill();
    let [journal] = cluster.nodes[0].data_files().try_into().unwrap();
    flip(&journal, 20);
    let torn = journal.metadata().unwrap().len() - 1000;
    fs::File::options().write(true).open(&journal).unwrap().set_len(torn).unwrap();

    cluster.restart(0).await;
    for (index, (file, bytes)) in files.iter().enumerate() {
        let expected = usize::from(index != 0 && index != 4);
        assert_eq!(cluster.good_replicas(file, bytes).await, expected);
    }
}

#[tokio::test]
async fn a_replica_without_a_readable_record_is_set_aside() {
    let (mut cluster, bytes) = (Cluster::start(1).await, content(1, MIB));
    put(&cluster.client, &path("/f"), &bytes).await;
    cluster.nodes[0].kill();
    fs::write(&cluster.nodes[0].files("blocks", "meta")[0], b"overwritten").unwrap();
    cluster.restart(0).await;
    let [aside] = cluster.nodes[0].files("set-aside", "data").try_into().unwrap();
    assert!(fs::read(aside).unwrap() == bytes);
}

#[tokio::test]
async fn rot_that_a_reader_has_met_is_still_known_after_a_restart() {
    for short_circuit in [true, false] {
        let mut cluster = Cluster::start_with(1, |config| config.scrub_bytes_per_second = 1).await;
        let file = path("/f");
        put(&cluster.client, &file, &content(1, MIB)).await;
        cluster.nodes[0].rot();
        let reader = cluster.client_with(|config| {
            (config.short_circuit, config.datanode_patience) = (short_circuit, Default::default());
        });
        reader.read_file(&file).await.unwrap_err();
        let verdicts = |cluster: &Cluster| cluster.nodes[0].files("blocks", "bad").len();
        eventually("it is noted", async || verdicts(&cluster) == 1).await;

        cluster.restart(0).await;
        assert_eq!(cluster.client.check(&file, drop).await.unwrap().corrupt_replicas, 1);
        cluster.client.delete(&file).await.unwrap();
        eventually("the note is gone", async || verdicts(&cluster) == 0).await;
    }
}
