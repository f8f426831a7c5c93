//! A namenode whose state is not the one that its datanodes know: foreign, old, or restored.

use std::time::Duration;

use dfs_proto::wire::order::Order;
use dfs_proto::wire::*;
use dfs_proto::{BlockId, ClusterId, Stamp};

use crate::fixture::{Namenode, caller, copy_folder, eventually, let_time_pass, registration};

#[tokio::test]
async fn a_datanode_of_another_cluster_is_refused() {
    let namenode = Namenode::new().await;
    let foreign = registration(0, Some(ClusterId(7)), Default::default());
    let error = namenode.api().attend(foreign).await.err().unwrap();
    assert!(error.message.contains("belongs to cluster 0000000000000007"), "{error}");
    assert_eq!(namenode.api().report(&caller()).await.unwrap().datanodes, []);
}

#[tokio::test]
async fn an_old_copy_changes_nothing_and_the_newer_one_brings_all_back() {
    let mut namenode = Namenode::new().await;
    let [old, new] = ["old", "new"].map(|name| namenode.scratch.path().join(name));
    let first = namenode.put("/first", 1, &[1], &namenode.datanodes(1).await).await[0].block;
    namenode.stop(true).await;
    copy_folder(&namenode.config.dir, &old);
    namenode.start().await.unwrap();
    let nodes = [namenode.attend(0, &[first]).await];
    let second = namenode.put("/second", 1, &[2], &nodes).await[0].block;
    namenode.stop(true).await;
    copy_folder(&namenode.config.dir, &new);

    copy_folder(&old, &namenode.config.dir);
    // A second start must not make the old copy look current.
    for _ in 0..2 {
        namenode.start().await.unwrap();
        let mut node = namenode.attend(0, &[first, second]).await;
        assert!(
            namenode.delete("/first").await.unwrap_err().message.contains("behind its datanodes")
        );
        assert!(
            namenode.api().report(&caller()).await.unwrap().safe_mode.unwrap().contains("old copy")
        );
        let_time_pass(&namenode, Duration::from_millis(400)).await;
        assert_eq!(node.waiting_order(), None);
        assert_eq!(namenode.holders("/first").await, [0]);
        namenode.stop(true).await;
    }

    copy_folder(&new, &namenode.config.dir);
    namenode.start().await.unwrap();
    let _node = namenode.attend(0, &[first, second]).await;
    assert_eq!(namenode.check().await.1.live_replicas, 2);
    namenode.mkdir("/more").await.unwrap();
}

#[tokio::test]
async fn a_restore_skips_past_every_id_and_sets_unknown_replicas_aside() {
    let mut namenode = Namenode::new().await;
    let nodes = namenode.datanodes(1).await;
    let kept = namenode.put("/kept", 1, &[1], &nodes).await[0].block;
    let backup = namenode.backup().await;
    let later = namenode.put("/later", 1, &[2], &nodes).await[0].block;
    assert_eq!(
        dfs_namenode::restore(&backup, &namenode.config.dir).unwrap_err().kind(),
        ErrorKind::Busy
    );
    namenode.stop(true).await;
    dfs_namenode::restore(&backup, &namenode.config.dir).unwrap();
    assert_eq!(namenode.config.dir.read_dir().unwrap().count(), 2, "the old state is set aside");
    namenode.start().await.unwrap();

    let set_aside = |order| match order {
        Order::SetAside(remove) => Vec::from_iter(remove.blocks.iter().map(|block| block.id)),
        other => panic!("{other:?}"),
    };
    // The kept file was appended to after the backup.
    let grown = Block { stamp: Stamp(later.stamp.0 + 1), length: 5, ..kept };
    let mut nodes = vec![namenode.attend(0, &[grown, later]).await];
    assert_eq!(set_aside(nodes[0].order().await), [later.id]);
    eventually("the newer block is adopted", async || {
        namenode.stat("/kept").await.unwrap().length == 5
    })
    .await;
    assert_eq!(namenode.holders("/kept").await, [0]);
    let fresh = namenode.put("/fresh", 1, &[3], &nodes).await[0].block;
    assert!(fresh.id > later.id && fresh.stamp > grown.stamp);

    // A node that is late, and from a time when the clock was far ahead.
    namenode.restart(false).await;
    let future = Block { id: BlockId(2 * fresh.id.0), stamp: Stamp(2 * fresh.stamp.0), length: 1 };
    nodes = vec![namenode.attend(0, &[grown, fresh]).await, namenode.attend(1, &[future]).await];
    assert_eq!(set_aside(nodes[1].order().await), [future.id]);
    assert!(namenode.put("/last", 1, &[4], &nodes).await[0].block.id > future.id);
}
