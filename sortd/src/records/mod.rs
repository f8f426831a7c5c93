//! Keys with values, sent through the shuffle and read back in order of key.
//!
//! Keys compare as bytes, and equal keys keep the order of the input.

pub(crate) mod classify;
mod merge;
mod order;
pub(crate) mod radix;
mod ranges;
mod writer;

pub use order::Sorter;
pub use ranges::{Ranges, Router, Samples, cut_evenly};
pub use writer::RecordWriter;

use crate::shuffle::{Label, Piece};

/// The label of a segment of records.
pub const RECORDS: Label = [0, 0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
}

/// The two lengths come first, as one byte each or as this mark and four bytes.
const LONG: u8 = 0xFF;

impl<'a> Record<'a> {
    #[inline]
    pub(crate) fn encoded_len(&self) -> usize {
        let field_bytes =
            |field: &[u8]| field.len() + if field.len() < LONG.into() { 1 } else { 5 };
        field_bytes(self.key) + field_bytes(self.value)
    }

    /// `room` is exactly [`Record::encoded_len`] bytes.
    #[inline]
    pub(crate) fn encode(&self, room: &mut [u8]) {
        let mut at = 0;
        for length in [self.key.len(), self.value.len()] {
            room[at] = length.min(LONG.into()) as u8;
            at += 1;
            if length >= LONG.into() {
                room[at..at + 4].copy_from_slice(&(length as u32).to_le_bytes());
                at += 4;
            }
        }
        let (key, value) = room[at..].split_at_mut(self.key.len());
        key.copy_from_slice(self.key);
        if !value.is_empty() {
            value.copy_from_slice(self.value);
        }
    }

    pub(crate) fn append_to(&self, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.resize(start + self.encoded_len(), 0);
        self.encode(&mut bytes[start..]);
    }

    /// The lengths of the header, the key and the value.
    #[inline]
    fn lengths(bytes: &[u8]) -> Option<[usize; 3]> {
        let length_at = |at: usize| match *bytes.get(at)? {
            LONG => Some((u32::from_le_bytes(*bytes[at + 1..].first_chunk()?) as usize, at + 5)),
            short => Some((short.into(), at + 1)),
        };
        let (key_bytes, at) = length_at(0)?;
        let (value_bytes, header_bytes) = length_at(at)?;
        Some([header_bytes, key_bytes, value_bytes])
    }

    /// The first record, if it is there whole, and the bytes after it.
    #[inline]
    fn split_first(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let [header_bytes, key_bytes, value_bytes] = Self::lengths(bytes)?;
        let (key, rest) = bytes[header_bytes..].split_at_checked(key_bytes)?;
        let (value, rest) = rest.split_at_checked(value_bytes)?;
        Some((Self { key, value }, rest))
    }

    /// The records of a slice that is labelled [`RECORDS`].
    #[inline]
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let record;
            (record, bytes) = Self::split_first(bytes)?;
            Some(record)
        })
    }
}

impl<'a> Piece<'a> {
    /// What a [`RecordWriter`] put in this piece of a bucket, in the order of the input.
    #[inline]
    pub fn records(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        self.slices.iter().flat_map(|slice| Record::all(slice.bytes))
    }
}

/// Eight bytes of a key as a number that sorts the same way, with zeros past the key's end.
#[inline]
pub(crate) fn prefix(key: &[u8]) -> u64 {
    match key.first_chunk() {
        Some(word) => u64::from_be_bytes(*word),
        None => key
            .iter()
            .zip((0..8).rev())
            .fold(0, |word, (&byte, place)| word | u64::from(byte) << (8 * place)),
    }
}

#[inline]
pub(crate) fn common_prefix_len(a: &[u8], b: &[u8]) -> usize {
    let words = a.chunks_exact(8).zip(b.chunks_exact(8)).take_while(|(a, b)| a == b).count() * 8;
    words + a[words..].iter().zip(&b[words..]).take_while(|(a, b)| a == b).count()
}
