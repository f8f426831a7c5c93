//! Reads the lines of a split, many at a time.

use std::fmt::Display;

use dfs_proto::limits::MAX_LINE_BYTES;
use dfs_proto::{Error, Result, error};

use crate::storage::Source;

/// Small enough to stay in the processor's cache between the read and its use.
const READ_BYTES: u64 = 256 << 10;
/// The first read past a split's end, which may have to come from another node.
const TAIL_BYTES: u64 = 512;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The lines of one file.
pub struct Lines {
    source: Source,
    buffer: Vec<u8>,
    /// The part of `buffer` that is read and not yet handed out.
    head: usize,
    tail: usize,
    /// The file offset of `buffer[tail]`.
    offset: u64,
    end: u64,
    /// The line in progress at the start belongs to the split before.
    skipping: bool,
    done: bool,
    /// Bytes read within the split, and those of them that came from this node.
    pub(crate) read_bytes: u64,
    pub(crate) local_bytes: u64,
}

/// Whole lines, each ending in LF.
pub struct Chunk<'a> {
    pub bytes: &'a [u8],
    offset: u64,
    source: &'a Source,
}

impl Lines {
    pub(crate) fn new(source: Source) -> Self {
        let buffer = Vec::new();
        Self {
            source,
            buffer,
            head: 0,
            tail: 0,
            offset: 0,
            end: 0,
            skipping: false,
            done: true,
            read_bytes: 0,
            local_bytes: 0,
        }
    }

    /// Turns to the lines that start after `start` and no later than `end`, and the first if `start` is 0.
    pub fn select(&mut self, start: u64, end: u64) {
        (self.head, self.tail, self.offset, self.end) = (0, 0, start, end);
        (self.skipping, self.done) = (start > 0, false);
    }

    pub fn next_chunk(&mut self) -> Result<Option<Chunk<'_>>> {
        while !self.done {
            let fresh = self.fill()?;
            let origin = self.offset - self.tail as u64;
            if self.offset == self.source.file.length {
                self.done = true;
                if self.buffer[..self.tail].last().is_some_and(|&last| last != b'\n') {
                    self.buffer[self.tail] = b'\n';
                    self.tail += 1;
                }
            }
            let first_end =
                memchr::memchr(b'\n', &self.buffer[fresh..self.tail]).map(|at| fresh + at);
            if self.skipping {
                self.head = first_end.map_or(self.tail, |end| end + 1);
                self.skipping = first_end.is_none();
                if origin + (self.head + usize::from(self.skipping)) as u64 > self.end {
                    self.done = true;
                    break;
                }
            } else if first_end.unwrap_or(self.tail) > MAX_LINE_BYTES {
                let limit = MAX_LINE_BYTES >> 20;
                return Err(reject(
                    &self.source,
                    origin,
                    format!("it is longer than the limit of {limit} MiB"),
                ));
            }
            if origin == 0
                && self.head == 0
                && first_end.is_some()
                && self.buffer.starts_with(BYTE_ORDER_MARK)
            {
                // A file with nothing but the mark has no line.
                let is_all = self.source.file.length == BYTE_ORDER_MARK.len() as u64;
                self.head = if is_all { self.tail } else { BYTE_ORDER_MARK.len() };
            }
            let start = self.head;
            self.head = self.last_line_end(fresh, origin).unwrap_or(start);
            if self.head > start {
                let bytes = &self.buffer[start..self.head];
                return Ok(Some(Chunk {
                    bytes,
                    offset: origin + start as u64,
                    source: &self.source,
                }));
            }
        }
        Ok(None)
    }

    /// Reads on, behind what is left of the last line. Returns where the fresh bytes start.
    fn fill(&mut self) -> Result<usize> {
        if self.head > 0 {
            self.buffer.copy_within(self.head..self.tail, 0);
            (self.head, self.tail) = (0, self.tail - self.head);
        }
        let within = self.offset < self.end;
        let until = match within {
            true => self.end.min((self.offset + 1).next_multiple_of(READ_BYTES)),
            false => self.offset + (self.offset - self.end).clamp(TAIL_BYTES, READ_BYTES),
        };
        let bytes = until.min(self.source.file.length) - self.offset;
        let fresh = self.tail;
        self.tail += bytes as usize;
        if self.buffer.len() <= self.tail {
            self.buffer.resize(self.tail + 1, 0);
        }
        let local_bytes =
            self.source.read_exact_at(self.offset, &mut self.buffer[fresh..self.tail])?;
        self.offset += bytes;
        if within {
            self.read_bytes += bytes;
            self.local_bytes += local_bytes;
        }
        Ok(fresh)
    }

    /// The end of the last whole line in the buffer that belongs to the split.
    fn last_line_end(&mut self, fresh: usize, origin: u64) -> Option<usize> {
        let fresh = fresh.max(self.head);
        let end = (self.end.saturating_sub(origin) as usize).clamp(fresh, self.tail);
        if let Some(at) = memchr::memchr(b'\n', &self.buffer[end..self.tail]) {
            self.done = true;
            return Some(end + at + 1);
        }
        memchr::memrchr(b'\n', &self.buffer[fresh..end]).map(|at| fresh + at + 1)
    }
}

