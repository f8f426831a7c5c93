//! Sorts a range of buckets, one at a time, and prints them as one part of the output.

use dfs_proto::Result;
use serde::{Deserialize, Serialize};

use super::Sort;
use super::integers::{Domain, IntegerSorter, print_keys, slice_keys};
use super::keys::{Keys, Shape};
use super::number;
use crate::records::{RECORDS, Record, Sorter};
use crate::{Part, Piece, Task};

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub(super) domain: Domain,
    pub(super) one_key_buckets: Vec<u32>,
    pub(super) header: Option<Vec<u8>>,
}

/// Takes records in their final order.
struct Output<'a> {
    sort: &'a Sort,
    keys: &'a Keys,
    part: Part<'a>,
    last_key: Option<Vec<u8>>,
    written: u64,
    dropped: u64,
}

impl Output<'_> {
    /// How many more records `--limit` allows.
    #[inline]
    fn room(&self) -> u64 {
        self.sort.limit.unwrap_or(u64::MAX) - self.written
    }

    #[inline]
    fn emit(&mut self, record: Record) -> Result<()> {
        if self.room() == 0 {
            return Ok(());
        }
        if self.sort.unique {
            if self.last_key.as_deref() == Some(record.key) {
                self.dropped += 1;
                return Ok(());
            }
            record.key.clone_into(self.last_key.get_or_insert_default());
        }
        self.written += 1;
        self.part.write_line(self.keys.line(record))
    }
}

pub(super) fn run(sort: &Sort, keys: &Keys, task: &Task, plan: &Plan) -> Result<()> {
    let Plan { domain, ref one_key_buckets, ref header } = *plan;
    let mut output =
        Output { sort, keys, part: task.create_part()?, last_key: None, written: 0, dropped: 0 };
    if let Some(header) = header.as_ref().filter(|_| task.index() == 0 || !task.is_output_joined())
    {
        output.part.write_line(header)?;
    }
    let mut sorter = Sorter::new(task, keys.is_reversed);
    let mut integers = IntegerSorter::new(task, sort, domain);
    task.read_buckets(|piece| {
        if output.room() == 0 {
            Ok(())
        } else if one_key_buckets.binary_search(&piece.bucket).is_ok() {
            copy_equal_records(&piece, domain, &mut output)
        } else if keys.shape == Shape::Number
            && piece.is_first
            && piece.is_last
            && integers.load(piece.slices)
        {
            let (written, dropped) = integers.sort_and_print(output.room(), &mut output.part)?;
            output.written += written;
            output.dropped += dropped;
            Ok(())
        } else if piece.slices.iter().all(|slice| slice.label == RECORDS) {
            sorter.sort(piece.records(), piece.is_last, |record| output.emit(record))
        } else {
            sort_mixed(task, &piece, domain, &mut sorter, &mut output)
        }
    })?;
    task.count("records_out", output.written);
    if sort.unique {
        task.count("duplicates_dropped", output.dropped);
    }
    output.part.close()
}

pub(super) fn write_rejected(task: &Task) -> Result<()> {
    let mut file = task.create_file("_rejected".into())?;
    task.read_buckets(|piece| {
        piece.records().try_for_each(|record| file.write_line(record.value))
    })?;
    file.close()
}

/// Records with equal keys are in their final order already.
fn copy_equal_records(piece: &Piece, domain: Domain, output: &mut Output) -> Result<()> {
    let mut spelled = Spelling::default();
    for slice in piece.slices {
        if slice.label == RECORDS {
            Record::all(slice.bytes).try_for_each(|record| output.emit(record))?;
            continue;
        }
        let mut keys = slice_keys(slice);
        let Some(key) = keys.next() else { continue };
        output.emit(spelled.record(domain, key))?;
        if output.sort.unique {
            output.dropped += keys.len() as u64;
        } else {
            let count = output.room().min(keys.len() as u64);
            output.written += count;
            print_keys(domain, std::iter::repeat_n(key, count as usize), &mut output.part)?;
        }
    }
    Ok(())
}

/// Plain integers that share a bucket with other numbers become records like those.
fn sort_mixed(
    task: &Task,
    piece: &Piece,
    domain: Domain,
    sorter: &mut Sorter,
    output: &mut Output,
) -> Result<()> {
    let (mut records, mut spelled) = (Vec::new(), Spelling::default());
    let mut add = |record: Record| {
        record.append_to(&mut records);
        if records.len() > task.memory_bytes() / 4 {
            sorter.sort(Record::all(&records), false, |_| Ok(()))?;
            records.clear();
        }
        Ok(())
    };
    for slice in piece.slices {
        let outcome: Result<()> = match slice.label {
            RECORDS => Record::all(slice.bytes).try_for_each(&mut add),
            _ => slice_keys(slice).try_for_each(|key| add(spelled.record(domain, key))),
        };
        outcome?;
    }
    sorter.sort(Record::all(&records), piece.is_last, |record| output.emit(record))
}

/// Room for the record of one plain integer.
#[derive(Default)]
struct Spelling {
    key: Vec<u8>,
    line: Vec<u8>,
}

impl Spelling {
    fn record(&mut self, domain: Domain, key: u64) -> Record<'_> {
        domain.spell(key, &mut self.line);
        self.key.clear();
        number::append_key(&self.line, &mut self.key);
        Record { key: &self.key, value: &self.line }
    }
}
