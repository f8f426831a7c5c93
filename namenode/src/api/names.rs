//! Calls on names, and calls that readers make.

use dfs_proto::limits::PAGE_ENTRIES;
use dfs_proto::wire::{
    BadReplica, ConcatRequest, Defaults, DeleteRequest, FileStatus, ListReply, ListRequest,
    LocateReply, LocateRequest, MkdirRequest, PathRequest, RenameRequest, Rights,
    SetAttributesRequest, Summary, locate_request,
};
use dfs_proto::{Access, DfsPath, Result, bail};

use super::{Api, Caller};
use crate::blocks::Event;
use crate::config::millis;
use crate::namespace::{Namespace, Purpose, Walk};
use crate::stored::{Actor, Inode, Operation};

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

    pub async fn stat(&self, caller: &Caller, request: PathRequest) -> Result<FileStatus> {
        Ok(self.find_as(caller, &request.path, Rights::None).await?.status)
    }

    pub(super) async fn find_as(
        &self,
        caller: &Caller,
        path: &str,
        rights: Rights,
    ) -> Result<Inode> {
        let (actor, path) = (self.actor(caller).await?, caller.path(path)?);
        self.read(|namespace| namespace.find_as(actor.as_ref(), &path, rights))
    }

    pub async fn list(&self, caller: &Caller, request: ListRequest) -> Result<ListReply> {
        let path = caller.path(&request.path)?;
        let actor = self.actor(caller).await?;
        self.read(|namespace| {
            namespace.require_listing(actor.as_ref(), &path)?;
            let mut page = namespace.list(&path, &request.after)?;
            caller.hide_job_state(&path, &mut page);
            Ok(page)
        })
    }

    /// The totals are at hand. Only a user's right to every directory beneath takes a walk.
    pub async fn summarize(&self, caller: &Caller, request: PathRequest) -> Result<Summary> {
        let top = self.find_as(caller, &request.path, Rights::None).await?;
        let summary = top.summary();
        if let Some(actor) = self.actor(caller).await? {
            self.finish_walk(Walk::new(top).on_behalf_of(Some(actor), Purpose::Count)).await?;
        }
        Ok(summary)
    }

    pub async fn mkdir(&self, caller: &Caller, request: MkdirRequest) -> Result<()> {
        self.submit(caller, Operation::Mkdir(request)).await.map(drop)
    }

    pub async fn rename(&self, caller: &Caller, request: RenameRequest) -> Result<()> {
        let operation = Operation::Rename(request);
        self.vet_deletion(caller, &operation).await?;
        self.submit(caller, operation).await.map(drop)
    }

    pub async fn delete(&self, caller: &Caller, request: DeleteRequest) -> Result<()> {
        let operation = Operation::Delete(request);
        self.vet_deletion(caller, &operation).await?;
        self.submit(caller, operation).await.map(drop)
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
        let actor = self.actor(caller).await?;
        if let Some(locate_request::File::Path(path)) = &request.file {
            caller.path(path)?;
        }
        let end = request.offset.saturating_add(request.length);
        let attempt = |namespace: &Namespace| {
            let file = file_to_locate(namespace, actor.as_ref(), &request)?;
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

    pub async fn report_bad_replica(&self, caller: &Caller, request: BadReplica) -> Result<()> {
        if let Some(actor) = self.actor(caller).await? {
            self.read(|namespace| {
                let Some(record) = namespace.block(request.block.id)? else { return Ok(()) };
                let file = namespace.live_inode(record.inode)?;
                file.map_or(Ok(()), |file| {
                    namespace.require_by_id(Some(&actor), &file, Rights::Read)
                })
            })?;
        }
        self.handle(Event::BadReplica(request))
    }
}

fn file_to_locate(
    namespace: &Namespace,
    actor: Option<&Actor>,
    request: &LocateRequest,
) -> Result<Inode> {
    match &request.file {
        Some(locate_request::File::Path(path)) => {
            let path = DfsPath::parse(path)?;
            if actor.is_some() {
                namespace.find_as(actor, &path, Rights::Read)?;
            }
            namespace.find_file(&path)
        }
        Some(locate_request::File::Inode(id)) => match namespace.live_inode(*id)? {
            None => bail!(NotFound, "the file (inode {id}) does not exist any more"),
            Some(inode) => {
                namespace.require_by_id(actor, &inode, Rights::Read)?;
                if inode.is_directory() {
                    bail!(IsADirectory, "{} is a directory, not a file", namespace.path_of(&inode)?)
                }
                Ok(inode)
            }
        },
        None => bail!(InvalidInput, "no file was named"),
    }
}
