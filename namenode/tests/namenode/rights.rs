//! What users who are not the superuser meet, and quotas and attributes through restarts.

use dfs_namenode::Caller;
use dfs_proto::wire::*;
use dfs_proto::{Result, limits};

use crate::fixture::{Namenode, at, caller, new_file};

fn user(name: &str) -> Caller {
    Caller { user: name.into(), ..caller() }
}

#[track_caller]
fn kind<T: std::fmt::Debug>(outcome: Result<T>) -> ErrorKind {
    outcome.unwrap_err().kind()
}

impl Namenode {
    async fn mkdir_as(&self, name: &str, path: &str) -> Result<()> {
        let request = MkdirRequest { path: path.into(), parents: true, mode: None };
        self.api().mkdir(&user(name), request).await
    }

    async fn chmod(&self, path: &str, mode: u32) {
        let request =
            SetAttributesRequest { path: path.into(), mode: Some(mode), ..Default::default() };
        self.api().set_attributes(&caller(), request).await.unwrap();
    }

    async fn set_xattr(&self, name: &str, key: &str, value: &[u8], rule: XattrRule) -> Result<()> {
        let (path, value) = ("/d".into(), value.to_vec().into());
        let request = SetXattrRequest { path, name: key.into(), value, rule: rule.into() };
        self.api().set_xattr(&user(name), request).await
    }

    async fn xattrs(&self, name: &str) -> Vec<String> {
        let request = GetXattrsRequest { path: "/d".into(), names: Vec::new() };
        let found = self.api().get_xattrs(&user(name), request).await.unwrap().xattrs;
        found.iter().map(|it| format!("{}={}", it.name, it.value.escape_ascii())).collect()
    }
}

#[tokio::test]
async fn a_newcomer_has_a_home_and_tmp_and_nothing_else() {
    let namenode = Namenode::new().await;
    assert_eq!(
        namenode.mkdir_as("ana", "/data").await.unwrap_err().message,
        r#"Permission denied: user=ana, access=WRITE, inode="/":tester:supergroup:drwxr-xr-x"#
    );
    assert_eq!(kind(namenode.mkdir_as("ana", "/user/bo").await), ErrorKind::PermissionDenied);
    assert!(namenode.tree().await.is_empty());
    namenode.mkdir_as("ana", "/user/ana").await.unwrap();
    namenode.mkdir_as("bo", "/user/bo").await.unwrap();
    namenode.api().create(&user("ana"), new_file("/tmp/a/f", 1)).await.unwrap();
    let lines = namenode.tree().await.into_iter();
    assert_eq!(
        Vec::from_iter(lines.map(|(path, it)| format!("{} {} {path}", it.mode_text(), it.owner))),
        [
            "drwxrwxrwt tester /tmp",
            "drwxr-xr-x ana /tmp/a",
            "-rw-r--r-- ana /tmp/a/f",
            "drwxr-xr-x tester /user",
            "drwxr-xr-x ana /user/ana",
            "drwxr-xr-x bo /user/bo",
        ]
    );
    let delete = DeleteRequest { path: "/tmp/a".into(), recursive: true };
    let refusal = namenode.api().delete(&user("bo"), delete).await.unwrap_err();
    assert!(
        refusal.message.starts_with("Permission denied by sticky bit: user=bo, path=\"/tmp/a\"")
    );
    namenode.chmod("/tmp", 0o755).await;
    assert_eq!(kind(namenode.mkdir_as("bo", "/tmp/b").await), ErrorKind::PermissionDenied);
    assert_eq!(
        kind(namenode.api().backup(&user("bo")).await.map(drop)),
        ErrorKind::PermissionDenied
    );
}

#[tokio::test]
async fn reading_needs_the_same_rights_by_path_and_by_inode() {
    let namenode = Namenode::new().await;
    let (api, nodes) = (namenode.api(), namenode.datanodes(1).await);
    let block = namenode.put("/d/f", 1, &[10], &nodes).await[0].block;
    let inode = namenode.stat("/d/f").await.unwrap().inode;
    for (directory, file, may_stat, may_list, may_read) in [
        (0o755, 0o644, true, true, true),
        (0o711, 0o644, true, false, true),
        (0o755, 0o640, true, true, false),
        (0o744, 0o644, false, false, false),
    ] {
        namenode.chmod("/d", directory).await;
        namenode.chmod("/d/f", file).await;
        let ana = user("ana");
        assert_eq!(api.stat(&ana, at("/d/f")).await.is_ok(), may_stat);
        let list = ListRequest { path: "/d".into(), after: String::new() };
        assert_eq!(api.list(&ana, list).await.is_ok(), may_list);
        assert_eq!(api.summarize(&ana, at("/")).await.is_ok(), may_list);
        let access = CheckAccessRequest { path: "/d/f".into(), rights: Rights::Read.into() };
        assert_eq!(api.check_access(&ana, access).await.is_ok(), may_read);
        for file in [locate_request::File::Path("/d/f".into()), locate_request::File::Inode(inode)]
        {
            let request = LocateRequest { file: Some(file), offset: 0, length: 1, near: None };
            assert_eq!(api.locate(&ana, request).await.is_ok(), may_read);
        }
    }
    let bad = BadReplica { block, node: dfs_proto::NodeId(0) };
    assert_eq!(kind(api.report_bad_replica(&user("ana"), bad).await), ErrorKind::PermissionDenied);

    // A user who may only write gets no token for the bytes that are there.
    namenode.chmod("/d", 0o755).await;
    namenode.chmod("/d/f", 0o622).await;
    let append = AppendRequest { path: "/d/f".into(), new_block: false };
    assert_eq!(api.append(&user("ana"), append).await.unwrap().block, None);
}

