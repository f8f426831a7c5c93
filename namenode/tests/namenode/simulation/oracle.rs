//! What the files must hold, and the invariants that are checked against it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;
use dfs_namenode::namespace::Namespace;
use dfs_namenode::stored::{BlockRecord, Command, Operation, Outcome};
use dfs_proto::wire::{BadReplica, ReplicaState};
use dfs_proto::{Block, BlockId, InodeId, Result};

use super::datanode::{Replica, digest};
use super::world::World;

#[derive(Default)]
pub struct Oracle {
    pub files: BTreeMap<InodeId, File>,
    /// By request id.
    pub outcomes: HashMap<Bytes, Result<Outcome>>,
    /// Blocks that have had their one replica destroyed.
    pub damaged: BTreeSet<BlockId>,
    pub closed_bytes: usize,
    pub recoveries: usize,
}

#[derive(Default)]
pub struct File {
    pub written: Vec<u8>,
    /// This much has been acknowledged as durable.
    pub synced: usize,
    pub writer: Option<String>,
    open: bool,
    pub fewest_wanted: usize,
}

impl Oracle {
    pub fn observe(&mut self, command: &Command, outcome: Result<Outcome>, namespace: &Namespace) {
        if let Some(request) = &command.request
            && let Some(first @ Ok(_)) = self.outcomes.insert(request.clone(), outcome.clone())
        {
            return assert_eq!(outcome, first, "a retry got another result");
        }
        if let Ok(Outcome { status: Some(status), .. }) = outcome {
            let file = self
                .files
                .entry(status.inode)
                .or_insert(File { fewest_wanted: usize::MAX, ..File::default() });
            match &command.operation {
                Some(Operation::Create(_) | Operation::Append(_)) => {
                    assert!(!file.open, "a file has two writers");
                    (file.open, file.writer) = (true, Some(command.holder.clone()));
                }
                Some(Operation::Truncate(truncate)) => {
                    file.written.truncate(truncate.request.length as usize);
                    (file.open, file.synced, file.writer) = (true, file.written.len(), None);
                }
                operation => {
                    assert_eq!(file.writer.as_ref(), Some(&command.holder), "an old writer got in");
                    if let Some(Operation::AddBlock(_) | Operation::Complete(_)) = operation {
                        file.synced = file.written.len();
                    }
                }
            }
        }
        self.files.retain(|id, file| {
            let Some(inode) = namespace.live_inode(*id).unwrap() else { return false };
            file.fewest_wanted = file.fewest_wanted.min(inode.wanted_replicas());
            if file.open && !inode.status.open {
                let length = inode.status.length as usize;
                assert!(
                    (file.synced..=file.written.len()).contains(&length),
                    "closed at {length}, with {} synced",
                    file.synced
                );
                file.written.truncate(length);
                (file.synced, file.open, file.writer) = (length, false, None);
                let mut end = 0;
                for (start, record) in namespace.blocks(&inode, 0, usize::MAX).unwrap() {
                    assert_eq!(start as usize, end, "the file has a hole");
                    end += record.block.length as usize;
                    assert_eq!(
                        record.digest,
                        digest(&file.written[start as usize..end]),
                        "wrong content"
                    );
                }
                assert_eq!(end, length);
                self.closed_bytes += length;
                self.recoveries +=
                    usize::from(matches!(command.operation, Some(Operation::Recovered(_))));
            }
            true
        });
    }
}

pub fn is_sound(replica: &Replica, record: &BlockRecord) -> bool {
    !replica.rotten && replica.stamp == record.block.stamp && digest(&replica.data) == record.digest
}

impl World {
    pub fn replicas(&self, id: BlockId) -> impl Iterator<Item = &Replica> {
        self.datanodes.iter().filter_map(move |node| node.replicas.get(&id))
    }

    /// The committed blocks of every file, each with its place in the file.
    pub fn committed_blocks(&self) -> Vec<(u64, BlockRecord)> {
        let files = self.oracle.files.keys().map(|id| self.namespace.known_inode(*id).unwrap());
        let blocks = files.flat_map(|file| self.namespace.blocks(&file, 0, usize::MAX).unwrap());
        blocks.filter(|(_, record)| record.open.is_none()).collect()
    }

