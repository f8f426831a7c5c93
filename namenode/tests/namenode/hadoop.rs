//! Hadoop RPC over a real socket: what stock clients cannot be made to send.

use bytes::{Buf, Bytes};
use dfs_proto::hadoop::*;
use dfs_proto::wire::{AddBlockRequest, Placement};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::fixture::{Namenode, caller, new_file};

const PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";

struct Stock {
    stream: TcpStream,
    header: CallHeader,
}

impl Stock {
    /// Claims the superuser's name.
    async fn connect(namenode: &Namenode, client_id: &'static str) -> Self {
        let mut stream = TcpStream::connect(&namenode.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        stream.write_all(b"hrpc\x09\0\0").await.unwrap();
        let header = CallHeader { call_id: -3, client_id: client_id.into(), retry_count: None };
        let mut stock = Self { stream, header };
        let context = ConnectionContext { users: Some(Users { effective: Some(caller().user) }) };
        stock.send(&context.encode_length_delimited_to_vec()).await;
        stock.header.call_id = 0;
        stock
    }

    async fn send(&mut self, body: &[u8]) {
        let frame = [&self.header.encode_length_delimited_to_vec(), body].concat();
        let length = (frame.len() as u32).to_be_bytes();
        self.stream.write_all(&[&length, &frame[..]].concat()).await.unwrap();
    }

    /// The reply, or the exception's class and message.
    async fn call_raw(&mut self, method: &str, request: &[u8]) -> Result<Bytes, String> {
        let method = Method { name: method.into(), protocol: PROTOCOL.into(), version: 1 };
        let mut body = method.encode_length_delimited_to_vec();
        prost::encode_length_delimiter(request.len(), &mut body).unwrap();
        self.send(&[&body, request].concat()).await;
        self.header.call_id += 1;
        let mut reply = vec![0; self.stream.read_u32().await.unwrap() as usize];
        self.stream.read_exact(&mut reply).await.unwrap();
        let mut reply = Bytes::from(reply);
        let header = ReplyHeader::decode_length_delimited(&mut reply).unwrap();
        assert_eq!(reply.has_remaining(), header.status() == ReplyStatus::Success);
        match header.status() {
            ReplyStatus::Success => Ok(reply),
            _ => Err(format!("{}: {}", header.exception(), header.message())),
        }
    }

    async fn call<A: Message + Default>(&mut self, method: &str, request: impl Message) -> A {
        let reply = self.call_raw(method, &request.encode_to_vec()).await.unwrap();
        A::decode_length_delimited(reply).unwrap()
    }

    async fn verdict(&mut self, method: &str, request: impl Message) -> bool {
        self.call::<Verdict>(method, request).await.result
    }

    async fn refusal(&mut self, method: &str, request: impl Message) -> String {
        self.call_raw(method, &request.encode_to_vec()).await.expect_err(method)
    }
}

async fn open_namenode() -> Namenode {
    Namenode::with(|config| config.hdfs_allow = "127.0.0.1".parse().unwrap()).await
}

fn text(text: &str) -> Text {
    Text { text: text.into() }
}

fn rename(from: &str, to: &str) -> Rename {
    Rename { from: from.into(), to: to.into(), overwrite: None }
}

fn mkdirs(path: &str) -> Mkdirs {
    Mkdirs { path: path.into(), mode: Mode { bits: 0o755 }, parents: true }
}

fn create(path: &str) -> Create {
    let (path, holder) = (path.into(), "writer".into());
    Create { path, holder, flags: 3, replication: 1, block_size: 512, ..Create::default() }
}

fn whole(path: &str) -> Locate {
    Locate { path: path.into(), offset: 0, length: i64::MAX as u64 }
}

#[tokio::test]
async fn it_is_shut_unless_the_network_is_allowed() {
    for list in ["none", "192.0.2.0/24"] {
        let namenode = Namenode::with(|config| config.hdfs_allow = list.parse().unwrap()).await;
        let refusal = Stock::connect(&namenode, "a").await.refusal("mkdirs", mkdirs("/d")).await;
        assert!(refusal.contains("AccessControlException") && refusal.contains("--hdfs-allow"));
        assert!(namenode.tree().await.is_empty());
    }
}

#[tokio::test]
async fn a_call_that_is_sent_again_happens_once_even_across_a_crash() {
    let mut namenode = open_namenode().await;
    namenode.mkdir("/a").await.unwrap();
    assert!(Stock::connect(&namenode, "one").await.verdict("rename", rename("/a", "/b")).await);
    namenode.restart(false).await;
    namenode.mkdir("/a").await.unwrap();
    let before = namenode.tree().await;
    assert!(Stock::connect(&namenode, "one").await.verdict("rename", rename("/a", "/b")).await);
    assert_eq!(namenode.tree().await, before);

    assert!(Stock::connect(&namenode, "two").await.verdict("rename", rename("/a", "/b")).await);
    namenode.stat("/b/a").await.unwrap();
}

#[tokio::test]
async fn job_state_is_out_of_reach_even_for_the_superusers_name() {
    let namenode = open_namenode().await;
    namenode.put("/.sortd/job", 1, &[], &[]).await;
    namenode.put("/mine", 1, &[], &[]).await;
    let (before, mut stock) = (namenode.tree().await, Stock::connect(&namenode, "a").await);
    for path in ["/.sortd", "/.sortd/job", "//x/.././.sortd/job", "/.sortd/new"] {
        let mut refusals = vec![
            stock.refusal("mkdirs", mkdirs(path)).await,
            stock.refusal("create", create(path)).await,
            stock.refusal("getBlockLocations", whole(path)).await,
            stock.refusal("delete", Delete { path: path.into(), recursive: true }).await,
        ];
        for (from, to) in [(path, "/out"), ("/mine", path)] {
            refusals.push(stock.refusal("rename", rename(from, to)).await);
            refusals.push(stock.refusal("rename2", rename(from, to)).await);
            let concat = Concat { target: from.into(), sources: vec![to.into()] };
            refusals.push(stock.refusal("concat", concat).await);
        }
        // The path is the first field of all these.
        for method in "getFileInfo getLocatedFileInfo getListing getContentSummary append truncate \
                       recoverLease setPermission setOwner setTimes setQuota listXAttrs checkAccess"
            .split_whitespace()
        {
            refusals.push(stock.refusal(method, text(path)).await);
        }
        assert!(refusals.iter().all(|it| it.contains("holds job state")), "{refusals:#?}");
    }
    assert!(!stock.verdict("delete", Delete { path: "/".into(), recursive: true }).await);
    assert!(!stock.verdict("rename", rename("/", "/elsewhere")).await);
    stock.refusal("rename2", rename("/", "/elsewhere")).await;
    let top = stock.call::<ListReply>("getListing", text("/")).await.listing.unwrap();
    assert_eq!(Vec::from_iter(top.entries.iter().map(|entry| &entry.name)), ["mine"]);
    assert_eq!(namenode.tree().await, before);
}

#[tokio::test]
async fn a_name_that_hadoop_misreads_can_be_left_but_not_taken() {
    let namenode = open_namenode().await;
    namenode.mkdir("/12:00").await.unwrap();
    let mut stock = Stock::connect(&namenode, "a").await;
    assert!(stock.verdict("rename", rename("/12:00", "/noon")).await);
    for refusal in [
        stock.refusal("mkdirs", mkdirs("/a:b/c")).await,
        stock.refusal("create", create("/a:b")).await,
        stock.refusal("create", create("/.reserved/raw/f")).await,
        stock.refusal("rename", rename("/noon", "/a:b")).await,
    ] {
        assert!(refusal.contains("InvalidPathException"), "{refusal}");
    }
}

#[tokio::test]
async fn locations_span_pages_and_leave_a_growing_block_out_of_the_length() {
    let namenode = open_namenode().await;
    let mut registration = crate::fixture::registration(0, None, Default::default());
    registration.node.address = "127.0.0.1:1".into();
    let nodes = [namenode.attend_as(registration, &[]).await];
    // With 16 replicas wanted, a page holds under 200 blocks.
    let written = namenode.put("/long", 16, &[10; 400], &nodes).await;
    let mut stock = Stock::connect(&namenode, "a").await;
    for (length, count) in [(i64::MAX as u64, 400), (4000, 400), (15, 2)] {
        let request = Locate { length, ..whole("/long") };
        let found = stock.call::<LocateReply>("getBlockLocations", request).await.locations;
        let offsets = Vec::from_iter(found.blocks.iter().map(|block| block.offset));
        assert_eq!(offsets, Vec::from_iter((0..count).map(|index| index * 10)));
        assert_eq!((found.length, found.open, found.last_is_complete), (4000, false, true));
        assert_eq!(dfs_proto::Block::from(&found.last.unwrap().block), written[399].block);
    }

    let inode = namenode.api().create(&caller(), new_file("/open", 1)).await.unwrap().status.inode;
    let request = AddBlockRequest { inode, previous: None, placement: Placement::default() };
    namenode.api().add_block(&caller(), request).await.unwrap();
    let (path, holder) = ("/open".into(), caller().holder);
    let flush = Fsync { path, holder, last_block_length: Some(70), inode: None };
    stock.call::<Nothing>("fsync", flush).await;
    assert_eq!(namenode.stat("/open").await.unwrap().length, 70);
    let found = stock.call::<LocateReply>("getBlockLocations", whole("/open")).await.locations;
    assert_eq!((found.length, found.open, found.last_is_complete), (0, true, false));
}

#[tokio::test]
async fn a_bad_frame_closes_only_its_own_connection() {
    let namenode = open_namenode().await;
    let mut bystander = Stock::connect(&namenode, "a").await;
    let _silent = TcpStream::connect(&namenode.address).await.unwrap();
    let mut unfinished = Stock::connect(&namenode, "b").await;
    unfinished.stream.write_all(&[0, 0, 1, 0, 7]).await.unwrap();
    for bad in [&[0xff; 4][..], &[0, 0, 0, 2, 0xff, 0xff]] {
        let mut stock = Stock::connect(&namenode, "c").await;
        stock.stream.write_all(bad).await.unwrap();
        let mut farewell = Vec::new();
        stock.stream.read_to_end(&mut farewell).await.unwrap();
        let header = ReplyHeader::decode_length_delimited(&farewell[4..]).unwrap();
        assert_eq!(header.status(), ReplyStatus::Fatal);
    }
    assert!(bystander.refusal("createSymlink", text("/")).await.contains("NoSuchMethod"));
    assert!(bystander.verdict("mkdirs", mkdirs("/d")).await);
}

/// A panic would end the connection, and a broken store the namenode.
#[tokio::test]
async fn every_call_answers_seeded_nonsense() {
    let table = include_str!("../../src/hadoop/mod.rs").lines().filter(|line| line.contains("=>"));
    let methods = Vec::from_iter(table.flat_map(|line| line.split('"').skip(1).step_by(2)));
    assert!(methods.len() > 40);
    let namenode = open_namenode().await;
    let mut stock = Stock::connect(&namenode, "a").await;
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..4000 {
        let mut request = Vec::new();
        for field in 1..9 {
            let name = ["/", "/a", "/a/b", "/f", "", "writer", "\x08\x01"][random.usize(..7)];
            let number = [0, 1, 3, 512, 16386, i64::MAX as u64, u64::MAX][random.usize(..7)];
            match random.u8(..if field == 1 { 1 } else { 5 }) {
                0 => prost::encoding::string::encode(field, &name.into(), &mut request),
                1 => prost::encoding::uint64::encode(field, &number, &mut request),
                _ => {}
            }
        }
        if random.u8(..10) == 0 {
            stock.call_raw("create", &create("/f").encode_to_vec()).await.ok();
        }
        let method = methods[random.usize(..methods.len())];
        accepted += usize::from(stock.call_raw(method, &request).await.is_ok());
    }
    assert!(accepted > 400, "{accepted}");
    namenode.mkdir("/still/working").await.unwrap();
}
