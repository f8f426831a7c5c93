//! The datanodes that one block is written to, and what is done when one of them fails.

use std::time::Duration;

use dfs_proto::hdfs::{Failure, Stage};
use dfs_proto::wire::{
    AddBlockRequest, BlockRequest, Datanode, FileStatus, FindSpareRequest, LocatedBlock,
    UpdatePipelineRequest,
};
use dfs_proto::{Block, Context, Error, ErrorKind, NodeId, Result, Stamp, bail};
use tokio::time::{Instant, sleep};

use crate::Client;
use crate::namenode::call;
use crate::transfer::{Pipeline, WriteRequest, copy_replica};

const RETRY_PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// No byte of the block is acknowledged, so it can be swapped for another.
    New,
    /// The replicas are as the file's last writer left them.
    Reopened,
    /// The replicas hold at least what was acknowledged.
    Written,
}

pub(super) struct Route {
    client: Client,
    file: FileStatus,
    previous: Option<Block>,
    /// The length is what has been acknowledged.
    located: LocatedBlock,
    origin: Origin,
    failed: Vec<NodeId>,
    /// When the first failure since the last acknowledgement came, and what the latest was.
    trouble: Option<(Instant, Error)>,
}

impl Route {
    pub fn new(
        client: Client,
        file: FileStatus,
        previous: Option<Block>,
        located: LocatedBlock,
        origin: Origin,
    ) -> Self {
        Self { client, file, previous, located, origin, failed: Vec::new(), trouble: None }
    }

    pub async fn add_block(
        client: Client,
        file: FileStatus,
        previous: Option<Block>,
    ) -> Result<Self> {
        let request =
            AddBlockRequest { inode: file.inode, previous, placement: client.placement() };
        let located = call!(client, add_block, request).await?;
        Ok(Self::new(client, file, previous, located, Origin::New))
    }

    /// Notes that every node has the block up to this length, and returns the block.
    pub fn acknowledge(&mut self, length: u64) -> Block {
        (self.origin, self.trouble) = (Origin::Written, None);
        self.located.block.length = length;
        self.located.block
    }

    /// Whether a lone node is no longer enough, because another has come alive. A namenode that
    /// cannot say counts as yes, and [`Route::connect`] then gives the error.
    pub async fn needs_second_node(&self) -> bool {
        let [node] = &self.located.nodes[..] else { return false };
        let (inode, block) = (self.file.inode, self.located.block);
        let request = FindSpareRequest { inode, block, nodes: vec![node.id], avoid: Vec::new() };
        self.file.layout.replicas() > 1
            && !call!(self.client, find_spare, request).await.is_ok_and(|r| r.minimum_replicas < 2)
    }

    /// Opens a pipeline on enough nodes. The caller must send a packet at once.
    pub async fn connect(&mut self) -> Result<Pipeline> {
        loop {
            if self.origin == Origin::New && self.trouble.is_some() {
                self.swap_block().await?;
            }
            let has_spare = self.add_spares().await?;
            let request = self.request(self.origin == Origin::New && !has_spare).await?;
            let started = Instant::now();
            match self.open(&request).await {
                Ok(pipeline) if request.stage == Stage::Create => return Ok(pipeline),
                Ok(pipeline) => return self.apply(request).await.map(|()| pipeline),
                Err(failure) => self.blame(failure, started.elapsed()).await?,
            }
        }
    }

    /// Takes a failed node out, unless it is the last. Fails if there is no hope left.
    pub async fn blame(&mut self, failure: Failure, wasted: Duration) -> Result<()> {
        let nodes = &mut self.located.nodes;
        let index = (failure.index as usize).min(nodes.len().saturating_sub(1));
        let Some(node) = nodes.get(index).cloned() else { return Err(failure.error) };
        // The node is sound; it is this writer that has been replaced.
        if failure.error.kind() == ErrorKind::LeaseLost {
            return Err(failure.error);
        }
        let is_last = nodes.len() == 1;
        if !is_last {
            nodes.remove(index);
        }
        let failed_before = self.failed.contains(&node.id);
        let error = self.note_failure(&node, failure.error, wasted);
        if failed_before && (is_last || self.origin == Origin::New) {
            let waited = self.trouble.as_ref().map_or(Duration::ZERO, |(since, _)| since.elapsed());
            if error.kind() == ErrorKind::NoSpace
                || waited >= self.client.config().datanode_patience
            {
                return Err(error);
            }
            sleep(RETRY_PAUSE).await;
        }
        Ok(())
    }

    fn note_failure(&mut self, node: &Datanode, error: Error, wasted: Duration) -> Error {
        let error = error.context(format!("writing {} to {}", self.located.block.id, node.name));
        tracing::debug!("{error}");
        self.client.0.peers.shun(node.id, wasted);
        if !self.failed.contains(&node.id) {
            self.failed.push(node.id);
        }
        let since = self.trouble.take().map_or_else(Instant::now, |(since, _)| since);
        self.trouble = Some((since, error.clone()));
        error
    }

