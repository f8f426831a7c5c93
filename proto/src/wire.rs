//! The gRPC messages and services, generated from `schema/`.

tonic::include_proto!("dfs");

impl Layout {
    /// Whole copies of each block.
    pub fn replicated(replicas: u32) -> Self {
        Self { scheme: Some(layout::Scheme::Replicas(replicas)) }
    }

    /// The number of copies; 0 for a directory.
    pub fn replicas(&self) -> u32 {
        match self.scheme {
            Some(layout::Scheme::Replicas(replicas)) => replicas,
            None => 0,
        }
    }
}

impl FileStatus {
    pub fn is_directory(&self) -> bool {
        self.kind() == FileKind::Directory
    }
}

impl std::fmt::Display for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}_{}", self.id, self.stamp)
    }
}
