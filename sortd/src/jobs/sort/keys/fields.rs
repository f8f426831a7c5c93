//! Keys as GNU sort's `-k` gives them: from a character of one field to a character of another.

use dfs_proto::{Result, error};

#[derive(Clone, Copy)]
struct Position {
    /// From 0.
    field: usize,
    /// From 1, or 0 for the field's edge.
    character: usize,
    skips_blanks: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct FieldRange {
    start: Position,
    end: Option<Position>,
}

impl FieldRange {
    /// Returns the range, and the letters that followed its positions.
    pub fn parse(text: &str) -> Result<(Self, String)> {
        let mut flags = String::new();
        let mut position = |part: &str, least_character| {
            let numbers = part.trim_end_matches(['b', 'f', 'n', 'r']);
            flags += &part[numbers.len()..];
            let (field, character) = match numbers.split_once('.') {
                Some((field, character)) => {
                    (field, character.parse().ok().filter(|&it| it >= least_character)?)
                }
                None => (numbers, 0),
            };
            Some(Position {
                field: field.parse::<usize>().ok()?.checked_sub(1)?,
                character,
                skips_blanks: part.contains('b'),
            })
        };
        let range = match text.split_once(',') {
            Some((start, end)) => position(start, 1)
                .zip(position(end, 0))
                .map(|(start, end)| Self { start, end: Some(end) }),
            None => position(text, 1).map(|start| Self { start, end: None }),
        };
        let wrong = || {
            error!(
                InvalidInput,
                "-k {text}: write a key like 2, 2,2n or 1.3,1.5r, with only b, f, n and r; --key takes a name"
            )
        };
        Ok((range.ok_or_else(wrong)?, flags))
    }

    pub(super) fn skip_blanks(&mut self, skips_blanks: bool) {
        self.end
            .iter_mut()
            .chain([&mut self.start])
            .for_each(|position| position.skips_blanks = skips_blanks);
    }

    pub(super) fn has_offsets(&self) -> bool {
        self.start.character > 1 || self.end.is_some_and(|end| end.character > 0)
    }

    /// The first field and the last, from 0.
    pub(in super::super) fn columns(&self) -> (usize, usize) {
        (self.start.field, self.end.map_or(usize::MAX, |end| end.field))
    }

    #[inline]
    pub fn of<'a>(&self, line: &'a [u8], separator: Option<u8>) -> &'a [u8] {
        let offset = |position: Position, characters: usize| {
            let mut at = field_start(line, position.field, separator);
            at += if position.skips_blanks { count_blanks(&line[at..]) } else { 0 };
            line.len().min(at.saturating_add(characters))
        };
        let end = self.end.map_or(line.len(), |end| match end.character {
            0 => field_end(line, field_start(line, end.field, separator), separator),
            characters => offset(end, characters),
        });
        line.get(offset(self.start, self.start.character.saturating_sub(1))..end)
            .unwrap_or_default()
    }
}

fn is_blank(byte: &&u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn count_blanks(text: &[u8]) -> usize {
    text.iter().take_while(is_blank).count()
}

/// With no separator, a field starts with the blanks before it.
fn field_start(line: &[u8], field: usize, separator: Option<u8>) -> usize {
    let next = |at, _| {
        Some(field_end(line, at, separator) + usize::from(separator.is_some()))
            .filter(|&at| at < line.len())
    };
    (0..field).try_fold(0, next).unwrap_or(line.len())
}

pub(super) fn field_end(line: &[u8], start: usize, separator: Option<u8>) -> usize {
    let rest = &line[start..];
    start
        + match separator {
            Some(separator) => rest.iter().take_while(|&&byte| byte != separator).count(),
            None => {
                count_blanks(rest)
                    + rest[count_blanks(rest)..].iter().take_while(|byte| !is_blank(byte)).count()
            }
        }
}
