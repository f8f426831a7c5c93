//! The replicated state: names, files, blocks, leases and recent replies.
//!
//! [`Namespace::apply`] is the only way to change it. It reads no clock and draws no random number,
//! so live calls and replay come to the same state.

mod access;
mod authorize;
mod history;
mod lease;
mod places;
mod quota;
mod read;
mod reclaim;
mod reshape;
mod retry;
mod rows;
mod tree;
mod write;
mod xattr;

use dfs_proto::{BlockId, ClusterId, ErrorKind, InodeId, Result, bail};

pub(crate) use access::require_superuser;
pub(crate) use history::SUPERGROUP;
pub use read::{Purpose, Walk};
pub(crate) use retry::Replies;
pub(crate) use tree::{check_block_size, check_layout, check_principal};

use crate::store::Store;
use crate::stored::{BlockRecord, Command, Counters, Operation, Outcome};

/// `default` gives an empty namespace that lives in memory alone.
#[derive(Default)]
pub struct Namespace {
    pub(crate) store: Store,
    pub(crate) replies: Replies,
    counters: Counters,
    changes: Vec<Change>,
    tally: quota::Tally,
}

/// What a command did that the block manager must know.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The block is no longer what this record says.
    Reopened(BlockRecord),
    Committed(BlockId),
    Recovering(BlockId),
    Removed(BlockId),
    /// The file's blocks may want another number of replicas.
    Layout(InodeId),
}

pub struct Applied {
    /// A refused command has changed nothing.
    pub outcome: Result<Outcome>,
    pub changes: Vec<Change>,
}

impl Namespace {
    pub(crate) fn open(store: Store, replies: Replies) -> Result<Self> {
        let counters = store.get(rows::COUNTERS)?.unwrap_or_default();
        Ok(Self { store, replies, counters, ..Self::default() })
    }

    pub fn cluster(&self) -> ClusterId {
        self.counters.cluster
    }

    /// Applies a command whole or not at all. An error is a failure of the store, not a refusal.
    pub fn apply(&mut self, command: &Command) -> Result<Applied> {
        let Some(operation) = &command.operation else {
            bail!(Unsupported, "the log holds a command from a newer release; run that release");
        };
        if let Some(outcome) = self.remembered(command)? {
            return Ok(Applied { outcome: Ok(outcome), changes: Vec::new() });
        }
        if let Err(refusal) = self.replies.admit(command) {
            return Ok(Applied { outcome: Err(refusal), changes: Vec::new() });
        }
        let before = self.counters;
        let outcome = self.execute_checked(command, operation);
        self.tally.clear();
        let changes = std::mem::take(&mut self.changes);
        match outcome {
            Ok(outcome) => {
                if self.counters != before {
                    self.store.put(rows::COUNTERS.into(), &self.counters);
                }
                self.store.keep_draft();
                self.replies.remember(command, &outcome);
                Ok(Applied { outcome: Ok(outcome), changes })
            }
            Err(error) => {
                self.counters = before;
                self.store.drop_draft();
                if matches!(error.kind(), ErrorKind::Io | ErrorKind::Corrupt) {
                    return Err(error);
                }
                Ok(Applied { outcome: Err(error), changes: Vec::new() })
            }
        }
    }

    /// The outcome of an earlier try of the same call, if that one succeeded.
    pub fn remembered(&self, command: &Command) -> Result<Option<Outcome>> {
        command.request.as_ref().map_or(Ok(None), |request| self.replies.recall(request))
    }

    fn execute_checked(&mut self, command: &Command, operation: &Operation) -> Result<Outcome> {
        if let Some(actor) = &command.actor {
            self.authorize(actor, operation)?;
        }
        let outcome = self.execute(command, operation)?;
        self.close_tally(operation)?;
        Ok(outcome)
    }

    fn execute(&mut self, command: &Command, operation: &Operation) -> Result<Outcome> {
        match operation {
            Operation::Create(create) => return self.create(command, create),
            Operation::Append(append) => return self.append(command, append),
            Operation::AddBlock(add) => return self.add_block(command, add),
            Operation::NextStamp(request) => return self.next_stamp(command, request),
            Operation::Complete(complete) => return self.complete(command, complete),
            Operation::Truncate(truncate) => return self.truncate(command, truncate),
            Operation::Begin(begin) => self.begin(command, begin),
            Operation::Join(join) => self.join(join)?,
            Operation::Leave(node) => self.leave(*node)?,
            Operation::Reclaim(_) => self.reclaim(reclaim::ROWS_PER_COMMAND)?,
            Operation::Mkdir(request) => self.mkdir(command, request)?,
            Operation::Rename(request) => self.rename(command, request)?,
            Operation::Delete(request) => self.delete(command, request)?,
            Operation::SetAttributes(request) => self.set_attributes(request)?,
            Operation::SetQuota(request) => self.set_quota(request)?,
            Operation::SetXattr(request) => self.set_xattr(request)?,
            Operation::RemoveXattr(request) => self.remove_xattr(request)?,
            Operation::Concat(request) => self.concat(command, request)?,
            Operation::AbandonBlock(request) => self.abandon_block(command, request)?,
            Operation::UpdatePipeline(request) => self.update_pipeline(command, request)?,
            Operation::Flush(request) => self.flush(command, request)?,
            Operation::Sync(request) => self.sync(command, request)?,
            Operation::Recover(recover) => self.recover(command, recover)?,
            Operation::Recovered(commit) => self.recovered(command, commit)?,
            Operation::Adopt(commit) => self.adopt(commit)?,
        }
        Ok(Outcome::default())
    }
}
