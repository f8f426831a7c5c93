//! WebHDFS, spoken over bare sockets. `scripts/interop` tries real clients, and compares with HDFS.

use std::io::{Read, Write};
use std::net::TcpStream;

use dfs_client::Home;
use serde_json::{Value, json};

use crate::fixture::{Cluster, noise, wait_until};

struct Web {
    cluster: Cluster,
    address: String,
    superuser: String,
}

struct Reply {
    status: u16,
    head: String,
    body: Vec<u8>,
}

impl Reply {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// The status, and the exception's short name.
    fn refusal(&self) -> String {
        format!("{} {}", self.status, self.json()["RemoteException"]["exception"].as_str().unwrap())
    }
}

impl Web {
    fn start(flags: &str) -> Self {
        let cluster = Cluster::start(&format!("--datanodes 1 --block-size 1M {flags}"));
        let url = cluster.dfs("cluster status --json").json()["http_url"].take();
        let address = url.as_str().unwrap().trim_start_matches("http://").into();
        let superuser = cluster.dfs("stat %u /").ok().trim().into();
        Self { cluster, address, superuser }
    }

    fn open() -> Self {
        Self::start("--hdfs-allow 127.0.0.1/32")
    }

    /// Sends a request's head. `line` is a method and what follows `/webhdfs/v1`.
    fn begin(&self, line: &str, headers: &str, length: usize) -> TcpStream {
        let (method, target) = line.split_once(' ').unwrap();
        let user = if line.contains("user.name") { "" } else { &self.superuser };
        let head = format!(
            "{method} /webhdfs/v1{target}&user.name={user} HTTP/1.0\r\n\
             Host: mapped.example:80\r\nContent-Length: {length}\r\n{headers}\r\n"
        );
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.write_all(head.as_bytes()).unwrap();
        socket
    }

