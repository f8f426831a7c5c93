//! What is kept from a caller who only claims its name, even if the name is the superuser's.
//!
//! Job state lies directly under the root, which cannot be moved or deleted, so refusing its own
//! paths also keeps it from a rename or delete of an ancestor.

use dfs_proto::wire::ListReply;
use dfs_proto::{DfsPath, Result, bail, excerpt};

use super::Caller;
use crate::stored::Operation;

const JOB_STATE: &str = ".sortd";
/// In HDFS, paths under it stand for other paths. A file made there would be in the wrong place.
const RESERVED: &str = ".reserved";

impl Caller {
    /// Reads a path that this caller may name.
    pub(super) fn path(&self, text: &str) -> Result<DfsPath> {
        let path = DfsPath::parse(text)?;
        if self.claimed && path.names().next() == Some(JOB_STATE) {
            bail!(
                PermissionDenied,
                "Permission denied: /{JOB_STATE} holds job state, and needs the cluster's credential"
            );
        }
        Ok(path)
    }

    fn new_path(&self, text: &str) -> Result<()> {
        let path = self.path(text)?;
        if path.names().next() == Some(RESERVED) {
            bail!(InvalidPath, "Invalid path name '{}': dfs has no /{RESERVED}", excerpt(text));
        }
        // Hadoop takes a colon for the end of a scheme, so such a name would trouble its clients.
        if path.as_str().contains(':') {
            bail!(InvalidPath, "Invalid path name '{}': it holds a colon", excerpt(text));
        }
        Ok(())
    }

    pub(super) fn hide_job_state(&self, directory: &DfsPath, page: &mut ListReply) {
        if self.claimed && directory.is_root() {
            page.entries.retain(|entry| entry.name != JOB_STATE);
        }
    }

    /// Checks the paths in a change.
    pub(super) fn vet(&self, operation: &Operation) -> Result<()> {
        if !self.claimed {
            return Ok(());
        }
        let old_path = |text: &String| self.path(text).map(drop);
        match operation {
            Operation::Mkdir(request) => self.new_path(&request.path),
            Operation::Create(create) => self.new_path(&create.request.path),
            Operation::Rename(request) => old_path(&request.from).and(self.new_path(&request.to)),
            Operation::Delete(request) => old_path(&request.path),
            Operation::SetAttributes(request) => old_path(&request.path),
            Operation::SetQuota(request) => old_path(&request.path),
            Operation::SetXattr(request) => old_path(&request.path),
            Operation::RemoveXattr(request) => old_path(&request.path),
            Operation::Append(append) => old_path(&append.request.path),
            Operation::Truncate(truncate) => old_path(&truncate.request.path),
            Operation::Concat(request) => {
                request.sources.iter().chain([&request.target]).try_for_each(old_path)
            }
            // These need the lease, whose holder has a random name, or a file found by its path.
            Operation::AddBlock(_)
            | Operation::AbandonBlock(_)
            | Operation::NextStamp(_)
            | Operation::UpdatePipeline(_)
            | Operation::Flush(_)
            | Operation::Sync(_)
            | Operation::Complete(_)
            | Operation::Recover(_) => Ok(()),
            Operation::Begin(_)
            | Operation::Join(_)
            | Operation::Leave(_)
            | Operation::Reclaim(_)
            | Operation::Recovered(_)
            | Operation::Adopt(_) => bail!(PermissionDenied, "only the namenode may do that"),
        }
    }
}
