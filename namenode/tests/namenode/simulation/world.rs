//! The namenode's two deterministic parts, the network around them, and the passing of time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use dfs_namenode::Timings;
use dfs_namenode::blocks::{BlockManager, Effect, Event};
use dfs_namenode::namespace::Namespace;
use dfs_namenode::stored::{Begin, Command, Operation};
use dfs_proto::wire::from_datanode::Message;
use dfs_proto::wire::order::Order;
use dfs_proto::wire::{
    Fetch, Finish, Freeze, Frozen, Heartbeat, OrderFailed, Verified, Verify, to_datanode,
};
use dfs_proto::{Block, BlockId, ClusterId, Stamp, error};

use super::datanode::{Datanode, Replica, STORAGE, digest};
use super::oracle::Oracle;

const STEP_MS: u64 = 100;

pub struct World {
    pub random: fastrand::Rng,
    pub now_ms: u64,
    started_ms: u64,
    pub namespace: Namespace,
    pub blocks: BlockManager,
    pub log: Vec<Command>,
    /// Proposed and not yet in the log.
    pub proposed: VecDeque<Command>,
    pub datanodes: Vec<Datanode>,
    /// Repeats and hang-ups that have yet to arrive, perhaps after their session has been replaced.
    pub late: Vec<Event>,
    /// Nothing is dropped, repeated or held up.
    pub calm: bool,
    pub oracle: Oracle,
    /// Real time, for the scale run. It has no bearing on what happens.
    pub longest_event: Duration,
}

impl World {
    pub fn new(seed: u64, datanodes: usize) -> Self {
        let namespace = Namespace::default();
        let mut world = Self {
            random: fastrand::Rng::with_seed(seed),
            now_ms: 1,
            started_ms: 0,
            blocks: BlockManager::new(Timings::quick(), seed, &namespace).unwrap(),
            namespace,
            log: Vec::new(),
            proposed: VecDeque::new(),
            datanodes: (0..datanodes).map(Datanode::new).collect(),
            late: Vec::new(),
            calm: false,
            oracle: Oracle::default(),
            longest_event: Duration::ZERO,
        };
        world.start_namenode();
        world
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        !self.calm && self.random.usize(..odds) == 0
    }

    /// Starts with the namespace as it is, and no memory of anything else.
    pub fn start_namenode(&mut self) {
        self.apply(
            self.command(Operation::Begin(Begin { cluster: ClusterId(1), restored: false })),
        );
        self.blocks =
            BlockManager::new(Timings::quick(), self.random.u64(..), &self.namespace).unwrap();
        self.started_ms = self.now_ms;
        self.proposed.clear();
        self.late.clear();
        self.datanodes.iter_mut().for_each(|node| node.link = None);
    }

    pub fn command(&self, operation: Operation) -> Command {
        Command { time_ms: self.now_ms, operation: Some(operation), ..Command::default() }
    }

    pub fn apply(&mut self, command: Command) {
        let applied = self.namespace.apply(&command).unwrap();
        self.oracle.observe(&command, applied.outcome, &self.namespace);
        self.log.push(command);
        applied.changes.into_iter().for_each(|change| self.handle(Event::Changed(change)));
    }

    pub fn handle(&mut self, event: Event) {
        let start = Instant::now();
        let effects = self.blocks.handle(self.now_ms - self.started_ms, event, &self.namespace);
        self.longest_event = self.longest_event.max(start.elapsed());
        self.carry_out(effects.unwrap());
    }

