//! Gathers integer keys, and writes them to the shuffle grouped by bucket.

use dfs_proto::Result;

use super::parse::Parser;
use super::{Domain, IntegerRanges, label};
use crate::memory::Buffer;
use crate::records::Ranges;
use crate::records::classify::Classifier;
use crate::{Task, cpu};

pub(in super::super) struct IntegerWriter<'a> {
    task: &'a Task,
    ranges: &'a Ranges,
    domain: Domain,
    classifier: Classifier,
    parser: Parser,
    keys: Buffer<u64>,
    buckets: Buffer<u16>,
    count: usize,
    capacity: usize,
    counts: Vec<u32>,
}

impl<'a> IntegerWriter<'a> {
    pub fn new(task: &'a Task, ranges: &'a Ranges, integers: &IntegerRanges) -> Self {
        Self {
            task,
            ranges,
            domain: integers.domain,
            classifier: Classifier::new(&integers.bounds),
            parser: Parser::default(),
            keys: Buffer::default(),
            buckets: Buffer::default(),
            count: 0,
            capacity: (task.segment_bytes(ranges.buckets()) / size_of::<u64>()).max(1),
            // One more, as the job has a bucket for what it sets aside.
            counts: vec![0; ranges.buckets() + 1],
        }
    }

    /// Returns whether all the lines are plain integers.
    pub fn parse(&mut self, lines: &[u8]) -> bool {
        self.parser.parse(lines, self.domain)
    }

    pub fn parsed_count(&self) -> u64 {
        self.parser.keys.len() as u64
    }

    /// Drops some of the lines that were just parsed, by their bucket.
    pub fn retain_parsed(&mut self, mut is_kept: impl FnMut(usize) -> bool) {
        self.parser.keys.retain(|&key| is_kept(self.ranges.bucket(self.classifier.bucket(key))));
    }

    pub fn push_parsed(&mut self) -> Result<()> {
        let parsed = std::mem::take(&mut self.parser.keys);
        for keys in parsed.chunks(self.capacity) {
            if self.count + keys.len() > self.capacity {
                self.flush()?;
            }
            // A large input fills the buffers, so they start at their full size.
            let room = if keys.len() > 4096 { self.capacity } else { self.count + keys.len() };
            self.keys.room(room, self.count)[self.count..][..keys.len()].copy_from_slice(keys);
            let buckets = &mut self.buckets.room(room, self.count)[self.count..][..keys.len()];
            let (classifier, ranges, counts) =
                (&self.classifier, self.ranges, &mut self.counts[..]);
            cpu::widest(
                #[inline(always)]
                || {
                    classifier.buckets(keys, |index, range| {
                        let bucket = ranges.bucket(range);
                        buckets[index] = bucket as u16;
                        counts[bucket] += 1;
                    });
                },
            );
            self.count += keys.len();
        }
        self.parser.keys = parsed;
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        let keys = &self.keys[..self.count];
        let Some(&first) = keys.first() else { return Ok(()) };
        let (low, high) = cpu::widest(
            #[inline(always)]
            || keys.iter().fold((first, first), |(low, high), &key| (low.min(key), high.max(key))),
        );
        if u32::try_from(high - low).is_ok() {
            self.write::<4>(low)
        } else {
            self.write::<8>(low)
        }?;
        self.counts.fill(0);
        self.count = 0;
        Ok(())
    }

    fn write<const WIDTH: usize>(&self, base: u64) -> Result<()> {
        let sizes: Vec<_> = self.counts.iter().map(|count| count * WIDTH as u32).collect();
        self.task.write_segment(label(WIDTH, base), &sizes, |slices, cursors| {
            for (key, &bucket) in self.keys[..self.count].iter().zip(&self.buckets[..]) {
                let cursor = &mut cursors[usize::from(bucket)];
                let at = *cursor as usize;
                *cursor += WIDTH as u32;
                slices[at..at + WIDTH].copy_from_slice(&(key - base).to_le_bytes()[..WIDTH]);
            }
        })
    }
}
