//! The short way for lines that are the plain spelling of a 64-bit integer.
//!
//! Such a line can be printed again from its value, so only a key of four or eight bytes travels.

mod parse;
#[cfg(target_arch = "x86_64")]
mod parse_avx2;
mod print;
mod sorter;
mod writer;

use serde::{Deserialize, Serialize};

use super::number;
use crate::records::{Ranges, Samples};
use crate::shuffle::{Label, Slice};
pub(super) use print::Printer;
pub(super) use sorter::IntegerSorter;
pub(super) use writer::IntegerWriter;

/// The buckets' bounds as keys of plain integers, less those that no such key reaches.
#[derive(Serialize, Deserialize)]
pub struct IntegerRanges {
    pub(super) domain: Domain,
    bounds: Vec<u64>,
}

impl IntegerRanges {
    pub(super) fn new(samples: &[Samples], ranges: &Ranges) -> Self {
        let domain =
            samples.iter().flat_map(Samples::keys).max().map_or(Domain::Signed, Domain::holding);
        Self {
            domain,
            bounds: ranges.bounds.iter().map_while(|bound| domain.first_key_from(bound)).collect(),
        }
    }
}

/// Which integers take the short way in a job. A key is a value's distance from the least of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Domain {
    Signed,
    Unsigned,
}

impl Domain {
    /// The one that suits an input whose greatest number has this key.
    fn holding(greatest: &[u8]) -> Self {
        if Self::Signed.first_key_from(greatest).is_some() { Self::Signed } else { Self::Unsigned }
    }

    /// The key of zero.
    #[inline(always)]
    fn zero(self) -> u64 {
        if self == Self::Signed { 1 << 63 } else { 0 }
    }

    /// The key of a sign and a size, and whether the domain has it. There is no minus zero.
    #[inline(always)]
    fn key(self, negative: bool, size: u64) -> (u64, bool) {
        let flip = u64::from(negative).wrapping_neg();
        let key = self.zero().wrapping_add((size ^ flip).wrapping_sub(flip));
        let limit = if negative { self.zero() } else { !self.zero() };
        (key, (size <= limit) & (size >= u64::from(negative)))
    }

    pub(super) fn spell(self, key: u64, line: &mut Vec<u8>) {
        line.resize(print::ROOM_BYTES, 0);
        let bytes = print::print_integer(key < self.zero(), key.abs_diff(self.zero()), line);
        line.truncate(bytes);
    }

    /// The least integer key whose number does not sort before `bound`, a key of any number.
    fn first_key_from(self, bound: &[u8]) -> Option<u64> {
        let (mut line, mut number_key) = (Vec::new(), Vec::new());
        let mut is_before = |key| {
            self.spell(key, &mut line);
            number_key.clear();
            number::append_key(&line, &mut number_key);
            number_key[..] < *bound
        };
        let (mut low, mut high) = (0, u64::MAX);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
        }
        (!is_before(low)).then_some(low)
    }
}

/// A segment of integers is labelled with the bytes of each, and the base that is added to them.
fn label(width_bytes: usize, base: u64) -> Label {
    [width_bytes as u64, base]
}

pub(super) fn slice_keys<'a>(slice: &Slice<'a>) -> impl ExactSizeIterator<Item = u64> + use<'a> {
    let [width_bytes, base] = slice.label;
    slice.bytes.chunks_exact(width_bytes as usize).map(move |bytes| {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        base + u64::from_le_bytes(word)
    })
}
