//! A pretend client that writes, appends, truncates and deletes, and rebuilds broken pipelines.

use bytes::Bytes;
use dfs_namenode::stored::{Command, Operation, Outcome};
use dfs_proto::wire::*;
use dfs_proto::{InodeId, NodeId, Result};

use super::datanode::Replica;
use super::world::World;

const BLOCK_BYTES: usize = 512;
const PATIENCE_STEPS: usize = 60;

#[derive(Clone)]
enum Call {
    Create(CreateRequest),
    Append(AppendRequest),
    Truncate(TruncateRequest),
    AddBlock(AddBlockRequest),
    Complete(CompleteRequest),
    Plain(Operation),
}

#[derive(Default)]
pub struct Writer {
    holder: String,
    /// The call that is awaiting its answer, and for how many steps it has.
    call: Option<(Call, usize)>,
    calls: u64,
    file: FileStatus,
    previous: Option<Block>,
    /// Its length is what the whole pipeline has acknowledged.
    block: Block,
    offset: usize,
    data: Vec<u8>,
    /// Each node with the life in which it was connected to.
    pipeline: Vec<(usize, u32)>,
    paused_until_ms: u64,
}

impl Writer {
    pub fn new(world: &mut World) -> Self {
        let random = &mut world.random;
        // One file has a single replica for good. The others drop to one only after hidden rot.
        let number = random.usize(..5);
        let path = format!("/{}/file{number}", number % 2);
        let layout = Some(Layout::replicated(if number == 0 { 1 } else { random.u32(2..=3) }));
        let call = match random.usize(..20) {
            0..5 => Call::Create(CreateRequest {
                path,
                overwrite: random.usize(..4) == 0,
                parents: true,
                atomic: random.usize(..4) == 0,
                layout,
                block_size: Some(BLOCK_BYTES as u64),
                mode: None,
                first_block: random.bool().then(Placement::default),
            }),
            5..14 => Call::Append(AppendRequest { path, new_block: random.usize(..8) == 0 }),
            14..16 => Call::Truncate(TruncateRequest {
                path,
                length: random.u64(..1200),
                unchanged: None,
            }),
            16 if random.usize(..4) == 0 => {
                let path = if random.bool() { path } else { path[..2].into() };
                Call::Plain(Operation::Delete(DeleteRequest { path, recursive: true }))
            }
            _ => Call::Plain(Operation::SetAttributes(SetAttributesRequest {
                path,
                layout,
                ..Default::default()
            })),
        };
        Self {
            holder: format!("writer{}", random.u64(..)),
            call: Some((call, 0)),
            ..Self::default()
        }
    }

    /// `None` once it has finished, failed or died.
    pub fn step(mut self, world: &mut World) -> Option<Self> {
        if world.now_ms < self.paused_until_ms {
            return Some(self);
        }
        if world.one_in(60) {
            self.paused_until_ms = world.now_ms + world.random.u64(..8000);
            return world.one_in(3).then_some(self);
        }
        world.blocks.renew_lease(&self.holder);
        let Some((call, waited)) = self.call.take() else { return self.stream(world) };
        match self.send(&call, waited, world) {
            Err(error) if error.kind() != ErrorKind::Unavailable => None,
            Ok(Some(outcome)) => self.answered(call, outcome, world),
            _ => {
                (waited < PATIENCE_STEPS).then_some(Self { call: Some((call, waited + 1)), ..self })
            }
        }
    }

    fn ask(mut self, call: Call) -> Option<Self> {
        self.calls += 1;
        Some(Self { call: Some((call, 0)), ..self })
    }

