//! What this namenode has issued, and which datanodes it has met.
//!
//! Every start opens a new era of serials at a point set by the clock. So an old copy of the state
//! never issues a serial that the newer copy did, and can tell that copy's serials from its own.

use dfs_proto::wire::{FileKind, Register};
use dfs_proto::{InodeId, NodeId, Result, bail};

use super::Namespace;
use super::rows::Table;
use crate::stored::{Begin, Command, Era, Join, NodeRecord, Operation};

/// The root's first group. Its members on the namenode's host are superusers.
pub(crate) const SUPERGROUP: &str = "supergroup";
/// Far more than a namenode can issue in a millisecond.
const SERIALS_PER_MS: u64 = 1024;
/// Leaves room to count on without reaching the negative block ids.
const MAX_SERIAL: u64 = 1 << 62;
const MAX_LABEL_BYTES: usize = 255;

impl Namespace {
    pub(super) fn begin(&mut self, command: &Command, begin: &Begin) {
        if self.counters.next_inode == 0 {
            self.counters.cluster = begin.cluster;
            self.counters.next_inode = InodeId::ROOT.0;
            let root = self.new_inode(command, FileKind::Directory, SUPERGROUP.into(), 0o755);
            self.put_inode(&root);
        }
        let clock = (command.time_ms * SERIALS_PER_MS).max(1);
        self.open_era(clock);
        if begin.restored {
            self.counters.restored_at = self.counters.next_serial;
            self.counters.excused_below = self.counters.next_serial;
            self.counters.next_inode = self.counters.next_inode.max(clock);
        }
    }

    fn open_era(&mut self, at_least: u64) {
        let (start, end) = (self.counters.era_start, self.counters.next_serial);
        if start < end {
            self.store.put(Table::Eras.key(end), &Era { start });
        }
        self.counters.next_serial = end.max(at_least);
        self.counters.era_start = self.counters.next_serial;
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.counters.next_serial += 1;
        self.counters.next_serial - 1
    }

    /// Whether this block id or stamp belongs to this namenode's history.
    pub fn has_issued(&self, serial: u64) -> Result<bool> {
        if serial >= self.counters.era_start {
            return Ok(serial < self.counters.next_serial);
        }
        let eras = self.numbered::<Era>(&[Table::Eras as u8], serial, 1)?;
        Ok(eras.first().is_some_and(|(_, era)| era.start <= serial))
    }

    /// Whether a datanode that stores this serial proves that this state is an old copy.
    pub fn is_behind(&self, serial: u64) -> Result<bool> {
        Ok(serial > 0 && serial >= self.counters.excused_below && !self.has_issued(serial)?)
    }

    pub fn predates_restore(&self, serial: u64) -> bool {
        serial < self.counters.restored_at
    }

    pub fn nodes(&self) -> Result<Vec<NodeRecord>> {
        let table = [Table::Nodes as u8];
        let rows = self.store.scan(&table, &table);
        rows.map(|row| Ok(prost::Message::decode(row?.value)?)).collect()
    }

    pub fn node(&self, id: NodeId) -> Result<Option<NodeRecord>> {
        self.store.get(&Table::Nodes.key(id.0))
    }

    /// Checks a datanode, and gives the command to apply before it is registered, if one is needed.
    pub fn plan_join(&self, register: &Register) -> Result<Option<Operation>> {
        let node = &register.node;
        if [&node.name, &node.address, &node.rack].iter().any(|text| text.len() > MAX_LABEL_BYTES) {
            bail!(
                InvalidInput,
                "a datanode's name, address or rack is over {MAX_LABEL_BYTES} bytes"
            );
        }
        if let Some(cluster) = register.cluster.filter(|cluster| *cluster != self.cluster()) {
            bail!(
                PermissionDenied,
                "datanode {} belongs to cluster {cluster}, and this namenode to cluster {}; \
                 point it at its own namenode, or give it an empty folder",
                node.name,
                self.cluster()
            );
        }
        let highest_serial = Self::highest_serial(register);
        if highest_serial > MAX_SERIAL {
            bail!(InvalidInput, "datanode {} reports an id that no namenode issues", node.name);
        }
        let restored_at = self.counters.restored_at;
        let current = NodeRecord { node: node.clone(), expected: true, restored_at };
        let known = self.node(node.id)?;
        let behind = !self.is_new_since_restore(&known) && self.is_behind(highest_serial)?;
        let needed = known != Some(current) && !behind;
        Ok(needed.then(|| Operation::Join(Join { node: node.clone(), highest_serial })))
    }

    pub fn highest_serial(register: &Register) -> u64 {
        register.highest_stamp.0.max(register.highest_block.0.max(0).cast_unsigned())
    }

    fn is_new_since_restore(&self, record: &Option<NodeRecord>) -> bool {
        record.as_ref().map_or(0, |record| record.restored_at) < self.counters.restored_at
    }

    pub(super) fn join(&mut self, join: &Join) -> Result<()> {
        // The clock has already taken a restore past every serial, unless it was set back.
        if self.is_new_since_restore(&self.node(join.node.id)?)
            && self.is_behind(join.highest_serial)?
        {
            self.counters.excused_below = join.highest_serial + 1;
            self.open_era(join.highest_serial + 1);
        }
        let restored_at = self.counters.restored_at;
        let record = NodeRecord { node: join.node.clone(), expected: true, restored_at };
        self.store.put(Table::Nodes.key(join.node.id.0), &record);
        Ok(())
    }

    pub(super) fn leave(&mut self, id: NodeId) -> Result<()> {
        if let Some(record) = self.node(id)? {
            self.store.put(Table::Nodes.key(id.0), &NodeRecord { expected: false, ..record });
        }
        Ok(())
    }
}