impl<'a> Chunk<'a> {
    /// Each line without its LF or CRLF.
    pub fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (bytes, mut start) = (self.bytes, 0);
        memchr::memchr_iter(b'\n', bytes).map(move |end| {
            let line = &bytes[std::mem::replace(&mut start, end + 1)..end];
            line.strip_suffix(b"\r").unwrap_or(line)
        })
    }

    /// The error for one of this chunk's lines, with its file and line number.
    pub fn reject(&self, line: &[u8], why: impl Display) -> Error {
        let within = line.as_ptr().addr() - self.bytes.as_ptr().addr();
        reject(self.source, self.offset + within as u64, why)
    }
}

fn reject(source: &Source, offset: u64, why: impl Display) -> Error {
    match line_number(source, offset) {
        Ok(line) => error!(InvalidInput, "{} line {line}: {why}", source.file.location),
        Err(error) => error,
    }
}

/// Only an error needs it, so no task counts lines as it goes.
fn line_number(source: &Source, offset: u64) -> Result<usize> {
    let mut buffer = vec![0; READ_BYTES.min(offset) as usize];
    let mut number = 1;
    for start in (0..offset).step_by(READ_BYTES as usize) {
        let piece = &mut buffer[..READ_BYTES.min(offset - start) as usize];
        source.read_exact_at(start, piece)?;
        number += memchr::memchr_iter(b'\n', piece).count();
    }
    Ok(number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Storage;
    use crate::wire::InputFile;

    /// The lines of a file that is read in pieces, cut at these offsets.
    fn read_in_pieces(content: &[u8], cuts: &[Vec<u64>]) -> Vec<Result<Vec<Vec<u8>>>> {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let storage = runtime.block_on(async { Storage::with_local_files(None) });
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let (location, length) = (format!("file:{}", file.path().display()), content.len() as u64);
        let mut lines =
            Lines::new(storage.open(&InputFile { location, length, inode: None }).unwrap());
        let read = |cuts: &Vec<u64>| {
            let (mut found, mut start) = (Vec::new(), 0);
            for &end in cuts.iter().chain([&length]) {
                lines.select(std::mem::replace(&mut start, end), end);
                while let Some(chunk) = lines.next_chunk()? {
                    found.extend(chunk.lines().map(<[u8]>::to_vec));
                }
            }
            Ok(found)
        };
        cuts.iter().map(read).collect()
    }

    #[test]
    fn no_cut_changes_the_lines() {
        for (content, expected) in [
            ("\u{feff}é\r\n\n日本\nb\r\n\r\nlast", &["é", "", "日本", "b", "", "last"][..]),
            ("\n\na\n", &["", "", "a"]),
            ("\u{feff}one", &["one"]),
            ("\u{feff}", &[]),
        ] {
            let length = content.len() as u64;
            let pairs = (1..length).flat_map(|a| (a + 1..length).map(move |b| vec![a, b]));
            let cuts: Vec<_> = pairs.chain([vec![], (1..length).collect()]).collect();
            let expected: Vec<_> = expected.iter().map(|line| line.as_bytes()).collect();
            for (found, cuts) in read_in_pieces(content.as_bytes(), &cuts).into_iter().zip(&cuts) {
                assert_eq!(found.unwrap(), expected, "{content:?} cut at {cuts:?}");
            }
        }
    }

    #[test]
    fn lines_may_be_longer_than_a_read_and_than_a_split() {
        let mut random = fastrand::Rng::with_seed(2);
        let expected: Vec<_> =
            (0..40).map(|n| vec![b'A' + n; random.usize(..700_000) >> (n % 14)]).collect();
        let mut content = expected.join(&b'\n');
        content.push(b'\n');
        let cuts = [511, 4096, 100_003, 1 << 20]
            .map(|step| (step..content.len() as u64).step_by(step as usize).collect());
        assert!(
            read_in_pieces(&content, &cuts).into_iter().all(|found| found.unwrap() == expected)
        );
    }

    #[test]
    fn a_line_past_the_limit_is_named() {
        let content = |length| [&b"a\nb\n"[..], &vec![b'x'; length], b"\nc\n"].concat();
        assert!(read_in_pieces(&content(MAX_LINE_BYTES), &[vec![]])[0].is_ok());
        let error = read_in_pieces(&content(MAX_LINE_BYTES + 1), &[vec![9]]).remove(0).unwrap_err();
        assert!(
            error.message.ends_with("line 3: it is longer than the limit of 16 MiB"),
            "{error}"
        );
    }
}
