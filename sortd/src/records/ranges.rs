//! Buckets that are ranges of keys: chosen from samples, and looked up for each record.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::classify::Classifier;
use super::{Record, common_prefix_len, prefix};
use crate::Planner;

/// So much input makes a bucket that is sorted inside the processor's cache.
const BUCKET_INPUT_BYTES: u64 = 512 << 10;
/// With more, the writes that spread the records would miss the cache.
const MAX_BUCKETS: u64 = 4096;
/// Parts are made of whole buckets, so several to a part keep the parts even.
const BUCKETS_PER_PART: u64 = 8;

/// Some keys of one task's input.
#[derive(Serialize, Deserialize)]
pub struct Samples(Vec<u8>);

impl Samples {
    /// How many keys to take from each window.
    pub const PER_WINDOW: usize = 16;
    /// Keys that agree for longer than this share a bucket.
    pub const MAX_KEY_BYTES: usize = 1024;
    /// What is kept of a key beyond the part that its neighbours have too.
    const DISTINCT_BYTES: usize = 12;

    /// One window a bucket, as each costs a read from the disk.
    pub fn stride_bytes(input_bytes: u64, buckets: usize) -> u64 {
        (input_bytes / buckets as u64).max(1)
    }

    pub fn new(mut keys: Vec<Vec<u8>>) -> Self {
        keys.sort_unstable();
        let mut records = Vec::new();
        for (index, key) in keys.iter().enumerate() {
            let neighbours =
                [index.wrapping_sub(1), index + 1].into_iter().filter_map(|at| keys.get(at));
            let shared_bytes =
                neighbours.map(|other| common_prefix_len(key, other)).max().unwrap_or(key.len());
            Record { key: &key[..key.len().min(shared_bytes + Self::DISTINCT_BYTES)], value: &[] }
                .append_to(&mut records);
        }
        Self(records)
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        Record::all(&self.0).map(|record| record.key)
    }
}

/// A key's range is the number of bounds that are at most the key.
#[derive(Serialize, Deserialize)]
pub struct Ranges {
    pub bounds: Vec<Vec<u8>>,
    /// The buckets are in the order of the output, so a reversed sort counts the ranges from the end.
    reverse: bool,
}

impl Ranges {
    /// How many buckets to aim for.
    pub fn buckets_for(planner: &Planner, parts: u32) -> usize {
        let for_parts = if parts == 1 { 1 } else { u64::from(parts) * BUCKETS_PER_PART };
        let for_cache =
            (planner.input_bytes() / BUCKET_INPUT_BYTES).min(planner.bucket_limit() as u64);
        for_cache.max(for_parts).min(MAX_BUCKETS).max(parts.into()) as usize
    }

    pub fn from_samples(samples: &[Samples], buckets: usize, reverse: bool) -> Self {
        let mut keys: Vec<_> =
            samples.iter().flat_map(Samples::keys).map(|key| (prefix(key), key)).collect();
        keys.sort_unstable();
        let quantile = |index: usize| keys.get(index * keys.len() / buckets).map(|&(_, key)| key);
        let mut bounds = Vec::new();
        for (before, key) in
            (1..buckets).filter_map(|index| quantile(index - 1).zip(quantile(index)))
        {
            bounds.push(key.to_vec());
            if before == key {
                // A common key gets a bucket to itself, which needs no sorting however large it is.
                bounds.push([key, &[0]].concat());
            }
        }
        bounds.sort();
        bounds.dedup();
        Self { bounds, reverse }
    }

    pub fn buckets(&self) -> usize {
        self.bounds.len() + 1
    }

    #[inline(always)]
    pub fn bucket(&self, range: usize) -> usize {
        if self.reverse { self.bounds.len() - range } else { range }
    }

    /// The buckets whose range holds a single key, sorted.
    pub fn one_key_buckets(&self) -> Vec<u32> {
        let holds_one =
            |&range: &usize| self.bounds[range].strip_suffix(&[0]) == Some(&self.bounds[range - 1]);
        let mut buckets: Vec<_> = (1..self.bounds.len())
            .filter(holds_one)
            .map(|range| self.bucket(range) as u32)
            .collect();
        buckets.sort_unstable();
        buckets
    }

    pub fn router(&self) -> Router<'_> {
        let shared = match &self.bounds[..] {
            [first, .., last] => &first[..common_prefix_len(first, last)],
            _ => &[],
        };
        let words: Vec<_> =
            self.bounds.iter().map(|bound| prefix(&bound[shared.len()..])).collect();
        let first_alike =
            words.iter().map(|word| words.partition_point(|other| other < word)).collect();
        Router { ranges: self, shared, classifier: Classifier::new(&words), words, first_alike }
    }
}

/// Finds a key's bucket from its first eight bytes after the prefix that all bounds share.
pub struct Router<'a> {
    ranges: &'a Ranges,
    shared: &'a [u8],
    classifier: Classifier,
    words: Vec<u64>,
    /// For each bound, the first one with the same word.
    first_alike: Vec<usize>,
}

impl Router<'_> {
    #[inline]
    pub fn bucket(&self, key: &[u8]) -> usize {
        let bounds = &self.ranges.bounds;
        let rest = if self.shared.is_empty() { Some(key) } else { key.strip_prefix(self.shared) };
        let Some(word) = rest.map(prefix) else {
            return self.ranges.bucket(if key < self.shared { 0 } else { bounds.len() });
        };
        let mut range = self.classifier.bucket(word);
        if range > 0 && self.words[range - 1] == word {
            let alike = self.first_alike[range - 1];
            range = alike + bounds[alike..range].partition_point(|bound| bound[..] <= *key);
        }
        self.ranges.bucket(range)
    }
}

/// Exactly `parts` ranges of buckets, of about equal bytes.
pub fn cut_evenly(bucket_bytes: &[u64], parts: u32) -> Vec<Range<u32>> {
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
