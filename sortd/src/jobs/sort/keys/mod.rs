//! What the options say about keys: where they lie in a record, and how they compare.

mod encode;
mod extract;
pub(crate) mod fields;
mod json;
mod spelling;

use dfs_proto::{Result, bail};
use unicode_normalization::UnicodeNormalization;

use super::{By, Sort};
pub(super) use extract::Extractor;
use fields::FieldRange;
pub(super) use spelling::Look;
use spelling::Spelling;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// The whole line is the key. These two are the fast ways.
    Number,
    Text,
    Fields,
    Csv,
    Jsonl,
}

#[derive(Clone)]
pub(super) enum Place {
    Fields(FieldRange),
    Name(String),
}

#[derive(Clone)]
pub(super) struct Key {
    pub place: Place,
    /// Absent if the values are to decide.
    pub declared: Option<By>,
    pub by: By,
    ignores_case: bool,
    is_descending: bool,
}

pub(crate) struct Keys {
    pub(super) shape: Shape,
    pub(super) keys: Vec<Key>,
    pub(super) separator: Option<u8>,
    pub(super) has_header: bool,
    /// Other keys carry their direction in their bytes.
    pub(crate) is_reversed: bool,
    spelling: Spelling,
}

impl Keys {
    pub fn new(sort: &Sort) -> Result<Self> {
        let by = sort.by.or(sort.numeric.then_some(By::Number));
        let plain = |place, declared: Option<By>| Key {
            place,
            declared,
            by: declared.unwrap_or(By::Number),
            ignores_case: sort.ignore_case,
            is_descending: sort.reverse,
        };
        let mut keys = Vec::new();
        for text in &sort.fields {
            let (mut range, flags) = FieldRange::parse(text)?;
            if sort.csv && range.has_offsets() {
                bail!(InvalidInput, "-k {text}: with --csv, a key is whole columns");
            }
            // As in GNU sort, a key with a flag of its own takes none of the general ones.
            keys.push(if flags.is_empty() {
                range.skip_blanks(sort.ignore_leading_blanks);
                plain(Place::Fields(range), by.or(Some(By::Text)))
            } else {
                let by = if flags.contains('n') { By::Number } else { By::Text };
                Key {
                    ignores_case: flags.contains('f'),
                    is_descending: flags.contains('r'),
                    ..plain(Place::Fields(range), Some(by))
                }
            });
        }
        for text in &sort.key {
            let (name, declared, is_descending) = parse_named(text)?;
            keys.push(Key {
                is_descending: is_descending != sort.reverse,
                ..plain(Place::Name(name.into()), declared.or(by))
            });
        }

        let shape = match by {
            _ if sort.jsonl && keys.is_empty() => {
                bail!(InvalidInput, "--jsonl needs --key to name a field")
            }
            _ if sort.jsonl => Shape::Jsonl,
            _ if sort.csv || !sort.key.is_empty() => Shape::Csv,
            _ if !keys.is_empty() => Shape::Fields,
            Some(By::Text) if sort.ignore_case || sort.ignore_leading_blanks => Shape::Fields,
            Some(By::Text) => Shape::Text,
            Some(By::Number) | None => Shape::Number,
        };
        if keys.is_empty() {
            let (mut range, _) = FieldRange::parse(if shape == Shape::Csv { "1,1" } else { "1" })?;
            range.skip_blanks(sort.ignore_leading_blanks);
            keys.push(plain(
                Place::Fields(range),
                if shape == Shape::Number { Some(By::Number) } else { by },
            ));
        }
        Ok(Self {
            shape,
            keys,
            separator: sort.separator,
            has_header: sort.header || (shape == Shape::Csv && !sort.key.is_empty()),
            is_reversed: sort.reverse && matches!(shape, Shape::Number | Shape::Text),
            spelling: Spelling::new(sort)?,
        })
    }

    pub(super) fn with_types(mut self, types: &[By]) -> Self {
        self.keys.iter_mut().zip(types).for_each(|(key, &by)| key.by = by);
        self
    }

    pub(super) fn has_decimal_point(&self) -> bool {
        self.spelling.point == '.'
    }

    pub(super) fn needs_second_column(&self) -> bool {
        self.keys
            .iter()
            .any(|key| matches!(key.place, Place::Fields(range) if range.columns().0 > 0))
    }

    pub(super) fn is_table(&self) -> bool {
        matches!(self.shape, Shape::Csv | Shape::Jsonl)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().filter_map(|key| {
            if let Place::Name(name) = &key.place { Some(&name[..]) } else { None }
        })
    }

    pub(super) fn look(&self, value: &[u8]) -> Look {
        self.spelling.look(value)
    }

    /// The line that a record of the shuffle stands for.
    #[inline]
    pub(super) fn line<'a>(&self, record: crate::records::Record<'a>) -> &'a [u8] {
        if self.shape == Shape::Text { record.key } else { record.value }
    }

    /// Gives keys to lines, for another job that orders them as `-k` does.
    pub(crate) fn of_lines(&self) -> impl FnMut(&[u8], &mut Vec<u8>) -> Result<(), String> {
        let mut extractor = Extractor::new(self, &Default::default());
        move |line, key| {
            extractor.record(line).map(|record| record.map_or(&[][..], |it| it.key).clone_into(key))
        }
    }
}

/// The suffixes are taken from the right, so a name may hold colons.
fn parse_named(text: &str) -> Result<(&str, Option<By>, bool)> {
    let (mut name, mut by, mut is_descending) = (text, None, None);
    while let Some((rest, suffix)) = name.rsplit_once(':') {
        match suffix {
            "number" if by.is_none() => by = Some(By::Number),
            "text" if by.is_none() => by = Some(By::Text),
            "desc" | "asc" if is_descending.is_none() => is_descending = Some(suffix == "desc"),
            _ => break,
        }
        name = rest;
    }
    if name.trim().is_empty() {
        bail!(InvalidInput, "--key '{text}' has no name; write it as NAME[:number|text][:desc]");
    }
    Ok((name.trim(), by, is_descending == Some(true)))
}

/// Whether a column or field has this name, in any letter case.
pub(super) fn is_named(found: &str, name: &str) -> bool {
    let found = found.trim();
    if found.is_ascii() && name.is_ascii() {
        return found.eq_ignore_ascii_case(name);
    }
    found.nfc().flat_map(char::to_lowercase).eq(name.nfc().flat_map(char::to_lowercase))
}
