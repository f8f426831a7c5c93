//! Turns a file's lines into rows: leaves out the header, and joins the lines of a quoted cell.

use dfs_proto::Result;
use dfs_proto::limits::MAX_LINE_BYTES;

use super::csv::ends_inside;
use super::head::Head;
use super::keys::{Keys, Shape};
use crate::input::BYTE_ORDER_MARK;
use crate::{Chunk, Lines, Origin, Split, Task};

pub(super) trait Visitor {
    /// May take many lines of data at once, and says whether it did.
    fn lines(&mut self, _: &[u8]) -> Result<bool> {
        Ok(false)
    }

    /// A line above the header, or a repeat of the header.
    fn title(&mut self, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn row(&mut self, row: &[u8], origin: &Origin, offset: u64) -> Result<()>;
}

pub(super) struct Rows<'a> {
    head: &'a Head,
    is_csv: bool,
    is_inside: bool,
    /// The offset of the row that is open, and its lines so far; `None` if it began in an earlier split.
    open_row: Option<(u64, Vec<u8>)>,
}

impl<'a> Rows<'a> {
    /// `is_inside` says whether the first line lies in a quoted cell.
    pub fn new(keys: &Keys, head: &'a Head, is_inside: bool) -> Self {
        Self { head, is_csv: keys.shape == Shape::Csv, is_inside, open_row: None }
    }

    /// Visits the rows that start in a split.
    pub fn read_split(
        mut self,
        task: &Task,
        split: &Split,
        lines: &mut Lines,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        task.read_split(split, lines, |chunk| self.feed(chunk, visitor))?;
        if self.open_row.is_some() {
            lines.select(split.end, u64::MAX)?;
        }
        while let Some((offset, _)) = self.open_row {
            let Some(chunk) = lines.next_chunk()? else {
                return Err(lines.origin().reject(
                    offset,
                    "a quote is never closed; write a quote inside a cell as \"\"",
                ));
            };
            for line in chunk.bytes.split_inclusive(|&byte| byte == b'\n') {
                if self.open_row.is_some() {
                    self.feed_csv(line, chunk, visitor)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub fn feed(&mut self, chunk: Chunk, visitor: &mut impl Visitor) -> Result<()> {
        let (above, data) = chunk.split_at(self.head.data_offset);
        for title in above.split_at(self.head.header_offset).0.lines() {
            if title.iter().any(|byte| {
                !byte.is_ascii_whitespace() && ![self.head.separator, b'"'].contains(byte)
            }) {
                visitor.title(title)?;
            }
        }
        if self.is_csv && (self.is_inside || memchr::memchr(b'"', data.bytes).is_some()) {
            let mut start = 0;
            memchr::memchr_iter(b'\n', data.bytes).try_for_each(|end| {
                self.feed_csv(
                    &data.bytes[std::mem::replace(&mut start, end + 1)..=end],
                    data,
                    visitor,
                )
            })
        } else if visitor.lines(data.bytes)? {
            Ok(())
        } else {
            data.lines()
                .try_for_each(|line| self.visit(line, data.origin, data.offset_of(line), visitor))
        }
    }

    /// The line comes with its end, which is part of the cell if it lies in quotes.
    fn feed_csv(&mut self, line: &[u8], chunk: Chunk, visitor: &mut impl Visitor) -> Result<()> {
        let was_inside = self.is_inside;
        self.is_inside = ends_inside(line, was_inside, self.head.separator);
        if !was_inside && !self.is_inside {
            return self.visit(without_end(line), chunk.origin, chunk.offset_of(line), visitor);
        }
        if !was_inside {
            self.open_row = Some((chunk.offset_of(line), Vec::new()));
        }
        if let Some((offset, row)) = &mut self.open_row {
            row.extend(line);
            if row.len() > MAX_LINE_BYTES {
                let why = format!(
                    "a quote is not closed within the limit of {} MiB",
                    MAX_LINE_BYTES >> 20
                );
                return Err(chunk.origin.reject(*offset, why));
            }
        }
        match self.open_row.take_if(|_| !self.is_inside) {
            Some((offset, row)) => self.visit(without_end(&row), chunk.origin, offset, visitor),
            None => Ok(()),
        }
    }

    #[inline]
    fn visit(
        &self,
        row: &[u8],
        origin: &Origin,
        offset: u64,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        match &self.head.header {
            // Files that were joined have a header each. In a single column it could be a value.
            Some(header)
                if header.names.len() > 1
                    && header.line == row.strip_prefix(BYTE_ORDER_MARK).unwrap_or(row) =>
            {
                visitor.title(row)
            }
            _ => visitor.row(row, origin, offset),
        }
    }
}

fn without_end(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n").unwrap_or(&line[..line.len() - 1])
}
