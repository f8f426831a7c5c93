//! Names, leases, retries and the trash.

use std::time::Duration;

use dfs_namenode::Caller;
use dfs_proto::wire::namenode_client::NamenodeClient;
use dfs_proto::wire::*;
use dfs_proto::{Credential, rpc};
use futures::future::join_all;

use crate::fixture::{Namenode, at, caller, eventually, new_file};

fn kind<T: std::fmt::Debug>(result: dfs_proto::Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

#[tokio::test]
async fn grpc_needs_the_credential_and_repeats_a_numbered_call_once() {
    let namenode = Namenode::new().await;
    let connect =
        |credential| NamenodeClient::new(rpc::connect(&namenode.address, credential).unwrap());
    let stranger = Credential::generate();
    let refused = connect(&stranger).stat(at("/")).await.unwrap_err();
    assert_eq!(Error::from(refused).kind(), ErrorKind::Unauthenticated);

    let mut client = connect(&namenode.config.credential);
    for (call, succeeds) in [(1, true), (1, true), (2, false)] {
        let mut request =
            tonic::Request::new(MkdirRequest { path: "/a".into(), parents: false, mode: None });
        request.metadata_mut().insert(rpc::CLIENT_HEADER, "me".parse().unwrap());
        request.metadata_mut().insert(rpc::CALL_HEADER, call.into());
        assert_eq!(client.mkdir(request).await.is_ok(), succeeds);
    }
    let status = client.stat(at("/a")).await.unwrap().into_inner();
    assert_eq!((&*status.owner, &*status.group, status.mode), ("tester", "supergroup", 0o755));
}

#[tokio::test]
async fn refusals_have_the_right_kind_and_change_nothing() {
    let namenode = Namenode::new().await;
    namenode.put("/d/file", 1, &[], &[]).await;
    let before = namenode.tree().await;
    let create = async |request| kind(namenode.api().create(&caller(), request).await);
    assert_eq!(create(new_file("/d/file", 1)).await, ErrorKind::AlreadyExists);
    assert_eq!(create(new_file("/d/file/x/y", 1)).await, ErrorKind::NotADirectory);
    assert_eq!(create(new_file("/new/x", 0)).await, ErrorKind::InvalidInput);
    assert_eq!(
        create(CreateRequest { block_size: Some(700), ..new_file("/new/x", 1) }).await,
        ErrorKind::InvalidInput
    );
    assert_eq!(
        create(CreateRequest { overwrite: true, ..new_file("/d", 1) }).await,
        ErrorKind::IsADirectory
    );
    assert_eq!(create(new_file("relative", 1)).await, ErrorKind::InvalidPath);
    assert_eq!(kind(namenode.rename("/d", "/d/inside").await), ErrorKind::InvalidInput);
    assert_eq!(kind(namenode.rename("/d/file", "/none/x").await), ErrorKind::NotFound);
    assert_eq!(kind(namenode.delete("/").await), ErrorKind::InvalidInput);
    let shallow = DeleteRequest { path: "/d".into(), recursive: false };
    assert_eq!(kind(namenode.api().delete(&caller(), shallow).await), ErrorKind::NotEmpty);
    assert_eq!(namenode.tree().await, before);
}

#[tokio::test]
async fn a_rename_cannot_push_paths_past_the_limits() {
    let namenode = Namenode::new().await;
    namenode.mkdir("/top").await.unwrap();
    namenode.mkdir(&format!("/long{}", format!("/{}", "x".repeat(249)).repeat(31))).await.unwrap();
    namenode.mkdir(&format!("/deep{}", "/x".repeat(999))).await.unwrap();
    assert_eq!(kind(namenode.rename("/deep", "/top/deep").await), ErrorKind::InvalidPath);
    let name = |bytes| format!("/{}", "y".repeat(bytes));
    assert_eq!(kind(namenode.rename("/long", &name(250)).await), ErrorKind::InvalidPath);
    namenode.rename("/long", "/top/long").await.unwrap();
    assert_eq!(kind(namenode.rename("/top", &name(245)).await), ErrorKind::InvalidPath);
    namenode.rename("/top", &name(244)).await.unwrap();
}

#[tokio::test]
async fn racing_changes_leave_every_entry_reachable_once() {
    let mut namenode = Namenode::new().await;
    for round in 0..20 {
        let path = |rest| format!("/{round}/{rest}");
        let [a, b, a_in_b, b_in_a, gone, late] =
            ["a", "b", "b/a", "a/b", "gone", "gone/late"].map(path);
        join_all([&a, &b, &gone].map(|path| namenode.mkdir(path))).await;
        let (first, second, deleted, made) = tokio::join!(
            namenode.rename(&a, &a_in_b),
            namenode.rename(&b, &b_in_a),
            namenode.delete(&gone),
            namenode.mkdir(&late)
        );
        assert!(first.is_ok() != second.is_ok() && deleted.is_ok() && made.is_ok());
    }
    let live = namenode.tree().await;
    for name in ["/a", "/b"] {
        assert_eq!(live.iter().filter(|(path, _)| path.ends_with(name)).count(), 20);
    }
    namenode.restart(false).await;
    assert_eq!(namenode.tree().await, live);
}

#[tokio::test]
async fn a_retry_after_a_restart_gets_the_first_result() {
    let mut namenode = Namenode::new().await;
    let _nodes = namenode.datanodes(1).await;
    let calls = [caller(), caller(), caller()];
    let mut first = None;
    for way in ["first", "log", "clean stop", "checkpoint"] {
        if way == "checkpoint" {
            namenode.backup().await;
        }
        if way != "first" {
            namenode.restart(way == "clean stop").await;
        }
        let api = namenode.api();
        let status = api.create(&calls[0], new_file("/a", 1)).await.unwrap().status;
        let request = AddBlockRequest { inode: status.inode, ..AddBlockRequest::default() };
        let located = api.add_block(&calls[1], request).await.unwrap();
        api.rename(
            &calls[2],
            RenameRequest { from: "/a".into(), to: "/b".into(), overwrite: false },
        )
        .await
        .unwrap();
        let results = (status, located.block, located.nodes);
        assert_eq!(first.get_or_insert(results.clone()), &results, "{way}");
        assert_eq!(namenode.tree().await.len(), 1);
    }
}

#[tokio::test]
async fn an_atomic_file_appears_whole_or_not_at_all() {
    let namenode = Namenode::new().await;
    let api = namenode.api();
    let begin = async || {
        let request = CreateRequest { atomic: true, ..new_file("/a", 1) };
        CompleteRequest {
            inode: api.create(&caller(), request).await.unwrap().status.inode,
            last: None,
        }
    };
    let (abandoned, winner, loser) = (begin().await, begin().await, begin().await);
    assert_eq!(namenode.tree().await, []);
    api.abandon(&caller(), InodeRequest { inode: abandoned.inode }).await.unwrap();
    assert_eq!(kind(api.complete(&caller(), abandoned).await), ErrorKind::LeaseLost);
    api.complete(&caller(), winner).await.unwrap();
    assert_eq!(kind(api.complete(&caller(), loser).await), ErrorKind::AlreadyExists);
    assert_eq!(namenode.stat("/a").await.unwrap().inode, winner.inode);
}

#[tokio::test]
async fn a_silent_writer_loses_its_file_after_the_soft_limit() {
    let mut namenode = Namenode::new().await;
    let inode = namenode.api().create(&caller(), new_file("/a", 1)).await.unwrap().status.inode;
    let append = async |namenode: &Namenode| {
        let rival = Caller { holder: "rival".into(), ..caller() };
        namenode.api().append(&rival, AppendRequest { path: "/a".into(), new_block: false }).await
    };
    assert_eq!(kind(append(&namenode).await), ErrorKind::Busy);
    namenode.config.timings.lease_soft = Duration::from_millis(200);
    namenode.restart(true).await;
    eventually("the rival gets the file", async || append(&namenode).await.is_ok()).await;
    let woken = namenode.api().complete(&caller(), CompleteRequest { inode, last: None }).await;
    assert_eq!(kind(woken), ErrorKind::LeaseLost);
}

#[tokio::test]
async fn the_trash_empties_itself_and_touches_nothing_else() {
    let namenode = Namenode::with(|config| config.trash = Duration::from_millis(500)).await;
    for path in ["/user/me/.Trash/Current/old", "/user/me/.Trash/mine", "/user/me/Current"] {
        namenode.mkdir(path).await.unwrap();
    }
    let paths = async || Vec::from_iter(namenode.tree().await.into_iter().map(|(path, _)| path));
    eventually("the trash is empty", async || {
        !paths().await.iter().any(|path| path.ends_with("old"))
    })
    .await;
    assert_eq!(paths().await[2..], ["/user/me/.Trash", "/user/me/.Trash/mine", "/user/me/Current"]);
}
