//! The places that every user may count on, though nobody has set them up: `/tmp`, a home and its
//! trash. They come into being at first use, so a new cluster is empty.

use dfs_proto::{DfsPath, InodeId};

use crate::stored::Inode;

const SCRATCH: &str = "tmp";
const HOMES: &str = "user";

/// The mode of a directory that is made for everyone, and so belongs to the owner of the root.
pub(super) fn shared_mode(parent: &Inode, name: &str) -> Option<u32> {
    match name {
        _ if parent.id() != InodeId::ROOT => None,
        SCRATCH => Some(0o1777),
        HOMES => Some(0o755),
        _ => None,
    }
}

/// Whether a user may make `directory` with no right to write `deepest`, the last of it to exist.
pub(super) fn is_provided(user: &str, directory: &DfsPath, deepest: &Inode) -> bool {
    let is_root = deepest.id() == InodeId::ROOT;
    let mut names = directory.names();
    match (names.next(), names.next()) {
        (Some(SCRATCH), _) => is_root,
        (Some(HOMES), Some(home)) => {
            home == user && (is_root || deepest.parent == Some(InodeId::ROOT))
        }
        _ => false,
    }
}

pub(super) fn is_in_trash(path: &str) -> bool {
    DfsPath::parse(path).is_ok_and(|path| {
        let mut names = path.names();
        names.next() == Some(HOMES) && names.nth(1) == Some(".Trash")
    })
}
