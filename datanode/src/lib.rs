//! The dfs datanode: replicas on disk, the write pipeline and the scrubber.
