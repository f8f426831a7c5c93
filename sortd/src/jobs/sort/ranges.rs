//! The key ranges of the buckets: chosen from samples, and looked up for each record.

use serde::{Deserialize, Serialize};

use super::classify::Classifier;
use super::integers::Domain;
use super::sample::Samples;
use super::{By, Sort};
use crate::records::{Record, common_prefix_len, prefix};

/// A key's range is the number of bounds that are at most the key.
#[derive(Serialize, Deserialize)]
pub struct Ranges {
    bounds: Vec<Vec<u8>>,
    /// The buckets are in the order of the output, so a reversed sort counts the ranges from the end.
    reverse: bool,
    pub(super) domain: Domain,
    /// The same bounds for the keys of plain integers, less those that no such key reaches.
    pub(super) integer_bounds: Vec<u64>,
}

impl Ranges {
    pub(super) fn from_samples(sort: &Sort, samples: &[Samples], buckets: usize) -> Self {
        let mut keys: Vec<_> = samples
            .iter()
            .flat_map(|it| Record::all(&it.keys))
            .map(|it| (prefix(it.key), it.key))
            .collect();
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

        let domain = keys.last().map_or(Domain::Signed, |&(_, greatest)| Domain::holding(greatest));
        let numbers = bounds.iter().filter(|_| sort.by == By::Number);
        let integer_bounds = numbers.map_while(|bound| domain.first_key_from(bound)).collect();
        Self { bounds, reverse: sort.reverse, domain, integer_bounds }
    }

    pub(super) fn buckets(&self) -> usize {
        self.bounds.len() + 1
    }

    #[inline(always)]
    pub(super) fn bucket(&self, range: usize) -> usize {
        if self.reverse { self.bounds.len() - range } else { range }
    }

    /// The buckets whose range holds a single key, sorted.
    pub(super) fn one_key_buckets(&self) -> Vec<u32> {
        let holds_one =
            |&range: &usize| self.bounds[range].strip_suffix(&[0]) == Some(&self.bounds[range - 1]);
        let mut buckets: Vec<_> = (1..self.bounds.len())
            .filter(holds_one)
            .map(|range| self.bucket(range) as u32)
            .collect();
        buckets.sort_unstable();
        buckets
    }

    pub(super) fn router(&self) -> Router<'_> {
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
pub(super) struct Router<'a> {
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
