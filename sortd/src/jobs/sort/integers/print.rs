//! Prints sorted keys. Among integers, neighbours mostly differ in their last four digits alone.

use dfs_proto::Result;

use super::{Domain, POWERS_OF_TEN};
use crate::Part;

/// Enough for a sign, twenty digits, a point and a newline, and for what the wide stores write past them.
pub(super) const ROOM_BYTES: usize = 40;
const EIGHT: u64 = GROUP * GROUP;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const GROUP: u64 = 10_000;
/// A sign and sixteen digits, in a size that is copied in two moves.
const HEAD_BYTES: usize = 24;

static FOUR_DIGITS: [[u8; 4]; GROUP as usize] = {
    let mut table = [[0; 4]; GROUP as usize];
    let mut n = 0;
    while n < table.len() {
        table[n] = [
            48 + (n / 1000) as u8,
            48 + (n / 100 % 10) as u8,
            48 + (n / 10 % 10) as u8,
            48 + (n % 10) as u8,
        ];
        n += 1;
    }
    table
};

#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let group = |value: u64| u64::from(u32::from_le_bytes(FOUR_DIGITS[value as usize]));
    group(value / GROUP) | group(value % GROUP) << 32
}

/// Returns the length of the text.
#[inline(always)]
pub(super) fn print_key(domain: Domain, key: u64, room: &mut [u8]) -> usize {
    let (size, most) = (key.abs_diff(domain.zero()), usize::from(domain.places.most));
    let unit = POWERS_OF_TEN[most];
    let at = print_integer(key < domain.zero(), size / unit, room);
    let fraction = size % unit;
    let digits = if most <= 8 {
        [eight_digits(fraction * POWERS_OF_TEN[8 - most]), ZEROS]
    } else {
        let fraction = fraction * POWERS_OF_TEN[16 - most];
        [eight_digits(fraction / EIGHT), eight_digits(fraction % EIGHT)]
    };
    let not_zeros = u128::from(digits[0] ^ ZEROS) | u128::from(digits[1] ^ ZEROS) << 64;
    let places = (16 - not_zeros.leading_zeros() as usize / 8).max(domain.places.least.into());
    room[at] = b'.';
    room[at + 1..at + 17].copy_from_slice(digits.map(u64::to_le_bytes).as_flattened());
    at + usize::from(places > 0) + places
}

#[inline(always)]
fn print_integer(negative: bool, size: u64, room: &mut [u8]) -> usize {
    let room = &mut room[..ROOM_BYTES];
    room[0] = b'-';
    let at = usize::from(negative);
    if size < EIGHT {
        print_head(size, room, at)
    } else if size < EIGHT * EIGHT {
        let at = print_head(size / EIGHT, room, at);
        print_eight(size % EIGHT, room, at)
    } else {
        let at = print_head(size / (EIGHT * EIGHT), room, at);
        let at = print_eight(size / EIGHT % EIGHT, room, at);
        print_eight(size % EIGHT, room, at)
    }
}

/// Up to eight digits, with no leading zeros. Returns where they end.
#[inline(always)]
fn print_head(value: u64, room: &mut [u8], at: usize) -> usize {
    let digits = eight_digits(value);
    let zeros = ((digits ^ ZEROS) | 1 << 56).trailing_zeros() as usize / 8;
    room[at..at + 8].copy_from_slice(&(digits >> (8 * zeros)).to_le_bytes());
    at + 8 - zeros
}

#[inline(always)]
fn print_eight(value: u64, room: &mut [u8], at: usize) -> usize {
    room[at..at + 8].copy_from_slice(&eight_digits(value).to_le_bytes());
    at + 8
}

#[inline(always)]
pub(in super::super) fn print_keys(
    domain: Domain,
    mut keys: impl ExactSizeIterator<Item = u64>,
    part: &mut Part,
) -> Result<()> {
    if domain.places.most == 0 {
        return print_integers(domain.zero(), keys, part);
    }
    while keys.len() > 0 {
        let (room, mut at) = (part.room(), 0);
        for key in keys.by_ref().take(Part::ROOM_BYTES / ROOM_BYTES) {
            at += print_key(domain, key, &mut room[at..at + ROOM_BYTES]) + 1;
            room[at - 1] = b'\n';
        }
        part.advance(at)?;
    }
    Ok(())
}

#[inline(always)]
fn print_integers(
    zero: u64,
    mut keys: impl ExactSizeIterator<Item = u64>,
    part: &mut Part,
) -> Result<()> {
    // The keys from `low` on, `span` of them, have the text `head` and then four digits.
    let (mut low, mut span, mut negative) = (0, 0, false);
    let (mut head, mut head_bytes) = ([0; HEAD_BYTES], 0);
    let mut previous = 0u64;
    while keys.len() > 0 {
        let (room, mut at) = (part.room(), 0);
        for key in keys.by_ref().take(Part::ROOM_BYTES / ROOM_BYTES) {
            let line = &mut room[at..at + ROOM_BYTES];
            let step = key.wrapping_sub(low);
            if step < span {
                let last_four = if negative { GROUP - 1 - step } else { step };
                line[..HEAD_BYTES].copy_from_slice(&head);
                let tail = u64::from(u32::from_le_bytes(FOUR_DIGITS[last_four as usize]))
                    | u64::from(b'\n') << 32;
                line[head_bytes..head_bytes + 8].copy_from_slice(&tail.to_le_bytes());
                at += head_bytes + 5;
                continue;
            }
            let size = key.abs_diff(zero);
            let bytes = print_integer(key < zero, size, line);
            // Remembering pays only where the keys lie close together.
            if std::mem::replace(&mut previous, key).abs_diff(key) < 2 * GROUP && size >= GROUP {
                negative = key < zero;
                let step = if negative { GROUP - 1 - size % GROUP } else { size % GROUP };
                // At the ends of the domain the span would wrap round.
                let fits = key >= step && key <= u64::MAX - GROUP;
                (low, span) = (key.wrapping_sub(step), if fits { GROUP } else { 0 });
                head.copy_from_slice(&line[..HEAD_BYTES]);
                head_bytes = bytes - 4;
            }
            line[bytes] = b'\n';
            at += bytes + 1;
        }
        part.advance(at)?;
    }
    Ok(())
}
