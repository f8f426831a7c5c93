//! The dfs namenode: namespace, block metadata, placement and repair.
