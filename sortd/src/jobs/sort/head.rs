//! What the start of a file says: its separator, its header, and the titles above that.

use std::cmp::Reverse;

use dfs_proto::{Result, bail, error, excerpt};
use serde::{Deserialize, Serialize};

use super::csv::{Cells, ends_inside};
use super::keys::{Keys, Shape, is_named};
use crate::Lines;

/// The header starts within so many bytes and lines of the first line that is not blank.
const HEAD_BYTES: usize = 32 << 10;
const HEAD_LINES: usize = 100;
/// In a table of one column, a tab is the least likely to turn up in a cell; the last one wins a tie.
const SEPARATORS: [u8; 4] = [b'|', b',', b';', b'\t'];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Header {
    pub line: Vec<u8>,
    pub names: Vec<String>,
}

#[derive(Default)]
pub(super) struct Head {
    pub separator: u8,
    pub header: Option<Header>,
    /// The lines before this offset are titles.
    pub header_offset: u64,
    pub data_offset: u64,
    /// The column of each named key.
    pub key_columns: Vec<usize>,
}

/// One line of the start of a file, read as the start of a row.
struct Candidate<'a> {
    start: usize,
    end: usize,
    separator: u8,
    row: &'a [u8],
    names: Vec<String>,
}

impl Head {
    pub fn read(keys: &Keys, lines: &mut Lines) -> Result<Self> {
        if !keys.has_header && keys.shape != Shape::Csv {
            return Ok(Self::default());
        }
        let (offset, text) = first_lines(lines)?;
        let starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', &text).map(|end| end + 1));
        let starts: Vec<_> = starts.filter(|&start| start < text.len()).take(HEAD_LINES).collect();
        let file = lines.origin().name();
        let first_line = crate::input::split_lines(&text).next().unwrap_or_default();
        if first_line.iter().take_while(|&&byte| byte != b'"').any(|&byte| byte == b'\r') {
            bail!(
                InvalidInput,
                "{file} ends some lines with CR and others with LF; save it with one kind of line end"
            );
        }
        let found = match keys.shape {
            _ if starts.is_empty() => None,
            Shape::Csv if keys.names().next().is_some() => find_named(keys, &text, &starts, file)?,
            Shape::Csv => find_first(keys, &text, &starts, file)?,
            _ => Candidate::line(&text),
        };
        let Some(found) = found else {
            return Ok(Self { separator: keys.separator.unwrap_or(b','), ..Self::default() });
        };
        if !keys.has_header {
            return Ok(Self { separator: found.separator, ..Self::default() });
        }
        Ok(Self {
            separator: found.separator,
            key_columns: keys
                .names()
                .map(|name| found.column(name, file))
                .collect::<Result<_>>()?,
            header_offset: offset + found.start as u64,
            data_offset: offset + found.end as u64,
            header: Some(Header { line: found.row.into(), names: found.names }),
        })
    }
}

/// Whole lines from the first that is not blank, and its offset.
fn first_lines(lines: &mut Lines) -> Result<(u64, Vec<u8>)> {
    let (mut offset, mut text) = (0, Vec::new());
    for end in [HEAD_BYTES as u64, u64::MAX] {
        lines.select(0, end)?;
        while let Some(chunk) = lines.next_chunk()?.filter(|_| text.len() < HEAD_BYTES) {
            if !text.is_empty() {
                text.extend(chunk.bytes);
            } else if let Some(line) = chunk.lines().find(|line| !line.trim_ascii().is_empty()) {
                offset = chunk.offset_of(line);
                text.extend(chunk.split_at(offset).1.bytes);
            }
        }
        if !text.is_empty() {
            break;
        }
    }
    Ok((offset, text))
}

impl<'a> Candidate<'a> {
    fn line(text: &'a [u8]) -> Option<Self> {
        let (end, row) =
            (memchr::memchr(b'\n', text)? + 1, crate::input::split_lines(text).next()?);
        Some(Self {
            start: 0,
            end,
            separator: b'\n',
            row,
            names: vec![String::from_utf8_lossy(row).trim().into()],
        })
    }

    /// `None` if the row is broken, or has nothing in it.
    fn row(text: &'a [u8], start: usize, separator: u8) -> Option<Self> {
        let (mut end, mut is_inside) = (start, false);
        while end == start || is_inside {
            let line = &text[end..][..memchr::memchr(b'\n', &text[end..])? + 1];
            (end, is_inside) = (end + line.len(), ends_inside(line, is_inside, separator));
        }
        let row = text[start..end - 1].strip_suffix(b"\r").unwrap_or(&text[start..end - 1]);
        let mut cells = Cells::new(separator);
        cells.split(row).ok()?;
        let candidate = Self { start, end, separator, row, names: cells.texts(row) };
        (candidate.filled() > 0).then_some(candidate)
    }

