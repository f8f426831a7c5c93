//! Reads a share of the input, and sends each line to its bucket.

use dfs_proto::Result;

use super::integers::IntegerWriter;
use super::ranges::Ranges;
use super::{By, Sort};
use crate::Task;
use crate::records::RecordWriter;

pub(super) fn run(sort: &Sort, task: &Task, ranges: &Ranges) -> Result<()> {
    let router = ranges.router();
    let mut records = RecordWriter::new(task, ranges.buckets());
    let mut integers = (sort.by == By::Number).then(|| IntegerWriter::new(task, ranges));
    let (mut record_count, mut blank_count, mut key) = (0, 0, Vec::new());
    let mut may_change_over = true;
    task.read_input(|chunk| {
        if let Some(integers) = &mut integers {
            // Only one of the writers holds anything at a time, so the segments are in the order of the
            // input. Going back to integers waits for a full segment, or mixed input would make tiny ones.
            if may_change_over && integers.parse(chunk.bytes) {
                records.flush()?;
                record_count += integers.push_parsed()?;
                return Ok(());
            }
            integers.flush()?;
        }
        may_change_over = false;
        for line in chunk.lines() {
            match sort.record(line, &mut key).map_err(|why| chunk.reject(line, why))? {
                Some(record) => {
                    records.push(router.bucket(record.key), record)?;
                    record_count += 1;
                    may_change_over |= records.is_empty();
                }
                None => blank_count += 1,
            }
        }
        Ok(())
    })?;
    records.flush()?;
    integers.map_or(Ok(()), |mut integers| integers.flush())?;
    task.count("records_in", record_count);
    if blank_count > 0 {
        task.count("blank_lines_skipped", blank_count);
    }
    Ok(())
}
