//! Seeded random operations on one file, against a plain vector of bytes.

use fastrand::Rng;

use crate::fixture::*;

fn random_len(random: &mut Rng, block_size: usize) -> usize {
    let longest = [2, 1200, block_size / 2, 2 * block_size][random.usize(..4)];
    random.usize(..longest)
}

async fn run(seed: u64, block_size: usize, steps: usize) {
    let mut cluster = Cluster::start_with(3, |node| node.direct_io = node.name != "node0").await;
    let file = path("/f");
    let (mut random, mut model) = (Rng::with_seed(seed), Vec::new());
    cluster.client.write_file(&file, Default::default(), options(3, block_size)).await.unwrap();
    for step in 0..steps {
        let client = &cluster.both_clients()[random.usize(..2)];
        match random.u8(..8) {
            0 | 1 => {
                model.truncate(model.len().saturating_sub(random_len(&mut random, block_size)));
                client.truncate(&file, model.len() as u64).await.unwrap();
            }
            2 => cluster.restart(random.usize(..3)).await,
            _ => {
                let mut writer = client.append(&file).await.unwrap();
                for _ in 0..random.u8(..5) {
                    let bytes = content(random.u64(..), random_len(&mut random, block_size));
                    model.extend_from_slice(&bytes);
                    match random.bool() {
                        true => writer.write(&bytes).await.unwrap(),
                        false => writer.write_bytes(bytes).await.unwrap(),
                    }
                    match random.u8(..4) {
                        0 => writer.flush().await.unwrap(),
                        1 => writer.sync().await.unwrap(),
                        _ => continue,
                    }
                    assert_holds(client, &file, &model).await;
                }
                assert_eq!(writer.position(), model.len() as u64);
                if random.u8(..4) == 0 {
                    writer.sync().await.unwrap();
                    cluster.client_with(|_| {}).recover_lease(&file).await.unwrap();
                } else {
                    writer.close().await.unwrap();
                }
            }
        }
        assert!(client.read_file(&file).await.unwrap() == model, "seed {seed}, step {step}");
    }
    let is_whole = async || cluster.good_replicas(&file, &model).await >= 3;
    eventually("every replica is right", is_whole).await;
}

#[tokio::test]
async fn with_tiny_blocks() {
    run(1, 2 * KIB, 60).await;
}

#[tokio::test]
async fn with_blocks_that_outgrow_the_journal() {
    run(2, 600 * KIB, 40).await;
}

#[tokio::test]
async fn with_blocks_that_go_round_the_page_cache() {
    run(3, 3 * MIB, 15).await;
}
