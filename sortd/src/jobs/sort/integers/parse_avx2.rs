//! The integer parser in vector instructions, with no branch that depends on a line's length or sign.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::Domain;
use super::parse::parse_plainly;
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

pub(super) fn parse(
    _: Avx2,
    lines: &[u8],
    domain: Domain,
    line_ends: &mut Vec<u32>,
    keys: &mut Vec<u64>,
) -> bool {
    // SAFETY: an `Avx2` exists only if the processor has these features.
    unsafe { parse_lines(lines, domain, line_ends, keys) }
}

#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
fn parse_lines(
    lines: &[u8],
    domain: Domain,
    line_ends: &mut Vec<u32>,
    keys: &mut Vec<u64>,
) -> bool {
    let ends = find_line_ends(lines, line_ends);
    // A line is loaded with the bytes before it, so the first few go the plain way.
    let early = ends.partition_point(|&end| end as usize <= VECTOR_BYTES);
    let mut start = ends[..early].last().map_or(0, |&end| end as usize + 1);
    if !parse_plainly(&lines[..start], domain, keys) {
        return false;
    }
    let mut is_plain = true;
    let mut greatest_digits = _mm256_setzero_si256();
    keys.resize(ends.len(), 0);
    for (slot, &end) in keys[early..].iter_mut().zip(&ends[early..]) {
        let end = end as usize;
        let negative = lines[start] == b'-';
        let first_digit = std::mem::replace(&mut start, end + 1) + usize::from(negative);
        let end = end - usize::from(lines[end - 1] == b'\r');
        let count = end.wrapping_sub(first_digit);

        let text =
            _mm256_sub_epi8(load(&lines[end - VECTOR_BYTES..]), _mm256_set1_epi8(b'0' as i8));
        let digits = _mm256_and_si256(text, load(&KEEP_LAST[count % VECTOR_BYTES..]));
        greatest_digits = _mm256_max_epu8(greatest_digits, digits);
        let (size, overflows) = value(digits);
        let (key, exists) = domain.key(negative, size);
        let has_leading_zero = (lines[first_digit] == b'0') & (count > 1);
        is_plain &= exists & !overflows & !has_leading_zero & (count.wrapping_sub(1) < MAX_DIGITS);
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

#[inline]
#[target_feature(enable = "avx2,bmi1,popcnt")]
fn find_line_ends<'a>(lines: &[u8], ends: &'a mut Vec<u32>) -> &'a [u32] {
    const BLOCK_BYTES: usize = 2 * VECTOR_BYTES;
    let newlines = |bytes| {
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(load(bytes), _mm256_set1_epi8(b'\n' as i8))) as u32
    };
    let (blocks, rest) = lines.as_chunks::<BLOCK_BYTES>();
    let mut last = [0; BLOCK_BYTES];
    last[..rest.len()].copy_from_slice(rest);
    let mut count = 0;
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        if ends.len() < count + BLOCK_BYTES {
            ends.resize(2 * (count + BLOCK_BYTES), 0);
        }
        let mut bits = u64::from(newlines(block))
            | u64::from(newlines(&block[VECTOR_BYTES..])) << VECTOR_BYTES;
        let found = bits.count_ones() as usize;
        // Eight are written whether or not there are eight, so the loop's length is easy to predict.
        for eight in ends[count..count + BLOCK_BYTES].as_chunks_mut::<8>().0 {
            for end in eight {
                *end = (index * BLOCK_BYTES) as u32 + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
        }
        count += found;
    }
    &ends[..count]
}
