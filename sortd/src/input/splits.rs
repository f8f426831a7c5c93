//! Cuts the input into tasks, each of which can be read on one node.

use std::collections::BTreeMap;
use std::ops::Range;

use dfs_proto::NodeId;
use dfs_proto::limits::MIB;

use crate::wire::{InputFile, PlacedFile, Split};

/// Several tasks to a slot even out the end of a stage.
const TASKS_PER_SLOT: u64 = 8;
const MIN_TASK_BYTES: u64 = MIB;
const MAX_TASK_BYTES: u64 = 128 * MIB;
/// Opening a file costs about as much as reading this many bytes.
const OPEN_BYTES: u64 = 32 << 10;

/// One task's input, in order, and the nodes that hold all of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Share {
    pub splits: Vec<Split>,
    pub nodes: Vec<NodeId>,
    cost_bytes: u64,
}

impl Split {
    /// Its place in the whole input.
    pub fn positions(&self) -> Range<u64> {
        self.position..self.position + (self.end - self.start)
    }

    /// Where its windows start, if each `stride_bytes` of the whole input has one of `window_bytes`.
    /// Each is at a random place in its stretch, so that input with a rhythm of its own fools no sampler.
    pub fn windows(&self, stride_bytes: u64, window_bytes: u64) -> impl Iterator<Item = u64> {
        let (positions, leeway) = (self.positions(), stride_bytes.saturating_sub(window_bytes));
        (positions.start / stride_bytes..positions.end.div_ceil(stride_bytes))
            .map(move |stretch| {
                stretch * stride_bytes + fastrand::Rng::with_seed(stretch).u64(..=leeway)
            })
            .filter(move |position| positions.contains(position))
            .map(|position| position - self.position + self.start)
    }
}

impl Share {
    /// How many stretches of the input it has.
    pub fn run_count(&self) -> usize {
        runs(&self.splits).count()
    }

    /// Takes the split unless that would make the task too large, or leave no node that holds it all.
    fn try_add(
        &mut self,
        split: &Split,
        nodes: &[NodeId],
        task_bytes: u64,
        cutting: Cutting,
    ) -> bool {
        let bytes = split.end - split.start;
        let common: Vec<_> =
            self.nodes.iter().copied().filter(|node| nodes.contains(node)).collect();
        if self.cost_bytes + bytes > task_bytes || (common.is_empty() && self.nodes != nodes) {
            return false;
        }
        self.nodes = common;
        self.cost_bytes += bytes;
        match self.splits.last_mut().filter(|_| matches!(cutting, Cutting::Free)) {
            Some(last) if split.start > 0 && last.positions().end == split.position => {
                last.end = split.end
            }
            _ => {
                self.splits.push(split.clone());
                self.cost_bytes += OPEN_BYTES;
            }
        }
        true
    }
}

pub(crate) fn runs(splits: &[Split]) -> impl Iterator<Item = &[Split]> {
    splits.chunk_by(|a, b| a.positions().end == b.position)
}

/// Where files are cut.
#[derive(Clone, Copy)]
pub(crate) enum Cutting {
    /// Wherever it evens out the work.
    Free,
    /// As Hadoop does: at the block size, held within these bytes.
    AtBlocks { least_bytes: u64, most_bytes: u64 },
}

/// The end of each piece of a file, and the nodes that hold it.
fn cut(placed: &PlacedFile, cutting: Cutting, task_bytes: u64) -> Vec<(u64, &[NodeId])> {
    let PlacedFile { file: InputFile { length, .. }, blocks } = placed;
    let (mut pieces, mut start) = (Vec::new(), 0);
    while start < *length {
        let block = blocks.get(blocks.partition_point(|block| block.end <= start));
        start += match cutting {
            Cutting::Free => {
                let left_bytes = block.map_or(*length, |block| block.end) - start;
                left_bytes
                    .div_ceil(left_bytes.div_ceil(task_bytes))
                    .next_multiple_of(4096)
                    .min(left_bytes)
            }
            Cutting::AtBlocks { least_bytes, most_bytes } => {
                let block_bytes = blocks.first().map_or(MAX_TASK_BYTES, |block| block.end);
                let bytes = block_bytes.min(most_bytes).max(least_bytes).max(1);
                // The last piece may be a tenth larger.
                if length - start <= bytes.saturating_add(bytes / 10) {
                    length - start
                } else {
                    bytes
                }
            }
        };
        pieces.push((start, block.map_or(&[][..], |block| &block.nodes)));
    }
    pieces
}

pub(crate) fn share_out(files: &[PlacedFile], slots: u32, cutting: Cutting) -> Vec<Share> {
    let total_bytes: u64 = files.iter().map(|placed| placed.file.length + OPEN_BYTES).sum();
    let task_bytes =
        (total_bytes / u64::from(slots) / TASKS_PER_SLOT).clamp(MIN_TASK_BYTES, MAX_TASK_BYTES);
    let mut shares: Vec<Share> = Vec::new();
    // The share that took the last split, and for each node the last share that it holds.
    let (mut latest, mut open): (Option<usize>, BTreeMap<NodeId, usize>) = Default::default();
    let mut position = 0;
    for placed in files {
        let mut start = 0;
        for (end, nodes) in cut(placed, cutting, task_bytes) {
            let split = Split { file: placed.file.clone(), start, end, position: position + start };
            let mut candidates =
                latest.into_iter().chain(nodes.iter().filter_map(|node| open.get(node).copied()));
            let taker =
                candidates.find(|&share| shares[share].try_add(&split, nodes, task_bytes, cutting));
            latest = taker.or_else(|| {
                let cost_bytes = end - start + OPEN_BYTES;
                open.extend(nodes.iter().map(|&node| (node, shares.len())));
                shares.push(Share { splits: vec![split], nodes: nodes.into(), cost_bytes });
                Some(shares.len() - 1)
            });
            start = end;
        }
        position += placed.file.length;
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::PlacedBlock;

    #[test]
    fn the_shares_cover_the_input_once_and_each_lies_on_its_nodes() {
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
            let mut covered = Vec::new();
            for share in share_out(&files, 3, Cutting::Free) {
                assert!(
                    !share.nodes.is_empty()
                        && share.splits.is_sorted_by_key(|split| split.position)
                );
                for split in &share.splits {
                    covered.push(split.positions());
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
            covered.sort_by_key(|positions| positions.start);
            let end =
                covered.iter().try_fold(0, |end, next| (next.start == end).then_some(next.end));
            assert_eq!(end, Some(files.iter().map(|placed| placed.file.length).sum()));
        }
    }

    #[test]
    fn small_files_on_scattered_nodes_make_few_tasks() {
        let file = |index: u64| PlacedFile {
            file: InputFile { location: index.to_string(), length: 100, inode: None },
            blocks: vec![PlacedBlock { end: 100, nodes: vec![NodeId(index % 6)] }],
        };
        let shares = share_out(&(0..5000).map(file).collect::<Vec<_>>(), 6, Cutting::Free);
        assert!(shares.len() <= 60, "{}", shares.len());
    }
}
