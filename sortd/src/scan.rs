//! Finds every place of a byte that is common, such as a separator, sixty-four bytes at a time.
#![allow(unsafe_code)]

/// `room` is kept between calls, and holds the result.
#[inline]
pub(crate) fn places<'a>(bytes: &[u8], wanted: u8, room: &'a mut Vec<u32>) -> &'a [u32] {
    #[cfg(target_arch = "x86_64")]
    if crate::cpu::Avx2::detect().is_some() {
        // SAFETY: the processor has just been found to have these features.
        return unsafe { avx2::places(bytes, wanted, room) };
    }
    room.clear();
    room.extend(memchr::memchr_iter(wanted, bytes).map(|at| at as u32));
    room
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    const VECTOR_BYTES: usize = 32;
    const BLOCK_BYTES: usize = 2 * VECTOR_BYTES;

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub fn places<'a>(bytes: &[u8], wanted: u8, room: &'a mut Vec<u32>) -> &'a [u32] {
        let matches = |bytes: &[u8]| {
            let vector = bytemuck::pod_read_unaligned(&bytes[..VECTOR_BYTES]);
            u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(
                vector,
                _mm256_set1_epi8(wanted as i8),
            )) as u32)
        };
        let block_matches =
            |block: &[u8]| matches(block) | matches(&block[VECTOR_BYTES..]) << VECTOR_BYTES;
        let mut count = 0;
        for start in (0..bytes.len()).step_by(BLOCK_BYTES) {
            // The last bytes are loaded with some of those before them, whose bits are shifted out.
            let mut bits = match bytes.len() - start {
                BLOCK_BYTES.. => block_matches(&bytes[start..]),
                left if start > 0 => {
                    block_matches(&bytes[bytes.len() - BLOCK_BYTES..]) >> (BLOCK_BYTES - left)
                }
                left @ VECTOR_BYTES.. => {
                    matches(bytes) | matches(&bytes[left - VECTOR_BYTES..]) << (left - VECTOR_BYTES)
                }
                _ => {
                    bytes.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte == wanted))
                }
            };
            if room.len() < count + BLOCK_BYTES {
                room.resize(2 * (count + BLOCK_BYTES), 0);
            }
            let found = bits.count_ones() as usize;
            // Eight are written whether or not there are eight, so the loop's length is easy to predict.
            for eight in room[count..count + BLOCK_BYTES].as_chunks_mut::<8>().0 {
                for place in eight {
                    *place = start as u32 + bits.trailing_zeros();
                    bits &= bits.wrapping_sub(1);
                }
                if bits == 0 {
                    break;
                }
            }
            count += found;
        }
        &room[..count]
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_a_plain_search() {
        let (mut random, mut room) = (fastrand::Rng::with_seed(11), Vec::new());
        for round in 0..3000 {
            let bytes: Vec<_> =
                (0..round % 200).map(|_| random.u8(..=(round % 11) as u8)).collect();
            let expected: Vec<_> = (0..round % 200).filter(|&at| bytes[at as usize] == 0).collect();
            assert_eq!(super::places(&bytes, 0, &mut room), expected);
        }
    }
}
