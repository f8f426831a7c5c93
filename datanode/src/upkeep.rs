//! The chores that run in the background: checking disks, compacting journals, freeing memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::node::Node;
use crate::scrub;
use crate::store::{Disk, blocking};

const DISK_INTERVAL: Duration = Duration::from_secs(1);
const MEMORY_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) async fn run(node: Arc<Node>) {
    if node.unless_stopping(node.accepted()).await.is_err() {
        return;
    }
    // Each disk has tasks of its own, so that one that hangs holds up no other.
    for disk in &node.store.disks {
        node.tasks.spawn(tend(node.clone(), disk.clone()));
        node.tasks.spawn(scrub::run(node.clone(), disk.clone()));
    }
    while node.rest(MEMORY_INTERVAL).await {
        node.store.forget_old_fences();
        if node.transfers.load(Relaxed) == 0 {
            node.store.buffers.shrink();
            node.client.buffers().shrink();
        }
    }
}

async fn tend(node: Arc<Node>, disk: Arc<Disk>) {
    while node.rest(DISK_INTERVAL).await {
        let checked = disk.clone();
        if let Err(cause) = blocking(move || checked.check()).await {
            return node.store.fail_disk(&disk, cause).unwrap_or_else(|error| node.fail(error));
        }
        if let Err(error) = node.store.compact(&disk, &node.stopping).await {
            tracing::warn!("compacting a journal: {error}");
        }
    }
}
