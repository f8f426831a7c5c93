//! Who gets in.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use dfs_client::{Credential, Home};

use crate::fixture::{Cluster, files_under};

#[test]
fn files_are_private_and_no_command_line_holds_the_credential() {
    let cluster = Cluster::unstarted();
    fs::create_dir(cluster.home()).unwrap();
    fs::set_permissions(cluster.home(), Permissions::from_mode(0o755)).unwrap();
    cluster.dfs("cluster start --random-ports --datanodes 1").ok();
    cluster.put("/a", "a");

    for path in files_under(&cluster.home()).into_iter().chain([cluster.home()]) {
        let Ok(metadata) = path.metadata() else { continue };
        assert_eq!(metadata.permissions().mode() & 0o077, 0, "{}", path.display());
    }
    let secret = fs::read_to_string(cluster.home().join("credential")).unwrap();
    for node in cluster.nodes() {
        let line = fs::read_to_string(format!("/proc/{}/cmdline", node.pid.unwrap())).unwrap();
        assert!(line.contains(&node.role) && !line.contains(secret.trim()));
        assert!(node.address.is_none_or(|address| address.starts_with("127.0.0.1:")));
    }
}

#[test]
fn hdfs_clients_are_admitted_and_directed_as_the_flags_say() {
    let cluster = Cluster::start("--datanodes 1");
    let url_after = |flags: &str| {
        cluster.dfs(&format!("cluster start {flags}")).ok();
        cluster.dfs("cluster status --json").json()["hdfs_url"].as_str().map(String::from)
    };
    let namenode = || cluster.node("namenode").address.unwrap();
    assert_eq!(url_after(""), None);
    let url = url_after("--hdfs-allow 127.0.0.1 --hdfs-allow 127.0.0.2/31");
    assert_eq!(url, Some(format!("hdfs://{}", namenode())));
    assert_eq!(url_after(""), url);

    let url = url_after("--listen 127.0.0.2 --advertise 127.0.0.3").unwrap();
    assert_eq!(url.replace("127.0.0.3", "127.0.0.2"), format!("hdfs://{}", namenode()));
    assert!(url.contains("127.0.0.3") && cluster.dfs("admin report").ok().contains("127.0.0.3:"));
    assert!(cluster.node("coordinator").address.unwrap().starts_with("127.0.0.1:"));

    assert!(url_after("--listen 127.0.0.2").unwrap().starts_with("hdfs://127.0.0.2:"));
    cluster.put("/a", "a");
    cluster.assert_holds("/a", "a");
    cluster.dfs("cluster start --listen 127.0.0.1 --advertise 0.0.0.0").fails_with("--advertise");
    assert_eq!(url_after("--hdfs-allow none"), None);
}

#[test]
fn another_credential_is_refused() {
    let cluster = Cluster::start("--datanodes 1");
    cluster.put("/a", "1\n");
    let stranger = Cluster::unstarted();
    fs::create_dir(stranger.home()).unwrap();
    let (ours, theirs) = (Home::new(cluster.home()), Home::new(stranger.home()));
    theirs.save_addresses(&ours.addresses().unwrap()).unwrap();
    Credential::generate().save(&theirs.credential_path()).unwrap();

    for command in ["cat /a", "rm -skipTrash /a", "admin backup saved"] {
        stranger.dfs(command).fails_with("credential");
    }
    stranger.sortd("list").fails_with("credential");
    assert_eq!(cluster.tree("/"), ["/a"]);
    assert!(files_under(&stranger.local("")).is_empty());
}

#[test]
fn http_tells_anyone_its_health_and_only_credential_holders_more() {
    let cluster = Cluster::start("--datanodes 1");
    let status = cluster.dfs("cluster status --json").json();
    assert!(status["hdfs_url"].is_null());
    let address = status["http_url"].as_str().unwrap().strip_prefix("http://").unwrap();
    let get = |path: &str, authorization: String| {
        let mut socket = TcpStream::connect(address).unwrap();
        write!(socket, "GET {path} HTTP/1.0\r\nAuthorization: {authorization}\r\n\r\n").unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).unwrap();
        (reply[9..12].to_owned(), reply.contains("datanode-1"))
    };
    let credential = Home::new(cluster.home()).credential().unwrap();
    assert_eq!(get("/health", String::new()), ("200".into(), false));
    assert_eq!(get("/", Credential::generate().bearer()), ("401".into(), false));
    assert_eq!(get("/", credential.bearer()), ("200".into(), true));
}
