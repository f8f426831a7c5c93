//! Writing and reading on a healthy cluster.

use std::io::SeekFrom;
use std::sync::Arc;

use bytes::Bytes;
use dfs_client::{CreateOptions, ErrorKind, ReadCounts};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::fixture::*;

#[tokio::test]
async fn sizes_around_every_edge_come_back() {
    let cluster = Cluster::start(3).await;
    let edges = [1, 512, 64 * KIB, 256 * KIB, 512 * KIB, MIB, 2 * MIB];
    for len in edges.into_iter().flat_map(|edge| [edge - 1, edge, edge + 1]) {
        for (index, client) in cluster.both_clients().iter().enumerate() {
            let (file, bytes) = (path(&format!("/{len}-{index}")), content(len as u64, len));
            let status = client.write_file(&file, bytes.clone(), options(3, MIB)).await.unwrap();
            assert_eq!((status.length, status.open), (len as u64, false));
            assert_holds(client, &file, &bytes).await;
            assert!(cluster.good_replicas(&file, &bytes).await >= 3);
        }
    }
}

#[tokio::test]
async fn a_large_replica_is_one_plain_file() {
    let (cluster, bytes) = (Cluster::start(1).await, content(1, MIB + 7));
    put(&cluster.client, &path("/f"), &bytes).await;
    let [file] = cluster.nodes[0].data_files().try_into().unwrap();
    assert!(std::fs::read(file).unwrap() == bytes);
}

#[tokio::test]
async fn reads_start_and_end_anywhere() {
    let (cluster, file, bytes) = (Cluster::start(1).await, path("/f"), content(1, 3 * MIB + 77));
    cluster.client.write_file(&file, bytes.clone(), options(1, MIB + 512)).await.unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for client in cluster.both_clients() {
        let mut reader = client.open(&file).await.unwrap();
        let mut at = 0;
        for _ in 0..600 {
            if random.u8(..4) == 0 {
                at = random.usize(..bytes.len() + 100);
            }
            reader.seek(at as u64);
            let longest = [3, 1500, MIB][random.usize(..3)];
            let mut buffer = vec![0; random.usize(..longest)];
            let rest = &bytes[at.min(bytes.len())..];
            if random.u8(..8) == 0 {
                let piece = reader.next_bytes().await.unwrap().unwrap_or_default();
                assert!(rest.starts_with(&piece) && piece.is_empty() == rest.is_empty());
            } else {
                let count = reader.read(&mut buffer).await.unwrap();
                assert!(buffer[..count] == rest[..buffer.len().min(rest.len())]);
            }
            at = reader.position() as usize;
        }
    }
}

#[tokio::test]
async fn a_file_of_many_pages_of_blocks_is_read_whole_while_open_and_after() {
    let (cluster, file, bytes) = (Cluster::start(1).await, path("/f"), content(1, 1100 * 512 + 9));
    let mut writer = cluster.client.create(&file, options(1, 512)).await.unwrap();
    writer.write_bytes(bytes.clone()).await.unwrap();
    writer.flush().await.unwrap();
    assert_holds(&cluster.client, &file, &bytes).await;
    writer.close().await.unwrap();
    assert_eq!(cluster.blocks(&file).await.len(), 1101);
    assert_holds(&cluster.client, &file, &bytes).await;
}

#[tokio::test]
async fn flushed_bytes_are_read_while_the_file_grows() {
    let (cluster, file, bytes) = (Cluster::start(3).await, path("/f"), content(1, 2 * MIB));
    let mut writer = cluster.client.create(&file, options(3, MIB)).await.unwrap();
    let mut follower = cluster.client.open(&file).await.unwrap();
    for end in [1, 300, 512, 513, 300 * KIB, MIB, MIB + 5, 2 * MIB] {
        let start = writer.position() as usize;
        writer.write(&bytes[start..end]).await.unwrap();
        writer.flush().await.unwrap();
        for client in cluster.both_clients() {
            assert_holds(&client, &file, &bytes[..end]).await;
        }
        follower.refresh().await.unwrap();
        let mut added = Vec::new();
        follower.read_to_end(&mut added).await.unwrap();
        assert!(added == bytes[start..end]);
    }
    writer.sync().await.unwrap();
    assert_eq!(cluster.client.stat(&file).await.unwrap().length, bytes.len() as u64);
    writer.close().await.unwrap();
}

