//! The faults, and the calm after them.

use dfs_namenode::namespace::Namespace;
use dfs_namenode::stored::Operation;
use dfs_proto::Block;
use dfs_proto::wire::{Layout, SetAttributesRequest};

use super::oracle::is_sound;
use super::world::World;

/// Two minutes of simulated time.
const HEALING_STEPS: usize = 1200;

impl World {
    pub fn cause_fault(&mut self) {
        let index = self.random.usize(..self.datanodes.len());
        match self.random.usize(..16) {
            0 | 1 => self.crash_datanode(index),
            2 => self.datanodes[index].paused = true,
            3 | 4 => self.break_link(index),
            5 => self.crash_namenode(),
            6 if self.one_in(4) => {
                (0..self.datanodes.len()).for_each(|index| self.crash_datanode(index));
                self.crash_namenode();
                self.datanodes.iter_mut().for_each(|node| node.crashed = false);
            }
            7 | 8 => self.destroy_replica(index),
            _ => (self.datanodes[index].crashed, self.datanodes[index].paused) = (false, false),
        }
    }

    pub fn crash_datanode(&mut self, index: usize) {
        self.datanodes[index].cut_power(&mut self.random);
        self.break_link(index);
    }

    fn crash_namenode(&mut self) {
        self.namespace = Namespace::default();
        for command in &self.log {
            self.namespace.apply(command).unwrap();
        }
        self.start_namenode();
    }

    /// Never more than the replication allows: one replica of a block, and only if there is another.
    fn destroy_replica(&mut self, index: usize) {
        let blocks = self.committed_blocks();
        let Some((_, record)) = self.random.choice(blocks) else { return };
        let id = record.block.id;
        // Once a file has wanted one replica, the others may already be on their way out.
        if self.oracle.files[&record.inode].fewest_wanted < 2
            || self.replicas(id).filter(|replica| is_sound(replica, &record)).count() < 2
            || !self.oracle.damaged.insert(id)
        {
            return;
        }
        if self.random.bool() {
            self.datanodes[index].replicas.entry(id).and_modify(|replica| replica.rotten = true);
            // Nobody has seen the rot, so the trim must find it.
            if self.random.bool() {
                let file = self.namespace.known_inode(record.inode).unwrap();
                let (path, layout) = (self.namespace.path_of(&file), Some(Layout::replicated(1)));
                let lower =
                    SetAttributesRequest { path: path.unwrap(), layout, ..Default::default() };
                self.proposed.push_back(self.command(Operation::SetAttributes(lower)));
            }
        } else {
            self.datanodes[index].replicas.remove(&id);
            self.crash_datanode(index);
        }
    }

    /// With every node back and the writers dead, the cluster must mend itself.
    pub fn heal(&mut self) {
        self.calm = true;
        for node in &mut self.datanodes {
            (node.crashed, node.paused) = (false, false);
            // The scrubber's work.
            for id in Vec::from_iter(node.replicas.keys().copied()) {
                node.verified(Block { id, ..Block::default() });
            }
        }
        for _ in 0..HEALING_STEPS / 10 {
            (0..10).for_each(|_| self.step());
            if self.ailment().is_none() {
                return;
            }
        }
        panic!("the cluster did not heal: {}", self.ailment().unwrap_or_default());
    }
}
