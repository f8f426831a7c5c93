//! What each change asks of a user who is not the superuser.
//!
//! A check passes over whatever is missing or of the wrong kind: the change itself reports that.

use dfs_proto::wire::{RenameRequest, Rights, SetAttributesRequest};
use dfs_proto::{DfsPath, InodeId, Result, bail};

use super::access::{Trail, require_superuser};
use super::places::{is_in_trash, is_provided};
use super::{Namespace, Purpose, Walk};
use crate::stored::{Actor, Inode, Operation};

/// Bounds the time for which a delete holds the namespace. The API has walked the whole tree just
/// before, so this only sees changes made since.
const RECHECKED_INODES: u64 = 2048;

impl Namespace {
    pub(super) fn authorize(&self, actor: &Actor, operation: &Operation) -> Result<()> {
        let writer = |inode| self.require_writer(Some(actor), inode);
        match operation {
            Operation::Mkdir(request) => self.may_mkdir(actor, &DfsPath::parse(&request.path)?),
            Operation::Rename(request) => self.may_rename(actor, request),
            Operation::Delete(request) => {
                let trail = self.may_unlink(actor, &request.path)?;
                if request.recursive { self.may_empty(actor, trail) } else { Ok(()) }
            }
            Operation::SetAttributes(request) => self.may_set_attributes(actor, request),
            Operation::SetXattr(request) => self.may_set_xattr(actor, &request.path, &request.name),
            Operation::RemoveXattr(request) => {
                self.may_set_xattr(actor, &request.path, &request.name)
            }
            Operation::Concat(request) => {
                self.may_use(actor, &request.target, Rights::Write)?;
                request.sources.iter().try_for_each(|source| {
                    self.may_use(actor, source, Rights::Read)?;
                    self.may_unlink(actor, source).map(drop)
                })
            }
            Operation::Truncate(truncate) => {
                self.may_use(actor, &truncate.request.path, Rights::Write)
            }
            Operation::Create(create) => {
                self.may_create(actor, &create.request.path, create.request.overwrite)
            }
            // The token for a reopened block can also read it.
            Operation::Append(append) => {
                let rights = if append.last.is_some() { Rights::ReadWrite } else { Rights::Write };
                self.may_use(actor, &append.request.path, rights)
            }
            Operation::AddBlock(add) => writer(add.inode),
            Operation::UpdatePipeline(request) => writer(request.inode),
            Operation::AbandonBlock(request)
            | Operation::NextStamp(request)
            | Operation::Flush(request)
            | Operation::Sync(request) => writer(request.inode),
            Operation::Complete(complete) => self.may_complete(actor, complete.inode),
            Operation::Recover(recover) => match self.live_inode(recover.inode)? {
                Some(file) if file.status.open && file.holder == recover.holder => {
                    self.require_by_id(Some(actor), &file, Rights::Write)
                }
                _ => Ok(()),
            },
            Operation::SetQuota(_)
            | Operation::Begin(_)
            | Operation::Join(_)
            | Operation::Leave(_)
            | Operation::Reclaim(_)
            | Operation::Recovered(_)
            | Operation::Adopt(_) => require_superuser(Some(actor)),
        }
    }

    /// The path whose whole tree an operation destroys, now or when the trash is emptied.
    pub fn doomed_tree(operation: &Operation) -> Option<&str> {
        match operation {
            Operation::Delete(request) if request.recursive => Some(&request.path),
            Operation::Rename(request) if is_in_trash(&request.to) => Some(&request.from),
            _ => None,
        }
    }

    /// The inode, if the actor may take its name away.
    pub fn unlinkable(&self, actor: &Actor, path: &str) -> Option<Inode> {
        self.may_unlink(actor, path).ok().filter(|trail| trail.missing == 0).map(|trail| trail.end)
    }

    fn may_use(&self, actor: &Actor, path: &str, rights: Rights) -> Result<()> {
        let trail = self.trail(actor, &DfsPath::parse(path)?)?;
        trail.target().map_or(Ok(()), |inode| self.require(actor, inode, rights))
    }

