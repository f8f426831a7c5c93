//! Sorts lines: samples the keys, sends each line to the bucket of its range, and sorts each bucket.

mod classify;
mod integers;
mod key;
mod map;
mod number;
mod ranges;
mod reduce;
mod sample;

use std::ops::Range;

use dfs_proto::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::{Job, Planner, Task};
use integers::Domain;
use ranges::Ranges;

/// So much input makes a bucket that is sorted inside the processor's cache.
const BUCKET_INPUT_BYTES: u64 = 512 << 10;
/// With more, the writes that spread the records would miss the cache.
const MAX_BUCKETS: u64 = 4096;
/// Parts are made of whole buckets, so several to a part keep the parts even.
const BUCKETS_PER_PART: u64 = 8;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sort {
    /// How lines compare
    #[arg(long, value_enum, default_value_t)]
    pub by: By,
    /// Put the greatest first
    #[arg(short, long)]
    pub reverse: bool,
    /// Keep only the first of the lines that compare equal
    #[arg(short, long)]
    pub unique: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    /// By exact value: 9, 10, 1e3
    #[default]
    Number,
    /// Byte by byte, as `LC_ALL=C sort` does
    Text,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    Sample { stride_bytes: u64 },
    Map(Ranges),
    Reduce { domain: Domain, one_key_buckets: Vec<u32> },
}

impl Job for Sort {
    const NAME: &'static str = "sort";
    const ABOUT: &'static str = "Sort lines by number or as text";
    type Step = Step;

    fn plan(&self, planner: &mut Planner) -> Result<()> {
        let input_bytes = planner.input_bytes();
        let parts = planner.parts_for(input_bytes);
        let for_parts = if parts == 1 { 1 } else { u64::from(parts) * BUCKETS_PER_PART };
        let buckets =
            (input_bytes / BUCKET_INPUT_BYTES).max(for_parts).min(MAX_BUCKETS).max(parts.into());
        let mut samples = Vec::new();
        if buckets > 1 {
            let step = Step::Sample { stride_bytes: sample::stride_bytes(input_bytes, buckets) };
            samples = planner.map("sample", &step)?.reports()?;
        }
        let ranges = Ranges::from_samples(self, &samples, buckets as usize);
        let reduce =
            Step::Reduce { domain: ranges.domain, one_key_buckets: ranges.one_key_buckets() };
        let mapped = planner.map("map", &Step::Map(ranges))?;
        planner.reduce("reduce", &reduce, &[&mapped], &cut_evenly(&mapped.bucket_bytes, parts))?;

        let [read, written, dropped] =
            ["records_in", "records_out", "duplicates_dropped"].map(|it| planner.counter(it));
        if read != written + dropped {
            bail!(
                Internal,
                "{read} records were read, but {written} written and {dropped} dropped; nothing is published"
            );
        }
        Ok(())
    }

    fn run(&self, step: Step, task: &Task) -> Result<()> {
        match step {
            Step::Sample { stride_bytes } => sample::run(self, task, stride_bytes),
            Step::Map(ranges) => map::run(self, task, &ranges),
            Step::Reduce { domain, one_key_buckets } => {
                reduce::run(self, task, domain, &one_key_buckets)
            }
        }
    }
}

/// Exactly `parts` ranges of buckets, of about equal bytes.
fn cut_evenly(bucket_bytes: &[u64], parts: u32) -> Vec<Range<u32>> {
    let mut left_bytes: u64 = bucket_bytes.iter().sum();
    let mut end = 0;
    let next_part = |parts_left: u32| {
        let (start, share_bytes, mut part_bytes) = (end, left_bytes / u64::from(parts_left), 0);
        while let Some(bytes) = bucket_bytes.get(end)
            && (parts_left == 1 || part_bytes == 0 || part_bytes + bytes / 2 < share_bytes)
        {
            part_bytes += bytes;
            end += 1;
        }
        left_bytes -= part_bytes;
        start as u32..end as u32
    };
    (1..=parts).rev().map(next_part).collect()
}

#[cfg(test)]
mod tests {
    use super::cut_evenly;

    #[test]
    fn parts_are_even_around_a_heavy_bucket() {
        assert_eq!(cut_evenly(&[5; 6], 3), [0..2, 2..4, 4..6]);
        assert_eq!(cut_evenly(&[90, 5, 5, 5, 5], 3), [0..1, 1..3, 3..5]);
        assert_eq!(cut_evenly(&[7], 3), [0..1, 1..1, 1..1]);
        assert_eq!(cut_evenly(&[], 1), vec![0..0; 1]);
    }
}
