//! Look-ups, listings and walks. Each call does a bounded amount of work.

use dfs_proto::limits::PAGE_ENTRIES;
use dfs_proto::wire::{ListEntry, ListReply, Rights, Summary};
use dfs_proto::{DfsPath, InodeId, Result, bail, error};

use super::Namespace;
use crate::stored::{Actor, BlockRecord, Inode};

impl Namespace {
    pub fn find(&self, path: &DfsPath) -> Result<Inode> {
        self.lookup(path)?.ok_or_else(|| error!(NotFound, "{path} does not exist"))
    }

    pub fn find_file(&self, path: &DfsPath) -> Result<Inode> {
        let inode = self.find(path)?;
        if inode.is_directory() {
            bail!(IsADirectory, "{path} is a directory, not a file");
        }
        Ok(inode)
    }

    /// `None` if a name is missing; an error if a name on the way is a file.
    pub fn lookup(&self, path: &DfsPath) -> Result<Option<Inode>> {
        let mut id = InodeId::ROOT;
        for name in path.names() {
            let Some(child) = self.child(id, name)? else {
                return self.check_on_the_way(&self.known_inode(id)?).map(|()| None);
            };
            id = child;
        }
        self.known_inode(id).map(Some)
    }

    pub(super) fn check_on_the_way(&self, inode: &Inode) -> Result<()> {
        if !inode.is_directory() {
            bail!(NotADirectory, "{} is not a directory", self.path_of(inode)?);
        }
        Ok(())
    }

    /// The inode, unless it has been deleted, by itself or with a directory above it.
    pub fn live_inode(&self, id: InodeId) -> Result<Option<Inode>> {
        let Some(inode) = self.inode(id)? else { return Ok(None) };
        if !self.has_garbage() || inode.destination.is_some() {
            return Ok(Some(inode));
        }
        let (mut top, mut parent) = (id, inode.parent);
        while let Some(next) = parent {
            (top, parent) = (next, self.known_inode(next)?.parent);
        }
        Ok((top == InodeId::ROOT).then_some(inode))
    }

    /// For messages. An unfinished atomic file goes by the name that it will take.
    pub fn path_of(&self, inode: &Inode) -> Result<String> {
        if let Some(destination) = &inode.destination {
            return Ok(destination.path.clone());
        }
        let (mut names, mut inode) = (Vec::new(), inode.clone());
        while let Some(parent) = inode.parent.map(|id| self.inode(id)).transpose()?.flatten() {
            names.push(std::mem::replace(&mut inode, parent).name);
        }
        names.reverse();
        Ok(format!("/{}", names.join("/")))
    }

    pub fn list(&self, path: &DfsPath, after: &str) -> Result<ListReply> {
        let inode = self.find(path)?;
        if !inode.is_directory() {
            let itself = ListEntry { name: String::new(), status: inode.status };
            return Ok(ListReply { entries: vec![itself], more: false });
        }
        let names = self.entries(inode.id(), after, PAGE_ENTRIES + 1)?;
        let more = names.len() > PAGE_ENTRIES;
        let entries = names.into_iter().take(PAGE_ENTRIES);
        let entries = entries
            .map(|(name, id)| Ok(ListEntry { name, status: self.known_inode(id)?.status }))
            .collect::<Result<_>>()?;
        Ok(ListReply { entries, more })
    }

    /// The blocks that end past `offset`, each with its start. An open block has no end yet.
    pub fn blocks(
        &self,
        file: &Inode,
        offset: u64,
        limit: usize,
    ) -> Result<Vec<(u64, BlockRecord)>> {
        let Some(last) = self.last_block(file)? else { return Ok(Vec::new()) };
        let last_start = file.status.length - last.block.length;
        let mut blocks = Vec::new();
        if offset < last_start {
            for (end, id) in self.extents(file.id(), offset, limit)? {
                let record = self.known_block(id)?;
                blocks.push((end - record.block.length, record));
            }
        }
        if blocks.len() < limit && (offset < file.status.length || last.open.is_some()) {
            blocks.push((last_start, last));
        }
        Ok(blocks)
    }
}

/// What a user wants with a tree, and so needs of its directories.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Count,
    Delete,
}

/// A visit to everything at and beneath a path, in steps between which the namespace may change.
pub struct Walk {
    first: Option<Inode>,
    /// Directories yet to finish, each with the last name seen in it.
    pending: Vec<(InodeId, String)>,
    pub summary: Summary,
    guard: Option<(Actor, Purpose)>,
}

impl Walk {
    const STEP_INODES: usize = 256;

    pub fn new(top: Inode) -> Self {
        Self { first: Some(top), pending: Vec::new(), summary: Summary::default(), guard: None }
    }

    /// Makes the walk fail where the actor lacks the rights.
    pub fn on_behalf_of(self, actor: Option<Actor>, purpose: Purpose) -> Self {
        Self { guard: actor.map(|actor| (actor, purpose)), ..self }
    }

    fn check(&self, namespace: &Namespace, inode: &Inode) -> Result<()> {
        match &self.guard {
            Some((actor, Purpose::Count)) => namespace.require(actor, inode, Rights::ReadExecute),
            Some((actor, Purpose::Delete)) if inode.children() > 0 => {
                namespace.require(actor, inode, Rights::All)
            }
            _ => Ok(()),
        }
    }

    /// Counts a few more inodes and returns the files among them, or `None` at the end.
    pub fn step(&mut self, namespace: &Namespace) -> Result<Option<Vec<Inode>>> {
        let mut inodes = Vec::from_iter(self.first.take());
        if inodes.is_empty() {
            let Some((directory, after)) = self.pending.pop() else { return Ok(None) };
            let mut entries = namespace.entries(directory, &after, Self::STEP_INODES)?;
            for (_, id) in &entries {
                inodes.push(namespace.known_inode(*id)?);
            }
            if let Some((actor, Purpose::Delete)) = &self.guard
                && let Some(directory) = namespace.inode(directory)?
            {
                let check = |entry| namespace.respect_sticky_bit(actor, &directory, entry);
                inodes.iter().try_for_each(check)?;
            }
            if entries.len() == Self::STEP_INODES {
                self.pending.extend(entries.pop().map(|(name, _)| (directory, name)));
            }
        }
        for inode in &inodes {
            if inode.is_directory() {
                self.check(namespace, inode)?;
                self.summary.directories += 1;
                self.pending.extend((inode.children() > 0).then(|| (inode.id(), String::new())));
            } else {
                self.summary.files += 1;
                self.summary.bytes += inode.status.length;
                self.summary.bytes_with_replicas +=
                    inode.status.length * inode.wanted_replicas() as u64;
            }
        }
        inodes.retain(|inode| !inode.is_directory());
        Ok(Some(inodes))
    }
}
