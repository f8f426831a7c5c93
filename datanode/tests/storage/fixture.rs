//! A cluster whose datanodes can be killed, frozen and restarted, and ways to look into it.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use dfs_client::transfer::BlockReader;
use dfs_client::{Client, CreateOptions, Credential, DfsPath, LocatedBlock, NodeId, Result};
use dfs_datanode::Config;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

pub struct Cluster {
    pub client: Client,
    pub nodes: Vec<Node>,
    _namenode: dfs_namenode::Handle,
    pub folder: TempDir,
}

pub struct Node {
    pub config: Config,
    pub id: NodeId,
    running: Option<Running>,
}

/// A datanode with a thread to itself, as if it were a process.
struct Running {
    runtime: tokio::runtime::Handle,
    kill: oneshot::Sender<()>,
    thread: std::thread::JoinHandle<()>,
    /// Dropping it thaws the node.
    frozen: Option<mpsc::Sender<()>>,
}

pub async fn listen() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").await.unwrap()
}

/// Also returns its address.
pub async fn start_namenode(dir: &Path, credential: &Credential) -> (dfs_namenode::Handle, String) {
    let listener = listen().await;
    let address = listener.local_addr().unwrap().to_string();
    let mut config = dfs_namenode::Config::new(dir.into(), credential.clone(), "tester".into());
    config.timings.heartbeat = Duration::from_millis(100);
    config.timings.repair_grace = Duration::from_secs(2);
    (dfs_namenode::start(config, listener).await.unwrap(), address)
}

impl Cluster {
    pub async fn start(datanodes: usize) -> Self {
        Self::start_with(datanodes, |_| {}).await
    }

    pub async fn start_with(datanodes: usize, adjust: impl Fn(&mut Config)) -> Self {
        let (folder, credential) = (tempfile::tempdir().unwrap(), Credential::generate());
        let (namenode, address) =
            start_namenode(&folder.path().join("namenode"), &credential).await;
        let config = dfs_client::Config::new(vec![address.clone()], credential.clone());
        let client = Client::new(config).unwrap();
        let mut cluster = Self { client, nodes: Vec::new(), _namenode: namenode, folder };
        for index in 0..datanodes {
            let name = format!("node{index}");
            let dirs = vec![cluster.folder.path().join(&name)];
            let mut config = Config::new(name, dirs, vec![address.clone()], credential.clone());
            adjust(&mut config);
            cluster.nodes.push(Node { config, id: NodeId(0), running: None });
            cluster.restart(index).await;
        }
        cluster
    }

    pub fn client_with(&self, adjust: impl FnOnce(&mut dfs_client::Config)) -> Client {
        let mut config = self.client.config().clone();
        adjust(&mut config);
        Client::new(config).unwrap()
    }

    /// One client that reads by descriptor and one that uses TCP.
    pub fn both_clients(&self) -> [Client; 2] {
        [self.client.clone(), self.client_with(|config| config.short_circuit = false)]
    }

    /// Kills the node if it runs, starts it, and waits until the namenode has its report.
    pub async fn restart(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        node.kill();
        let (config, (started, ready)) = (node.config.clone(), oneshot::channel());
        let (kill, killed) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let _handle = runtime.block_on(async {
                let listener = listen().await;
                let address = listener.local_addr().unwrap().to_string();
                let handle = dfs_datanode::start(config, listener).await.unwrap();
                started.send((handle.node_id(), address, runtime.handle().clone())).unwrap();
                killed.await.ok();
                handle
            });
        });
        let (id, address, runtime) = ready.await.unwrap();
        (node.id, node.running) = (id, Some(Running { runtime, kill, thread, frozen: None }));
        eventually("the node is live", async || {
            let nodes = self.client.report().await.unwrap().datanodes;
            nodes.iter().any(|one| one.node.id == id && one.node.address == address && one.live)
        })
        .await;
    }

    pub async fn blocks(&self, path: &DfsPath) -> Vec<LocatedBlock> {
        self.client.locate(path).await.unwrap().1
    }

    /// The indexes of the nodes that have a file's last block.
    pub async fn holders(&self, path: &DfsPath) -> Vec<usize> {
        let nodes = self.blocks(path).await.pop().unwrap().nodes;
        nodes.iter().map(|node| self.index_of(node.id)).collect()
    }

    pub fn index_of(&self, id: NodeId) -> usize {
        self.nodes.iter().position(|node| node.id == id).unwrap()
    }

    /// The fewest replicas that any block of the file has, counting only those that, read alone,
    /// give the expected bytes.
    pub async fn good_replicas(&self, path: &DfsPath, expected: &[u8]) -> usize {
        let (status, blocks) = self.client.locate(path).await.unwrap();
        assert_eq!(status.length, expected.len() as u64);
        let mut fewest = usize::MAX;
        for located in blocks {
            let expected = &expected[located.offset as usize..][..located.block.length as usize];
            let mut good = 0;
            for node in &located.nodes {
                let alone = LocatedBlock { nodes: vec![node.clone()], ..located.clone() };
                if let Ok(bytes) = read_block(&self.client, alone).await {
                    assert!(bytes == expected, "{} served wrong bytes", node.name);
                    good += 1;
                }
            }
            fewest = fewest.min(good);
        }
        fewest
    }
}

