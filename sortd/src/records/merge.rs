//! Sorted runs on a worker's disk, and their merge, for a bucket that is larger than its task's memory.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use dfs_proto::checksum::crc32c;
use dfs_proto::{Context, Result, bail};

use super::Record;
use crate::Task;

/// Runs are written and read in pages of whole records, each with its checksum.
const PAGE_BYTES: usize = 64 << 10;

#[derive(Clone)]
struct Page {
    offset: u64,
    bytes: usize,
    crc: u32,
}

pub(super) struct Runs<'a> {
    task: &'a Task,
    descending: bool,
    file: File,
    file_bytes: u64,
    page: Vec<u8>,
    pages: Vec<Page>,
    /// Ranges of pages, in the order of the input.
    runs: Vec<Range<usize>>,
}

impl<'a> Runs<'a> {
    pub fn new(task: &'a Task, descending: bool) -> Result<Self> {
        let file = task.scratch_file()?;
        Ok(Self {
            task,
            descending,
            file,
            file_bytes: 0,
            page: Vec::new(),
            pages: Vec::new(),
            runs: Vec::new(),
        })
    }

    pub fn push(&mut self, record: Record) -> Result<()> {
        record.append_to(&mut self.page);
        if self.page.len() >= PAGE_BYTES { self.write_page() } else { Ok(()) }
    }

    pub fn end_run(&mut self) -> Result<()> {
        if !self.page.is_empty() {
            self.write_page()?;
        }
        self.runs.push(self.runs.last().map_or(0, |run| run.end)..self.pages.len());
        Ok(())
    }

    fn write_page(&mut self) -> Result<()> {
        self.task.check_cancelled()?;
        self.file
            .write_all_at(&self.page, self.file_bytes)
            .context(|| "writing a sorted run to the disk")?;
        self.pages.push(Page {
            offset: self.file_bytes,
            bytes: self.page.len(),
            crc: crc32c(&self.page),
        });
        self.file_bytes += self.page.len() as u64;
        self.page.clear();
        Ok(())
    }

    pub fn merge(mut self, emit: &mut dyn FnMut(Record) -> Result<()>) -> Result<()> {
        loop {
            self.task.count("spilled_bytes", self.file_bytes);
            let largest_page = self.pages.iter().map(|page| page.bytes).max().unwrap_or(1);
            let at_once = (self.task.memory_bytes() / 4 / largest_page).max(2);
            if self.runs.len() <= at_once {
                return self.merge_some(&self.runs, emit);
            }
            let mut longer = Self::new(self.task, self.descending)?;
            for runs in self.runs.chunks(at_once) {
                self.merge_some(runs, &mut |record| longer.push(record))?;
                longer.end_run()?;
            }
            self = longer;
        }
    }

    fn merge_some(
        &self,
        runs: &[Range<usize>],
        emit: &mut dyn FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let mut heap = BinaryHeap::new();
        for pages in runs {
            let mut cursor = Cursor {
                pages: pages.clone(),
                page: Vec::new(),
                at: 0,
                descending: self.descending,
            };
            if self.turn_page(&mut cursor)? {
                heap.push(cursor);
            }
        }
        while let Some(mut cursor) = heap.peek_mut() {
            let record = cursor.record();
            emit(record)?;
            cursor.at += record.encoded_len();
            if cursor.at == cursor.page.len() && !self.turn_page(&mut cursor)? {
                PeekMut::pop(cursor);
            }
        }
        Ok(())
    }

    /// Returns false at the end of the run.
    fn turn_page(&self, cursor: &mut Cursor) -> Result<bool> {
        let Some(page) = cursor.pages.next().map(|index| &self.pages[index]) else {
            return Ok(false);
        };
        cursor.page.resize(page.bytes, 0);
        cursor.at = 0;
        self.file
            .read_exact_at(&mut cursor.page, page.offset)
            .context(|| "reading a sorted run from the disk")?;
        if crc32c(&cursor.page) != page.crc {
            bail!(Corrupt, "a sorted run on the worker's disk does not match its checksum");
        }
        Ok(true)
    }
}

struct Cursor {
    /// Those still to read. The end tells the runs apart, and puts them in the order of the input.
    pages: Range<usize>,
    page: Vec<u8>,
    at: usize,
    descending: bool,
}

impl Cursor {
    fn record(&self) -> Record<'_> {
        Record::split_first(&self.page[self.at..]).expect("a page holds whole records").0
    }
}

/// The greatest is the one whose record comes first.
impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        let keys = self.record().key.cmp(other.record().key);
        if self.descending { keys } else { keys.reverse() }
            .then(other.pages.end.cmp(&self.pages.end))
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}
