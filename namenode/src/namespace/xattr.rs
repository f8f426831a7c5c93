//! Extended attributes. Each is a row of its own, so that they make no inode larger.

use dfs_proto::limits::{MAX_NAME_BYTES, MAX_XATTR_BYTES, MAX_XATTRS};
use dfs_proto::wire::{
    GetXattrsRequest, RemoveXattrRequest, Rights, SetXattrRequest, Xattr, XattrRule,
};
use dfs_proto::{DfsPath, Result, bail, error, excerpt};
use prost::Message;

use super::Namespace;
use super::access::STICKY;
use super::rows::Table;
use crate::stored::{Actor, Inode};

const USER: &str = "user.";
/// Only the superuser sees these.
const TRUSTED: &str = "trusted.";

/// The name as it is stored. As in HDFS, the case of its prefix does not matter.
fn check_name(actor: Option<&Actor>, name: &str) -> Result<String> {
    let strip = |prefix: &'static str| {
        let (start, rest) = name.split_at_checked(prefix.len())?;
        (start.eq_ignore_ascii_case(prefix) && !rest.is_empty()).then_some((prefix, rest))
    };
    let Some((prefix, rest)) = strip(USER).or_else(|| strip(TRUSTED)) else {
        bail!(InvalidInput, "the attribute '{}' is not {USER}NAME or {TRUSTED}NAME", excerpt(name));
    };
    if name.len() > MAX_NAME_BYTES {
        bail!(InvalidInput, "the name '{}' is longer than {MAX_NAME_BYTES} bytes", excerpt(name));
    }
    if actor.is_some() && prefix == TRUSTED {
        bail!(PermissionDenied, "User doesn't have permission for xattr: {}", excerpt(name));
    }
    Ok([prefix, rest].concat())
}

fn key(inode: &Inode, name: &str) -> Vec<u8> {
    Table::Xattrs.key_with(inode.id().0, name.as_bytes())
}

impl Namespace {
    fn all_xattrs(&self, inode: &Inode) -> Result<Vec<Xattr>> {
        let prefix = key(inode, "");
        let rows = self.store.scan(&prefix, &prefix).take(inode.xattrs() as usize);
        rows.map(|row| Ok(Xattr::decode(row?.value)?)).collect()
    }

    /// The attributes named, or else all that the actor may see, in order of name.
    pub fn xattrs(&self, actor: Option<&Actor>, request: &GetXattrsRequest) -> Result<Vec<Xattr>> {
        let path = DfsPath::parse(&request.path)?;
        let inode = self.find_as(actor, &path, Rights::Read)?;
        if request.names.len() > MAX_XATTRS {
            bail!(InvalidInput, "{path} cannot have more than {MAX_XATTRS} attributes");
        }
        if request.names.is_empty() {
            let mut all = self.all_xattrs(&inode)?;
            all.retain(|xattr| actor.is_none() || xattr.name.starts_with(USER));
            return Ok(all);
        }
        let missing = |name| {
            error!(
                NoAttribute,
                "At least one of the attributes provided was not found: {path} has no {}",
                excerpt(name)
            )
        };
        let get = |name| self.store.get(&key(&inode, &check_name(actor, name)?));
        request.names.iter().map(|name| get(name)?.ok_or_else(|| missing(name))).collect()
    }

    pub(super) fn may_set_xattr(&self, actor: &Actor, path: &str, name: &str) -> Result<()> {
        check_name(Some(actor), name)?;
        match self.trail(actor, &DfsPath::parse(path)?)?.target() {
            Some(inode) if inode.is_directory() && inode.status.mode & STICKY != 0 => {
                self.require_owner(actor, inode)
            }
            inode => inode.map_or(Ok(()), |inode| self.require(actor, inode, Rights::Write)),
        }
    }

    pub(super) fn set_xattr(&mut self, request: &SetXattrRequest) -> Result<()> {
        let (path, name) = (DfsPath::parse(&request.path)?, check_name(None, &request.name)?);
        let mut inode = self.find(&path)?;
        let (key, shown) = (key(&inode, &name), excerpt(&name));
        if name.len() + request.value.len() > MAX_XATTR_BYTES {
            bail!(InvalidInput, "the name and value of {shown} are over {MAX_XATTR_BYTES} bytes");
        }
        match (self.store.get::<Xattr>(&key)?, request.rule()) {
            (Some(_), XattrRule::CreateOnly) => {
                bail!(AlreadyExists, "XAttr: {shown} already exists on {path}")
            }
            (None, XattrRule::ReplaceOnly) => {
                bail!(NoAttribute, "XAttr: {shown} does not exist on {path}")
            }
            (None, _) if inode.xattrs() as usize >= MAX_XATTRS => {
                bail!(InvalidInput, "{path} has {MAX_XATTRS} attributes, which is the limit")
            }
            (None, _) => {
                inode.xattrs = Some(inode.xattrs() + 1);
                self.put_inode(&inode);
            }
            (Some(_), _) => {}
        }
        self.store.put(key, &Xattr { name, value: request.value.clone() });
        Ok(())
    }

    pub(super) fn remove_xattr(&mut self, request: &RemoveXattrRequest) -> Result<()> {
        let (path, name) = (DfsPath::parse(&request.path)?, check_name(None, &request.name)?);
        let mut inode = self.find(&path)?;
        let key = key(&inode, &name);
        if self.store.get::<Xattr>(&key)?.is_none() {
            bail!(
                NoAttribute,
                "No matching attributes found for remove operation: {path} has no {}",
                excerpt(&name)
            );
        }
        self.store.remove(key);
        inode.xattrs = Some(inode.xattrs() - 1);
        self.put_inode(&inode);
        Ok(())
    }

    pub(super) fn release_xattrs(&mut self, inode: &Inode) -> Result<()> {
        if inode.xattrs() > 0 {
            for xattr in self.all_xattrs(inode)? {
                self.store.remove(key(inode, &xattr.name));
            }
        }
        Ok(())
    }
}