    /// Every first reply is lost, so each success is learned from the retry cache.
    fn send(&self, call: &Call, waited: usize, world: &mut World) -> Result<Option<Outcome>> {
        let request = Command::request_id(&self.holder, self.calls);
        if let Some(Err(_)) = world.oracle.outcomes.get(&request) {
            return world.oracle.outcomes.remove(&request).transpose();
        }
        let mut command = Command {
            time_ms: world.now_ms,
            holder: self.holder.clone(),
            request: Some(request),
            ..Command::default()
        };
        if let Some(outcome) = world.namespace.remembered(&command)? {
            return Ok(Some(outcome));
        }
        let (blocks, namespace, overdue) = (&mut world.blocks, &world.namespace, waited > 2);
        blocks.admit_change()?;
        let planned = match call {
            Call::Create(request) => blocks.plan_create(request),
            Call::Append(request) => blocks.plan_append(request, namespace),
            Call::Truncate(request) => blocks.plan_truncate(request, namespace),
            Call::AddBlock(request) => {
                blocks.plan_add_block(&self.holder, request, overdue, namespace)
            }
            Call::Complete(request) => {
                blocks.plan_complete(&self.holder, request, overdue, namespace)
            }
            Call::Plain(operation) => Ok(operation.clone()),
        };
        let effects = blocks.take_effects();
        world.carry_out(effects);
        let commit = match &planned {
            Ok(Operation::AddBlock(add)) => add.previous.as_ref(),
            Ok(Operation::Complete(complete)) => complete.last.as_ref(),
            _ => None,
        };
        if let Some(commit) = commit.filter(|commit| !commit.digest.is_empty()) {
            let wanted = world.namespace.known_inode(self.inode())?.wanted_replicas();
            world.check_commit(commit.block, wanted);
        }
        command.operation = Some(planned?);
        world.proposed.push_back(command);
        Ok(None)
    }

    fn inode(&self) -> InodeId {
        self.file.inode
    }

    fn block_request(&self) -> BlockRequest {
        BlockRequest { inode: self.inode(), block: self.block }
    }

    fn add_block(self, avoid: Vec<NodeId>) -> Option<Self> {
        let placement = Placement { near: None, avoid };
        let request = AddBlockRequest { inode: self.inode(), previous: self.previous, placement };
        self.ask(Call::AddBlock(request))
    }

    fn restamp(self) -> Option<Self> {
        let request = self.block_request();
        self.ask(Call::Plain(Operation::NextStamp(request)))
    }

    fn answered(mut self, call: Call, outcome: Outcome, world: &mut World) -> Option<Self> {
        match call {
            Call::Create(_) | Call::Append(_) | Call::AddBlock(_) => {
                self.file = outcome.status?;
                let Some(open) = outcome.block else { return self.add_block(Vec::new()) };
                (self.block, self.offset) = (open.block, open.offset as usize);
                let indexes = open.pipeline.iter().map(|node| node.0 as usize);
                self.pipeline = indexes.map(|index| (index, world.datanodes[index].life)).collect();
                let written = &world.oracle.files.get(&self.inode())?.written;
                self.data =
                    written.get(self.offset..self.offset + self.block.length as usize)?.to_vec();
                let nodes = self.pipeline.len();
                // Some clients append without a new stamp.
                if self.data.is_empty() || world.random.bool() {
                    self.open_replicas(self.block, world);
                    if self.pipeline.len() == nodes {
                        return Some(self);
                    }
                }
                if !self.data.is_empty() {
                    return self.restamp();
                }
                let request = self.block_request();
                self.ask(Call::Plain(Operation::AbandonBlock(request)))
            }
            Call::Plain(Operation::AbandonBlock(_)) => {
                let node = NodeId(world.random.u64(..world.datanodes.len() as u64));
                self.add_block(vec![node])
            }
            Call::Plain(Operation::NextStamp(_)) => self.rebuild(outcome.block?.block, world),
            Call::Plain(Operation::UpdatePipeline(update)) => {
                Some(Self { block: update.new, ..self })
            }
            Call::Plain(Operation::Sync(_)) => Some(self),
            _ => None,
        }
    }

