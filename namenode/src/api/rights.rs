//! Calls on access, quotas and extended attributes, and the check that precedes a tree's deletion.

use dfs_proto::Result;
use dfs_proto::wire::{
    CheckAccessRequest, GetXattrsRequest, RemoveXattrRequest, SetQuotaRequest, SetXattrRequest,
    XattrsReply,
};

use super::{Api, Caller};
use crate::namespace::{Namespace, Purpose, Walk};
use crate::stored::Operation;

impl Api {
    pub async fn check_access(&self, caller: &Caller, request: CheckAccessRequest) -> Result<()> {
        self.find_as(caller, &request.path, request.rights()).await.map(drop)
    }

    pub async fn set_quota(&self, caller: &Caller, request: SetQuotaRequest) -> Result<()> {
        self.submit(caller, Operation::SetQuota(request)).await.map(drop)
    }

    pub async fn set_xattr(&self, caller: &Caller, request: SetXattrRequest) -> Result<()> {
        self.submit(caller, Operation::SetXattr(request)).await.map(drop)
    }

    pub async fn remove_xattr(&self, caller: &Caller, request: RemoveXattrRequest) -> Result<()> {
        self.submit(caller, Operation::RemoveXattr(request)).await.map(drop)
    }

    pub async fn get_xattrs(
        &self,
        caller: &Caller,
        request: GetXattrsRequest,
    ) -> Result<XattrsReply> {
        caller.path(&request.path)?;
        let actor = self.actor(caller).await?;
        let xattrs = self.read(|namespace| namespace.xattrs(actor.as_ref(), &request))?;
        Ok(XattrsReply { xattrs })
    }

    /// Checks every directory that an operation would empty, in steps that let others go on.
    pub(super) async fn vet_deletion(&self, caller: &Caller, operation: &Operation) -> Result<()> {
        let Some(actor) = self.actor(caller).await? else { return Ok(()) };
        let Some(path) = Namespace::doomed_tree(operation) else { return Ok(()) };
        let (path, command) = (caller.path(path)?, super::command(caller)?);
        // The change itself reports any other refusal, and answers the retry of a call that succeeded.
        let top = self.read(|namespace| {
            let top = namespace.unlinkable(&actor, path.as_str());
            Ok(if namespace.remembered(&command)?.is_none() { top } else { None })
        })?;
        let Some(top) = top else { return Ok(()) };
        self.finish_walk(Walk::new(top).on_behalf_of(Some(actor), Purpose::Delete)).await
    }

    pub(super) async fn finish_walk(&self, mut walk: Walk) -> Result<()> {
        while self.read(|namespace| walk.step(namespace))?.is_some() {
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}
