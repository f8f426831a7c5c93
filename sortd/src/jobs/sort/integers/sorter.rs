//! Sorts and prints a bucket that holds nothing but plain lines.

use bytemuck::Pod;
use dfs_proto::Result;

use super::super::Sort;
use super::parse::parse_line;
use super::{Domain, print_keys};
use crate::records::{RECORDS, Record, radix};
use crate::{Part, Slice, Task, cpu};

pub(in super::super) struct IntegerSorter<'a> {
    sort: &'a Sort,
    domain: Domain,
    max_keys: usize,
    keys: Vec<u64>,
    spare: Vec<u64>,
}

impl<'a> IntegerSorter<'a> {
    pub fn new(task: &Task, sort: &'a Sort, domain: Domain) -> Self {
        let max_keys = task.memory_bytes() / 2 / (2 * size_of::<u64>());
        Self { sort, domain, max_keys, keys: Vec::new(), spare: Vec::new() }
    }

    /// Returns false if the bucket has some other number in it, or is too large.
    pub fn load(&mut self, slices: &[Slice]) -> bool {
        self.keys.clear();
        let (keys, domain, max_keys) = (&mut self.keys, self.domain, self.max_keys);
        cpu::widest(
            #[inline(always)]
            || {
                for &Slice { label, bytes } in slices {
                    let [width_bytes, base] = label;
                    if keys.len() + bytes.len() / (width_bytes as usize).max(4) > max_keys {
                        return false;
                    }
                    if label == RECORDS {
                        // One odd line makes records of all its neighbours, though most are plain.
                        let mut parsed =
                            Record::all(bytes).map(|record| parse_line(record.value, domain));
                        if !parsed.all(|key| key.map(|key| keys.push(key)).is_some()) {
                            return false;
                        }
                    } else if width_bytes == 4 {
                        keys.extend(
                            bytes
                                .as_chunks()
                                .0
                                .iter()
                                .map(|&word| base + u64::from(u32::from_le_bytes(word))),
                        );
                    } else {
                        keys.extend(
                            bytes.as_chunks().0.iter().map(|&word| base + u64::from_le_bytes(word)),
                        );
                    }
                }
                true
            },
        )
    }

    /// Prints at most `most` lines. Returns how many it wrote, and how many duplicates it dropped.
    pub fn sort_and_print(&mut self, most: u64, part: &mut Part) -> Result<(u64, u64)> {
        let (sort, domain, count) = (self.sort, self.domain, self.keys.len());
        self.spare.resize(self.spare.len().max(count), 0);
        let (keys, spare) = (&mut self.keys[..], &mut self.spare[..count]);
        let distinct = cpu::widest(
            #[inline(always)]
            || {
                let (low, high) = keys
                    .iter()
                    .fold((u64::MAX, 0), |(low, high), &key| (low.min(key), high.max(key)));
                if high.saturating_sub(low) > u32::MAX.into() {
                    return finish(sort, domain, keys, spare, 0, most, part);
                }
                // Half the width is half the memory to move.
                let (narrow, spare) = bytemuck::cast_slice_mut::<_, u32>(spare).split_at_mut(count);
                narrow.iter_mut().zip(keys).for_each(|(narrow, key)| *narrow = (*key - low) as u32);
                finish(sort, domain, narrow, spare, low, most, part)
            },
        )?;
        Ok((most.min(distinct as u64), (count - distinct) as u64))
    }
}

#[inline(always)]
fn finish<K: Pod + Eq + Into<u64>>(
    sort: &Sort,
    domain: Domain,
    keys: &mut [K],
    spare: &mut [K],
    base: u64,
    most: u64,
    part: &mut Part,
) -> Result<usize> {
    radix::sort(keys, spare, |&key| key.into());
    let mut count = keys.len();
    if sort.unique && count > 0 {
        count = 1;
        for index in 1..keys.len() {
            keys[count] = keys[index];
            count += usize::from(keys[count] != keys[count - 1]);
        }
    }
    if sort.reverse {
        keys[..count].reverse();
    }
    print_keys(
        domain,
        keys[..most.min(count as u64) as usize].iter().map(|&key| base + key.into()),
        part,
    )?;
    Ok(count)
}
