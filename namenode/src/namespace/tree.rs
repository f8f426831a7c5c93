//! Changes to names and attributes.

use dfs_proto::checksum::CHUNK_BYTES;
use dfs_proto::limits::{
    MAX_BLOCK_BYTES, MAX_NAME_BYTES, MAX_PATH_BYTES, MAX_PATH_DEPTH, MAX_REPLICATION,
    MIN_BLOCK_BYTES,
};
use dfs_proto::wire::{
    DeleteRequest, FileKind, FileStatus, Layout, MkdirRequest, RenameRequest, SetAttributesRequest,
};
use dfs_proto::{DfsPath, InodeId, Result, bail, error, excerpt};

use super::access::STICKY;
use super::places::shared_mode;
use super::rows::entry_key;
use super::{Change, Namespace};
use crate::stored::{Command, Inode, Usage};

const DIRECTORY_MODE: u32 = 0o755;

/// The mode of the directories that are made on the way to a new name.
#[derive(Clone, Copy)]
pub(super) enum Parents {
    /// That of the directory above.
    Inherited,
    Like(u32),
}

impl Parents {
    fn mode(self, above: &Inode) -> u32 {
        const OWNER_WRITES_AND_ENTERS: u32 = 0o300;
        let mode = match (self, above.status.mode) {
            (Self::Like(mode), _) => mode,
            // A folder in a shared place is not itself shared.
            (Self::Inherited, mode) if mode & STICKY != 0 => mode & DIRECTORY_MODE,
            (Self::Inherited, mode) => mode,
        };
        mode & 0o777 | OWNER_WRITES_AND_ENTERS
    }
}

pub(crate) fn check_layout(layout: Layout) -> Result<Layout> {
    if !(1..=MAX_REPLICATION).contains(&layout.replicas()) {
        bail!(InvalidInput, "replication {} is not from 1 to {MAX_REPLICATION}", layout.replicas());
    }
    Ok(layout)
}

pub(crate) fn check_block_size(bytes: u64) -> Result<u64> {
    if !(MIN_BLOCK_BYTES..=MAX_BLOCK_BYTES).contains(&bytes)
        || !bytes.is_multiple_of(CHUNK_BYTES as u64)
    {
        bail!(
            InvalidInput,
            "block size {bytes} is not a multiple of {CHUNK_BYTES} \
             from {MIN_BLOCK_BYTES} to {MAX_BLOCK_BYTES}"
        );
    }
    Ok(bytes)
}

pub(super) fn check_mode(mode: u32) -> Result<u32> {
    if mode > 0o7777 {
        bail!(InvalidInput, "mode {mode:o} is above 7777");
    }
    Ok(mode)
}

pub(crate) fn check_principal(name: &str) -> Result<String> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        bail!(InvalidInput, "'{}' cannot be the name of a user or group", excerpt(name));
    }
    Ok(name.into())
}

impl Namespace {
    pub(super) fn new_inode(
        &mut self,
        command: &Command,
        kind: FileKind,
        group: String,
        mode: u32,
    ) -> Inode {
        let status = FileStatus {
            inode: InodeId(self.counters.next_inode),
            kind: kind.into(),
            modified_ms: command.time_ms,
            accessed_ms: command.time_ms,
            owner: command.user.clone(),
            group,
            mode,
            ..FileStatus::default()
        };
        self.counters.next_inode += 1;
        Inode { status, ..Inode::default() }
    }

