//! A stable sort on 64-bit keys, for as many items as the processor's cache holds.

use crate::cpu;

const COMPARE_BELOW: usize = 96;
const MAX_DIGIT_BITS: u32 = 12;
const MAX_DIGITS: usize = 1 << MAX_DIGIT_BITS;

/// `spare` is as long as `items`, and its content is lost.
///
/// Two counting passes sort by the highest bits in which the keys differ. Those bits are enough to tell
/// most keys apart, and each run that they leave is sorted the same way.
pub(crate) fn sort<T: Copy>(items: &mut [T], spare: &mut [T], key: impl Fn(&T) -> u64 + Copy) {
    if items.len() < COMPARE_BELOW {
        return items.sort_by_key(key);
    }
    if items.is_sorted_by_key(key) {
        return;
    }
    let (low, shift) = cpu::widest(
        #[inline(always)]
        || sort_by_high_bits(items, spare, key),
    );
    if shift == 0 {
        return;
    }
    let high_bits = |item: &T| (key(item) - low) >> shift;
    let mut start = 0;
    while let Some(skipped) =
        items[start..].windows(2).position(|pair| high_bits(&pair[0]) == high_bits(&pair[1]))
    {
        start += skipped;
        let bits = high_bits(&items[start]);
        let run = items[start..].iter().take_while(|item| high_bits(item) == bits).count();
        sort(&mut items[start..start + run], &mut spare[..run], key);
        start += run;
    }
}

/// Returns the lowest key, and how many low bits of each key's distance from it are still unsorted.
#[inline(always)]
fn sort_by_high_bits<T: Copy>(
    items: &mut [T],
    spare: &mut [T],
    key: impl Fn(&T) -> u64,
) -> (u64, u32) {
    let (low, high) = items
        .iter()
        .map(&key)
        .fold((u64::MAX, 0), |(low, high), key| (low.min(key), high.max(key)));
    let bits = u64::BITS - (high - low).leading_zeros();
    let digit_bits = bits.div_ceil(2).min(items.len().ilog2() / 2 + 4).min(MAX_DIGIT_BITS);
    let shift = bits.saturating_sub(2 * digit_bits);
    let mask = ((1 << digit_bits) - 1) & (MAX_DIGITS - 1);
    let digit =
        |item: &T, pass: u32| ((key(item) - low) >> (shift + pass * digit_bits)) as usize & mask;

    let (mut first, mut second) = ([0u32; MAX_DIGITS], [0u32; MAX_DIGITS]);
    for item in items.iter() {
        first[digit(item, 0)] += 1;
        second[digit(item, 1)] += 1;
    }
    for counts in [&mut first[..=mask], &mut second[..=mask]] {
        counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    }
    let scatter = |from: &[T], to: &mut [T], cursors: &mut [u32; MAX_DIGITS], pass| {
        for item in from {
            let cursor = &mut cursors[digit(item, pass)];
            to[*cursor as usize] = *item;
            *cursor += 1;
        }
    };
    scatter(items, spare, &mut first, 0);
    scatter(spare, items, &mut second, 1);
    (low, shift)
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(3);
        for round in 0..300 {
            let (base, bits) = (random.u64(..), random.u32(..64));
            let mut key = || match round % 3 {
                0 => base ^ random.u64(..) >> bits,
                1 => random.u64(..) >> random.u32(..64),
                _ => [0, base, u64::MAX][random.usize(..3)] ^ random.u64(..300),
            };
            let mut items: Vec<_> = (0..round * 17).map(|index| (key(), index)).collect();
            let (mut spare, mut expected) = (items.clone(), items.clone());
            expected.sort_by_key(|item| item.0);
            super::sort(&mut items, &mut spare, |item| item.0);
            assert!(items == expected, "round {round}");
        }
    }
}
