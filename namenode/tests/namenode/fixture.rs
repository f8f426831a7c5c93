//! A real namenode in a folder of its own, and datanodes that are played by the test.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use dfs_namenode::{Api, Caller, Config, Handle, Session, Timings};
use dfs_proto::wire::*;
use dfs_proto::{BlockId, ClusterId, Credential, NodeId, Result, Stamp};
use futures::{FutureExt, TryStreamExt};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Namenode {
    pub config: Config,
    pub scratch: TempDir,
    pub address: String,
    handle: Option<Handle>,
}

pub fn caller() -> Caller {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    Caller {
        user: "tester".into(),
        holder: "writer".into(),
        call: Some(CALLS.fetch_add(1, Relaxed)),
        claimed: false,
    }
}

pub fn at(path: &str) -> PathRequest {
    PathRequest { path: path.into() }
}

pub fn new_file(path: &str, replicas: u32) -> CreateRequest {
    let layout = Some(Layout::replicated(replicas));
    CreateRequest { path: path.into(), parents: true, layout, ..CreateRequest::default() }
}

pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let met = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, met).await.unwrap_or_else(|_| panic!("timed out waiting until {what}"));
}

pub fn copy_folder(from: &Path, to: &Path) {
    if to.exists() {
        std::fs::remove_dir_all(to).unwrap();
    }
    assert!(
        std::process::Command::new("cp").arg("-a").args([from, to]).status().unwrap().success()
    );
}

impl Namenode {
    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(adjust: impl FnOnce(&mut Config)) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let mut config =
            Config::new(scratch.path().join("namenode"), Credential::generate(), "tester".into());
        // The played datanodes and writers send no heartbeats.
        config.timings = Timings {
            silence: 10 * PATIENCE,
            lease_soft: PATIENCE,
            lease_hard: 10 * PATIENCE,
            ..Timings::quick()
        };
        adjust(&mut config);
        let mut namenode = Self { config, scratch, address: String::new(), handle: None };
        namenode.start().await.unwrap();
        namenode
    }

    pub async fn start(&mut self) -> Result<()> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        self.address = listener.local_addr()?.to_string();
        self.handle = Some(dfs_namenode::start(self.config.clone(), listener).await?);
        Ok(())
    }

    pub async fn stop(&mut self, clean: bool) {
        let handle = self.handle.take().unwrap();
        if clean { handle.stop().await.unwrap() } else { handle.abort().await }
    }

    pub async fn restart(&mut self, clean: bool) {
        self.stop(clean).await;
        self.start().await.unwrap();
    }

    pub fn api(&self) -> &Api {
        self.handle.as_ref().unwrap().api()
    }

    pub fn state_file(&self, name: &str) -> PathBuf {
        self.config.dir.join("current").join(name)
    }

    pub async fn mkdir(&self, path: &str) -> Result<()> {
        self.api()
            .mkdir(&caller(), MkdirRequest { path: path.into(), parents: true, mode: None })
            .await
    }

    pub async fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.api()
            .rename(&caller(), RenameRequest { from: from.into(), to: to.into(), overwrite: false })
            .await
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        self.api().delete(&caller(), DeleteRequest { path: path.into(), recursive: true }).await
    }

    pub async fn stat(&self, path: &str) -> Result<FileStatus> {
        self.api().stat(&caller(), at(path)).await
    }

    /// Everything in the namespace, in order of path.
    pub async fn tree(&self) -> Vec<(String, FileStatus)> {
        let (mut all, mut pending) = (Vec::new(), vec![(String::new(), String::new())]);
        while let Some((path, after)) = pending.pop() {
            let page = self
                .api()
                .list(&caller(), ListRequest { path: format!("{path}/"), after })
                .await
                .unwrap();
            pending.extend(
                page.entries
                    .last()
                    .filter(|_| page.more)
                    .map(|last| (path.clone(), last.name.clone())),
            );
            for ListEntry { name, status } in page.entries {
                pending.extend(
                    status.is_directory().then(|| (format!("{path}/{name}"), String::new())),
                );
                all.push((format!("{path}/{name}"), status));
            }
        }
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all
    }

    pub async fn backup(&self) -> PathBuf {
        let pieces: Vec<_> =
            self.api().backup(&caller()).await.unwrap().try_collect().await.unwrap();
        assert!(pieces.last().unwrap().last);
        let path = self.scratch.path().join("backup");
        std::fs::write(&path, Vec::from_iter(pieces.into_iter().flat_map(|piece| piece.data)))
            .unwrap();
        path
    }

    pub async fn locate(&self, path: &str) -> Result<Vec<LocatedBlock>> {
        let file = Some(locate_request::File::Path(path.into()));
        let request = LocateRequest { file, offset: 0, length: u64::MAX, near: None };
        Ok(self.api().locate(&caller(), request).await?.blocks)
    }

    /// The nodes offered for a file's first block, by number.
    pub async fn holders(&self, path: &str) -> Vec<u64> {
        let mut ids =
            Vec::from_iter(self.locate(path).await.unwrap()[0].nodes.iter().map(|node| node.id.0));
        ids.sort_unstable();
        ids
    }

    pub async fn check(&self) -> (Vec<BlockAtRisk>, CheckTotals) {
        let replies: Vec<_> =
            self.api().check(&caller(), at("/")).await.unwrap().try_collect().await.unwrap();
        let totals = replies.last().unwrap().totals.unwrap();
        (replies.into_iter().flat_map(|reply| reply.at_risk).collect(), totals)
    }

    /// Registers a datanode and reports its replicas.
    pub async fn attend(&self, number: u64, replicas: &[Block]) -> Played {
        let highest_block = replicas.iter().map(|block| block.id).max().unwrap_or_default();
        let highest_stamp = replicas.iter().map(|block| block.stamp).max().unwrap_or_default();
        self.attend_as(registration(number, None, (highest_block, highest_stamp)), replicas).await
    }

    pub async fn attend_as(&self, registration: Register, replicas: &[Block]) -> Played {
        let session = self.api().attend(registration).await.unwrap();
        let node = Played { session, sequence: AtomicU64::new(0) };
        node.send_report(
            replicas.iter().map(|block| replica(*block, ReplicaState::Finished)).collect(),
            true,
        );
        node
    }

    /// Empty datanodes, numbered from 0.
    pub async fn datanodes(&self, count: u64) -> Vec<Played> {
        futures::future::join_all((0..count).map(|number| self.attend(number, &[]))).await
    }

    /// Writes a file with blocks of these lengths.
    pub async fn put(
        &self,
        path: &str,
        replicas: u32,
        lengths: &[u64],
        nodes: &[Played],
    ) -> Vec<LocatedBlock> {
        let inode =
            self.api().create(&caller(), new_file(path, replicas)).await.unwrap().status.inode;
        let mut blocks: Vec<LocatedBlock> = Vec::new();
        for length in lengths {
            let previous = blocks.last().map(|last| last.block);
            let request = AddBlockRequest { inode, previous, placement: Placement::default() };
            let mut located = self.api().add_block(&caller(), request).await.unwrap();
            located.block.length = *length;
            located.nodes.iter().for_each(|node| nodes[node.id.0 as usize].finish(located.block));
            blocks.push(located);
        }
        let last = blocks.last().map(|last| last.block);
        self.api().complete(&caller(), CompleteRequest { inode, last }).await.unwrap();
        blocks
    }
}