#[tokio::test]
async fn a_lease_and_its_replies_belong_to_one_user() {
    let namenode = Namenode::new().await;
    let (api, ana) = (namenode.api(), user("ana"));
    let request = CreateRequest { atomic: true, ..new_file("/tmp/d/f", 1) };
    let inode = api.create(&ana, request.clone()).await.unwrap().status.inode;
    let same_call = Caller { user: "bo".into(), ..ana };
    assert_eq!(kind(api.create(&same_call, request).await), ErrorKind::PermissionDenied);
    let complete = CompleteRequest { inode, last: None };
    assert_eq!(kind(api.complete(&user("bo"), complete).await), ErrorKind::LeaseLost);
    assert_eq!(kind(api.abandon(&user("bo"), InodeRequest { inode }).await), ErrorKind::LeaseLost);
    namenode.chmod("/tmp/d", 0o555).await;
    assert_eq!(kind(api.complete(&user("ana"), complete).await), ErrorKind::PermissionDenied);
    namenode.chmod("/tmp/d", 0o755).await;
    api.complete(&user("ana"), complete).await.unwrap();
}

#[tokio::test]
async fn a_guarded_directory_deep_in_a_large_tree_stops_its_deletion() {
    let namenode = Namenode::new().await;
    let paths = Vec::from_iter((0..2500).map(|number| format!("/tmp/t/{number}")));
    let made = paths.iter().map(|path| namenode.mkdir_as("ana", path));
    futures::future::try_join_all(made).await.unwrap();
    namenode.mkdir_as("ana", "/user/ana/.Trash").await.unwrap();
    // The last name in order, so that the walk comes to it last.
    namenode.mkdir("/tmp/t/z/kept").await.unwrap();
    let (api, from) = (namenode.api(), String::from("/tmp/t"));
    let delete = DeleteRequest { path: from.clone(), recursive: true };
    let trash = RenameRequest { from, to: "/user/ana/.Trash/t".into(), overwrite: false };
    assert_eq!(kind(api.rename(&user("ana"), trash).await), ErrorKind::PermissionDenied);
    assert_eq!(kind(api.delete(&user("ana"), delete.clone()).await), ErrorKind::PermissionDenied);
    namenode.delete("/tmp/t/z/kept").await.unwrap();
    api.delete(&user("ana"), delete).await.unwrap();
    assert_eq!(api.summarize(&caller(), at("/tmp")).await.unwrap().directories, 1);
}

#[tokio::test]
async fn attributes_keep_their_rules_and_with_quotas_survive_a_restore() {
    use XattrRule::*;
    let mut namenode = Namenode::new().await;
    namenode.mkdir("/d").await.unwrap();
    let set = async |name, key, rule| namenode.set_xattr(name, key, b"1", rule).await;
    assert_eq!(kind(set("ana", "user.a", CreateOnly).await), ErrorKind::PermissionDenied);
    namenode.chmod("/d", 0o777).await;
    assert_eq!(kind(set("ana", "user.a", ReplaceOnly).await), ErrorKind::NoAttribute);
    set("ana", "USER.a", CreateOnly).await.unwrap();
    assert_eq!(kind(set("ana", "user.a", CreateOnly).await), ErrorKind::AlreadyExists);
    assert_eq!(kind(set("ana", "trusted.b", CreateOnly).await), ErrorKind::PermissionDenied);
    assert_eq!(kind(set("tester", "system.b", CreateOnly).await), ErrorKind::InvalidInput);
    set("tester", "trusted.b", CreateOrReplace).await.unwrap();
    let long = [0; limits::MAX_XATTR_BYTES - "user.a".len() + 1];
    assert!(namenode.set_xattr("ana", "user.a", &long, ReplaceOnly).await.is_err());
    namenode.set_xattr("ana", "user.a", &long[1..], ReplaceOnly).await.unwrap();
    namenode.set_xattr("ana", "user.a", b"\xff", ReplaceOnly).await.unwrap();
    let quota =
        SetQuotaRequest { path: "/d".into(), names: Some(Quota { limit: Some(2) }), bytes: None };
    namenode.api().set_quota(&caller(), quota).await.unwrap();
    namenode.mkdir("/d/1").await.unwrap();

    let backup = namenode.backup().await;
    namenode.stop(true).await;
    dfs_namenode::restore(&backup, &namenode.config.dir).unwrap();
    namenode.start().await.unwrap();
    assert_eq!(namenode.xattrs("tester").await, ["trusted.b=1", "user.a=\\xff"]);
    assert_eq!(namenode.xattrs("ana").await, ["user.a=\\xff"]);
    assert_eq!(kind(namenode.mkdir("/d/2").await), ErrorKind::NameQuotaExceeded);

    for number in 2..=limits::MAX_XATTRS {
        let added = namenode.set_xattr("ana", &format!("user.{number}"), b"", CreateOnly).await;
        assert_eq!(added.is_ok(), number < limits::MAX_XATTRS);
    }
    let remove = RemoveXattrRequest { path: "/d".into(), name: "user.a".into() };
    namenode.api().remove_xattr(&user("ana"), remove.clone()).await.unwrap();
    assert_eq!(
        kind(namenode.api().remove_xattr(&user("ana"), remove).await),
        ErrorKind::NoAttribute
    );
    assert_eq!(namenode.xattrs("tester").await.len(), limits::MAX_XATTRS - 1);
}
