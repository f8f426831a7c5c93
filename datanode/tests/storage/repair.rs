//! Stale and corrupt replicas are found, never served, and replaced.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use dfs_client::{Attributes, ErrorKind, LocatedBlock};
use dfs_proto::checksum::crc32c;

use crate::fixture::*;

fn scrub_without_pause(config: &mut dfs_datanode::Config) {
    (config.scrub_period, config.scrub_bytes_per_second) = (Duration::from_millis(5), u64::MAX);
}

#[tokio::test]
async fn a_node_that_missed_a_rewrite_never_serves_its_old_bytes() {
    for len in [1000, MIB] {
        let (mut cluster, file, old) = (Cluster::start(3).await, path("/f"), content(1, len));
        put(&cluster.client, &file, &old).await;
        cluster.nodes[0].kill();
        // The same length, so only the stamp tells the replicas apart.
        let new = [&old[..100], &content(2, len - 100)].concat();
        cluster.client.truncate(&file, 100).await.unwrap();
        append(&cluster.client, &file, &new[100..]).await;

        cluster.restart(0).await;
        let report = cluster.client.report().await.unwrap().datanodes;
        let stale = report.into_iter().find(|one| one.node.id == cluster.nodes[0].id).unwrap().node;
        let located = LocatedBlock { nodes: vec![stale], ..cluster.blocks(&file).await.remove(0) };
        eventually("it has the new bytes", async || {
            assert!(cluster.good_replicas(&file, &new).await >= 2);
            let served = read_block(&cluster.client, located.clone()).await;
            served.inspect(|bytes| assert!(*bytes == new)).is_ok()
        })
        .await;
    }
}

#[tokio::test]
async fn a_corrupt_replica_that_a_read_meets_is_replaced_with_no_spare_node() {
    for (len, short_circuit) in [(1000, true), (MIB, true), (MIB, false)] {
        let (cluster, file, bytes) = (Cluster::start(3).await, path("/f"), content(1, len));
        put(&cluster.client, &file, &bytes).await;
        let rotten = cluster.nodes[1].rot();
        let near = Some(cluster.nodes[1].id);
        let client = cluster.client_with(|c| (c.near, c.short_circuit) = (near, short_circuit));
        assert_holds(&client, &file, &bytes).await;
        eventually("the bad bytes are gone", async || !rotten.exists()).await;
        eventually("it is whole", async || cluster.good_replicas(&file, &bytes).await == 3).await;
    }
}

#[tokio::test]
async fn with_every_replica_corrupt_a_read_fails_and_nothing_is_deleted() {
    let (cluster, file) = (Cluster::start(2).await, path("/f"));
    put(&cluster.client, &file, &content(1, MIB)).await;
    let rotten: Vec<_> = cluster.nodes.iter().map(Node::rot).collect();
    let client = cluster.client_with(|config| config.datanode_patience = Duration::ZERO);
    let error = client.read_file(&file).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
    assert!(rotten.iter().all(|file| file.exists()));
}

#[tokio::test]
async fn a_last_copy_that_the_scrubber_has_condemned_still_gives_its_sound_bytes() {
    let cluster = Cluster::start_with(1, scrub_without_pause).await;
    let (file, bytes) = (path("/f"), content(1, 3 * MIB));
    put(&cluster.client, &file, &bytes).await;
    cluster.nodes[0].rot();
    eventually("the rot is known", async || {
        cluster.client.check(&file, drop).await.unwrap().corrupt_replicas == 1
    })
    .await;
    let mut sound = vec![0; MIB];
    cluster.client.open(&file).await.unwrap().read_at(MIB as u64, &mut sound).await.unwrap();
    assert!(sound == bytes[MIB..2 * MIB]);
}

#[tokio::test]
async fn the_scrubber_finds_rot_and_missing_files_that_nobody_reads() {
    for (len, vanishes) in [(1000, false), (MIB, false), (MIB, true)] {
        let cluster = Cluster::start_with(3, scrub_without_pause).await;
        let (file, bytes) = (path("/f"), content(1, len));
        put(&cluster.client, &file, &bytes).await;
        let rotten = cluster.nodes[2].rot();
        if vanishes {
            std::fs::remove_file(&rotten).ok();
        }
        let is_replaced = async || !rotten.exists() && cluster.nodes[2].stored_bytes() >= len;
        eventually("it is replaced", is_replaced).await;
        eventually("it is whole", async || cluster.good_replicas(&file, &bytes).await == 3).await;
    }
}

#[tokio::test]
async fn the_scrubber_raises_no_alarm_during_a_thousand_appends() {
    // With one replica no repair can hide an alarm: the next append would be refused.
    let (cluster, file) = (Cluster::start_with(1, scrub_without_pause).await, path("/f"));
    let bytes = content(1, 1001 * 501);
    put(&cluster.client, &file, &bytes.slice(..501)).await;
    for piece in bytes.chunks(501).skip(1) {
        append(&cluster.client, &file, piece).await;
    }
    assert_eq!(cluster.good_replicas(&file, &bytes).await, 1);
}

#[tokio::test]
async fn the_scrubber_finds_wrong_bytes_that_match_their_checksums() {
    let mut cluster = Cluster::start_with(2, scrub_without_pause).await;
    let (file, bytes) = (path("/f"), content(1, MIB));
    put(&cluster.client, &file, &bytes).await;
    cluster.nodes[0].kill();
    let data = cluster.nodes[0].data_files().remove(0);
    let overwrite = |file: &Path, offset, bytes: &[u8]| {
        File::options().write(true).open(file).unwrap().write_all_at(bytes, offset).unwrap();
    };
    overwrite(&data, 0, &[0; 512]);
    overwrite(&data.with_extension("meta"), 8192, &crc32c(&[0; 512]).to_be_bytes());

    cluster.restart(0).await;
    eventually("the wrong bytes are gone", async || !data.exists()).await;
    eventually("it is whole", async || cluster.good_replicas(&file, &bytes).await == 2).await;
}

#[tokio::test]
async fn a_lower_replication_keeps_the_one_copy_that_has_no_unseen_rot() {
    for (len, sound) in [(1000, 0), (1000, 1), (2 * MIB, 0), (2 * MIB, 1)] {
        let cluster = Cluster::start_with(2, |config| config.scrub_bytes_per_second = 1).await;
        let (file, bytes) = (path("/f"), content(1, len));
        put(&cluster.client, &file, &bytes).await;
        cluster.nodes[1 - sound].rot();
        let lower = Attributes { replication: Some(1), ..Attributes::default() };
        cluster.client.set_attributes(&file, lower).await.unwrap();
        let is_trimmed = async || cluster.nodes.iter().any(|node| node.data_files().is_empty());
        eventually("one is deleted", is_trimmed).await;
        assert_eq!(cluster.good_replicas(&file, &bytes).await, 1);
    }
}