impl Node {
    /// Its tasks are dropped wherever they are, and its sockets close.
    pub fn kill(&mut self) {
        if let Some(Running { kill, thread, frozen, .. }) = self.running.take() {
            drop((kill, frozen));
            thread.join().unwrap();
        }
    }

    /// Its sockets stay open, and nothing answers.
    pub async fn freeze(&mut self) {
        let running = self.running.as_mut().unwrap();
        let ((thaw, thawed), (stuck, is_stuck)) = (mpsc::channel(), oneshot::channel());
        running.frozen = Some(thaw);
        running.runtime.spawn(async move { stuck.send(()).map(|()| thawed.recv()) });
        is_stuck.await.unwrap();
    }

    /// The files with this extension in one subfolder of each of its disks.
    pub fn files(&self, folder: &str, extension: &str) -> Vec<PathBuf> {
        let entries = self.config.dirs.iter().flat_map(|dir| fs::read_dir(dir.join(folder)));
        let paths = entries.flatten().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
    }

    /// The files that hold the bytes of replicas, large or small.
    pub fn data_files(&self) -> Vec<PathBuf> {
        [self.files("blocks", "data"), self.files("journal", "small")].concat()
    }

    pub fn stored_bytes(&self) -> usize {
        let sizes = self.data_files().into_iter().flat_map(fs::metadata);
        sizes.map(|file| file.len() as usize).sum()
    }

    /// Changes one byte near the end of the node's only replica, and returns its file.
    pub fn rot(&self) -> PathBuf {
        let [file] = self.data_files().try_into().unwrap();
        flip(&file, file.metadata().unwrap().len() - 100);
        file
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn flip(file: &Path, offset: u64) {
    let file = fs::File::options().read(true).write(true).open(file).unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, offset).unwrap();
    file.write_all_at(&[byte[0] ^ 1], offset).unwrap();
}

pub async fn read_block(client: &Client, located: LocatedBlock) -> Result<Vec<u8>> {
    let mut bytes = vec![0; located.block.length as usize];
    let mut reader = BlockReader::new(client.clone(), located);
    let mut filled = 0;
    while filled < bytes.len() {
        filled += reader.read(filled as u64, &mut bytes[filled..]).await?.0;
    }
    Ok(bytes)
}

pub fn path(text: &str) -> DfsPath {
    DfsPath::parse(text).unwrap()
}

/// Bytes that look random, and differ from seed to seed.
pub fn content(seed: u64, len: usize) -> Bytes {
    let mut bytes = vec![0; len];
    blake3::Hasher::new().update(&seed.to_be_bytes()).finalize_xof().fill(&mut bytes);
    bytes.into()
}

pub fn options(replication: u32, block_size: usize) -> CreateOptions {
    let (replication, block_size) = (Some(replication), Some(block_size as u64));
    CreateOptions { replication, block_size, ..CreateOptions::default() }
}

pub async fn put(client: &Client, path: &DfsPath, bytes: &Bytes) {
    client.write_file(path, bytes.clone(), CreateOptions::default()).await.unwrap();
}

pub async fn append(client: &Client, path: &DfsPath, bytes: &[u8]) {
    let mut writer = client.append(path).await.unwrap();
    writer.write(bytes).await.unwrap();
    writer.close().await.unwrap();
}

pub async fn assert_holds(client: &Client, path: &DfsPath, expected: &[u8]) {
    let found = client.read_file(path).await.unwrap();
    assert_eq!(found.len(), expected.len(), "the length of {path}");
    assert!(found == expected, "the bytes of {path}");
}

pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition().await {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
