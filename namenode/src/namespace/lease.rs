//! Who may write a file, and how a file is taken from its writer and closed.
//!
//! Renewal times are not replicated; the block manager keeps them.

use dfs_proto::wire::Empty;
use dfs_proto::{DfsPath, InodeId, Result, Stamp, bail};

use super::rows::Table;
use super::{Change, Namespace};
use crate::stored::{BlockRecord, Command, Commit, Construction, Inode, Recover, Reopen};

impl Namespace {
    pub fn open_files(&self, after: InodeId, limit: usize) -> Result<Vec<Inode>> {
        let ids = self.numbered::<Empty>(&[Table::Leases as u8], after.0, limit)?;
        ids.into_iter().map(|(id, _)| self.known_inode(InodeId(id))).collect()
    }

    /// The file, if this holder may write it.
    pub fn leased_file(&self, id: InodeId, holder: &str) -> Result<Inode> {
        let Some(file) = self.live_inode(id)? else {
            bail!(
                LeaseLost,
                "the file (inode {id}) was deleted, replaced or given up while it was being written"
            );
        };
        if file.holder.as_deref() != Some(holder) {
            bail!(LeaseLost, "{} has been closed or taken from this writer", self.path_of(&file)?);
        }
        Ok(file)
    }

    /// The file, if nobody is writing it.
    pub fn closed_file(&self, path: &DfsPath) -> Result<Inode> {
        match self.find_file(path)? {
            file if file.is_recovering() => {
                bail!(Busy, "{path} is being recovered; try again shortly")
            }
            file if file.status.open => bail!(Busy, "{path} is already open for writing"),
            file => Ok(file),
        }
    }

    /// With no taker, the lease is recovery's. The caller stores the file.
    pub(super) fn grant_lease(&mut self, file: &mut Inode, taker: Option<&Command>) {
        (file.status.open, file.holder) = (true, taker.map(|command| command.holder.clone()));
        file.writer = taker.and_then(|command| Some(command.actor.as_ref()?.user.clone()));
        self.store.put(Table::Leases.key(file.id().0), &Empty {});
    }

    pub(super) fn close(&mut self, command: &Command, file: &mut Inode) {
        (file.status.open, file.holder, file.writer) = (false, None, None);
        file.status.modified_ms = command.time_ms;
        self.store.remove(Table::Leases.key(file.id().0));
        self.put_inode(file);
    }

    /// Opens a finished block on the nodes that were found to hold it. The caller stores it.
    pub(super) fn reopen(&mut self, record: &mut BlockRecord, plan: Option<&Reopen>) -> Result<()> {
        let Some(plan) = plan.filter(|plan| plan.block == record.block) else {
            bail!(Unavailable, "{} changed during the call; try again", record.block);
        };
        self.changes.push(Change::Reopened(record.clone()));
        record.digest.clear();
        record.open = Some(Construction {
            pipeline: plan.nodes.clone(),
            committed_length: record.block.length,
            promised: record.block.stamp,
            ..Construction::default()
        });
        Ok(())
    }

    pub(super) fn recover(&mut self, command: &Command, recover: &Recover) -> Result<()> {
        // The file has moved on since the command was planned, or this is a repeat.
        let held = |file: &Inode| file.status.open && file.holder == recover.holder;
        let Some(mut file) = self.live_inode(recover.inode)?.filter(held) else { return Ok(()) };
        if file.destination.is_some() {
            return self.discard(file);
        }
        match self.last_block(&file)?.filter(|last| last.open.is_some()) {
            Some(last) => self.start_recovery(&mut file, last),
            None => self.close(command, &mut file),
        }
        Ok(())
    }

    pub(super) fn start_recovery(&mut self, file: &mut Inode, mut last: BlockRecord) {
        let open = last.open.get_or_insert_default();
        (open.recovering, open.promised) = (true, Stamp(self.next_serial()));
        self.put_block(&last);
        self.grant_lease(file, None);
        self.put_inode(file);
        self.changes.push(Change::Recovering(last.block.id));
    }

    pub(super) fn recovered(&mut self, command: &Command, commit: &Commit) -> Result<()> {
        let awaits = |open: &Construction| open.recovering && open.promised == commit.block.stamp;
        let last =
            self.block(commit.block.id)?.filter(|last| last.open.as_ref().is_some_and(awaits));
        let Some(last) = last else { return Ok(()) };
        let Some(mut file) = self.live_inode(last.inode)? else { return Ok(()) };
        if commit.block.length == 0 {
            self.pop_block(&mut file, last.block)?;
        } else {
            self.settle(&mut file, last, commit);
        }
        self.close(command, &mut file);
        Ok(())
    }
}
