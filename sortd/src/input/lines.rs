//! Reads the lines of a split, many at a time.

use std::fmt::Display;
use std::rc::Rc;

use dfs_proto::limits::MAX_LINE_BYTES;
use dfs_proto::{Error, Result, error};

use super::packing::{Unpacked, line_number};
use crate::storage::Source;

/// Small enough to stay in the processor's cache between the read and its use.
const READ_BYTES: u64 = 256 << 10;
/// The first read past a split's end, which may have to come from another node.
const TAIL_BYTES: u64 = 512;
pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The lines of one file. Offsets count bytes of its text, after any unpacking.
pub struct Lines {
    origin: Origin,
    /// Present unless the file is plain, and can be read at any offset.
    unpacked: Option<Unpacked>,
    buffer: Vec<u8>,
    /// The part of `buffer` that is read and not yet handed out.
    head: usize,
    tail: usize,
    /// The offset of `buffer[tail]`.
    offset: u64,
    end: u64,
    /// The line in progress at the start belongs to the split before.
    skipping: bool,
    done: bool,
}

/// The file that some lines came from.
#[derive(Clone)]
pub struct Origin(pub(crate) Rc<Source>);

/// Whole lines, each ending in LF.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub bytes: &'a [u8],
    pub offset: u64,
    pub origin: &'a Origin,
}

impl Lines {
    pub(crate) fn open(source: Source) -> Result<Self> {
        let origin = Origin(Rc::new(source));
        let unpacked = Some(Unpacked::open(&origin.0)?).filter(|file| !file.is_plain);
        Ok(Self {
            origin,
            unpacked,
            buffer: Vec::new(),
            head: 0,
            tail: 0,
            offset: 0,
            end: 0,
            skipping: false,
            done: true,
        })
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// If not, every line counts as starting at 0.
    pub fn is_splittable(&self) -> bool {
        self.unpacked.is_none()
    }

    /// Turns to the lines that start after `start` and no later than `end`, and the first if `start` is 0.
    pub fn select(&mut self, start: u64, mut end: u64) -> Result<()> {
        (self.skipping, self.done) = (start > 0, false);
        if let Some(unpacked) = &mut self.unpacked {
            if start == 0 {
                *unpacked = Unpacked::open(&self.origin.0)?;
            }
            (self.done, end) = (start > 0, u64::MAX);
        }
        (self.head, self.tail, self.offset, self.end) = (0, 0, start, end);
        Ok(())
    }

    pub fn next_chunk(&mut self) -> Result<Option<Chunk<'_>>> {
        while !self.done {
            let fresh = self.fill()?;
            let base = self.offset - self.tail as u64;
            let is_only_mark = base == 0 && self.buffer[..self.tail] == *BYTE_ORDER_MARK;
            if self.done
                && !is_only_mark
                && self.buffer[..self.tail].last().is_some_and(|&last| last != b'\n')
            {
                self.buffer[self.tail] = b'\n';
                self.tail += 1;
            }
            let first_end =
                memchr::memchr(b'\n', &self.buffer[fresh..self.tail]).map(|at| fresh + at);
            if self.skipping {
                self.head = first_end.map_or(self.tail, |end| end + 1);
                self.skipping = first_end.is_none();
                if base + (self.head + usize::from(self.skipping)) as u64 > self.end {
                    self.done = true;
                    break;
                }
            } else if first_end.unwrap_or(self.tail) > MAX_LINE_BYTES {
                let limit = MAX_LINE_BYTES >> 20;
                return Err(self
                    .origin
                    .reject(base, format!("it is longer than the limit of {limit} MiB")));
            } else if base == 0 && first_end.is_some() && self.buffer.starts_with(BYTE_ORDER_MARK) {
                self.head = BYTE_ORDER_MARK.len();
            }
            let start = self.head;
            self.head = self.last_line_end(fresh, base).unwrap_or(start);
            if self.head > start {
                let bytes = &self.buffer[start..self.head];
                return Ok(Some(Chunk {
                    bytes,
                    offset: base + start as u64,
                    origin: &self.origin,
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
        let length = self.origin.0.file.length;
        let until = match self.offset < self.end {
            _ if self.unpacked.is_some() => self.offset + (self.offset + length).min(READ_BYTES),
            true => self.end.min((self.offset + 1).next_multiple_of(READ_BYTES)).min(length),
            false => {
                length.min(self.offset + (self.offset - self.end).clamp(TAIL_BYTES, READ_BYTES))
            }
        };
        let (fresh, mut bytes) = (self.tail, (until - self.offset) as usize);
        if self.buffer.len() <= fresh + bytes {
            self.buffer.resize(fresh + bytes + 1, 0);
        }
        let room = &mut self.buffer[fresh..fresh + bytes];
        if let Some(unpacked) = &mut self.unpacked {
            bytes = unpacked.read(room)?;
            self.done = bytes < room.len();
        } else {
            self.origin.0.read_exact_at(self.offset, room)?;
            self.done = until == length;
        }
        self.tail += bytes;
        self.offset += bytes as u64;
        Ok(fresh)
    }

    /// The end of the last whole line in the buffer that belongs to the split.
    fn last_line_end(&mut self, fresh: usize, base: u64) -> Option<usize> {
        let fresh = fresh.max(self.head);
        let end = (self.end.saturating_sub(base) as usize).clamp(fresh, self.tail);
        if let Some(at) = memchr::memchr(b'\n', &self.buffer[end..self.tail]) {
            self.done = true;
            return Some(end + at + 1);
        }
        memchr::memrchr(b'\n', &self.buffer[fresh..end]).map(|at| fresh + at + 1)
    }
}

impl Origin {
    pub fn name(&self) -> &str {
        &self.0.file.location
    }

    /// The error for the line at this offset, with its file and line number.
    pub fn reject(&self, offset: u64, why: impl Display) -> Error {
        match line_number(&self.0, offset) {
            Ok(line) => error!(InvalidInput, "{} line {line}: {why}", self.name()),
            Err(error) => error,
        }
    }
}

impl<'a> Chunk<'a> {
    /// Each line without its LF or CRLF.
    #[inline]
    pub fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        split_lines(self.bytes)
    }

    /// Where one of this chunk's lines starts.
    #[inline]
    pub fn offset_of(&self, line: &[u8]) -> u64 {
        self.offset + (line.as_ptr().addr() - self.bytes.as_ptr().addr()) as u64
    }

    /// The lines before an offset at which one starts, and the rest.
    pub fn split_at(self, offset: u64) -> (Self, Self) {
        let at = offset.saturating_sub(self.offset).min(self.bytes.len() as u64);
        let (before, rest) = self.bytes.split_at(at as usize);
        (Self { bytes: before, ..self }, Self { bytes: rest, offset: self.offset + at, ..self })
    }
}

/// The lines that end in LF, each without its LF or CRLF.
#[inline]
pub(crate) fn split_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', bytes).map(move |end| {
        let line = &bytes[std::mem::replace(&mut start, end + 1)..end];
        line.strip_suffix(b"\r").unwrap_or(line)
    })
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
            Lines::open(storage.open(&InputFile { location, length, inode: None }).unwrap())
                .unwrap();
        let read = |cuts: &Vec<u64>| {
            let (mut found, mut start) = (Vec::new(), 0);
            for &end in cuts.iter().chain([&length]) {
                lines.select(std::mem::replace(&mut start, end), end)?;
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
            ("b\r\ra", &["b", "", "a"]),
            ("b\rc\na", &["b\rc", "a"]),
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
