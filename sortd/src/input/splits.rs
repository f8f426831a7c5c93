//! Cuts the input into tasks, each of which can be read on one node.

use dfs_proto::NodeId;
use dfs_proto::limits::MIB;

use crate::wire::{PlacedBlock, PlacedFile, Split};

/// Several tasks to a slot even out the end of a stage.
const TASKS_PER_SLOT: u64 = 8;
const MIN_TASK_BYTES: u64 = MIB;
const MAX_TASK_BYTES: u64 = 128 * MIB;
/// Opening a file costs about as much as reading this many bytes.
const OPEN_BYTES: u64 = 32 << 10;

/// A run of consecutive input, and the nodes that hold all of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Share {
    pub splits: Vec<Split>,
    pub nodes: Vec<NodeId>,
    cost_bytes: u64,
}

impl Share {
    /// Takes the split unless that would make the task too large, or leave no node that holds it all.
    fn try_add(&mut self, split: &Split, nodes: &[NodeId], task_bytes: u64) -> bool {
        let bytes = split.end - split.start;
        let common: Vec<_> =
            self.nodes.iter().copied().filter(|node| nodes.contains(node)).collect();
        if self.cost_bytes + bytes > task_bytes || (common.is_empty() && self.nodes != nodes) {
            return false;
        }
        self.nodes = common;
        self.cost_bytes += bytes;
        match self.splits.last_mut() {
            Some(last) if split.start > 0 => last.end = split.end,
            _ => {
                self.splits.push(split.clone());
                self.cost_bytes += OPEN_BYTES;
            }
        }
        true
    }
}

pub(crate) fn share_out(files: &[PlacedFile], slots: u32) -> Vec<Share> {
    let total_bytes: u64 = files.iter().map(|placed| placed.file.length + OPEN_BYTES).sum();
    let task_bytes =
        (total_bytes / u64::from(slots) / TASKS_PER_SLOT).clamp(MIN_TASK_BYTES, MAX_TASK_BYTES);
    let mut shares: Vec<Share> = Vec::new();
    let mut position = 0;
    for PlacedFile { file, blocks } in files {
        let rest = PlacedBlock { end: file.length, nodes: Vec::new() };
        let mut start = 0;
        for block in blocks.iter().chain([&rest]) {
            while start < block.end {
                let left_bytes = block.end - start;
                let even_bytes = left_bytes.div_ceil(left_bytes.div_ceil(task_bytes));
                let end = block.end.min(start + even_bytes.next_multiple_of(4096));
                let split = Split { file: file.clone(), start, end, position: position + start };
                if !shares
                    .last_mut()
                    .is_some_and(|share| share.try_add(&split, &block.nodes, task_bytes))
                {
                    let cost_bytes = end - start + OPEN_BYTES;
                    shares.push(Share {
                        splits: vec![split],
                        nodes: block.nodes.clone(),
                        cost_bytes,
                    });
                }
                start = end;
            }
        }
        position += file.length;
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::InputFile;

    #[test]
    fn the_shares_cover_the_input_in_order_and_each_lies_on_its_nodes() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let files: Vec<_> = (0..random.usize(..6))
                .map(|index| {
                    let mut length = 0;
                    let mut block = |_| {
                        length += random.u64(1..1 << 22) >> random.u32(..16) | 1;
                        PlacedBlock {
                            end: length,
                            nodes: vec![NodeId(random.u64(..2)), NodeId(random.u64(2..4))],
                        }
                    };
                    let blocks = (0..index).map(&mut block).collect();
                    PlacedFile {
                        file: InputFile { location: index.to_string(), length, inode: None },
                        blocks,
                    }
                })
                .collect();
            let mut position = 0;
            for share in share_out(&files, 3) {
                assert!(!share.nodes.is_empty());
                for split in &share.splits {
                    assert_eq!(split.position, position);
                    position += split.end - split.start;
                    let mut start = 0;
                    for block in &files[split.file.location.parse::<usize>().unwrap()].blocks {
                        let overlaps = start < split.end && split.start < block.end;
                        assert!(
                            !overlaps || share.nodes.iter().all(|node| block.nodes.contains(node))
                        );
                        start = block.end;
                    }
                }
            }
            assert_eq!(position, files.iter().map(|placed| placed.file.length).sum::<u64>());
        }
    }
}
