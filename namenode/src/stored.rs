//! The messages that the namenode keeps on disk, generated from `schema/`.

include!(concat!(env!("OUT_DIR"), "/stored.rs"));

pub use command::Operation;

impl Inode {
    pub fn id(&self) -> dfs_proto::InodeId {
        self.status.inode
    }

    pub fn is_directory(&self) -> bool {
        self.status.is_directory()
    }

    pub fn is_recovering(&self) -> bool {
        self.status.open && self.holder.is_none()
    }

    pub fn wanted_replicas(&self) -> usize {
        self.status.layout.replicas() as usize
    }
}
