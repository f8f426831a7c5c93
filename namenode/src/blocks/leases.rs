//! When each writer was last heard from, and the watch for those that have died.

use std::collections::BTreeMap;
use std::time::Duration;

use dfs_proto::{InodeId, Result, rpc};

use super::{BlockManager, Effect};
use crate::config::millis;
use crate::namespace::Namespace;
use crate::stored::{Operation, Recover};

const FILES_PER_TICK: usize = 500;

#[derive(Default)]
pub(super) struct Leases {
    renewed_ms: BTreeMap<String, u64>,
    /// The open files of the clients that list theirs.
    files: BTreeMap<InodeId, Listed>,
    /// The last file seen by the pass that is under way.
    cursor: Option<InodeId>,
    pass_started_ms: u64,
}

struct Listed {
    holder: String,
    /// When its holder last named it, or else when it was first found open.
    named_ms: u64,
    seen_ms: u64,
}

impl BlockManager {
    pub fn renew_files(&mut self, holder: &str, inodes: &[InodeId]) {
        for inode in inodes {
            if let Some(file) = self.leases.files.get_mut(inode).filter(|it| it.holder == holder) {
                file.named_ms = self.now_ms;
            }
        }
    }

    /// Whether a live client has lost track of a file, as after a cancelled call or a lost one.
    fn is_forsaken(&mut self, inode: InodeId, holder: &str) -> bool {
        if !holder.starts_with(rpc::CLIENT_PREFIX) {
            return false;
        }
        let known = self.leases.files.get(&inode).filter(|file| file.holder == holder);
        let named_ms = known.map_or(self.now_ms, |file| file.named_ms);
        let file = Listed { holder: holder.into(), named_ms, seen_ms: self.now_ms };
        self.leases.files.insert(inode, file);
        self.has_passed(named_ms, self.timings.lease_hard)
    }

    pub fn renew_lease(&mut self, holder: &str) {
        match self.leases.renewed_ms.get_mut(holder) {
            Some(renewed_ms) => *renewed_ms = self.now_ms,
            None => drop(self.leases.renewed_ms.insert(holder.into(), self.now_ms)),
        }
    }

    /// Whether another client may take this holder's files.
    pub fn is_past_soft_limit(&self, holder: &str) -> bool {
        self.has_lapsed(holder, self.timings.lease_soft)
    }

    /// A holder that has not been heard from counts from the namenode's start.
    fn has_lapsed(&self, holder: &str, limit: Duration) -> bool {
        self.has_passed(self.leases.renewed_ms.get(holder).copied().unwrap_or(0), limit)
    }

    pub(super) fn watch_leases(&mut self, namespace: &Namespace) -> Result<()> {
        if self.leases.cursor.is_none() {
            if !self.has_passed(self.leases.pass_started_ms, self.timings.heartbeat) {
                return Ok(());
            }
            let last_pass_ms = std::mem::replace(&mut self.leases.pass_started_ms, self.now_ms);
            self.leases.files.retain(|_, file| file.seen_ms >= last_pass_ms);
            let hard_ms = millis(self.timings.lease_hard);
            self.leases.renewed_ms.retain(|_, renewed_ms| self.now_ms - *renewed_ms < hard_ms);
        }
        let files = namespace.open_files(self.leases.cursor.unwrap_or_default(), FILES_PER_TICK)?;
        self.leases.cursor =
            files.last().filter(|_| files.len() == FILES_PER_TICK).map(|file| file.id());
        for file in files {
            let due = match &file.holder {
                Some(holder) => {
                    self.has_lapsed(holder, self.timings.lease_hard)
                        || self.is_forsaken(file.id(), holder)
                }
                None => !file.last_block.is_some_and(|id| self.recoveries.contains_key(&id)),
            };
            if due {
                let recover = Recover { inode: file.id(), holder: file.holder };
                self.effects.push(Effect::Propose(Operation::Recover(recover)));
            }
        }
        Ok(())
    }
}
