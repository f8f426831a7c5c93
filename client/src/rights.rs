//! Access checks, quotas and extended attributes.

use bytes::Bytes;
use dfs_proto::wire::{self, Quota, Rights, Xattr, XattrRule};
use dfs_proto::{DfsPath, Result, error};

use crate::Client;
use crate::namenode::call;

/// What [`Client::set_quota`] does with one of a directory's quotas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Keep,
    Clear,
    AtMost(u64),
}

impl Limit {
    fn to_wire(self) -> Option<Quota> {
        match self {
            Self::Keep => None,
            Self::Clear => Some(Quota { limit: None }),
            Self::AtMost(limit) => Some(Quota { limit: Some(limit) }),
        }
    }
}

impl Client {
    /// Fails with `PermissionDenied` unless this client's user has all these rights on the path.
    pub async fn check_access(&self, path: &DfsPath, rights: Rights) -> Result<()> {
        let request = wire::CheckAccessRequest { path: path.to_string(), rights: rights.into() };
        call!(self, check_access, request).await.map(drop)
    }

    /// Limits the names at and beneath a directory, and their bytes with all replicas.
    pub async fn set_quota(&self, path: &DfsPath, names: Limit, bytes: Limit) -> Result<()> {
        let (names, bytes) = (names.to_wire(), bytes.to_wire());
        let request = wire::SetQuotaRequest { path: path.to_string(), names, bytes };
        call!(self, set_quota, request).await.map(drop)
    }

    pub async fn set_xattr(
        &self,
        path: &DfsPath,
        name: &str,
        value: Bytes,
        rule: XattrRule,
    ) -> Result<()> {
        let (path, name) = (path.to_string(), name.into());
        let request = wire::SetXattrRequest { path, name, value, rule: rule.into() };
        call!(self, set_xattr, request).await.map(drop)
    }

    /// Fails with `NoAttribute` if the path has none of that name.
    pub async fn get_xattr(&self, path: &DfsPath, name: &str) -> Result<Bytes> {
        let found = self.get_xattrs(path, &[name]).await?.pop();
        Ok(found.ok_or_else(|| error!(Internal, "the namenode sent no value for {name}"))?.value)
    }

    /// The attributes named. With no names, all that this client's user may see, in order of name.
    pub async fn get_xattrs(&self, path: &DfsPath, names: &[&str]) -> Result<Vec<Xattr>> {
        let names = names.iter().map(|name| name.to_string()).collect();
        let request = wire::GetXattrsRequest { path: path.to_string(), names };
        Ok(call!(self, get_xattrs, request).await?.xattrs)
    }

    pub async fn list_xattrs(&self, path: &DfsPath) -> Result<Vec<String>> {
        Ok(self.get_xattrs(path, &[]).await?.into_iter().map(|xattr| xattr.name).collect())
    }

    pub async fn remove_xattr(&self, path: &DfsPath, name: &str) -> Result<()> {
        let request = wire::RemoveXattrRequest { path: path.to_string(), name: name.into() };
        call!(self, remove_xattr, request).await.map(drop)
    }
}