    /// A block is committed only on enough durable replicas.
    pub fn check_commit(&self, block: Block, wanted: usize) {
        let live = self.blocks.datanodes().iter().filter(|node| node.live).count();
        let durable = self.replicas(block.id).filter(|replica| {
            replica.stamp >= block.stamp && replica.durable as u64 >= block.length
        });
        let destroyed = usize::from(self.oracle.damaged.contains(&block.id));
        assert!(
            durable.count() + destroyed >= wanted.min(2).min(live).max(1),
            "{block} is on too few nodes"
        );
    }

    /// Removing a replica needs proof: the block is deleted, or has enough sound copies.
    pub fn check_removal(&self, id: BlockId, removed: &Replica) {
        let Some(record) = self.namespace.block(id).unwrap() else { return };
        let Some(file) = self.oracle.files.get(&record.inode) else { return };
        if record.open.is_some() {
            return assert!(
                self.replicas(id).count() > 0,
                "the last copy of open {id} was removed"
            );
        }
        let sound = self.replicas(id).filter(|replica| is_sound(replica, &record)).count();
        assert!(sound > 0, "the last sound copy of {id} was removed");
        if is_sound(removed, &record) && !self.oracle.damaged.contains(&id) {
            assert!(sound >= file.fewest_wanted, "{id} was trimmed to {sound} copies");
        }
    }

    /// A read gives the right bytes or an error.
    pub fn read_something(&mut self) {
        if !self.one_in(4) {
            return;
        }
        let blocks = self.committed_blocks();
        let Some((start, record)) = self.random.choice(blocks) else { return };
        let Ok(located) = self.blocks.locate(start, &record, None) else { return };
        let block = record.block;
        for node in located.nodes {
            let datanode = &mut self.datanodes[node.id.0 as usize];
            let rotten = datanode.replicas.get(&block.id).is_some_and(|replica| replica.rotten);
            // Now and then a reader blames a sound replica.
            if datanode.is_running() && (rotten || self.random.usize(..100) == 0) {
                self.handle(dfs_namenode::blocks::Event::BadReplica(BadReplica {
                    block,
                    node: node.id,
                }));
            } else if let Some(replica) = datanode.verified(block) {
                let (start, length) = (start as usize, block.length as usize);
                let expected = &self.oracle.files[&record.inode].written[start..start + length];
                assert_eq!(replica.data[..length], *expected, "{block} was read wrong");
            }
        }
    }

    /// What is still wrong, once nothing should be.
    pub fn ailment(&self) -> Option<String> {
        if let Some(file) = self.namespace.open_files(InodeId(0), 1).unwrap().pop() {
            return Some(format!("{file:?} is open: {:?}", self.namespace.last_block(&file)));
        }
        let mut expected = 0;
        for (_, record) in self.committed_blocks() {
            let wanted = self
                .namespace
                .known_inode(record.inode)
                .unwrap()
                .wanted_replicas()
                .min(self.datanodes.len());
            let replicas: Vec<_> = self.replicas(record.block.id).collect();
            let is_good = |replica: &&Replica| {
                replica.state == ReplicaState::Finished && is_sound(replica, &record)
            };
            if replicas.len() != wanted || !replicas.iter().all(is_good) {
                let found: Vec<_> =
                    replicas.iter().map(|it| (it.stamp, it.data.len(), it.state)).collect();
                return Some(format!(
                    "{:?} wants {wanted} replicas, and has {found:?}",
                    record.block
                ));
            }
            expected += wanted;
        }
        let stored: usize = self.datanodes.iter().map(|node| node.replicas.len()).sum();
        let known: u64 = self.blocks.datanodes().iter().map(|node| node.replicas).sum();
        (stored != expected || known as usize != expected)
            .then(|| format!("{stored} replicas are stored and {known} known, of {expected}"))
    }
}