    fn may_mkdir(&self, actor: &Actor, path: &DfsPath) -> Result<()> {
        self.may_extend(actor, &self.trail(actor, path)?, path)
    }

    /// Whether the actor may add names beyond the trail's end, on the way to this directory.
    fn may_extend(&self, actor: &Actor, trail: &Trail, directory: &DfsPath) -> Result<()> {
        if trail.missing == 0
            || !trail.end.is_directory()
            || is_provided(&actor.user, directory, &trail.end)
        {
            return Ok(());
        }
        self.require(actor, &trail.end, Rights::Write)
    }

    fn may_create(&self, actor: &Actor, path: &str, overwrite: bool) -> Result<()> {
        let path = DfsPath::parse(path)?;
        let trail = self.trail(actor, &path)?;
        let Some(parent) = trail.parent() else {
            return self.may_extend(actor, &trail, &path.parent().unwrap_or(path));
        };
        self.require(actor, parent, Rights::Write)?;
        let replaced = trail.target().filter(|old| overwrite && !old.is_directory());
        replaced.map_or(Ok(()), |old| self.require(actor, old, Rights::Write))
    }

    /// An atomic file takes its name now, so the rights to that name count now.
    fn may_complete(&self, actor: &Actor, id: InodeId) -> Result<()> {
        self.require_writer(Some(actor), id)?;
        let destination = self.known_inode(id)?.destination;
        destination.map_or(Ok(()), |to| self.may_create(actor, &to.path, to.overwrite))
    }

    fn may_unlink(&self, actor: &Actor, path: &str) -> Result<Trail> {
        let trail = self.trail(actor, &DfsPath::parse(path)?)?;
        if let Some(parent) = trail.parent() {
            self.require(actor, parent, Rights::Write)?;
            if let Some(entry) = trail.target() {
                self.respect_sticky_bit(actor, parent, entry)?;
            }
        }
        Ok(trail)
    }

    fn may_empty(&self, actor: &Actor, trail: Trail) -> Result<()> {
        if trail.missing > 0 {
            return Ok(());
        }
        let mut walk = Walk::new(trail.end).on_behalf_of(Some(actor.clone()), Purpose::Delete);
        while walk.summary.directories + walk.summary.files < RECHECKED_INODES
            && walk.step(self)?.is_some()
        {}
        Ok(())
    }

    fn may_rename(&self, actor: &Actor, request: &RenameRequest) -> Result<()> {
        let source = self.may_unlink(actor, &request.from)?;
        if source.missing > 0 {
            return Ok(());
        }
        if request.overwrite {
            self.may_unlink(actor, &request.to)?;
        } else if let Some(parent) = self.trail(actor, &DfsPath::parse(&request.to)?)?.parent() {
            self.require(actor, parent, Rights::Write)?;
        }
        // The trash is emptied as the superuser.
        if is_in_trash(&request.to) { self.may_empty(actor, source) } else { Ok(()) }
    }

    fn may_set_attributes(&self, actor: &Actor, request: &SetAttributesRequest) -> Result<()> {
        let trail = self.trail(actor, &DfsPath::parse(&request.path)?)?;
        let Some(inode) = trail.target() else { return Ok(()) };
        if request.layout.is_some() || request.modified_ms.or(request.accessed_ms).is_some() {
            self.require(actor, inode, Rights::Write)?;
        }
        if request.mode.is_some() || request.owner.is_some() || request.group.is_some() {
            self.require_owner(actor, inode)?;
        }
        let Actor { user, groups } = actor;
        if request.owner.as_ref().is_some_and(|owner| owner != user) {
            bail!(
                PermissionDenied,
                "User {user} is not a super user (non-super user cannot change owner)."
            );
        }
        let is_foreign = |group: &&String| **group != inode.status.group && !groups.contains(group);
        if let Some(group) = request.group.as_ref().filter(is_foreign) {
            bail!(PermissionDenied, "User {user} does not belong to {}", dfs_proto::excerpt(group));
        }
        Ok(())
    }
}
