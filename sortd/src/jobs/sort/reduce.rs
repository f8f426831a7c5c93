//! Sorts a range of buckets, one at a time, and prints them as one part of the output.

use dfs_proto::Result;

use super::Sort;
use super::integers::{Domain, IntegerSorter, Printer, slice_keys};
use super::{By, number};
use crate::records::{RECORDS, Record, Sorter};
use crate::{Part, Piece, Task};

/// Takes records in their final order.
struct Output<'a> {
    sort: &'a Sort,
    part: Part<'a>,
    last_key: Option<Vec<u8>>,
    written: u64,
    dropped: u64,
}

impl Output<'_> {
    #[inline]
    fn emit(&mut self, record: Record) -> Result<()> {
        if self.sort.unique {
            if self.last_key.as_deref() == Some(record.key) {
                self.dropped += 1;
                return Ok(());
            }
            record.key.clone_into(self.last_key.get_or_insert_default());
        }
        self.written += 1;
        self.part.write_line(self.sort.line(record))
    }
}

pub(super) fn run(sort: &Sort, task: &Task, domain: Domain, one_key_buckets: &[u32]) -> Result<()> {
    let mut output =
        Output { sort, part: task.create_part()?, last_key: None, written: 0, dropped: 0 };
    let mut sorter = Sorter::new(task, sort.reverse);
    let mut integers = IntegerSorter::new(task, sort, domain);
    task.read_buckets(|piece| {
        if one_key_buckets.binary_search(&piece.bucket).is_ok() {
            copy_equal_records(&piece, domain, &mut output)
        } else if sort.by == By::Number
            && piece.is_first
            && piece.is_last
            && integers.load(piece.slices)
        {
            let (written, dropped) = integers.sort_and_print(&mut output.part)?;
            output.written += written;
            output.dropped += dropped;
            Ok(())
        } else if piece.slices.iter().all(|slice| slice.label == RECORDS) {
            let records = piece.slices.iter().flat_map(|slice| Record::all(slice.bytes));
            sorter.sort(records, piece.is_last, |record| output.emit(record))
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
            output.written += keys.len() as u64;
            Printer::new(domain).print(std::iter::repeat_n(key, keys.len()), &mut output.part)?;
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
