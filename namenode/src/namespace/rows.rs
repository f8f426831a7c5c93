//! The layout of the namespace in rows. A key is a table's letter, a number, and perhaps more.

use dfs_proto::{BlockId, InodeId, Result, error};
use prost::Message;

use super::Namespace;
use crate::stored::{BlockRecord, Inode};

pub(super) const COUNTERS: &[u8] = b"c";

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Table {
    /// Block id to `BlockRecord`.
    Blocks = b'b',
    /// Directory and name to `InodeId`.
    Entries = b'e',
    /// File and end offset to `BlockId`, for every block but the file's last.
    Extents = b'f',
    /// Place on the stack to `Garbage`.
    Garbage = b'g',
    /// Inode id to `Inode`.
    Inodes = b'i',
    /// The ids of open files.
    Leases = b'l',
    /// Node id to `NodeRecord`.
    Nodes = b'n',
    /// The serial just past an era to `Era`.
    Eras = b'r',
    /// Inode and name to `Xattr`.
    Xattrs = b'x',
}

const NUMBERED_BYTES: usize = 9;

impl Table {
    pub fn key(self, number: u64) -> Vec<u8> {
        self.key_with(number, &[])
    }

    pub fn key_with(self, number: u64, rest: &[u8]) -> Vec<u8> {
        [&[self as u8][..], &number.to_be_bytes(), rest].concat()
    }
}

pub(super) fn entry_key(directory: InodeId, name: &str) -> Vec<u8> {
    Table::Entries.key_with(directory.0, name.as_bytes())
}

pub(super) fn extent_key(file: InodeId, end: u64) -> Vec<u8> {
    Table::Extents.key_with(file.0, &end.to_be_bytes())
}

pub(super) fn block_key(id: BlockId) -> Vec<u8> {
    Table::Blocks.key(id.0.cast_unsigned())
}

fn damaged(what: impl std::fmt::Display) -> dfs_proto::Error {
    error!(Corrupt, "the namespace is damaged at {what}")
}

impl Namespace {
    pub fn inode(&self, id: InodeId) -> Result<Option<Inode>> {
        self.store.get(&Table::Inodes.key(id.0))
    }

    /// An inode that another row refers to.
    pub fn known_inode(&self, id: InodeId) -> Result<Inode> {
        self.inode(id)?.ok_or_else(|| damaged(format_args!("inode {id}")))
    }

    pub(super) fn put_inode(&mut self, inode: &Inode) {
        self.tally.note_stored(inode);
        self.store.put(Table::Inodes.key(inode.id().0), inode);
    }

    pub fn block(&self, id: BlockId) -> Result<Option<BlockRecord>> {
        self.store.get(&block_key(id))
    }

    /// A block that another row refers to.
    pub(super) fn known_block(&self, id: BlockId) -> Result<BlockRecord> {
        self.block(id)?.ok_or_else(|| damaged(id))
    }

    pub(super) fn put_block(&mut self, record: &BlockRecord) {
        self.store.put(block_key(record.block.id), record);
    }

    pub fn last_block(&self, file: &Inode) -> Result<Option<BlockRecord>> {
        file.last_block.map(|id| self.known_block(id)).transpose()
    }

    pub(super) fn child(&self, directory: InodeId, name: &str) -> Result<Option<InodeId>> {
        self.store.get(&entry_key(directory, name))
    }

    pub(super) fn entries(
        &self,
        directory: InodeId,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, InodeId)>> {
        let prefix = Table::Entries.key(directory.0);
        let rows = self.store.scan(&prefix, &entry_key(directory, after)).take(limit);
        rows.map(|row| {
            let row = row?;
            let name = str::from_utf8(&row.key[NUMBERED_BYTES..]).map_err(damaged)?;
            Ok((name.into(), InodeId::decode(row.value)?))
        })
        .collect()
    }

    /// The blocks that end past an offset, each with its end. The file's last is not among them.
    pub(super) fn extents(
        &self,
        file: InodeId,
        past: u64,
        limit: usize,
    ) -> Result<Vec<(u64, BlockId)>> {
        self.numbered(&Table::Extents.key(file.0), past, limit)
    }

    /// The rows whose keys are `prefix` and a number above `past`.
    pub(super) fn numbered<M: Message + Default>(
        &self,
        prefix: &[u8],
        past: u64,
        limit: usize,
    ) -> Result<Vec<(u64, M)>> {
        let rows = self.store.scan(prefix, &[prefix, &past.to_be_bytes()].concat()).take(limit);
        rows.map(|row| {
            let row = row?;
            let number = row.key[prefix.len()..].try_into().map_err(damaged)?;
            Ok((u64::from_be_bytes(number), M::decode(row.value)?))
        })
        .collect()
    }
}