    /// Opens the block with a stamp on every node that can, and replays what was not acknowledged.
    fn open_replicas(&mut self, Block { id, stamp, .. }: Block, world: &mut World) {
        self.pipeline.retain_mut(|(index, life)| {
            let node = &mut world.datanodes[*index];
            let old = node.verified(self.block);
            let usable = node.accepts(id, stamp) && (old.is_some() || self.block.length == 0);
            if usable {
                let (data, durable) =
                    (Bytes::from(self.data.clone()), old.map_or(0, |old| old.durable));
                let durable = durable.min(data.len());
                node.store(
                    id,
                    Replica {
                        stamp,
                        data,
                        durable,
                        state: ReplicaState::Unfinished,
                        rotten: false,
                    },
                );
                *life = node.life;
            }
            usable
        });
    }

    fn rebuild(mut self, restamped: Block, world: &mut World) -> Option<Self> {
        let ids = |pipeline: &[(usize, u32)]| {
            pipeline.iter().map(|(index, _)| NodeId(*index as u64)).collect()
        };
        self.open_replicas(restamped, world);
        let source = world.datanodes[self.pipeline.first()?.0].replicas[&self.block.id].clone();
        let request = FindSpareRequest {
            inode: self.inode(),
            block: self.block,
            nodes: ids(&self.pipeline),
            avoid: Vec::new(),
        };
        let spare = world.blocks.find_spare(&self.holder, &request, &world.namespace).ok()?.spare;
        if let Some(spare) = spare.filter(|_| {
            self.pipeline.len() < self.file.layout.replicas() as usize && world.random.bool()
        }) {
            let node = &mut world.datanodes[spare.id.0 as usize];
            if node.accepts(restamped.id, restamped.stamp) {
                node.store(restamped.id, Replica { durable: source.data.len(), ..source });
                self.pipeline.push((spare.id.0 as usize, node.life));
            }
        }
        let new = Block { stamp: restamped.stamp, ..self.block };
        let update = UpdatePipelineRequest {
            inode: self.inode(),
            old: self.block,
            new,
            nodes: ids(&self.pipeline),
        };
        self.ask(Call::Plain(Operation::UpdatePipeline(update)))
    }

    /// Sends one packet down the pipeline. It gets as far as the first node that has failed.
    fn stream(mut self, world: &mut World) -> Option<Self> {
        let count = world.random.usize(..200).min(BLOCK_BYTES - self.data.len());
        let bytes: Vec<u8> = (0..count).map(|_| world.random.u8(..)).collect();
        self.data.extend(&bytes);
        let is_mine = |file: &&mut super::oracle::File| file.writer.as_ref() == Some(&self.holder);
        if let Some(file) = world.oracle.files.get_mut(&self.inode()).filter(is_mine) {
            file.written.extend(bytes);
        }
        let closing = world.one_in(6);
        let last = closing || self.data.len() == BLOCK_BYTES;
        let sync = last || world.one_in(3);
        let Block { id, stamp, .. } = self.block;
        for (place, &(index, life)) in self.pipeline.iter().enumerate() {
            let node = &mut world.datanodes[index];
            let connected = node.life == life && node.accepts(id, stamp);
            let is_open =
                |replica: &&mut Replica| connected && replica.state == ReplicaState::Unfinished;
            let Some(replica) = node.replicas.get_mut(&id).filter(is_open) else {
                self.pipeline.remove(place);
                return self.restamp();
            };
            replica.data = self.data.clone().into();
            if last {
                node.store(id, Replica::finished(stamp, self.data.clone().into()));
            } else if sync {
                replica.durable = self.data.len();
            }
        }
        self.block.length = self.data.len() as u64;
        if let Some(file) =
            world.oracle.files.get_mut(&self.inode()).filter(is_mine).filter(|_| sync)
        {
            file.synced = self.offset + self.data.len();
        }
        let request = self.block_request();
        if closing {
            self.ask(Call::Complete(CompleteRequest {
                inode: request.inode,
                last: Some(request.block),
            }))
        } else if last {
            Self { previous: Some(self.block), ..self }.add_block(Vec::new())
        } else if sync && world.random.bool() {
            self.ask(Call::Plain(Operation::Sync(request)))
        } else {
            Some(self)
        }
    }
}
