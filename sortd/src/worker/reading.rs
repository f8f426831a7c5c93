//! How a task reads its share of the input, counting its bytes and showing its progress.

use dfs_proto::Result;

use super::Task;
use crate::input::{Chunk, Lines};
use crate::storage::Source;
use crate::wire::Split;

impl Task {
    /// The task's share of the input.
    pub fn splits(&self) -> &[Split] {
        &self.launch.splits
    }

    /// The same, as runs of splits that follow each other in the input. For equal keys to keep the
    /// order of the input, flush what was gathered for the shuffle at the end of each run.
    pub fn runs(&self) -> impl Iterator<Item = &[Split]> {
        crate::input::runs(self.splits())
    }

    /// Opens a split's file, to read the split or parts of the file that the job picks.
    pub fn open(&self, split: &Split) -> Result<Lines> {
        Lines::open(self.storage.open(&split.file)?)
    }

    /// Reads all of the task's input, in order.
    pub fn read_input(&self, mut visit: impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        self.splits()
            .iter()
            .try_for_each(|split| self.read_split(split, &mut self.open(split)?, &mut visit))
    }

    /// Reads the lines of one split, and counts its bytes as input.
    pub fn read_split(
        &self,
        split: &Split,
        lines: &mut Lines,
        mut visit: impl FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        let source = lines.origin().0.clone();
        let end = match split.start {
            _ if lines.is_splittable() => split.end,
            0 => split.file.length,
            start => start,
        };
        self.begin_split(split, &source, end);
        lines.select(split.start, split.end)?;
        while let Some(chunk) = lines.next_chunk()? {
            visit(chunk)?;
            self.show_reading(&source);
        }
        self.end_split(&source);
        Ok(())
    }

    /// Reads the records that start in a split, many at a time, with the offset of the first.
    pub fn read_fixed(
        &self,
        split: &Split,
        record_bytes: u64,
        mut visit: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let source = self.storage.open(&split.file)?;
        let [start, end] =
            [split.start, split.end].map(|offset| offset.next_multiple_of(record_bytes));
        self.begin_split(split, &source, end);
        source.count_reads(start, end);
        let mut buffer =
            vec![0; (256u64 << 10).next_multiple_of(record_bytes).min(end - start) as usize];
        for offset in (start..end).step_by(buffer.len().max(1)) {
            let bytes = buffer.len().min((end - offset) as usize);
            source.read_exact_at(offset, &mut buffer[..bytes])?;
            visit(offset, &buffer[..bytes])?;
            self.show_reading(&source);
        }
        self.end_split(&source);
        Ok(())
    }

    fn begin_split(&self, split: &Split, source: &Source, end: u64) {
        let run = self.run.get().filter(|&[_, end]| end == split.position);
        self.run.set(Some([run.map_or(split.position, |[start, _]| start), split.positions().end]));
        source.count_reads(split.start, end);
    }

    fn show_reading(&self, source: &Source) {
        let total_bytes = self.splits().iter().map(|split| split.end - split.start).sum();
        self.set_progress(self.done_bytes.get() + source.counts().total, total_bytes);
    }

    fn end_split(&self, source: &Source) {
        self.done_bytes.update(|bytes| bytes + source.counts().total);
        self.count("input_bytes", source.counts().total);
        self.count("local_input_bytes", source.counts().near);
    }
}
