//! Gathers records in the order given, and writes them to the shuffle grouped by bucket.

use dfs_proto::Result;

use super::{RECORDS, Record};
use crate::Task;
use crate::memory::Buffer;

/// A record's bucket and its length.
type Mark = [u32; 2];

pub struct RecordWriter<'a> {
    task: &'a Task,
    staged: Buffer<u8>,
    staged_bytes: usize,
    marks: Buffer<Mark>,
    count: usize,
    sizes: Vec<u32>,
    segment_bytes: usize,
}

impl<'a> RecordWriter<'a> {
    pub fn new(task: &'a Task, buckets: usize) -> Self {
        let (staged, marks, sizes) = (Buffer::default(), Buffer::default(), vec![0; buckets]);
        Self {
            task,
            staged,
            staged_bytes: 0,
            marks,
            count: 0,
            sizes,
            segment_bytes: task.segment_bytes(buckets),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub fn push(&mut self, bucket: usize, record: Record) -> Result<()> {
        let (start, bytes) = (self.staged_bytes, record.encoded_len());
        record.encode(&mut self.staged.room(start + bytes, start)[start..]);
        self.marks.room(self.count + 1, self.count)[self.count] = [bucket as u32, bytes as u32];
        self.sizes[bucket] += bytes as u32;
        self.staged_bytes += bytes;
        self.count += 1;
        if self.staged_bytes + self.count * size_of::<Mark>() >= self.segment_bytes {
            self.flush()
        } else {
            Ok(())
        }
    }

    /// Call it after the last record.
    pub fn flush(&mut self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        self.task.write_segment(RECORDS, &self.sizes, |slices, cursors| {
            let mut staged = &self.staged[..];
            for &[bucket, bytes] in &self.marks[..self.count] {
                let (cursor, record) = (&mut cursors[bucket as usize], &staged[..bytes as usize]);
                slices[*cursor as usize..][..record.len()].copy_from_slice(record);
                *cursor += bytes;
                staged = &staged[record.len()..];
            }
        })?;
        self.sizes.fill(0);
        (self.staged_bytes, self.count) = (0, 0);
        Ok(())
    }
}
