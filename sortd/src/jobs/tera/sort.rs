//! Sorts rows by their keys, through ranges chosen from samples.

use dfs_proto::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{KEY_BYTES, ROW_BYTES, check_lengths};
use crate::records::{Ranges, Record, RecordWriter, Samples, Sorter, cut_evenly};
use crate::{Job, Planner, Task};

#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
pub struct TeraSort {}

#[derive(Serialize, Deserialize)]
pub enum SortStep {
    Sample { stride_bytes: u64 },
    Map(Ranges),
    Reduce,
}

impl Job for TeraSort {
    const NAME: &'static str = "terasort";
    const ABOUT: &'static str = "Sort rows of 100 bytes by their first ten";
    type Step = SortStep;

    fn plan(&self, planner: &mut Planner) -> Result<()> {
        check_lengths(planner)?;
        let input_bytes = planner.input_bytes();
        let parts = planner.parts_for(input_bytes);
        let buckets = Ranges::buckets_for(planner, parts);
        let stride_bytes = Samples::stride_bytes(input_bytes, buckets);
        let samples = planner.map("sample", &SortStep::Sample { stride_bytes })?.reports()?;
        let mapped =
            planner.map("map", &SortStep::Map(Ranges::from_samples(&samples, buckets, false)))?;
        planner.reduce(
            "reduce",
            &SortStep::Reduce,
            &[&mapped],
            &cut_evenly(&mapped.bucket_bytes, parts),
        )?;
        let (rows, written) = (input_bytes / ROW_BYTES as u64, planner.counter("records_out"));
        if written != rows {
            bail!(
                Internal,
                "the input has {rows} rows, but {written} were written; nothing is published"
            );
        }
        Ok(())
    }

    fn run(&self, step: SortStep, task: &Task) -> Result<()> {
        match step {
            SortStep::Sample { stride_bytes } => {
                let mut keys = Vec::new();
                let mut window = [[0; ROW_BYTES]; Samples::PER_WINDOW];
                for split in task.splits() {
                    let source = task.storage.open(&split.file)?;
                    for start in
                        split.windows(stride_bytes, 1).map(|start| start - start % ROW_BYTES as u64)
                    {
                        let rows = &mut window[..Samples::PER_WINDOW
                            .min((split.file.length - start) as usize / ROW_BYTES)];
                        source.read_exact_at(start, rows.as_flattened_mut())?;
                        keys.extend(rows.iter().map(|row| row[..KEY_BYTES].to_vec()));
                    }
                }
                task.report(&Samples::new(keys))
            }
            SortStep::Map(ranges) => {
                let (router, mut writer) =
                    (ranges.router(), RecordWriter::new(task, ranges.buckets()));
                for run in task.runs() {
                    for split in run {
                        task.read_fixed(split, ROW_BYTES as u64, |_, rows| {
                            task.count("records_in", (rows.len() / ROW_BYTES) as u64);
                            let mut records =
                                rows.chunks_exact(ROW_BYTES).map(|row| row.split_at(KEY_BYTES));
                            records.try_for_each(|(key, value)| {
                                writer.push(router.bucket(key), Record { key, value })
                            })
                        })?;
                    }
                    writer.flush()?;
                }
                Ok(())
            }
            SortStep::Reduce => {
                let (mut part, mut sorter, mut written) =
                    (task.create_part()?, Sorter::new(task, false), 0);
                task.read_buckets(|piece| {
                    sorter.sort(piece.records(), piece.is_last, |Record { key, value }| {
                        let row = &mut part.room()[..ROW_BYTES];
                        row[..KEY_BYTES].copy_from_slice(key);
                        row[KEY_BYTES..].copy_from_slice(value);
                        written += 1;
                        part.advance(ROW_BYTES)
                    })
                })?;
                task.count("records_out", written);
                part.close()
            }
        }
    }
}
