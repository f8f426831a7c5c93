//! Placement, commit, repair and fsck, with datanodes played by the test.

use std::time::Duration;

use dfs_proto::NodeId;
use dfs_proto::wire::order::Order;
use dfs_proto::wire::*;

use crate::fixture::{Namenode, Played, caller, let_time_pass, new_file, replica};

const A_WHILE: Duration = Duration::from_millis(600);

async fn fetched(node: &mut Played) -> LocatedBlock {
    let Order::Fetch(fetch) = node.order().await else { panic!("expected a fetch") };
    node.finish(fetch.source.block);
    fetch.source
}

fn set_free(node: &Played, free_bytes: u64) {
    let heartbeat =
        Heartbeat { storage: Storage { free_bytes, ..Storage::default() }, transfers: 0 };
    node.session.receive(from_datanode::Message::Heartbeat(heartbeat)).unwrap();
}

async fn first_block(
    namenode: &Namenode,
    path: &str,
    replicas: u32,
    placement: Placement,
) -> dfs_proto::Result<(CompleteRequest, Vec<u64>)> {
    let inode = namenode.api().create(&caller(), new_file(path, replicas)).await?.status.inode;
    let located = namenode
        .api()
        .add_block(&caller(), AddBlockRequest { inode, previous: None, placement })
        .await?;
    let last = Some(Block { length: 10, ..located.block });
    Ok((CompleteRequest { inode, last }, located.nodes.iter().map(|node| node.id.0).collect()))
}

#[tokio::test]
async fn blocks_go_round_the_nodes_that_have_room() {
    let namenode = Namenode::new().await;
    let nodes = namenode.datanodes(3).await;
    let heads = async |path| {
        Vec::from_iter(
            namenode.put(path, 1, &[1; 12], &nodes).await.iter().map(|block| block.nodes[0].id.0),
        )
    };
    assert_eq!(heads("/even").await, [0, 1, 2].repeat(4));
    set_free(&nodes[1], 1 << 38);
    assert!((1..=2).contains(&heads("/uneven").await.iter().filter(|node| **node == 1).count()));

    let near = Placement { near: Some(NodeId(2)), avoid: vec![NodeId(0)] };
    assert_eq!(first_block(&namenode, "/near", 3, near.clone()).await.unwrap().1, [2, 1]);
    set_free(&nodes[2], 0);
    assert!(!heads("/skipping").await.contains(&2));
    set_free(&nodes[1], 0);
    assert_eq!(
        first_block(&namenode, "/full", 3, near).await.unwrap_err().kind(),
        ErrorKind::NoSpace
    );
    namenode.delete("/even").await.unwrap();
}

#[tokio::test]
async fn a_block_is_committed_only_on_two_agreeing_copies() {
    let namenode = Namenode::with(|config| config.timings.hold = Duration::from_millis(300)).await;
    let mut nodes = namenode.datanodes(2).await;
    let (complete, _) = first_block(&namenode, "/a", 3, Placement::default()).await.unwrap();
    let block = complete.last.unwrap();
    let attempt =
        async || namenode.api().complete(&caller(), complete).await.map_err(|error| error.kind());
    assert_eq!(attempt().await, Err(ErrorKind::Unavailable));
    nodes[0].finish(block);
    let other = Replica { digest: Some("other".into()), ..replica(block, ReplicaState::Finished) };
    nodes[1].send_report(vec![other], false);
    assert_eq!(attempt().await, Err(ErrorKind::Corrupt));
    nodes[1].report(block, ReplicaState::Gone);
    assert_eq!(attempt().await, Err(ErrorKind::Unavailable));
    fetched(&mut nodes[1]).await;
    assert_eq!(attempt().await.unwrap().length, 10);
}

#[tokio::test]
async fn a_replica_that_missed_an_append_is_never_offered() {
    let namenode =
        Namenode::with(|config| config.timings.repair_grace = Duration::from_secs(600)).await;
    let mut nodes = namenode.datanodes(3).await;
    let old = namenode.put("/a", 3, &[100], &nodes).await[0].block;
    nodes.pop();
    let opened = namenode
        .api()
        .append(&caller(), AppendRequest { path: "/a".into(), new_block: false })
        .await
        .unwrap();
    assert_eq!(opened.block.unwrap().nodes.len(), 2);
    let new = Block { length: 150, ..old };
    nodes.iter().for_each(|node| node.finish(new));
    namenode
        .api()
        .complete(&caller(), CompleteRequest { inode: opened.status.inode, last: Some(new) })
        .await
        .unwrap();

    let replaced = std::mem::replace(&mut nodes[0], namenode.attend(0, &[new]).await);
    replaced.finish(old);
    let mut returned = namenode.attend(2, &[old]).await;
    assert_eq!(namenode.holders("/a").await, [0, 1]);
    assert_eq!(fetched(&mut returned).await.block, new);
    assert_eq!(namenode.holders("/a").await, [0, 1, 2]);
    let_time_pass(&namenode, A_WHILE).await;
    assert!(nodes.iter_mut().all(|node| node.waiting_order().is_none()));
}

