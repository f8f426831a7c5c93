//! The short way for lines that spell a number in the job's one plain form, such as `-12` or `7.50`.
//!
//! Such a line can be printed again from its value. So only a key of four or eight bytes travels: the
//! value as an integer, counted in units of the last decimal place.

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
pub(super) use print::print_keys;
pub(super) use sorter::IntegerSorter;
pub(super) use writer::IntegerWriter;

const MAX_PLACES: u8 = 16;

static POWERS_OF_TEN: [u64; 20] = {
    let (mut powers, mut index) = ([1; 20], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// How many decimal places some lines have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Places {
    /// A plain line has zeros at its end only to reach this many.
    least: u8,
    most: u8,
}

impl Places {
    pub(super) fn of(line: &[u8]) -> Option<Self> {
        let count =
            line.iter().position(|&byte| byte == b'.').map_or(0, |point| line.len() - point - 1);
        let count = u8::try_from(count).ok().filter(|&count| count <= MAX_PLACES)?;
        let has_padding = count > 0 && line.ends_with(b"0");
        Some(Self { least: if has_padding { count } else { 0 }, most: count })
    }

    /// The form that the most of these lines have.
    fn usual(samples: &[Self]) -> Self {
        let most = samples.iter().map(|places| places.most).max().unwrap_or(0);
        let fits =
            |least: u8| samples.iter().filter(|it| (it.least..=it.most).contains(&least)).count();
        Self { least: (0..=most).max_by_key(|&least| fits(least)).unwrap_or(0), most }
    }
}

/// The buckets' bounds as keys of plain lines, less those that no such key reaches.
#[derive(Serialize, Deserialize)]
pub struct IntegerRanges {
    pub(super) domain: Domain,
    bounds: Vec<u64>,
}

impl IntegerRanges {
    pub(super) fn new(samples: &[Samples], places: &[Places], ranges: &Ranges) -> Self {
        let greatest = samples.iter().flat_map(Samples::keys).max().unwrap_or_default();
        // A stray fraction must not cost large integers their short way, so that form is tried too.
        let forms = [Places::usual(places), Places::default()];
        let mut domains = forms
            .into_iter()
            .flat_map(|places| [true, false].map(|is_signed| Domain { is_signed, places }));
        let domain = domains
            .find(|domain| domain.first_key_from(greatest).is_some())
            .unwrap_or(Domain::SIGNED);
        Self {
            domain,
            bounds: ranges.bounds.iter().map_while(|bound| domain.first_key_from(bound)).collect(),
        }
    }
}

/// Which lines take the short way in a job. A key is a value's distance from the least of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Domain {
    is_signed: bool,
    places: Places,
}

impl Domain {
    pub(super) const SIGNED: Self = Self { is_signed: true, places: Places { least: 0, most: 0 } };

    /// The key of zero.
    #[inline(always)]
    fn zero(self) -> u64 {
        u64::from(self.is_signed) << 63
    }

    /// The key of a sign and a size, and whether the domain has it. There is no minus zero.
    #[inline(always)]
    fn key(self, negative: bool, size: u64) -> (u64, bool) {
        let flip = u64::from(negative).wrapping_neg();
        let key = self.zero().wrapping_add((size ^ flip).wrapping_sub(flip));
        (key, (size <= (!self.zero() ^ flip)) & (size >= u64::from(negative)))
    }

    pub(super) fn spell(self, key: u64, line: &mut Vec<u8>) {
        line.resize(print::ROOM_BYTES, 0);
        let bytes = print::print_key(self, key, line);
        line.truncate(bytes);
    }

    /// The least key whose number does not sort before `bound`, a key of any number.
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

/// A segment of keys is labelled with the bytes of each, and the base that is added to them.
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
