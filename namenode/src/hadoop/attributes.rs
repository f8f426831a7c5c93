//! Calls on modes, owners, times, quotas and extended attributes.

use dfs_proto::hadoop::{
    Acl, AclReply, Mode, Nothing, Number, PathAndNumber, SetOwner, SetPermission, SetQuota,
    SetTimes, Summary, SummaryReply, Text, Usage, UsageReply, Verdict, Xattr, XattrCall,
    XattrsReply,
};
use dfs_proto::wire::{
    self, CheckAccessRequest, FileStatus, GetXattrsRequest, Layout, Quota, RemoveXattrRequest,
    Rights, SetAttributesRequest, SetQuotaRequest, SetXattrRequest, XattrRule,
};
use dfs_proto::{ErrorKind, Result, bail, error};

use super::{Handler, at, if_present};

const STICKY: u32 = 0o1000;
const NO_QUOTA: i64 = -1;
const KEEP_QUOTA: i64 = i64::MAX;
/// In the order of Hadoop's numbers for them.
const XATTR_PREFIXES: [&str; 5] = ["user.", "trusted.", "security.", "system.", "raw."];
const XATTR_CREATE: u32 = 1;
const XATTR_REPLACE: u32 = 2;

impl Handler<'_> {
    pub(super) async fn file(&self, path: String) -> Result<FileStatus> {
        let status = self.api.stat(&self.caller, at(path.clone())).await?;
        if status.is_directory() {
            bail!(IsADirectory, "{path} is a directory, not a file");
        }
        Ok(status)
    }

    async fn set(&self, path: String, changes: SetAttributesRequest) -> Result<Nothing> {
        let request = SetAttributesRequest { path, ..changes };
        self.api.set_attributes(&self.caller, request).await.map(|()| Nothing {})
    }

    pub(super) async fn set_mode(self, request: SetPermission) -> Result<Nothing> {
        let mode = Some(request.mode.bits);
        self.set(request.path, SetAttributesRequest { mode, ..Default::default() }).await
    }

    pub(super) async fn set_owner(self, request: SetOwner) -> Result<Nothing> {
        // The Go client sends an empty name for one that is to stay.
        let [owner, group] =
            [request.owner, request.group].map(|name| name.filter(|name| !name.is_empty()));
        self.set(request.path, SetAttributesRequest { owner, group, ..Default::default() }).await
    }

    pub(super) async fn set_times(self, request: SetTimes) -> Result<Nothing> {
        let [modified_ms, accessed_ms] =
            [request.modified_ms, request.accessed_ms].map(|ms| ms.try_into().ok());
        let changes = SetAttributesRequest { modified_ms, accessed_ms, ..Default::default() };
        self.set(request.path, changes).await
    }

    pub(super) async fn set_replication(self, request: PathAndNumber) -> Result<Verdict> {
        let layout = Some(Layout::replicated(request.value.try_into().unwrap_or(u32::MAX)));
        match self.set(request.path, SetAttributesRequest { layout, ..Default::default() }).await {
            Err(error) if error.kind() == ErrorKind::IsADirectory => Ok(Verdict { result: false }),
            outcome => Ok(Verdict { result: if_present(outcome)?.is_some() }),
        }
    }

    pub(super) async fn block_size(self, path: Text) -> Result<Number> {
        Ok(Number { value: self.file(path.text).await?.block_size })
    }

    pub(super) async fn check_access(self, request: PathAndNumber) -> Result<Nothing> {
        let PathAndNumber { path, value } = request;
        let rights = i32::try_from(value).ok().filter(|bits| Rights::try_from(*bits).is_ok());
        let rights = rights.ok_or_else(|| error!(InvalidInput, "{value} is no set of rights"))?;
        self.api.check_access(&self.caller, CheckAccessRequest { path, rights }).await?;
        Ok(Nothing {})
    }

    /// No path has entries beyond its mode.
    pub(super) async fn acl(self, path: Text) -> Result<AclReply> {
        let FileStatus { owner, group, mode, .. } =
            self.api.stat(&self.caller, at(path.text)).await?;
        let acl = Acl { owner, group, sticky: mode & STICKY != 0, mode: Mode { bits: mode } };
        Ok(AclReply { acl })
    }

    /// No path is encrypted or erasure-coded.
    pub(super) async fn none_for_path(self, path: Text) -> Result<Nothing> {
        if_present(self.api.stat(&self.caller, at(path.text)).await).map(|_| Nothing {})
    }

    pub(super) async fn summary(self, path: Text) -> Result<SummaryReply> {
        let totals = self.api.summarize(&self.caller, at(path.text)).await?;
        let wire::Summary { bytes, files, directories, bytes_with_replicas, .. } = totals;
        let [name_quota, space_quota] = [totals.name_quota, totals.space_quota]
            .map(|quota| quota.map_or(NO_QUOTA, u64::cast_signed));
        let summary =
            Summary { bytes, files, directories, name_quota, bytes_with_replicas, space_quota };
        Ok(SummaryReply { summary })
    }

    pub(super) async fn usage(self, path: Text) -> Result<UsageReply> {
        let Summary { files, directories, name_quota, bytes_with_replicas, space_quota, .. } =
            self.summary(path).await?.summary;
        let usage =
            Usage { names: files + directories, name_quota, bytes_with_replicas, space_quota };
        Ok(UsageReply { usage })
    }

    pub(super) async fn set_quota(self, request: SetQuota) -> Result<Nothing> {
        if request.storage_type.is_some() {
            bail!(Unsupported, "dfs has no quotas by storage type");
        }
        let [names, bytes] = [request.names, request.bytes].map(|quota| match quota {
            KEEP_QUOTA => None,
            NO_QUOTA => Some(Quota { limit: None }),
            limit => Some(Quota { limit: Some(limit.cast_unsigned()) }),
        });
        let request = SetQuotaRequest { path: request.path, names, bytes };
        self.api.set_quota(&self.caller, request).await.map(|()| Nothing {})
    }

    pub(super) async fn set_xattr(self, request: XattrCall) -> Result<Nothing> {
        let rule = match request.flags() {
            XATTR_CREATE => XattrRule::CreateOnly,
            XATTR_REPLACE => XattrRule::ReplaceOnly,
            _ => XattrRule::CreateOrReplace,
        };
        let xattr = only_xattr(&request.xattrs)?;
        let (name, value) = (full_name(xattr)?, xattr.value.clone().unwrap_or_default());
        let request = SetXattrRequest { path: request.path, name, value, rule: rule.into() };
        self.api.set_xattr(&self.caller, request).await.map(|()| Nothing {})
    }

    pub(super) async fn get_xattrs(self, request: XattrCall) -> Result<XattrsReply> {
        let names = request.xattrs.iter().map(full_name).collect::<Result<_>>()?;
        let request = GetXattrsRequest { path: request.path, names };
        let found = self.api.get_xattrs(&self.caller, request).await?.xattrs;
        Ok(XattrsReply { xattrs: found.into_iter().filter_map(split_name).collect() })
    }

    pub(super) async fn remove_xattr(self, request: XattrCall) -> Result<Nothing> {
        let name = full_name(only_xattr(&request.xattrs)?)?;
        let request = RemoveXattrRequest { path: request.path, name };
        self.api.remove_xattr(&self.caller, request).await.map(|()| Nothing {})
    }
}

fn only_xattr(xattrs: &[Xattr]) -> Result<&Xattr> {
    let [xattr] = xattrs else { bail!(InvalidInput, "the call must name one attribute") };
    Ok(xattr)
}

fn full_name(Xattr { prefix, name, .. }: &Xattr) -> Result<String> {
    let known = XATTR_PREFIXES.get(*prefix as usize).map(|prefix| [prefix, &name[..]].concat());
    known.ok_or_else(|| error!(InvalidInput, "{prefix} is no namespace of attributes"))
}

fn split_name(xattr: wire::Xattr) -> Option<Xattr> {
    (0..).zip(XATTR_PREFIXES).find_map(|(prefix, text)| {
        let name = xattr.name.strip_prefix(text)?.into();
        Some(Xattr { prefix, name, value: Some(xattr.value.clone()) })
    })
}
