//! The parser of plain lines in vector instructions, with no branch that depends on a line's length or sign.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::hint::select_unpredictable;

use super::parse::parse_plainly;
use super::{Domain, POWERS_OF_TEN};
use crate::cpu::Avx2;

const VECTOR_BYTES: usize = 32;
const MAX_DIGITS: usize = 20;

/// The 32 bytes from offset `n` on keep the last `n` bytes of a vector.
static KEEP_LAST: [u8; 2 * VECTOR_BYTES] = {
    let mut masks = [0; 2 * VECTOR_BYTES];
    let mut index = VECTOR_BYTES;
    while index < masks.len() {
        masks[index] = 0xFF;
        index += 1;
    }
    masks
};

/// `ends` has the place of each LF.
pub(super) fn parse(
    _: Avx2,
    lines: &[u8],
    ends: &[u32],
    domain: Domain,
    keys: &mut Vec<u64>,
) -> bool {
    // A line is loaded with the bytes before it, so the first few go the plain way.
    let early = ends.partition_point(|&end| end as usize <= VECTOR_BYTES + 1);
    let start = ends[..early].last().map_or(0, |&end| end as usize + 1);
    let mut early_keys = Vec::with_capacity(early);
    if !parse_plainly(&lines[..start], domain, &mut early_keys) {
        return false;
    }
    keys.resize(ends.len(), 0);
    keys[..early].copy_from_slice(&early_keys);
    let parse_lines =
        if domain.places.most > 0 { parse_lines::<true> } else { parse_lines::<false> };
    // SAFETY: an `Avx2` exists only if the processor has these features.
    unsafe { parse_lines(lines, start, &ends[early..], domain, &mut keys[early..]) }
}

#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
fn parse_lines<const HAS_PLACES: bool>(
    lines: &[u8],
    mut start: usize,
    ends: &[u32],
    domain: Domain,
    keys: &mut [u64],
) -> bool {
    let (least, most) = (usize::from(domain.places.least), usize::from(domain.places.most));
    let keep_last = |count: usize| load(&KEEP_LAST[count % VECTOR_BYTES..]);
    let mut is_plain = true;
    let mut greatest_digits = _mm256_setzero_si256();
    for (slot, &end) in keys.iter_mut().zip(ends) {
        let end = end as usize;
        let negative = lines[start] == b'-';
        let first_digit = std::mem::replace(&mut start, end + 1) + usize::from(negative);
        let end = end - usize::from(lines[end - 1] == b'\r');
        let mut count = end.wrapping_sub(first_digit);
        let mut text = load(&lines[end - VECTOR_BYTES..]);
        let mut places = 0;
        if HAS_PLACES {
            let points =
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(text, _mm256_set1_epi8(b'.' as i8)));
            let after_point = points.leading_zeros() as usize;
            let has_point = after_point < count;
            places = select_unpredictable(has_point, after_point, 0);
            // The digits before the point move up by one, over it.
            let earlier = load(&lines[end - usize::from(has_point) - VECTOR_BYTES..]);
            text = _mm256_blendv_epi8(earlier, text, keep_last(places));
            count = count.wrapping_sub(has_point.into());
            let has_right_end = (places == least) | ((places > least) & (lines[end - 1] != b'0'));
            is_plain &= has_right_end & (has_point == (places > 0)) & (places <= most);
        }
        let digits =
            _mm256_and_si256(_mm256_sub_epi8(text, _mm256_set1_epi8(b'0' as i8)), keep_last(count));
        greatest_digits = _mm256_max_epu8(greatest_digits, digits);
        let (mut size, mut overflows) = value(digits);
        if HAS_PLACES {
            let (scaled, is_too_high) =
                size.overflowing_mul(POWERS_OF_TEN[most.saturating_sub(places)]);
            (size, overflows) = (scaled, overflows | is_too_high);
        }
        let (key, exists) = domain.key(negative, size);
        let whole = count.wrapping_sub(places);
        let has_leading_zero = (lines[first_digit] == b'0') & (whole > 1);
        is_plain &= exists & !overflows & !has_leading_zero & (whole > 0) & (count <= MAX_DIGITS);
        *slot = key;
    }
    is_plain
        && bytemuck::cast::<_, [u8; VECTOR_BYTES]>(greatest_digits).iter().all(|&digit| digit <= 9)
}

#[inline(always)]
fn load(bytes: &[u8]) -> __m256i {
    bytemuck::pod_read_unaligned(&bytes[..VECTOR_BYTES])
}

/// Joins neighbouring digits into groups of two, four and eight, and adds up the last three groups.
#[inline]
#[target_feature(enable = "avx2")]
fn value(digits: __m256i) -> (u64, bool) {
    let twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    let fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100));
    let eights =
        _mm256_madd_epi16(_mm256_packus_epi32(fours, fours), _mm256_set1_epi32(1 << 16 | 10_000));
    let (high, rest) =
        (_mm256_extract_epi32::<1>(eights) as u64, _mm256_extract_epi64::<2>(eights) as u64);
    let (high, too_high) = high.overflowing_mul(10u64.pow(16));
    let (size, carried) = high.overflowing_add((rest & 0xFFFF_FFFF) * 10u64.pow(8) + (rest >> 32));
    (size, too_high | carried)
}
