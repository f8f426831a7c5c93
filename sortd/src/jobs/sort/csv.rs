//! The syntax of CSV: where a row ends, and where its cells lie.
//!
//! A quote is special only at the start of a cell, after any spaces, so `5" disk` is plain text.

use std::borrow::Cow;

/// Whether some whole lines end inside a quoted cell, given whether they start inside one.
pub(super) fn ends_inside(lines: &[u8], mut is_inside: bool, separator: u8) -> bool {
    let mut quotes = memchr::memchr_iter(b'"', lines);
    while let Some(at) = quotes.next() {
        if !is_inside {
            let before = lines[..at].iter().rfind(|&&byte| byte != b' ' || byte == separator);
            is_inside = before.is_none_or(|&byte| byte == separator || byte == b'\n');
        } else if lines.get(at + 1) == Some(&b'"') {
            quotes.next();
        } else {
            is_inside = false;
        }
    }
    is_inside
}

/// The cells of one row.
pub(super) struct Cells {
    separator: u8,
    /// Where each cell ends. It is longer than that, as room to write in.
    ends: Vec<u32>,
    count: usize,
}

impl Cells {
    pub fn new(separator: u8) -> Self {
        Self { separator, ends: Vec::new(), count: 0 }
    }

    #[inline]
    pub fn split(&mut self, row: &[u8]) -> Result<(), String> {
        self.count = crate::scan::places(row, self.separator, &mut self.ends).len() + 1;
        if self.ends.len() < self.count {
            self.ends.resize(self.count, 0);
        }
        self.ends[self.count - 1] = row.len() as u32;
        if memchr::memchr(b'"', row).is_some() { self.join_quoted(row) } else { Ok(()) }
    }

    /// Takes back the separators that lie inside quotes.
    fn join_quoted(&mut self, row: &[u8]) -> Result<(), String> {
        let (mut start, mut next, mut count) = (0, 0, 0);
        while next < self.count {
            let open = start
                + row[start..self.ends[next] as usize]
                    .iter()
                    .take_while(|&&byte| byte == b' ')
                    .count();
            if row.get(open) == Some(&b'"') {
                let mut close = open + 1;
                loop {
                    close +=
                        1 + memchr::memchr(b'"', &row[close..]).ok_or("a quote is never closed")?;
                    if row.get(close) != Some(&b'"') {
                        break;
                    }
                    close += 1;
                }
                next += self.ends[next..].iter().take_while(|&&end| (end as usize) < close).count();
                if !row[close..self.ends[next] as usize].trim_ascii().is_empty() {
                    return Err(format!(
                        "cell {} goes on after its closing quote; write a quote inside it as \"\"",
                        count + 1
                    ));
                }
            }
            self.ends[count] = self.ends[next];
            (start, next, count) = (self.ends[next] as usize + 1, next + 1, count + 1);
        }
        self.count = count;
        Ok(())
    }

    /// How many cells there are up to the last that is not empty.
    #[inline]
    pub fn filled(&self, row: &[u8]) -> usize {
        let is_filled =
            |&column: &usize| self.value(row, column).is_some_and(|value| !value.is_empty());
        (0..self.count).rfind(is_filled).map_or(0, |last| last + 1)
    }

    /// Without its quotes, or the spaces round it.
    #[inline]
    pub fn value<'a>(&self, row: &'a [u8], column: usize) -> Option<Cow<'a, [u8]>> {
        let end = *self.ends[..self.count].get(column)? as usize;
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before] as usize + 1);
        Some(match row[start..end].trim_ascii() {
            [b'"', inner @ .., b'"'] if inner.contains(&b'"') => {
                let mut bytes = inner.trim_ascii().iter().copied();
                let single = std::iter::from_fn(|| {
                    bytes.next().and_then(|it| if it == b'"' { bytes.next() } else { Some(it) })
                });
                single.collect::<Vec<_>>().into()
            }
            [b'"', inner @ .., b'"'] => inner.trim_ascii().into(),
            plain => plain.into(),
        })
    }

    pub fn texts(&self, row: &[u8]) -> Vec<String> {
        let values = (0..self.count).filter_map(|column| self.value(row, column));
        values.map(|value| String::from_utf8_lossy(&value).into()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_lose_their_quotes_and_spaces() {
        for (row, cells) in [
            ("a,,b,", &["a", "", "b", ""][..]),
            (r#"002, "1,50" ,x"#, &["002", "1,50", "x"]),
            (r#""say ""a,b""",5" disk,"""#, &[r#"say "a,b""#, r#"5" disk"#, ""]),
            ("\"two\nlines\"", &["two\nlines"]),
        ] {
            let mut split = Cells::new(b',');
            split.split(row.as_bytes()).unwrap();
            assert_eq!(split.texts(row.as_bytes()), cells);
        }
    }

    #[test]
    fn a_row_ends_inside_quotes_just_when_its_cells_are_unclosed() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..20_000 {
            let row: Vec<_> =
                (0..random.usize(..9)).map(|_| b"\"\", a"[random.usize(..5)]).collect();
            match Cells::new(b',').split(&row) {
                Ok(()) => assert!(!ends_inside(&row, false, b','), "{row:?}"),
                Err(why) => {
                    assert!(why.contains("closing") || ends_inside(&row, false, b','), "{row:?}")
                }
            }
        }
    }
}