    fn send(&self, line: &str, headers: &str, body: &[u8]) -> Reply {
        let (mut socket, mut all) = (self.begin(line, headers, body.len()), Vec::new());
        socket.write_all(body).unwrap();
        socket.read_to_end(&mut all).unwrap();
        let body = all.split_off(all.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(all).unwrap();
        Reply { status: head[9..12].parse().unwrap(), head, body }
    }

    fn ask(&self, line: &str) -> Reply {
        self.send(line, "", b"")
    }

    fn space_consumed(&self) -> u64 {
        self.ask("GET /?op=GETQUOTAUSAGE").json()["QuotaUsage"]["spaceConsumed"].as_u64().unwrap()
    }
}

#[test]
fn it_is_shut_to_all_but_the_credential_until_the_flag_opens_it() {
    let web = Web::start("");
    let shut = web.ask("PUT /a?op=MKDIRS");
    assert_eq!(shut.refusal(), "403 AccessControlException");
    assert!(shut.json().to_string().contains("--hdfs-allow 127.0.0.1/32"));
    let bearer = Home::new(web.cluster.home()).credential().unwrap().bearer();
    let reply =
        web.send("PUT /b?op=MKDIRS&user.name=", &format!("Authorization: {bearer}\r\n"), b"");
    assert_eq!(reply.json(), json!({ "boolean": true }));
    assert_eq!(web.cluster.tree("/"), ["/b"]);
}

#[test]
fn content_goes_through_redirects_to_the_callers_own_address() {
    let (web, content) = (Web::open(), noise(3_000_001));
    let first = web.send("PUT /d/a%20b%0D%0A+%C3%A9%25?op=create&user.name=", "", &content);
    let target = "/d/a%20b%0D%0A%2B%C3%A9%25";
    let location = format!("location: http://mapped.example:80/webhdfs/v1{target}?op=create&");
    assert!(first.status == 307 && first.head.contains(&location), "{}", first.head);

    let create = format!("PUT {target}?op=CREATE&data=true");
    assert_eq!(web.send(&create, "", &content[..700]).status, 201);
    assert_eq!(web.send(&create, "", &content).refusal(), "403 FileAlreadyExistsException");
    let append = format!("POST {target}?op=APPEND&data=true");
    for part in [&content[700..701], &[], &content[701..]] {
        assert_eq!(web.send(&append, "", part).status, 200);
    }
    for (offset, length) in [(0, 4_000_000), (5, 0), (511, 2), (9, 2_000_000), (3_000_001, 1)] {
        let read = web.ask(&format!("GET {target}?op=OPEN&offset={offset}&length={length}"));
        assert!(read.body == content[offset..content.len().min(offset + length)]);
    }
    let listing = web.ask("GET /d?op=LISTSTATUS").json();
    assert_eq!(listing["FileStatuses"]["FileStatus"][0]["pathSuffix"], "a b\r\n+é%");
}

#[test]
fn a_cut_off_upload_changes_nothing() {
    let web = Web::open();
    web.cluster.put("/old", "kept");
    for line in ["PUT /new?op=CREATE", "PUT /old?op=CREATE&overwrite=true", "POST /old?op=APPEND"] {
        let mut socket = web.begin(&format!("{line}&data=true"), "", 9_000_000);
        socket.write_all(&noise(2_500_000)).unwrap();
        wait_until("a second block is under way", || web.space_consumed() > 2_000_000);
        drop(socket);
        wait_until("its space is given back", || web.space_consumed() == 4);
        assert_eq!(web.cluster.tree("/"), ["/old"]);
        web.cluster.assert_holds("/old", "kept");
    }
}

#[test]
fn a_listing_of_several_pages_is_one_document() {
    let web = Web::open();
    let names = Vec::from_iter((0..2000).map(|number| format!("/d/{number:04}")));
    web.cluster.dfs(&format!("mkdir -p {}", names.join(" "))).ok();
    let all = web.ask("GET /d?op=LISTSTATUS").json();
    let all = all["FileStatuses"]["FileStatus"].as_array().unwrap();
    assert!(all.iter().map(|it| format!("/d/{}", it["pathSuffix"].as_str().unwrap())).eq(names));
    for (after, first, remaining) in [("", "0000", 1), ("0999", "1000", 0)] {
        let page = web.ask(&format!("GET /d?op=LISTSTATUS_BATCH&startAfter={after}")).json();
        let page = &page["DirectoryListing"];
        assert_eq!(page["partialListing"]["FileStatuses"]["FileStatus"][0]["pathSuffix"], first);
        assert_eq!(page["remainingEntries"], remaining);
    }
}

#[test]
fn refusals_name_their_exception_and_change_nothing() {
    let web = Web::open();
    web.cluster.dfs("mkdir -p /.sortd /d").ok();
    web.cluster.put("/.sortd/state", "secret");
    web.cluster.put("/f", "f");
    let denied = "403 AccessControlException";
    for (line, refusal) in [
        ("GET /.sortd/state?op=OPEN", denied),
        ("GET /d/..%2F%2Esortd?op=LISTSTATUS", denied),
        ("DELETE /.sortd?op=DELETE&recursive=true", denied),
        ("PUT /f?op=RENAME&destination=/.sortd", denied),
        ("POST /f?op=CONCAT&sources=/.sortd/state", denied),
        ("PUT /x?op=MKDIRS&user.name=", denied),
        ("DELETE /f?op=DELETE&user.name=ana", denied),
        ("PUT /a:b?op=MKDIRS", "400 InvalidPathException"),
        ("GET /x?op=GETFILESTATUS", "404 FileNotFoundException"),
        ("GET /%FF?op=GETFILESTATUS", "400 IllegalArgumentException"),
        ("GET /f?op=OPEN&offset=-1", "400 IllegalArgumentException"),
        ("GET /?op=LISTSTATUS&user.name=a%0Ab", "400 IllegalArgumentException"),
        ("GET /f?op=DELETE", "400 UnsupportedOperationException"),
        ("PUT /d?op=CREATESNAPSHOT", "400 UnsupportedOperationException"),
    ] {
        assert_eq!(web.ask(line).refusal(), refusal, "{line}");
    }
    let from_a_page =
        web.send("POST /f?op=TRUNCATE&newlength=0", "Origin: http://other.example\r\n", b"");
    assert_eq!(from_a_page.refusal(), denied);
    assert!(!web.ask("GET /?op=LISTSTATUS").json().to_string().contains("sortd"));
    web.cluster.assert_holds("/f", "f");
    web.cluster.assert_holds("/.sortd/state", "secret");
}

#[test]
fn an_upload_stops_at_its_quota_and_gives_the_space_back() {
    let web = Web::open();
    assert_eq!(web.ask("PUT /?op=SETQUOTA&storagespacequota=2097152").status, 200);
    let create = "PUT /a?op=CREATE&data=true";
    assert_eq!(web.send(create, "", &noise(2_097_153)).refusal(), "403 DSQuotaExceededException");
    wait_until("its space is given back", || web.space_consumed() == 0);
    assert_eq!(web.send(create, "", &noise(2_097_152)).status, 201);
}
