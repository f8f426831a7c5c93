//! Writes and reads while datanodes die or freeze.

use std::mem::replace;
use std::time::Duration;

use dfs_client::transfer::BlockReader;
use dfs_client::{Client, ErrorKind};
use tokio::io::{AsyncReadExt, copy};
use tokio::net::TcpStream;

use crate::fixture::*;

#[derive(Clone, Copy, Debug)]
enum Stage {
    BeforeTheBlock,
    InsideAChunk,
    WithPacketsInFlight,
    BeforeClosing,
    BeforeAnAppend,
}

const STAGES: [Stage; 5] = [
    Stage::BeforeTheBlock,
    Stage::InsideAChunk,
    Stage::WithPacketsInFlight,
    Stage::BeforeClosing,
    Stage::BeforeAnAppend,
];

fn impatient(cluster: &Cluster) -> Client {
    cluster.client_with(|config| {
        config.datanode_timeout = Duration::from_secs(3);
        config.datanode_patience = Duration::from_millis(300);
    })
}

async fn write_through_a_fault(datanodes: usize, position: usize, stage: Stage, freeze: bool) {
    let mut cluster =
        Cluster::start_with(datanodes, |node| node.short_circuit = position != 1).await;
    let client = if freeze { impatient(&cluster) } else { cluster.client.clone() };
    let (file, bytes) = (path("/f"), content(1, 9 * MIB + 77));
    let before = match stage {
        Stage::BeforeTheBlock => 0,
        Stage::BeforeClosing => bytes.len(),
        _ => 300_001,
    };
    let mut writer = client.create(&file, options(3, 6 * MIB)).await.unwrap();
    writer.write(&bytes[..before]).await.unwrap();
    writer.flush().await.unwrap();
    let victim = if before == 0 { position } else { cluster.holders(&file).await[position] };
    match stage {
        Stage::WithPacketsInFlight => {
            writer.write_bytes(bytes.slice(before..5 * MIB)).await.unwrap();
            tokio::task::yield_now().await;
        }
        Stage::BeforeAnAppend => {
            writer.close().await.unwrap();
            writer = client.append(&file).await.unwrap();
        }
        _ => {}
    }
    match freeze {
        true => cluster.nodes[victim].freeze().await,
        false => cluster.nodes[victim].kill(),
    }
    let case = format!("{datanodes} nodes, position {position}, {stage:?}");
    writer.write_bytes(bytes.slice(writer.position() as usize..)).await.expect(&case);
    writer.close().await.expect(&case);

    cluster.nodes[victim].kill();
    assert!(cluster.good_replicas(&file, &bytes).await >= 2, "{case}");
    cluster.restart(victim).await;
    eventually(&case, async || cluster.good_replicas(&file, &bytes).await >= 3).await;
}

#[tokio::test]
async fn a_write_outlives_a_killed_node_at_any_position_and_stage() {
    for (stage, datanodes) in STAGES.into_iter().flat_map(|stage| [(stage, 3), (stage, 4)]) {
        let positions = (0..3).map(|at| write_through_a_fault(datanodes, at, stage, false));
        futures::future::join_all(positions).await;
    }
}

#[tokio::test]
async fn a_write_outlives_a_frozen_node_at_any_position_and_stage() {
    let cases = STAGES.into_iter().flat_map(|stage| (0..3).map(move |at| (stage, at)));
    let cases =
        cases.enumerate().map(|(n, (stage, at))| write_through_a_fault(3 + n % 2, at, stage, true));
    futures::future::join_all(cases).await;
}

#[tokio::test]
async fn a_spare_takes_the_place_of_each_node_in_turn() {
    let (mut cluster, file, bytes) = (Cluster::start(4).await, path("/f"), content(1, 3 * MIB));
    let mut writer = cluster.client.create(&file, options(2, 8 * MIB)).await.unwrap();
    for end in [1000, MIB + 1] {
        writer.write(&bytes[writer.position() as usize..end]).await.unwrap();
        writer.flush().await.unwrap();
        let oldest = cluster.holders(&file).await[0];
        cluster.nodes[oldest].kill();
    }
    writer.write(&bytes[MIB + 1..]).await.unwrap();
    writer.close().await.unwrap();
    assert_eq!(cluster.good_replicas(&file, &bytes).await, 2);
}

#[tokio::test]
async fn the_last_live_node_takes_the_write_alone_and_its_death_fails_it() {
    let (mut cluster, file, bytes) = (Cluster::start(2).await, path("/f"), content(1, MIB));
    let mut writer = impatient(&cluster).create(&file, options(2, 8 * MIB)).await.unwrap();
    writer.write(&bytes[..1000]).await.unwrap();
    writer.flush().await.unwrap();
    cluster.nodes[0].kill();
    writer.write(&bytes[1000..]).await.unwrap();
    writer.sync().await.unwrap();

    cluster.nodes[1].kill();
    let error = writer.sync().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_eq!(writer.write(b"more").await.unwrap_err(), error);
    assert_eq!(writer.close().await.unwrap_err(), error);

    cluster.restart(1).await;
    cluster.client.recover_lease(&file).await.unwrap();
    assert_holds(&cluster.client, &file, &bytes).await;
}

#[tokio::test]
async fn a_read_goes_round_a_killed_node_and_a_frozen_one() {
    let (mut cluster, file, bytes) = (Cluster::start(3).await, path("/f"), content(1, 40 * MIB));
    put(&cluster.client, &file, &bytes).await;
    let client = cluster.client_with(|config| {
        (config.short_circuit, config.near) = (false, Some(cluster.nodes[0].id));
        config.datanode_timeout = Duration::from_secs(2);
        config.datanode_patience = Duration::from_millis(300);
    });
    let mut reader = client.open(&file).await.unwrap();
    let mut seen = reader.next_bytes().await.unwrap().unwrap().to_vec();
    cluster.nodes[0].freeze().await;
    cluster.nodes[1].kill();
    while let Some(piece) = reader.next_bytes().await.unwrap() {
        seen.extend_from_slice(&piece);
    }
    assert!(seen == bytes);

    cluster.nodes[0].kill();
    cluster.nodes[2].kill();
    assert_eq!(reader.read_at(0, &mut [0]).await.unwrap_err().kind(), ErrorKind::Unavailable);
    // It comes back at another address.
    cluster.restart(1).await;
    assert_eq!(reader.read_at(0, &mut [0]).await.unwrap(), 1);
}

#[tokio::test]
async fn a_read_leaves_a_slow_replica() {
    let (cluster, file, bytes) = (Cluster::start(2).await, path("/f"), content(1, 4 * MIB));
    put(&cluster.client, &file, &bytes).await;
    let mut located = cluster.blocks(&file).await.remove(0);
    let (slow, proxy) = (located.nodes[0].id, listen().await);
    let real = replace(&mut located.nodes[0].address, proxy.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        let (mut from_client, mut to_client) = proxy.accept().await?.0.into_split();
        let (mut from_node, mut to_node) = TcpStream::connect(real).await?.into_split();
        tokio::spawn(async move { copy(&mut from_client, &mut to_node).await });
        while copy(&mut (&mut from_node).take(64 * KIB as u64), &mut to_client).await? > 0 {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        std::io::Result::Ok(())
    });

    // A new client, which has no kept connection that would pass the proxy by.
    let mut reader = BlockReader::new(cluster.client_with(|_| {}), located);
    let mut piece = vec![0; MIB];
    let (count, first) = reader.read(0, &mut piece).await.unwrap();
    let (more, second) = reader.read(count as u64, &mut piece).await.unwrap();
    assert!(first == slow && second != slow && piece[..more] == bytes[count..][..more]);
}
