//! Sorts the records of one bucket after another: in memory if they fit, and through the disk if not.

use std::ops::Range;

use dfs_proto::Result;

use super::merge::Runs;
use super::{Record, common_prefix_len, prefix, radix};
use crate::Task;

/// A record, with part of its key at hand.
#[derive(Clone, Copy, Default)]
struct Item {
    /// Seven bytes of the key, then how many it has from there on, up to eight.
    word: u64,
    index: usize,
}

const WORD_BYTES: usize = 7;

pub struct Sorter<'a> {
    task: &'a Task,
    descending: bool,
    runs: Option<Runs<'a>>,
    items: Vec<Item>,
    spare: Vec<Item>,
}

impl<'a> Sorter<'a> {
    pub fn new(task: &'a Task, descending: bool) -> Self {
        Self { task, descending, runs: None, items: Vec::new(), spare: Vec::new() }
    }

    /// How many records it sorts without the disk.
    #[inline]
    pub fn capacity(&self) -> usize {
        (self.task.memory_bytes() / 2 / (size_of::<Record>() + 2 * size_of::<Item>())).max(2)
    }

    /// Takes more of a bucket's records. With its last, it gives all of them to `emit`, in order.
    pub fn sort<'r>(
        &mut self,
        records: impl Iterator<Item = Record<'r>>,
        is_last: bool,
        mut emit: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let most = self.capacity();
        let mut held = Vec::with_capacity(self.items.len());
        records.into_iter().try_for_each(|record| {
            held.push(record);
            if held.len() <= most { Ok(()) } else { self.spill(&mut held) }
        })?;
        if is_last && self.runs.is_none() {
            self.order(&held);
            return self.items.iter().try_for_each(|item| emit(held[item.index]));
        }
        self.spill(&mut held)?;
        self.runs.take_if(|_| is_last).map_or(Ok(()), |runs| runs.merge(&mut emit))
    }

    fn spill(&mut self, held: &mut Vec<Record>) -> Result<()> {
        if held.is_empty() {
            return Ok(());
        }
        self.order(held);
        let runs = match &mut self.runs {
            Some(runs) => runs,
            None => self.runs.insert(Runs::new(self.task, self.descending)?),
        };
        self.items.iter().try_for_each(|item| runs.push(held[item.index]))?;
        held.clear();
        runs.end_run()
    }

    /// Leaves `items` in the order of the records' keys, seven bytes at a time.
    fn order(&mut self, records: &[Record]) {
        let flip = if self.descending { u64::MAX } else { 0 };
        self.items.clear();
        self.items.extend((0..records.len()).map(|index| Item { word: 0, index }));
        self.spare.resize(self.spare.len().max(records.len()), Item::default());
        let mut ties: Vec<(Range<usize>, usize)> = vec![(0..records.len(), 0)];
        while let Some((range, depth)) = ties.pop() {
            let items = &mut self.items[range.clone()];
            let depth =
                depth + shared_bytes(items.iter().map(|item| &records[item.index].key[depth..]));
            for item in items.iter_mut() {
                let rest = &records[item.index].key[depth..];
                item.word = (prefix(rest) & !0xFF | rest.len().min(WORD_BYTES + 1) as u64) ^ flip;
            }
            radix::sort(items, &mut self.spare[..range.len()], |item| item.word);
            let mut start = range.start;
            for tie in items.chunk_by(|a, b| a.word == b.word) {
                if tie.len() > 1 && (tie[0].word ^ flip) as u8 > WORD_BYTES as u8 {
                    ties.push((start..start + tie.len(), depth + WORD_BYTES));
                }
                start += tie.len();
            }
        }
    }
}

/// The length of the prefix that all the keys have.
fn shared_bytes<'k>(mut keys: impl Iterator<Item = &'k [u8]>) -> usize {
    let first = keys.next().unwrap_or_default();
    let narrow = |shared: &'k [u8], key| {
        Some(&shared[..common_prefix_len(shared, key)]).filter(|it| !it.is_empty())
    };
    keys.try_fold(first, narrow).map_or(0, <[u8]>::len)
}