#[tokio::test]
async fn a_corrupt_replica_is_replaced_in_place_and_the_last_copy_is_kept() {
    let namenode = Namenode::new().await;
    let mut nodes = namenode.datanodes(3).await;
    let block = namenode.put("/d/a", 3, &[100], &nodes).await[0].block;
    namenode
        .api()
        .report_bad_replica(&caller(), BadReplica { block, node: NodeId(1) })
        .await
        .unwrap();
    assert_eq!(namenode.holders("/d/a").await, [0, 2]);
    let (at_risk, totals) = namenode.check().await;
    assert_eq!(
        (&*at_risk[0].path, totals.corrupt_replicas, totals.under_replicated_blocks),
        ("/d/a", 1, 1)
    );
    assert!(matches!(nodes[1].order().await, Order::Verify(_)));
    let source = fetched(&mut nodes[1]).await;
    let key = namenode.config.credential.block_key();
    key.check(&source.token, block.id, dfs_proto::Access::Read, dfs_proto::now_ms()).unwrap();
    assert_eq!(namenode.check().await.0, []);

    nodes.iter().for_each(|node| node.report(block, ReplicaState::CorruptReplica));
    let_time_pass(&namenode, A_WHILE).await;
    assert!(nodes.iter_mut().all(|node| node.waiting_order().is_none()));
    assert_eq!(namenode.check().await.1.missing_blocks, 1);
}

#[tokio::test]
async fn an_extra_replica_is_trimmed_only_while_enough_others_are_live() {
    let namenode =
        Namenode::with(|config| config.timings.repair_grace = Duration::from_secs(600)).await;
    let mut nodes = namenode.datanodes(2).await;
    let block = namenode.put("/a", 2, &[100], &nodes).await[0].block;
    drop(namenode.attend(2, &[block]).await);
    let_time_pass(&namenode, A_WHILE).await;
    assert!(nodes.iter_mut().all(|node| node.waiting_order().is_none()));

    nodes.push(namenode.attend(2, &[block]).await);
    let mut readings = Vec::new();
    crate::fixture::eventually("two are being read", async || {
        let orders = nodes.iter_mut().map(Played::waiting_order).enumerate();
        readings.extend(orders.filter_map(|(index, order)| Some((index, order?))));
        readings.len() == 2
    })
    .await;
    for (index, order) in readings {
        let Order::Verify(Verify { ticket, .. }) = order else { panic!("expected a reading") };
        for ticket in [!ticket, ticket] {
            assert_eq!(namenode.holders("/a").await.len(), 3);
            let answer = from_datanode::Message::Verified(Verified { id: block.id, ticket });
            nodes[index].session.receive(answer).unwrap();
        }
    }
    assert_eq!(namenode.holders("/a").await.len(), 2);
    let_time_pass(&namenode, A_WHILE).await;
    let orders = Vec::from_iter(nodes.iter_mut().filter_map(Played::waiting_order));
    assert_eq!(orders, [Order::Delete(Remove { blocks: vec![block] })]);
}

#[tokio::test]
async fn a_node_that_has_gone_is_listed_last_and_replaced_after_the_grace() {
    let namenode =
        Namenode::with(|config| config.timings.repair_grace = Duration::from_secs(3)).await;
    let mut nodes = namenode.datanodes(2).await;
    namenode.put("/a", 2, &[100], &nodes).await;
    let mut spare = namenode.attend(2, &[]).await;
    nodes.remove(0);
    assert_eq!(namenode.locate("/a").await.unwrap()[0].nodes[1].id, NodeId(0));
    fetched(&mut spare).await;
    assert!(namenode.api().report(&caller()).await.unwrap().datanodes[0].silent_ms >= 3000);
    assert_eq!(namenode.holders("/a").await, [1, 2]);
}

#[tokio::test]
async fn a_deleted_tree_is_reclaimed_even_on_a_node_that_returns_later() {
    let mut namenode = Namenode::new().await;
    let mut nodes = namenode.datanodes(2).await;
    let mut blocks = namenode.put("/tree/long", 2, &[1; 1100], &nodes).await;
    for number in 0..50 {
        blocks
            .extend(namenode.put(&format!("/tree/{}/{number}", number % 7), 2, &[1], &nodes).await);
    }
    assert_eq!(namenode.check().await.1.blocks, 1150);
    assert_eq!(namenode.locate("/tree/long").await.unwrap().len(), 1000);
    let blocks = Vec::from_iter(blocks.iter().map(|located| located.block));
    let expect_deletes = async |node: &mut Played| {
        let mut left =
            std::collections::HashSet::<_>::from_iter(blocks.iter().map(|block| block.id));
        while !left.is_empty() {
            let Order::Delete(remove) = node.order().await else { panic!("expected a delete") };
            assert!(remove.blocks.iter().all(|block| left.remove(&block.id)));
        }
    };
    nodes.pop();
    namenode.delete("/tree").await.unwrap();
    expect_deletes(&mut nodes[0]).await;
    namenode.restart(false).await;
    let _first = namenode.attend(0, &[]).await;
    expect_deletes(&mut namenode.attend(1, &blocks).await).await;
}

#[tokio::test]
async fn safe_mode_holds_reads_and_ends_though_a_node_never_returns() {
    let mut namenode =
        Namenode::with(|config| config.timings.hold = Duration::from_millis(50)).await;
    let nodes = namenode.datanodes(2).await;
    let block = namenode.put("/a", 2, &[100], &nodes).await[0].block;
    namenode.restart(true).await;
    let safe_mode = async || namenode.api().report(&caller()).await.unwrap().safe_mode;
    assert_eq!(namenode.locate("/a").await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(namenode.mkdir("/b").await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(namenode.stat("/a").await.unwrap().length, 100);
    let _node = namenode.attend(0, &[block]).await;
    assert_eq!(namenode.holders("/a").await, [0]);
    assert!(safe_mode().await.is_some());
    crate::fixture::eventually("safe mode ends", async || safe_mode().await.is_none()).await;
    namenode.mkdir("/b").await.unwrap();
}
