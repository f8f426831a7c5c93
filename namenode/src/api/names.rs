//! Calls on names, and calls that readers make.

use dfs_proto::limits::PAGE_ENTRIES;
use dfs_proto::wire::{
    BadReplica, ConcatRequest, Defaults, DeleteRequest, FileStatus, ListReply, ListRequest,
    LocateReply, LocateRequest, MkdirRequest, PathRequest, RenameRequest, SetAttributesRequest,
    Summary, locate_request,
};
use dfs_proto::{Access, DfsPath, Result, bail};

use super::{Api, Caller};
use crate::blocks::Event;
use crate::config::millis;
use crate::namespace::{Namespace, Walk};
use crate::stored::{Inode, Operation};

/// Several renewals can go missing before the soft limit.
const RENEWALS_PER_SOFT_LIMIT: u32 = 6;
/// Keeps a page of locations within one message, whatever the replication.
const PAGE_REPLICAS: usize = 3 * PAGE_ENTRIES;

impl Api {
    pub async fn defaults(&self, caller: &Caller) -> Result<Defaults> {
        let config = &self.0.config;
        Ok(Defaults {
            cluster: self.0.journal.namespace().cluster(),
            block_size: config.block_size,
            replication: config.replication,
            trash_ms: millis(config.trash),
            lease_renewal_ms: millis(config.timings.lease_soft / RENEWALS_PER_SOFT_LIMIT),
            user: caller.user.clone(),
        })
    }

    pub async fn stat(&self, _: &Caller, request: PathRequest) -> Result<FileStatus> {
        Ok(self.find(&request.path)?.status)
    }

    pub(super) fn find(&self, path: &str) -> Result<Inode> {
        let path = DfsPath::parse(path)?;
        self.read(|namespace| namespace.find(&path))
    }

    pub async fn list(&self, _: &Caller, request: ListRequest) -> Result<ListReply> {
        let path = DfsPath::parse(&request.path)?;
        self.read(|namespace| namespace.list(&path, &request.after))
    }

    /// Others go on meanwhile, so what they move during the count may be missed or counted twice.
    pub async fn summarize(&self, _: &Caller, request: PathRequest) -> Result<Summary> {
        let mut walk = Walk::new(self.find(&request.path)?);
        while self.read(|namespace| walk.step(namespace))?.is_some() {
            tokio::task::yield_now().await;
        }
        Ok(walk.summary)
    }

    pub async fn mkdir(&self, caller: &Caller, request: MkdirRequest) -> Result<()> {
        self.submit(caller, Operation::Mkdir(request)).await.map(drop)
    }

    pub async fn rename(&self, caller: &Caller, request: RenameRequest) -> Result<()> {
        self.submit(caller, Operation::Rename(request)).await.map(drop)
    }

    pub async fn delete(&self, caller: &Caller, request: DeleteRequest) -> Result<()> {
        self.submit(caller, Operation::Delete(request)).await.map(drop)
    }

    pub async fn set_attributes(
        &self,
        caller: &Caller,
        request: SetAttributesRequest,
    ) -> Result<()> {
        self.submit(caller, Operation::SetAttributes(request)).await.map(drop)
    }

    pub async fn concat(&self, caller: &Caller, request: ConcatRequest) -> Result<()> {
        self.submit(caller, Operation::Concat(request)).await.map(drop)
    }

    pub async fn locate(&self, caller: &Caller, request: LocateRequest) -> Result<LocateReply> {
        let end = request.offset.saturating_add(request.length);
        let attempt = |namespace: &Namespace| {
            let file = file_to_locate(namespace, &request)?;
            let page = PAGE_ENTRIES.min(PAGE_REPLICAS / file.wanted_replicas().max(1));
            // A short read of a long file should not load a whole page. It does if its blocks are short.
            let likely = (request.length / file.status.block_size).saturating_add(2);
            let mut limit = likely.min(page as u64) as usize;
            let mut records = namespace.blocks(&file, request.offset, limit + 1)?;
            if limit < page && records.get(limit).is_some_and(|(start, _)| *start < end) {
                limit = page;
                records = namespace.blocks(&file, request.offset, limit + 1)?;
            }
            records.retain(|(start, _)| *start < end);
            let more = records.len() > limit;
            let blocks = self.0.cluster.with(|driven| {
                let located = records.iter().take(limit);
                located
                    .map(|(start, record)| driven.blocks.locate(*start, record, request.near))
                    .collect::<Result<_>>()
            })?;
            Ok(LocateReply { status: file.status, blocks, more })
        };
        let mut reply = self.hold(|_| self.read(attempt)).await?;
        for located in &mut reply.blocks {
            located.token = self.0.cluster.token(located.block.id, &caller.user, Access::Read);
        }
        Ok(reply)
    }

    pub async fn report_bad_replica(&self, _: &Caller, request: BadReplica) -> Result<()> {
        self.handle(Event::BadReplica(request))
    }
}

fn file_to_locate(namespace: &Namespace, request: &LocateRequest) -> Result<Inode> {
    match &request.file {
        Some(locate_request::File::Path(path)) => namespace.find_file(&DfsPath::parse(path)?),
        Some(locate_request::File::Inode(id)) => match namespace.live_inode(*id)? {
            None => bail!(NotFound, "the file (inode {id}) does not exist any more"),
            Some(inode) if inode.is_directory() => {
                bail!(IsADirectory, "{} is a directory, not a file", namespace.path_of(&inode)?)
            }
            Some(file) => Ok(file),
        },
        None => bail!(InvalidInput, "no file was named"),
    }
}