    pub fn carry_out(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            let owner = |session| {
                self.datanodes
                    .iter()
                    .position(|node| node.link.as_ref().is_some_and(|link| link.session == session))
            };
            match effect {
                Effect::Send(session, to_datanode::Message::Order(order)) => {
                    if let Some(link) =
                        owner(session).and_then(|index| self.datanodes[index].link.as_mut())
                    {
                        link.orders.extend(order.order);
                    }
                }
                Effect::Send(..) => {}
                Effect::Close(session) => {
                    owner(session).into_iter().for_each(|index| self.break_link(index))
                }
                Effect::Propose(operation) => {
                    let copies = if self.one_in(10) { self.random.usize(..3) } else { 1 };
                    self.proposed.extend(vec![self.command(operation); copies]);
                }
            }
        }
    }

    /// The namenode may hear of the break late, or of nothing but silence.
    pub fn break_link(&mut self, index: usize) {
        let Some(link) = self.datanodes[index].link.take() else { return };
        if self.one_in(3) {
            self.late.push(Event::Closed(link.session));
        } else {
            self.handle(Event::Closed(link.session));
        }
    }

    pub fn step(&mut self) {
        self.now_ms += STEP_MS;
        self.handle(Event::Tick);
        for index in 0..self.datanodes.len() {
            if self.datanodes[index].is_running() {
                self.step_datanode(index);
            }
        }
        while !self.late.is_empty() && (self.calm || self.one_in(5)) {
            let event = self.late.swap_remove(self.random.usize(..self.late.len()));
            self.handle(event);
        }
        while !self.one_in(6)
            && let Some(command) = self.proposed.pop_front()
        {
            self.apply(command);
        }
    }

    fn step_datanode(&mut self, index: usize) {
        if self.datanodes[index].link.is_none() && !self.one_in(2) {
            self.register(index);
        }
        self.datanodes[index]
            .send(Message::Heartbeat(Heartbeat { storage: STORAGE, transfers: 0 }));
        while !self.one_in(4)
            && let Some(order) =
                self.datanodes[index].link.as_mut().and_then(|link| link.orders.pop_front())
        {
            for _ in 0..1 + usize::from(self.one_in(10)) {
                match order.clone() {
                    Order::Delete(remove) | Order::SetAside(remove) => {
                        self.remove(index, &remove.blocks)
                    }
                    task => self.datanodes[index].tasks.push(task),
                }
            }
        }
        while !self.datanodes[index].tasks.is_empty() && !self.one_in(2) {
            let tasks = &mut self.datanodes[index].tasks;
            let task = tasks.swap_remove(self.random.usize(..tasks.len()));
            self.do_task(index, task);
        }
        while !self.one_in(8)
            && let Some(link) = &mut self.datanodes[index].link
            && let Some(message) = link.outgoing.pop_front()
        {
            let session = link.session;
            if self.one_in(10) {
                self.late.push(Event::Message(session, message.clone()));
            }
            self.handle(Event::Message(session, message));
        }
    }

    fn register(&mut self, index: usize) {
        let register = self.datanodes[index].registration();
        if let Some(join) = self.namespace.plan_join(&register).unwrap() {
            self.apply(self.command(join));
        }
        let session = self.blocks.register(register, &self.namespace).unwrap();
        assert!(!self.blocks.is_behind());
        let effects = self.blocks.take_effects();
        self.carry_out(effects);
        self.datanodes[index].connect(session);
    }

    fn remove(&mut self, index: usize, blocks: &[Block]) {
        for block in blocks {
            let node = &mut self.datanodes[index];
            if node.replicas.get(&block.id).is_none_or(|replica| replica.stamp <= block.stamp) {
                let removed = node.replicas.remove(&block.id);
                node.report(&[block.id], false);
                removed.iter().for_each(|removed| self.check_removal(block.id, removed));
            }
        }
    }

    fn do_task(&mut self, index: usize, task: Order) {
        let (id, done) = match task {
            Order::Fetch(fetch) => (fetch.source.block.id, self.fetch(index, fetch)),
            Order::Verify(verify) => (verify.block.id, self.verify(index, verify)),
            Order::Freeze(Freeze { id, recovery }) => (id, self.freeze(index, id, recovery)),
            Order::Finish(Finish { block }) => (block.id, self.finish(index, block)),
            Order::Delete(_) | Order::SetAside(_) => unreachable!("removals are done in order"),
        };
        if done.is_none() {
            let failure = OrderFailed { id, error: error!(Io, "refused") };
            self.datanodes[index].send(Message::OrderFailed(failure));
        }
    }

    fn fetch(&mut self, index: usize, Fetch { source, digest: expected }: Fetch) -> Option<()> {
        let block = source.block;
        let found = source
            .nodes
            .iter()
            .find_map(|node| self.datanodes[node.id.0 as usize].verified(block))?;
        let data = found.data.slice(..block.length as usize);
        let node = &mut self.datanodes[index];
        // An equal stamp does not make the copy current, if the replica here has been appended to.
        let grown =
            |old: &Replica| old.stamp == block.stamp && old.data.len() > data.len() && !old.rotten;
        let fits =
            node.accepts(block.id, block.stamp) && !node.replicas.get(&block.id).is_some_and(grown);
        (fits && digest(&data) == expected)
            .then(|| node.store(block.id, Replica::finished(block.stamp, data)))
    }

    fn verify(&mut self, index: usize, order: Verify) -> Option<()> {
        let Verify { block, digest, ticket } = order;
        let node = &mut self.datanodes[index];
        node.verified(block)?;
        let found = node.describe(block.id);
        (found.block == block && found.digest == Some(digest))
            .then(|| node.send(Message::Verified(Verified { id: block.id, ticket })))
    }

    fn freeze(&mut self, index: usize, id: BlockId, recovery: Stamp) -> Option<()> {
        let node = &mut self.datanodes[index];
        node.accepts(id, recovery).then_some(())?;
        node.fences.insert(id, recovery);
        node.verified(Block { id, ..Block::default() });
        node.send(Message::Frozen(Frozen { id, recovery, replica: node.describe(id) }));
        Some(())
    }

    fn finish(&mut self, index: usize, block: Block) -> Option<()> {
        let node = &mut self.datanodes[index];
        node.accepts(block.id, block.stamp).then_some(())?;
        let old = node.verified(Block { stamp: Stamp(0), ..block })?;
        if old.stamp < block.stamp {
            node.store(
                block.id,
                Replica::finished(block.stamp, old.data.slice(..block.length as usize)),
            );
        }
        Some(())
    }
}
