//! Reads a share of the input, and sends each record to its bucket.

use dfs_proto::Result;

use super::head::Head;
use super::integers::{IntegerRanges, IntegerWriter};
use super::keys::{Extractor, Keys, Shape};
use super::rows::{Rows, Visitor};
use super::{Layout, OnError, Sort};
use crate::records::{Ranges, Record, RecordWriter, Router};
use crate::{Origin, Task};

/// Drops a record once the task has seen enough for `--limit` in the buckets before its own.
struct Cutoff {
    counts: Vec<u64>,
    kept: u64,
    limit: u64,
}

impl Cutoff {
    #[inline]
    fn admits(&mut self, bucket: usize) -> bool {
        let Some(count) = self.counts.get_mut(bucket) else { return false };
        *count += 1;
        self.kept += 1;
        while let Some(last) = self.counts.pop_if(|last| self.kept - *last >= self.limit) {
            self.kept -= last;
        }
        true
    }
}

struct Mapper<'a> {
    sort: &'a Sort,
    extractor: Extractor<'a>,
    router: Router<'a>,
    records: RecordWriter<'a>,
    integers: Option<IntegerWriter<'a>>,
    may_change_over: bool,
    cutoff: Option<Cutoff>,
    /// It follows those of the ranges.
    rejected_bucket: usize,
    record_count: u64,
    blank_count: u64,
    title_count: u64,
    rejected_count: u64,
}

impl Mapper<'_> {
    fn flush(&mut self) -> Result<()> {
        self.may_change_over = true;
        self.records.flush()?;
        self.integers.as_mut().map_or(Ok(()), IntegerWriter::flush)
    }

    fn set_aside(&mut self, row: &[u8]) -> Result<()> {
        self.records.push(self.rejected_bucket, Record { key: &[], value: row })
    }
}

impl Visitor for Mapper<'_> {
    /// Only one of the writers holds anything at a time, so the segments are in the order of the input.
    /// Going back to integers waits for a full segment, or mixed input would make tiny ones.
    fn lines(&mut self, lines: &[u8]) -> Result<bool> {
        let Some(integers) = &mut self.integers else { return Ok(false) };
        self.may_change_over = self.may_change_over && integers.parse(lines);
        if !self.may_change_over {
            return integers.flush().map(|()| false);
        }
        self.records.flush()?;
        self.record_count += integers.parsed_count();
        if let Some(cutoff) = &mut self.cutoff {
            integers.retain_parsed(|bucket| cutoff.admits(bucket));
        }
        integers.push_parsed().map(|()| true)
    }

    fn title(&mut self, row: &[u8]) -> Result<()> {
        self.title_count += 1;
        self.set_aside(row)
    }

    #[inline]
    fn row(&mut self, row: &[u8], origin: &Origin, offset: u64) -> Result<()> {
        match self.extractor.record(row) {
            Ok(Some(record)) => {
                self.record_count += 1;
                let bucket = self.router.bucket(record.key);
                if self.cutoff.as_mut().is_none_or(|cutoff| cutoff.admits(bucket)) {
                    self.records.push(bucket, record)?;
                    self.may_change_over |= self.records.is_empty();
                }
            }
            Ok(None) => self.blank_count += 1,
            Err(why) if self.sort.on_error == OnError::Fail => {
                return Err(self.sort.reject(origin, offset, why));
            }
            Err(_) => {
                self.rejected_count += 1;
                self.set_aside(row)?;
            }
        }
        Ok(())
    }
}

pub(super) fn run(
    sort: &Sort,
    keys: &Keys,
    task: &Task,
    layout: &Layout,
    ranges: &Ranges,
    integers: Option<&IntegerRanges>,
) -> Result<()> {
    // Duplicates would count toward the limit.
    let limit = sort.limit.filter(|_| !sort.unique);
    let mut mapper = Mapper {
        sort,
        extractor: Extractor::new(keys, &Head::default()),
        router: ranges.router(),
        records: RecordWriter::new(task, ranges.buckets() + 1),
        integers: integers.map(|integers| IntegerWriter::new(task, ranges, integers)),
        may_change_over: true,
        cutoff: limit.map(|limit| Cutoff { counts: vec![0; ranges.buckets()], kept: 0, limit }),
        rejected_bucket: ranges.buckets(),
        record_count: 0,
        blank_count: 0,
        title_count: 0,
        rejected_count: 0,
    };
    let mut has_seen_key = false;
    for run in task.runs() {
        for split in run {
            let mut lines = task.open(split)?;
            let head = Head::read(keys, &mut lines)?;
            mapper.extractor = Extractor::new(keys, &head);
            Rows::new(keys, &head, layout.starts_inside(split)).read_split(
                task,
                split,
                &mut lines,
                &mut mapper,
            )?;
            has_seen_key |= mapper.extractor.has_seen_key;
        }
        // Whole lines that are equal have no order to keep.
        if keys.shape != Shape::Text {
            mapper.flush()?;
        }
    }
    mapper.flush()?;
    task.count("records_in", mapper.record_count);
    let others = [
        ("blank_lines_skipped", mapper.blank_count),
        ("title_rows", mapper.title_count),
        ("records_rejected", mapper.rejected_count),
    ];
    others
        .into_iter()
        .filter(|&(_, count)| count > 0)
        .for_each(|(name, count)| task.count(name, count));
    task.report(&has_seen_key)
}
