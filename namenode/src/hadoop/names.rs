//! Calls on names. Where HDFS answers "none" or "false" rather than throw, so do these.

use dfs_proto::hadoop::{
    Concat, Delete, List, ListReply, Listing, Mkdirs, Nothing, PathAndNumber, Rename, Status,
    StatusReply, Text, Verdict,
};
use dfs_proto::limits::PAGE_ENTRIES;
use dfs_proto::wire::locate_request::File;
use dfs_proto::wire::{
    ConcatRequest, DeleteRequest, FileStatus, ListRequest, MkdirRequest, RenameRequest,
    TruncateRequest,
};
use dfs_proto::{DfsPath, ErrorKind, Result, bail};

use super::{Handler, at, encode, if_present};

impl Handler<'_> {
    async fn find(&self, path: &str) -> Result<Option<FileStatus>> {
        if_present(self.api.stat(&self.caller, at(path.into())).await)
    }

    async fn is_directory(&self, path: &str) -> Result<bool> {
        Ok(self.find(path).await?.is_some_and(|status| status.is_directory()))
    }

    pub(super) async fn stat(self, path: Text) -> Result<StatusReply> {
        Ok(StatusReply { status: self.find(&path.text).await?.map(encode::status) })
    }

    pub(super) async fn stat_with_locations(self, path: Text) -> Result<StatusReply> {
        let Some(found) = self.find(&path.text).await? else { return Ok(StatusReply::default()) };
        Ok(StatusReply { status: if_present(self.with_locations(found).await)? })
    }

    async fn with_locations(&self, status: FileStatus) -> Result<Status> {
        if status.is_directory() {
            return Ok(encode::status(status));
        }
        let locations = self.locations(File::Inode(status.inode), 0, u64::MAX).await?;
        Ok(Status { locations: Some(locations), ..encode::status(status) })
    }

    pub(super) async fn list(self, request: List) -> Result<ListReply> {
        let page = ListRequest { path: request.path, after: request.after };
        let Some(page) = if_present(self.api.list(&self.caller, page).await)? else {
            return Ok(ListReply::default());
        };
        let mut listing = Listing { entries: Vec::new(), remaining: page.more.into() };
        let mut blocks = 0;
        for entry in page.entries {
            if blocks >= PAGE_ENTRIES {
                listing.remaining += 1;
                continue;
            }
            let mut status = encode::status(entry.status.clone());
            if request.with_locations {
                status = match self.with_locations(entry.status).await {
                    // Java wants locations with every file, even one that its user may not read.
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::PermissionDenied | ErrorKind::NotFound
                        ) =>
                    {
                        Status { locations: Some(Default::default()), ..status }
                    }
                    located => located?,
                };
                blocks += status.locations.as_ref().map_or(0, |all| all.blocks.len());
            }
            listing.entries.push(Status { name: entry.name, ..status });
        }
        Ok(ListReply { listing: Some(listing) })
    }

    pub(super) async fn mkdirs(self, request: Mkdirs) -> Result<Verdict> {
        let Mkdirs { path, mode, parents } = request;
        let request = MkdirRequest { path: path.clone(), parents, mode: Some(mode.bits) };
        match self.api.mkdir(&self.caller, request).await {
            Err(error)
                if error.kind() == ErrorKind::AlreadyExists && self.is_directory(&path).await? => {}
            made => made?,
        }
        Ok(Verdict { result: true })
    }

    pub(super) async fn rename(self, request: Rename) -> Result<Nothing> {
        let overwrite = request.overwrite();
        let request = RenameRequest { from: request.from, to: request.to, overwrite };
        self.api.rename(&self.caller, request).await.map(|()| Nothing {})
    }

    pub(super) async fn rename_or_move_into(self, request: Rename) -> Result<Verdict> {
        let (from, mut to) = (DfsPath::parse(&request.from)?, DfsPath::parse(&request.to)?);
        let Some(name) = from.name() else { return Ok(Verdict { result: false }) };
        if self.is_directory(to.as_str()).await? {
            to = to.join(name)?;
        }
        // A file may take its own name, and no other that is taken.
        let overwrite = from == to;
        let request = RenameRequest { from: from.to_string(), to: to.to_string(), overwrite };
        let result = match self.api.rename(&self.caller, request).await {
            Ok(()) => true,
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::AlreadyExists | ErrorKind::InvalidInput => false,
                _ => return Err(error),
            },
        };
        Ok(Verdict { result })
    }

    pub(super) async fn delete(self, Delete { path, recursive }: Delete) -> Result<Verdict> {
        if DfsPath::parse(&path)?.is_root() {
            let top = ListRequest { path, after: String::new() };
            if !recursive && !self.api.list(&self.caller, top).await?.entries.is_empty() {
                bail!(NotEmpty, "/ is not empty");
            }
            return Ok(Verdict { result: false });
        }
        let deleted = self.api.delete(&self.caller, DeleteRequest { path, recursive }).await;
        Ok(Verdict { result: if_present(deleted)?.is_some() })
    }

    pub(super) async fn concat(self, Concat { target, sources }: Concat) -> Result<Nothing> {
        self.api.concat(&self.caller, ConcatRequest { target, sources }).await.map(|()| Nothing {})
    }

    pub(super) async fn truncate(self, request: PathAndNumber) -> Result<Verdict> {
        let request =
            TruncateRequest { path: request.path, length: request.value, unchanged: None };
        Ok(Verdict { result: self.api.truncate(&self.caller, request).await?.closed })
    }
}
