//! Files that would stay open for good.

use std::time::Duration;

use dfs_client::{Client, CreateOptions, Credential, ErrorKind};
use dfs_namenode::Timings;

use crate::fixture::*;

#[tokio::test]
async fn a_file_that_a_live_client_has_lost_track_of_is_closed_and_its_others_are_not() {
    let (folder, credential) = (tempfile::tempdir().unwrap(), Credential::generate());
    let listener = listen().await;
    let address = listener.local_addr().unwrap().to_string();
    let mut config =
        dfs_namenode::Config::new(folder.path().into(), credential.clone(), "tester".into());
    config.timings = Timings::quick();
    let _namenode = dfs_namenode::start(config, listener).await.unwrap();
    let client = Client::new(dfs_client::Config::new(vec![address], credential)).unwrap();
    let kept = client.create(&path("/kept"), CreateOptions::default()).await.unwrap();

    let file = path("/cancelled");
    let mut creating = Box::pin(client.create(&file, CreateOptions::default()));
    assert!(futures::poll!(&mut creating).is_pending());
    eventually("it is made", async || client.stat(&file).await.is_ok()).await;
    drop(creating);
    eventually("it is closed", async || !client.stat(&file).await.unwrap().open).await;
    kept.close().await.unwrap();
}

#[tokio::test]
async fn a_file_whose_open_block_is_lost_for_good_can_be_truncated_to_the_rest() {
    let lose_and_truncate = async |length: usize| {
        let (mut cluster, file, bytes) = (Cluster::start(2).await, path("/f"), content(1, 5000));
        let mut writer = cluster.client.create(&file, options(1, 4 * KIB)).await.unwrap();
        writer.write(&bytes).await.unwrap();
        writer.sync().await.unwrap();
        let blocks = cluster.blocks(&file).await;
        assert_ne!(blocks[0].nodes, blocks[1].nodes);
        let lost = cluster.index_of(blocks[1].nodes[0].id);
        cluster.nodes[lost].kill();
        let client = cluster.client_with(|config| config.patience = Duration::ZERO);
        assert_eq!(client.recover_lease(&file).await.unwrap_err().kind(), ErrorKind::Busy);

        let mut advice = String::new();
        client.check(&file, |risk| advice = risk.action).await.unwrap();
        assert!(advice.contains("`dfs truncate 4096 "), "{advice}");
        assert_eq!(client.truncate(&file, 4097).await.unwrap_err().kind(), ErrorKind::Busy);
        cluster.client.truncate(&file, length as u64).await.unwrap();
        append(&cluster.client, &file, &bytes[length..]).await;
        assert_holds(&cluster.client, &file, &bytes).await;
    };
    tokio::join!(lose_and_truncate(4096), lose_and_truncate(1000));
}