    /// The directory that holds or will hold a path, and the path's name in it.
    pub(super) fn place_of<'p>(
        &mut self,
        command: &Command,
        path: &'p DfsPath,
        parents: Option<Parents>,
    ) -> Result<(Inode, &'p str)> {
        let mut names = path.names();
        let last = names.next_back().ok_or_else(|| error!(IsADirectory, "/ is a directory"))?;
        let mut id = InodeId::ROOT;
        for name in names {
            if let Some(child) = self.child(id, name)? {
                id = child;
                continue;
            }
            let parent = self.known_inode(id)?;
            self.check_on_the_way(&parent)?;
            let Some(parents) = parents else {
                bail!(NotFound, "{} does not exist", path.parent().unwrap_or_else(DfsPath::root));
            };
            let mode = shared_mode(&parent, name).unwrap_or_else(|| parents.mode(&parent));
            id = self.new_directory(command, parent, name, mode)?;
        }
        let parent = self.known_inode(id)?;
        self.check_on_the_way(&parent)?;
        Ok((parent, last))
    }

    fn new_directory(
        &mut self,
        command: &Command,
        parent: Inode,
        name: &str,
        mode: u32,
    ) -> Result<InodeId> {
        let group = parent.status.group.clone();
        let mut directory = self.new_inode(command, FileKind::Directory, group, mode);
        if let Some(shared) = shared_mode(&parent, name).filter(|_| command.actor.is_some()) {
            (directory.status.owner, directory.status.mode) = (parent.status.owner.clone(), shared);
        }
        self.link(command, parent, name, &mut directory)?;
        Ok(directory.id())
    }

    /// Gives an inode a name that is free, and stores it.
    pub(super) fn link(
        &mut self,
        command: &Command,
        mut parent: Inode,
        name: &str,
        inode: &mut Inode,
    ) -> Result<()> {
        (inode.parent, inode.name) = (Some(parent.id()), name.into());
        if !inode.is_directory() {
            inode.usage = self.measure(inode)?;
        }
        self.put_inode(inode);
        self.store.put(entry_key(parent.id(), name), &inode.id());
        parent.children = Some(parent.children() + 1);
        parent.status.modified_ms = command.time_ms;
        extend_reach(&mut parent, inode);
        self.recount_one(&mut parent, Usage::default(), inode.total());
        while let Some(above) = parent.parent {
            let child = std::mem::replace(&mut parent, self.known_inode(above)?);
            extend_reach(&mut parent, &child);
            self.recount_one(&mut parent, Usage::default(), inode.total());
        }
        Ok(())
    }

    /// Takes an inode's name away, and returns the directory that it was in.
    pub(super) fn unlink(&mut self, command: &Command, inode: &Inode) -> Result<Inode> {
        let parent =
            inode.parent.ok_or_else(|| error!(InvalidInput, "/ cannot be moved or deleted"))?;
        let mut parent = self.known_inode(parent)?;
        self.store.remove(entry_key(parent.id(), &inode.name));
        parent.children = Some(parent.children() - 1);
        parent.status.modified_ms = command.time_ms;
        if parent.children() == 0 {
            (parent.reach_bytes, parent.reach_levels) = (None, None);
        }
        self.recount_one(&mut parent, inode.total(), Usage::default());
        self.recount(parent.parent, inode.total(), Usage::default())?;
        Ok(parent)
    }

    pub(super) fn mkdir(&mut self, command: &Command, request: &MkdirRequest) -> Result<()> {
        let path = DfsPath::parse(&request.path)?;
        let mode = check_mode(request.mode.unwrap_or(DIRECTORY_MODE))?;
        match self.lookup(&path)? {
            Some(inode) if inode.is_directory() && request.parents => Ok(()),
            Some(_) => bail!(AlreadyExists, "{path} already exists"),
            None => {
                let parents = request.parents.then_some(Parents::Like(mode));
                let (parent, name) = self.place_of(command, &path, parents)?;
                let mode = request.mode.or(shared_mode(&parent, name)).unwrap_or(mode);
                self.new_directory(command, parent, name, mode).map(drop)
            }
        }
    }

    pub(super) fn rename(&mut self, command: &Command, request: &RenameRequest) -> Result<()> {
        let (from, to) = (DfsPath::parse(&request.from)?, DfsPath::parse(&request.to)?);
        let mut inode = self.find(&from)?;
        if inode.is_directory() && to != from && to.starts_with(&from) {
            bail!(InvalidInput, "{from} cannot be moved into itself, to {to}");
        }
        if let Some(old) = self.lookup(&to)? {
            match (inode.is_directory(), old.is_directory()) {
                _ if !request.overwrite => bail!(AlreadyExists, "{to} already exists"),
                _ if to == from => return Ok(()),
                (false, true) => bail!(IsADirectory, "{to} is a directory, and {from} is not"),
                (true, false) => bail!(NotADirectory, "{to} is not a directory, and {from} is"),
                _ if old.children() > 0 => bail!(NotEmpty, "{to} is not empty"),
                _ => self.unlink(command, &old)?,
            };
            self.discard(old)?;
        }
        if to.as_str().len() + inode.reach_bytes() as usize > MAX_PATH_BYTES
            || to.names().count() + inode.reach_levels() as usize > MAX_PATH_DEPTH
        {
            bail!(
                InvalidPath,
                "{} holds or has held paths that would pass {MAX_PATH_BYTES} bytes or \
                 {MAX_PATH_DEPTH} levels under {}; choose a shorter path",
                excerpt(from.as_str()),
                excerpt(to.as_str())
            );
        }
        self.unlink(command, &inode)?;
        let (parent, name) = self.place_of(command, &to, None)?;
        self.link(command, parent, name, &mut inode)
    }

    pub(super) fn delete(&mut self, command: &Command, request: &DeleteRequest) -> Result<()> {
        let path = DfsPath::parse(&request.path)?;
        let inode = self.find(&path)?;
        self.unlink(command, &inode)?;
        if inode.children() > 0 && !request.recursive {
            bail!(NotEmpty, "{path} is not empty");
        }
        self.discard(inode)
    }

    pub(super) fn set_attributes(&mut self, request: &SetAttributesRequest) -> Result<()> {
        let path = DfsPath::parse(&request.path)?;
        let mut inode = self.find(&path)?;
        let status = &mut inode.status;
        if let Some(layout) = request.layout {
            if status.is_directory() {
                bail!(IsADirectory, "{path} is a directory, and only files have replicas");
            }
            status.layout = check_layout(layout)?;
            self.changes.push(Change::Layout(status.inode));
        }
        status.modified_ms = request.modified_ms.unwrap_or(status.modified_ms);
        status.accessed_ms = request.accessed_ms.unwrap_or(status.accessed_ms);
        status.mode = check_mode(request.mode.unwrap_or(status.mode))?;
        if let Some(owner) = &request.owner {
            status.owner = check_principal(owner)?;
        }
        if let Some(group) = &request.group {
            status.group = check_principal(group)?;
        }
        self.put_inode(&inode);
        Ok(())
    }
}

/// Keeps a directory's reach at least its child's, so that a rename can check the path limits in
/// constant time.
fn extend_reach(directory: &mut Inode, child: &Inode) {
    let before = (directory.reach_bytes(), directory.reach_levels());
    let bytes = before.0.max(1 + child.name.len() as u32 + child.reach_bytes());
    let levels = before.1.max(1 + child.reach_levels());
    (directory.reach_bytes, directory.reach_levels) = (Some(bytes), Some(levels));
}