    fn block_request(&self) -> BlockRequest {
        BlockRequest { inode: self.file.inode, block: self.located.block }
    }

    async fn swap_block(&mut self) -> Result<()> {
        call!(self.client, abandon_block, self.block_request()).await?;
        let mut placement = self.client.placement();
        placement.avoid.extend(&self.failed);
        let request =
            AddBlockRequest { inode: self.file.inode, previous: self.previous, placement };
        self.located = call!(self.client, add_block, request).await?;
        Ok(())
    }

    /// Fills the pipeline up as far as it can, and says whether it added a node. With fewer nodes
    /// than the namenode's minimum it waits, and in the end fails.
    async fn add_spares(&mut self) -> Result<bool> {
        let wanted = self.file.layout.replicas() as usize;
        // The namenode has only just chosen a new block's nodes, so it knows of no more.
        let enough = if self.origin == Origin::New { wanted.min(2) } else { wanted };
        let started = Instant::now();
        let mut added = false;
        let mut avoid = [self.client.0.peers.shunned(), self.failed.clone()].concat();
        while self.located.nodes.len() < enough {
            let request = FindSpareRequest {
                inode: self.file.inode,
                block: self.located.block,
                nodes: self.located.nodes.iter().map(|node| node.id).collect(),
                avoid: avoid.clone(),
            };
            let reply = call!(self.client, find_spare, request).await?;
            match reply.spare {
                Some(spare) if !avoid.contains(&spare.id) => {
                    avoid.push(spare.id);
                    added |= self.add_spare(spare).await?;
                }
                _ if self.located.nodes.len() >= reply.minimum_replicas as usize => break,
                avoided => {
                    let needed = || format!("{} replicas are needed", reply.minimum_replicas);
                    self.check_hope(started.elapsed(), avoided.is_some()).context(needed)?;
                    sleep(RETRY_PAUSE).await;
                    // A node that failed may have come back.
                    avoid = self.client.0.peers.shunned();
                    if started.elapsed() >= self.client.config().datanode_patience {
                        avoid.clear();
                    }
                }
            }
        }
        Ok(added)
    }

    /// Says whether to wait any longer for a second node.
    fn check_hope(&self, waited: Duration, any_has_room: bool) -> Result<()> {
        let config = self.client.config();
        match self.trouble.as_ref().map(|(_, error)| error) {
            Some(full) if full.kind() == ErrorKind::NoSpace => Err(full.clone()),
            _ if !any_has_room && waited >= config.datanode_patience => {
                bail!(NoSpace, "no other datanode has room; delete files, or add datanodes")
            }
            Some(cause) if waited >= config.patience => Err(cause.clone()),
            _ => Ok(()),
        }
    }

    async fn add_spare(&mut self, spare: Datanode) -> Result<bool> {
        // A block can stay open for longer than its token lasts.
        self.next_stamp().await?;
        let started = Instant::now();
        if let Err(error) = copy_replica(&self.client, &self.located, &spare).await {
            self.note_failure(&spare, error, started.elapsed());
            return Ok(false);
        }
        self.located.nodes.push(spare);
        Ok(true)
    }

    /// Also renews the token.
    async fn next_stamp(&mut self) -> Result<Stamp> {
        let next = call!(self.client, next_stamp, self.block_request()).await?;
        self.located.token = next.token;
        Ok(next.block.stamp)
    }

    /// Any pipeline but a block's first takes a new stamp, which makes stale the replicas left out.
    async fn request(&mut self, is_first: bool) -> Result<WriteRequest> {
        let block = self.located.block;
        let (mut stage, mut new_stamp) = (Stage::Create, block.stamp);
        if !is_first {
            new_stamp = self.next_stamp().await?;
            stage = match self.origin {
                Origin::Reopened => Stage::Append,
                Origin::New | Origin::Written => Stage::StreamingRecovery,
            };
        }
        Ok(WriteRequest {
            block,
            token: self.located.token.clone(),
            stage,
            new_stamp,
            expected_bytes: self.file.block_size,
            timeout: self.client.config().datanode_timeout,
            eager: is_first,
        })
    }

    async fn open(&self, request: &WriteRequest) -> Result<Pipeline, Failure> {
        let mut pipeline = Pipeline::connect(&self.client, request, &self.located.nodes).await?;
        if !request.eager {
            pipeline.split().1.ready().await?;
        }
        Ok(pipeline)
    }

    /// Tells the namenode of the new stamp, now that every node holds it.
    async fn apply(&mut self, request: WriteRequest) -> Result<()> {
        let (old, new) = (request.block, Block { stamp: request.new_stamp, ..request.block });
        let nodes = self.located.nodes.iter().map(|node| node.id).collect();
        let update = UpdatePipelineRequest { inode: self.file.inode, old, new, nodes };
        call!(self.client, update_pipeline, update).await?;
        self.located.block = new;
        if self.origin == Origin::Reopened {
            self.origin = Origin::Written;
        }
        Ok(())
    }
}
