//! What the tests of faults ask of a cluster, beyond its commands.

use dfs_client::{Client, Config, DfsPath, Home};

use crate::fixture::{Cluster, wait_until};

pub const MIB: usize = 1 << 20;

/// Call it inside a tokio runtime.
pub fn client_of(cluster: &Cluster) -> Client {
    Client::new(Config::from_home(&Home::new(cluster.home())).unwrap()).unwrap()
}

pub fn path(text: &str) -> DfsPath {
    DfsPath::parse(text).unwrap()
}

/// Whatever its exit code.
pub fn fsck(cluster: &Cluster) -> serde_json::Value {
    let outcome = cluster.dfs("fsck --json");
    serde_json::from_slice(&outcome.stdout).expect(&outcome.stderr)
}

/// Every block has exactly its replicas.
pub fn is_whole(cluster: &Cluster) -> bool {
    let totals = fsck(cluster);
    ["missing_blocks", "corrupt_replicas", "under_replicated_blocks", "over_replicated_blocks"]
        .iter()
        .all(|count| totals[count] == 0)
}

/// Starts what is down, and waits for the repairs.
#[track_caller]
pub fn heal(cluster: &Cluster) {
    cluster.dfs("cluster start").ok();
    wait_until("every block has its replicas", || is_whole(cluster));
}
