//! Files that would stay open for good.

use dfs_client::{Client, CreateOptions, Credential};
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