    fn filled(&self) -> usize {
        self.names.iter().filter(|name| !name.is_empty()).count()
    }

    fn column(&self, name: &str, file: &str) -> Result<usize> {
        let columns = |is_it: &dyn Fn(&str) -> bool| {
            (0..self.names.len()).filter(|&at| is_it(&self.names[at])).collect::<Vec<_>>()
        };
        match (&columns(&|found| found == name)[..], &columns(&|found| is_named(found, name))[..]) {
            ([column], _) | ([], [column]) => Ok(*column),
            (_, several) => {
                let number = several.first().map_or(1, |column| column + 1);
                bail!(
                    InvalidInput,
                    "{file} has several columns named {name}; pick one as in --csv --header -k{number},{number}"
                )
            }
        }
    }
}

fn readings<'a>(keys: &Keys, text: &'a [u8], start: usize) -> impl Iterator<Item = Candidate<'a>> {
    let separators = keys.separator.map_or(SEPARATORS.to_vec(), |given| vec![given]);
    separators.into_iter().filter_map(move |separator| Candidate::row(text, start, separator))
}

/// The row that has every key's name. A title such as `Date,2027-01-02` may have it too, so the widest
/// wins, then the one with the fewest cells that start with a digit, then the first.
fn find_named<'a>(
    keys: &Keys,
    text: &'a [u8],
    starts: &[usize],
    file: &str,
) -> Result<Option<Candidate<'a>>> {
    let has = |row: &Candidate, name| row.names.iter().any(|found| is_named(found, name));
    let has_all = |row: &Candidate| keys.names().all(|name| has(row, name));
    let matches = starts.iter().filter_map(|&start| {
        readings(keys, text, start).filter(has_all).max_by_key(|row| row.names.len())
    });
    let rank = |row: &Candidate| {
        let with_digits =
            row.names.iter().filter(|name| name.starts_with(|it: char| it.is_ascii_digit()));
        (Reverse(row.names.iter().rposition(|name| !name.is_empty())), with_digits.count())
    };
    if let Some(header) = matches.min_by_key(rank) {
        return Ok(Some(header));
    }
    if text.trim_ascii_start().starts_with(b"{") {
        bail!(InvalidInput, "{file} looks like JSON Lines; use --jsonl");
    }
    let rows = starts.iter().rev().flat_map(|&start| readings(keys, text, start));
    let Some(likeliest) =
        rows.max_by_key(|row| (keys.names().filter(|name| has(row, name)).count(), row.filled()))
    else {
        return Ok(None);
    };
    let missing = keys.names().find(|name| !has(&likeliest, name)).unwrap_or_default();
    let names: Vec<_> = likeliest.names.iter().take(30).map(|name| excerpt(name)).collect();
    Err(error!(
        InvalidInput,
        "{file} has no column named {missing}; its columns seem to be: {}",
        names.join(", ")
    ))
}

/// The first row, with the separator that gives the rows below as many cells as it has.
fn find_first<'a>(
    keys: &Keys,
    text: &'a [u8],
    starts: &[usize],
    file: &str,
) -> Result<Option<Candidate<'a>>> {
    let is_empty = |&start: &usize| {
        readings(keys, text, start).count() < keys.separator.map_or(SEPARATORS.len(), |_| 1)
            && readings(keys, text, start).all(|row| !row.row.iter().any(u8::is_ascii_alphanumeric))
    };
    // A header of one cell would lack the key's column, so it is a title.
    let is_title = |&start: &usize| {
        keys.has_header
            && keys.needs_second_column()
            && readings(keys, text, start).all(|row| {
                row.filled() == 1 && row.names.first().is_some_and(|name| !name.is_empty())
            })
    };
    let mut filled = starts.iter().copied().filter(|start| !is_empty(start));
    let Some(start) = filled.clone().find(|start| !is_title(start)).or(filled.next()) else {
        return Ok(None);
    };
    let (mut rows, single): (Vec<_>, Vec<_>) =
        readings(keys, text, start).partition(|row| row.names.len() > 1);
    if rows.len() > 1 {
        rows.retain(|first| {
            let mut below =
                std::iter::successors(Candidate::row(text, first.end, first.separator), |row| {
                    Candidate::row(text, row.end, row.separator)
                });
            below.by_ref().take(HEAD_LINES).all(|row| row.names.len() == first.names.len())
        });
        if rows.len() != 1 {
            bail!(InvalidInput, "{file} could have more than one separator; name it with -t");
        }
    }
    let mut single = single.into_iter();
    // With no header to hold them to one cell, the rows below may well have more.
    let lone = if keys.has_header {
        single.next_back()
    } else {
        single.find(|row| keys.separator.is_some() || row.separator == b',')
    };
    Ok(rows.pop().or(lone))
}