#[tokio::test]
async fn a_reader_keeps_its_view_through_unaligned_appends() {
    let (cluster, file, bytes) = (Cluster::start(3).await, path("/f"), content(1, MIB));
    put(&cluster.client, &file, &bytes.slice(..100)).await;
    let mut length = 100;
    for end in [101, 511, 513, 256 * KIB, 256 * KIB + 1, 300_001, 300_002, 300_002, MIB] {
        let reader = cluster.client.open(&file).await.unwrap();
        reader.read_at(0, &mut [0]).await.unwrap();
        append(&cluster.client, &file, &bytes[length..end]).await;
        let mut seen = vec![0; end];
        assert_eq!(reader.read_at(0, &mut seen).await.unwrap(), length);
        assert!(seen[..length] == bytes[..length]);
        assert_eq!(cluster.good_replicas(&file, &bytes[..end]).await, 3);
        length = end;
    }
}

#[tokio::test]
async fn handed_over_buffers_are_let_go_without_another_call() {
    struct Pooled(Bytes, Arc<()>);
    impl AsRef<[u8]> for Pooled {
        fn as_ref(&self) -> &[u8] {
            assert!(Arc::strong_count(&self.1) > 1);
            &self.0
        }
    }
    let (cluster, file, pool) = (Cluster::start(1).await, path("/f"), Arc::new(()));
    let mut writer = cluster.client.create(&file, options(1, 2 * MIB)).await.unwrap();
    let mut expected = Vec::new();
    for len in [300_001, 17, MIB, 256 * KIB, 70_000, 999_999] {
        let bytes = content(len as u64, len);
        expected.extend_from_slice(&bytes);
        writer.write_bytes(Bytes::from_owner(Pooled(bytes, pool.clone()))).await.unwrap();
        eventually("the buffer is free", async || Arc::strong_count(&pool) == 1).await;
    }
    writer.close().await.unwrap();
    assert_holds(&cluster.client, &file, &expected).await;
}

#[tokio::test]
async fn tokio_traits_copy_in_and_out() {
    let (cluster, file, bytes) = (Cluster::start(1).await, path("/f"), content(1, MIB + 3));
    let writer = cluster.client.create(&file, CreateOptions::default()).await.unwrap();
    let mut writer = writer.into_async_write();
    tokio::io::copy(&mut &bytes[..], &mut writer).await.unwrap();
    assert_holds(&cluster.client, &file, &bytes).await;
    writer.shutdown().await.unwrap();
    assert!(writer.write_all(b"late").await.is_err());
    assert!(!cluster.client.stat(&file).await.unwrap().open);

    let (mut reader, mut tail) = (cluster.client.open(&file).await.unwrap(), Vec::new());
    AsyncSeekExt::seek(&mut reader, SeekFrom::End(-1000)).await.unwrap();
    reader.read_to_end(&mut tail).await.unwrap();
    assert!(tail == bytes[bytes.len() - 1000..]);
}

#[tokio::test]
async fn only_bytes_from_the_near_node_count_as_near() {
    let (cluster, file, bytes) = (Cluster::start(2).await, path("/f"), content(1, MIB));
    let near = |index: usize| cluster.client_with(|c| c.near = Some(cluster.nodes[index].id));
    near(1).write_file(&file, bytes.clone(), options(1, MIB)).await.unwrap();
    for (index, expected) in [(0, 0), (1, MIB as u64)] {
        let reader = near(index).open(&file).await.unwrap();
        reader.read_at(0, &mut vec![0; MIB]).await.unwrap();
        assert_eq!(reader.bytes_read(), ReadCounts { total: MIB as u64, near: expected });
    }
}

#[tokio::test]
async fn a_cancelled_put_leaves_the_old_content_and_no_short_file() {
    let (cluster, old) = (Cluster::start(3).await, content(1, 1000));
    let (existing, fresh) = (path("/existing"), path("/fresh"));
    put(&cluster.client, &existing, &old).await;
    for file in [&existing, &fresh] {
        let options = CreateOptions { overwrite: true, atomic: true, ..CreateOptions::default() };
        let mut writer = cluster.client.create(file, options).await.unwrap();
        writer.write_bytes(content(2, MIB)).await.unwrap();
        writer.flush().await.unwrap();
    }
    let is_clean = |node: &Node| node.files("blocks", "data").is_empty();
    eventually("the bytes are gone", async || cluster.nodes.iter().all(is_clean)).await;
    assert_holds(&cluster.client, &existing, &old).await;
    assert_eq!(cluster.client.stat(&fresh).await.unwrap_err().kind(), ErrorKind::NotFound);
}
