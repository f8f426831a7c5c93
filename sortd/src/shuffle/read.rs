//! Walks a task's buckets in order, fetching as many at a time as its memory allows.

use std::ops::Range;

use dfs_proto::checksum::crc32c;
use dfs_proto::{Result, error};

use super::fetch::{Fetcher, Segment, segments_of};
use super::{Entry, HEADER_BYTES, Header, Label, entry_offset, seal};
use crate::Task;

/// A batch stays in the processor's cache, unless that would make the reads from each segment tiny.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_BYTES_PER_SEGMENT: usize = 16 << 10;

/// What one segment holds for one bucket. Its checksum has been checked.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub label: Label,
    pub bytes: &'a [u8],
}

/// A bucket, or some of its slices if it is too large for the task's memory.
pub struct Piece<'a> {
    pub bucket: u32,
    pub slices: &'a [Slice<'a>],
    pub is_first: bool,
    pub is_last: bool,
}

/// The entries of all segments, for some buckets.
struct Index {
    buckets: Range<usize>,

    entries: Vec<Entry>,
}

impl Index {
    fn load(
        task: &Task,
        fetcher: &mut Fetcher,
        origins: &[Segment],
        buckets: Range<usize>,
    ) -> Result<Self> {
        let range = entry_offset(buckets.start)..entry_offset(buckets.end);
        let wanted: Vec<_> = origins.iter().map(|it| (it, range.clone())).collect();
        let mut index = Self { buckets, entries: Vec::new() };
        for (view, origin) in fetcher.fetch(&wanted)?.into_iter().zip(origins) {
            let entries: Vec<Entry> = bytemuck::pod_collect_to_vec(view);
            let is_tiled = entries.iter().all(|it| it.start <= it.end)
                && entries.windows(2).all(|pair| pair[0].end == pair[1].start);
            if !is_tiled {
                return task
                    .blame(origin.worker, Err(error!(Corrupt, "a shuffle index is damaged")));
            }
            index.entries.extend(entries);
        }
        Ok(index)
    }

    fn entry(&self, segment: usize, bucket: usize) -> Entry {
        self.entries[segment * self.buckets.len() + bucket - self.buckets.start]
    }

    fn extent(&self, segment: usize, buckets: &Range<usize>) -> Range<usize> {
        self.entry(segment, buckets.start).start as usize
            ..self.entry(segment, buckets.end - 1).end as usize
    }

    /// Cuts the work into ranges of buckets and of segments: whole buckets where they fit.
    fn batches(&self, max_bytes: usize) -> Vec<(Range<usize>, Range<usize>)> {
        let segments = 0..self.entries.len() / self.buckets.len();
        let slice_bytes = |segment, bucket| self.extent(segment, &(bucket..bucket + 1)).len();
        let bucket_bytes =
            |bucket| segments.clone().map(|segment| slice_bytes(segment, bucket)).sum();
        let usual_bytes = BATCH_BYTES.max(segments.len() * BATCH_BYTES_PER_SEGMENT).min(max_bytes);
        let mut batches = Vec::new();
        for buckets in group(self.buckets.clone(), usual_bytes, bucket_bytes) {
            if buckets.len() > 1 {
                batches.push((buckets, segments.clone()));
            } else {
                let pieces = group(segments.clone(), max_bytes, |segment| {
                    slice_bytes(segment, buckets.start)
                });
                batches.extend(pieces.into_iter().map(|segments| (buckets.clone(), segments)));
            }
        }
        batches
    }
}

/// Runs of at most `max_bytes`, or else of one item.
fn group(
    items: Range<usize>,
    max_bytes: usize,
    bytes_of: impl Fn(usize) -> usize,
) -> Vec<Range<usize>> {
    let (mut runs, mut start, mut run_bytes) = (Vec::new(), items.start, 0);
    for item in items.clone() {
        let bytes = bytes_of(item);
        if item > start && run_bytes + bytes > max_bytes {
            runs.push(start..item);
            (start, run_bytes) = (item, 0);
        }
        run_bytes += bytes;
    }
    runs.push(start..items.end);
    runs
}

fn in_order(origins: Vec<Segment>, fetcher: &mut Fetcher) -> Result<(Vec<Segment>, Vec<Header>)> {
    let wanted: Vec<_> = origins.iter().map(|origin| (origin, 0..HEADER_BYTES)).collect();
    let headers: Vec<Header> =
        fetcher.fetch(&wanted)?.into_iter().map(bytemuck::pod_read_unaligned).collect();
    let mut segments: Vec<_> = origins.into_iter().zip(headers).collect();
    segments.sort_by_key(|(origin, header)| (origin.stage, header.position));
    Ok(segments.into_iter().unzip())
}

pub(crate) fn read_buckets(task: &Task, mut visit: impl FnMut(Piece) -> Result<()>) -> Result<()> {
    let all = task.launch.buckets.start as usize..task.launch.buckets.end as usize;
    let mut fetcher = Fetcher::new(task);
    let (origins, headers) = in_order(segments_of(task), &mut fetcher)?;
    let header_crcs: Vec<_> =
        headers.iter().map(|header| crc32c(bytemuck::bytes_of(header))).collect();
    let buckets_at_once =
        (task.memory_bytes() / 8 / size_of::<Entry>() / origins.len().max(1)).max(1);
    for start in all.clone().step_by(buckets_at_once) {
        let index =
            Index::load(task, &mut fetcher, &origins, start..all.end.min(start + buckets_at_once))?;
        for (buckets, segments) in index.batches(task.memory_bytes() / 4) {
            task.check_cancelled()?;
            let wanted: Vec<_> =
                segments.clone().map(|it| (&origins[it], index.extent(it, &buckets))).collect();
            let mut views = fetcher.fetch(&wanted)?;
            let mut slices = Vec::with_capacity(views.len());
            for bucket in buckets.clone() {
                slices.clear();
                for (segment, view) in segments.clone().zip(&mut views) {
                    let (entry, label) = (index.entry(segment, bucket), headers[segment].label);
                    let bytes;
                    (bytes, *view) = view.split_at((entry.end - entry.start) as usize);
                    if seal(header_crcs[segment], bucket, bytes) != entry.seal {
                        let damaged = error!(Corrupt, "shuffle data does not match its checksum");
                        return task.blame(origins[segment].worker, Err(damaged));
                    }
                    if !bytes.is_empty() {
                        slices.push(Slice { label, bytes });
                    }
                }
                let (is_first, is_last) = (segments.start == 0, segments.end == origins.len());
                visit(Piece { bucket: bucket as u32, slices: &slices, is_first, is_last })?;
            }
            task.set_progress((buckets.end - all.start) as u64, all.len() as u64);
        }
    }
    Ok(())
}
