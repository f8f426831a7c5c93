//! Reads every replica of a disk, slowly, to find rot that no reader has met.

use std::sync::Arc;
use std::time::Duration;

use blake3::Hasher;
use dfs_proto::limits::MIB;
use dfs_proto::{BlockId, ErrorKind, Result, durable, error};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::node::Node;
use crate::store::{Damage, Disk, Replica, blocking};

const VERSION: u32 = 1;
/// Read without a pause.
const SPAN_BYTES: u64 = 4 * MIB;
/// What it costs to reach a replica, as so many bytes of reading.
const SEEK_BYTES: u64 = 32 << 10;
const SAVE_INTERVAL: Duration = Duration::from_secs(60);

/// Lets a pass that takes days go on after a restart.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Progress {
    checked_up_to: Option<BlockId>,
}

pub(crate) async fn run(node: Arc<Node>, disk: Arc<Disk>) {
    let path = disk.dir.join("scrub.json");
    let save = async |progress: Progress| {
        let path = path.clone();
        if let Err(error) = blocking(move || durable::save_json(&path, VERSION, &progress)).await {
            tracing::warn!("{error}");
        }
        (progress, Instant::now())
    };
    let stored = path.clone();
    let resumed = match blocking(move || durable::load_json(&stored, VERSION)).await {
        Err(newer) if newer.kind() == ErrorKind::Unsupported => return node.fail(newer),
        // Damage to this file costs only a fresh start.
        loaded => loaded.ok().flatten().unwrap_or_default(),
    };
    let (mut saved, mut saved_at): (Progress, _) = (resumed, Instant::now());
    while !disk.has_failed() {
        let mut ids = node.store.ids(Some(&disk));
        ids.retain(|id| Some(*id) > saved.checked_up_to);
        ids.sort_unstable();
        for id in ids {
            let Some(replica) = node.store.get(id) else { continue };
            let rate = Some(node.config.scrub_bytes_per_second);
            match node.unless_stopping(check(&node, &replica, rate)).await {
                Err(_) if node.stopping.is_cancelled() => return,
                Err(error) => tracing::debug!("scrubbing {id}: {error}"),
                Ok(()) => {}
            }
            if saved_at.elapsed() >= SAVE_INTERVAL {
                (saved, saved_at) = save(Progress { checked_up_to: Some(id) }).await;
            }
        }
        if saved != Progress::default() {
            (saved, _) = save(Progress::default()).await;
        }
        if !node.rest(node.config.scrub_period).await {
            return;
        }
        saved_at = Instant::now();
    }
}

/// Works on a snapshot, whose bytes and checksums no append changes.
pub(crate) async fn check(
    node: &Node,
    replica: &Replica,
    bytes_per_second: Option<u64>,
) -> Result<()> {
    let pace = |bytes: u64| async move {
        if let Some(rate) = bytes_per_second {
            tokio::time::sleep(Duration::from_secs_f64(bytes as f64 / rate.max(1) as f64)).await;
        }
    };
    let condemn = |error| node.store.condemn(replica, Damage::Chunks, error);
    pace(SEEK_BYTES).await;
    let snapshot = replica.clone();
    let content = Arc::new(blocking(move || snapshot.open()).await.map_err(condemn)?);
    let mut hasher = Box::new(Hasher::new());
    for start in (0..replica.block.length).step_by(SPAN_BYTES as usize) {
        let (content, end) = (content.clone(), replica.block.length.min(start + SPAN_BYTES));
        let buffers = node.store.buffers.clone();
        let hash = move || {
            content.walk(&buffers, start..end, |bytes| _ = hasher.update(bytes)).map(|()| hasher)
        };
        hasher = blocking(hash).await.map_err(condemn)?;
        pace(end - start).await;
    }
    if replica.digest.is_some_and(|digest| digest != hasher.finalize()) {
        let error = error!(Corrupt, "it does not match its digest");
        return Err(node.store.condemn(replica, Damage::Digest, error));
    }
    Ok(())
}
