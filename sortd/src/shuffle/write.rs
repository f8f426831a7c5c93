//! One attempt's shuffle output: in memory while the budget allows, and on disk beyond it.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use dfs_proto::checksum::crc32c;
use dfs_proto::{Context, Result, error};

use super::{Entry, HEADER_BYTES, Header, entry_offset, seal};
use crate::memory::{Budget, Buffer, Slab};
use crate::wire::Extent;

pub(crate) struct Output {
    segments: Vec<Segment>,
    slabs: Vec<Slab>,
    /// How much of the last slab is taken.
    slab_filled: usize,
    budget: Arc<Budget>,
    /// It has no name, so it vanishes with the process.
    spill: Option<File>,
    pub spilled_bytes: u64,
    pub bucket_bytes: Vec<u64>,
    /// Where a segment is put together on its way to the disk.
    spare: Buffer<u8>,
}

struct Segment {
    /// `None` for the spill file.
    slab: Option<usize>,
    offset: u64,
    bytes: u64,
}

pub(super) enum Place<'a> {
    Memory(&'a [u8]),
    Disk(&'a File, Range<u64>),
}

impl Output {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self {
            segments: Vec::new(),
            slabs: Vec::new(),
            slab_filled: 0,
            budget,
            spill: None,
            spilled_bytes: 0,
            bucket_bytes: Vec::new(),
            spare: Buffer::default(),
        }
    }

    pub fn segment_count(&self) -> u32 {
        self.segments.len() as u32
    }

    pub fn write_segment(
        &mut self,
        scratch_dir: &Path,
        header: Header,
        sizes: &[u32],
        fill: impl FnOnce(&mut [u8], &mut [u32]),
    ) -> Result<()> {
        self.bucket_bytes.resize(sizes.len(), 0);
        self.bucket_bytes
            .iter_mut()
            .zip(sizes)
            .for_each(|(total, &size)| *total += u64::from(size));
        let bytes =
            entry_offset(sizes.len()) + sizes.iter().map(|&size| size as usize).sum::<usize>();
        let segment = if let Some(offset) = self.make_room(bytes) {
            let slab = self.slabs.len() - 1;
            assemble(&mut self.slabs[slab].bytes[offset..offset + bytes], header, sizes, fill);
            Segment { slab: Some(slab), offset: offset as u64, bytes: bytes as u64 }
        } else {
            let segment = self.spare.room(bytes, 0);
            assemble(segment, header, sizes, fill);
            let spilling = || format!("spilling to {}", scratch_dir.display());
            let file = match &self.spill {
                Some(file) => file,
                None => self.spill.insert(tempfile::tempfile_in(scratch_dir).context(spilling)?),
            };
            file.write_all_at(segment, self.spilled_bytes).context(spilling)?;
            let offset = self.spilled_bytes;
            self.spilled_bytes += bytes as u64;
            Segment { slab: None, offset, bytes: bytes as u64 }
        };
        self.segments.push(segment);
        Ok(())
    }

    /// Where in the last slab so many bytes can go, if the budget has them.
    fn make_room(&mut self, bytes: usize) -> Option<usize> {
        let offset = match self.slabs.last_mut() {
            Some(slab) if self.slab_filled + bytes <= slab.bytes.len() => {
                slab.try_fill(self.slab_filled + bytes).then_some(self.slab_filled)?
            }
            _ => {
                let mut slab = self.budget.slab(bytes);
                slab.try_fill(bytes).then(|| self.slabs.push(slab))?;
                0
            }
        };
        self.slab_filled = offset + bytes;
        Some(offset)
    }

    /// Lets go of what only writing needs.
    pub fn finish(&mut self) {
        self.spare = Buffer::default();
    }

    pub(super) fn place(&self, extent: &Extent) -> Result<Place<'_>> {
        let segment = (self.segments.get(extent.segment as usize))
            .filter(|segment| extent.start <= extent.end && extent.end <= segment.bytes);
        let place = segment.and_then(|segment| {
            let (start, end) = (segment.offset + extent.start, segment.offset + extent.end);
            match segment.slab {
                Some(slab) => {
                    Some(Place::Memory(&self.slabs[slab].bytes[start as usize..end as usize]))
                }
                None => Some(Place::Disk(self.spill.as_ref()?, start..end)),
            }
        });
        place.ok_or_else(|| error!(Corrupt, "a shuffle index points outside its segment"))
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.slabs.drain(..).for_each(|slab| self.budget.give_back(slab));
    }
}

fn assemble(
    segment: &mut [u8],
    header: Header,
    sizes: &[u32],
    fill: impl FnOnce(&mut [u8], &mut [u32]),
) {
    let (head, slices) = segment.split_at_mut(entry_offset(sizes.len()));
    let starts = || sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size)));
    fill(slices, &mut starts().collect::<Vec<_>>());

    let head_bytes = head.len() as u32;
    let (header_bytes, index) = head.split_at_mut(HEADER_BYTES);
    header_bytes.copy_from_slice(bytemuck::bytes_of(&header));
    let header_crc = crc32c(header_bytes);
    let entries = index.chunks_exact_mut(size_of::<Entry>());
    for (bucket, ((start, size), bytes)) in starts().zip(sizes).zip(entries).enumerate() {
        let seal = seal(header_crc, bucket, &slices[start as usize..(start + size) as usize]);
        let entry = Entry { start: head_bytes + start, end: head_bytes + start + size, seal };
        bytes.copy_from_slice(bytemuck::bytes_of(&entry));
    }
}
