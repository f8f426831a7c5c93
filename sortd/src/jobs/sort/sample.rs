//! Takes a few keys from small windows that are spread evenly over the input.

use dfs_proto::Result;
use serde::{Deserialize, Serialize};

use super::Sort;
use crate::Task;
use crate::records::{Record, common_prefix_len};

const WINDOWS_PER_BUCKET: u64 = 2;
const WINDOW_BYTES: u64 = 1024;
const LINES_PER_WINDOW: usize = 8;
/// Keys that agree for longer than this share a bucket.
const MAX_KEY_BYTES: usize = 1024;
/// What is kept of a key beyond the part that its neighbours have too.
const DISTINCT_BYTES: usize = 12;

#[derive(Serialize, Deserialize)]
pub(super) struct Samples {
    /// Encoded as records.
    pub keys: Vec<u8>,
}

/// Each stretch of the input of this length has one window.
pub(super) fn stride_bytes(input_bytes: u64, buckets: u64) -> u64 {
    (input_bytes / (buckets * WINDOWS_PER_BUCKET)).max(1)
}

pub(super) fn run(sort: &Sort, task: &Task, stride_bytes: u64) -> Result<()> {
    let window_bytes = WINDOW_BYTES.min(stride_bytes);
    // At a random place in its stretch, so that input with a rhythm of its own cannot fool it.
    let window_start = |stretch| {
        stretch * stride_bytes
            + fastrand::Rng::with_seed(stretch).u64(..=stride_bytes - window_bytes)
    };
    let (mut keys, mut key) = (Vec::new(), Vec::new());
    for split in task.splits() {
        let positions = split.position..split.position + (split.end - split.start);
        let stretches = positions.start / stride_bytes..positions.end.div_ceil(stride_bytes);
        let mut starts =
            stretches.map(window_start).filter(|start| positions.contains(start)).peekable();
        if starts.peek().is_none() {
            continue;
        }
        let mut lines = task.open(split)?;
        for start in starts.map(|position| position - split.position + split.start) {
            lines.select(start, split.end.min(start + window_bytes));
            let Some(chunk) = lines.next_chunk()? else { continue };
            // A bad line is left for the map stage to report.
            for line in chunk.lines().take(LINES_PER_WINDOW) {
                if let Ok(Some(Record { key, .. })) = sort.record(line, &mut key) {
                    keys.push(key[..key.len().min(MAX_KEY_BYTES)].to_vec());
                }
            }
        }
    }

    keys.sort_unstable();
    let mut samples = Samples { keys: Vec::new() };
    for (index, key) in keys.iter().enumerate() {
        let neighbours =
            [index.wrapping_sub(1), index + 1].into_iter().filter_map(|at| keys.get(at));
        let shared_bytes =
            neighbours.map(|other| common_prefix_len(key, other)).max().unwrap_or(key.len());
        Record { key: &key[..key.len().min(shared_bytes + DISTINCT_BYTES)], value: &[] }
            .append_to(&mut samples.keys);
    }
    task.report(&samples)
}