pub fn registration(
    number: u64,
    cluster: Option<ClusterId>,
    highest: (BlockId, Stamp),
) -> Register {
    Register {
        node: Datanode {
            id: NodeId(number),
            name: format!("datanode{number}"),
            ..Datanode::default()
        },
        cluster,
        storage: Storage { free_bytes: 1 << 40, ..Storage::default() },
        highest_block: highest.0,
        highest_stamp: highest.1,
    }
}

/// The digest stands for the content, which here depends on the length alone.
pub fn replica(block: Block, state: ReplicaState) -> Replica {
    let digest = (state == ReplicaState::Finished).then(|| Bytes::from(block.length.to_string()));
    Replica { block, state: state.into(), digest }
}

pub struct Played {
    pub session: Session,
    sequence: AtomicU64,
}

impl Played {
    pub fn send_report(&self, replicas: Vec<Replica>, complete: bool) {
        let report =
            ReplicaReport { sequence: self.sequence.fetch_add(1, Relaxed), replicas, complete };
        self.session.receive(from_datanode::Message::Report(report)).unwrap();
    }

    pub fn report(&self, block: Block, state: ReplicaState) {
        self.send_report(vec![replica(block, state)], false);
    }

    pub fn finish(&self, block: Block) {
        self.report(block, ReplicaState::Finished);
    }

    async fn next_order(&mut self) -> order::Order {
        loop {
            if let to_datanode::Message::Order(order) = self.session.next().await.unwrap() {
                return order.order.unwrap();
            }
        }
    }

    pub async fn order(&mut self) -> order::Order {
        timeout(PATIENCE, self.next_order()).await.expect("no order came")
    }

    pub fn waiting_order(&mut self) -> Option<order::Order> {
        tokio::task::coop::unconstrained(self.next_order()).now_or_never()
    }
}

/// Waits for so many of the namenode's ticks, by its own clock, to show that it does nothing.
pub async fn let_time_pass(namenode: &Namenode, duration: Duration) {
    let clock = async || {
        let report = namenode.api().report(&caller()).await.unwrap();
        report.datanodes.iter().map(|node| node.silent_ms).max().unwrap()
    };
    let end = clock().await + duration.as_millis() as u64;
    eventually("time has passed", async || clock().await >= end).await;
}
