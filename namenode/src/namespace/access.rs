//! Owners, groups and modes: whether a user may reach and use an inode, in HDFS's words.
//!
//! Wherever an actor is optional, `None` is the superuser, who pays for no check.

use dfs_proto::wire::Rights;
use dfs_proto::{DfsPath, InodeId, Result, bail};

use super::Namespace;
use crate::stored::{Actor, Inode};

pub(super) const STICKY: u32 = 0o1000;

/// The last two inodes that exist along a path.
pub(super) struct Trail {
    pub above: Option<Inode>,
    pub end: Inode,
    /// How many of the path's names lie beyond `end`.
    pub missing: usize,
}

impl Trail {
    pub fn target(&self) -> Option<&Inode> {
        (self.missing == 0).then_some(&self.end)
    }

    /// The directory that holds the path or would hold it, if that exists.
    pub fn parent(&self) -> Option<&Inode> {
        match self.missing {
            0 => self.above.as_ref(),
            1 if self.end.is_directory() => Some(&self.end),
            _ => None,
        }
    }
}

impl Actor {
    pub(super) fn owns(&self, inode: &Inode) -> bool {
        self.user == inode.status.owner
    }

    /// Whether this user opened the file that is being written.
    pub(super) fn writes(&self, file: &Inode) -> bool {
        file.writer.as_ref() == Some(&self.user)
    }

    /// Only the first class that fits counts, so an owner may have less than others.
    pub fn may(&self, inode: &Inode, rights: Rights) -> bool {
        let shift = match &inode.status {
            _ if self.owns(inode) => 6,
            status if self.groups.contains(&status.group) => 3,
            _ => 0,
        };
        (inode.status.mode >> shift) & rights as u32 == rights as u32
    }
}

pub fn require_superuser(actor: Option<&Actor>) -> Result<()> {
    let Some(Actor { user, .. }) = actor else { return Ok(()) };
    bail!(PermissionDenied, "Access denied for user {user}. Superuser privilege is required")
}

impl Namespace {
    /// Follows a path as far as it exists, through directories that the actor may enter.
    pub(super) fn trail(&self, actor: &Actor, path: &DfsPath) -> Result<Trail> {
        let (end, missing) = (self.known_inode(InodeId::ROOT)?, path.names().count());
        let mut trail = Trail { above: None, end, missing };
        for name in path.names() {
            if !trail.end.is_directory() {
                break;
            }
            self.require(actor, &trail.end, Rights::Execute)?;
            let Some(child) = self.child(trail.end.id(), name)? else { break };
            trail.above = Some(std::mem::replace(&mut trail.end, self.known_inode(child)?));
            trail.missing -= 1;
        }
        Ok(trail)
    }

    /// Like [`Self::find`], for an actor who must reach the inode and have these rights on it.
    pub fn find_as(&self, actor: Option<&Actor>, path: &DfsPath, rights: Rights) -> Result<Inode> {
        let Some(actor) = actor else { return self.find(path) };
        match self.trail(actor, path)? {
            Trail { end, missing: 0, .. } => self.require(actor, &end, rights).map(|()| end),
            _ => self.find(path),
        }
    }

    /// A directory needs reading and entering. A file lists itself to whoever can reach it.
    pub fn require_listing(&self, actor: Option<&Actor>, path: &DfsPath) -> Result<()> {
        let Some(actor) = actor else { return Ok(()) };
        let trail = self.trail(actor, path)?;
        let directory = trail.target().filter(|inode| inode.is_directory());
        directory.map_or(Ok(()), |directory| self.require(actor, directory, Rights::ReadExecute))
    }

    /// Checks a file that was named by its id as if it had been named by its present path.
    ///
    /// Its writer needs no more, whatever the mode.
    pub fn require_by_id(&self, actor: Option<&Actor>, file: &Inode, rights: Rights) -> Result<()> {
        let Some(actor) = actor.filter(|actor| !actor.writes(file)) else { return Ok(()) };
        let mut above = file.parent;
        if above.is_none() {
            return self.require_writer(Some(actor), file.id());
        }
        while let Some(id) = above {
            let directory = self.known_inode(id)?;
            if !actor.may(&directory, Rights::Execute) {
                return Err(Self::hidden(actor, file.id()));
            }
            above = directory.parent;
        }
        self.require(actor, file, rights)
    }

    /// A client's name is no secret, so a lease also belongs to the user who took it.
    pub fn require_writer(&self, actor: Option<&Actor>, id: InodeId) -> Result<()> {
        let Some(actor) = actor else { return Ok(()) };
        match self.inode(id)? {
            Some(file) if actor.writes(&file) => Ok(()),
            _ => bail!(
                LeaseLost,
                "the file (inode {id}) is closed or gone, or is not being written by {}",
                actor.user
            ),
        }
    }

    /// Names no path, since the actor may not see it.
    fn hidden(actor: &Actor, id: InodeId) -> dfs_proto::Error {
        let user = &actor.user;
        dfs_proto::error!(
            PermissionDenied,
            "Permission denied: user={user}, access=EXECUTE, on the way to inode {id}"
        )
    }

    pub(super) fn require(&self, actor: &Actor, inode: &Inode, rights: Rights) -> Result<()> {
        if !actor.may(inode, rights) {
            bail!(
                PermissionDenied,
                "Permission denied: user={}, access={}, inode={}",
                actor.user,
                rights.as_str_name(),
                self.describe(inode)?
            );
        }
        Ok(())
    }

    pub(super) fn require_owner(&self, actor: &Actor, inode: &Inode) -> Result<()> {
        if !actor.owns(inode) {
            bail!(
                PermissionDenied,
                "Permission denied. user={} is not the owner of inode={}",
                actor.user,
                self.path_of(inode)?
            );
        }
        Ok(())
    }

    /// In a sticky directory, only its owner and the entry's may take a name away.
    pub(super) fn respect_sticky_bit(
        &self,
        actor: &Actor,
        directory: &Inode,
        entry: &Inode,
    ) -> Result<()> {
        if directory.status.mode & STICKY != 0 && !actor.owns(directory) && !actor.owns(entry) {
            bail!(
                PermissionDenied,
                "Permission denied by sticky bit: user={}, path={}, parent={}",
                actor.user,
                self.describe(entry)?,
                self.describe(directory)?
            );
        }
        Ok(())
    }

    /// `"/path":owner:group:drwxr-xr-x`.
    fn describe(&self, inode: &Inode) -> Result<String> {
        let (path, status) = (self.path_of(inode)?, &inode.status);
        Ok(format!("\"{path}\":{}:{}:{}", status.owner, status.group, status.mode_text()))
    }
}
