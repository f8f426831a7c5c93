//! Appends one value to a record's key, so that keys compare as bytes and no value runs into the next.

use std::borrow::Cow;

use dfs_proto::excerpt;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{By, Key, Keys, Look, Place, Shape};

/// Above the start of every value, in either direction.
const MISSING: [u8; 2] = [0xFF, 0xFF];

impl Keys {
    /// The error says what is wrong with the value, and the way out.
    #[inline]
    pub(super) fn append(
        &self,
        key: &Key,
        value: &[u8],
        bytes: &mut Vec<u8>,
    ) -> Result<(), String> {
        let start = bytes.len();
        match key.by {
            _ if value.is_empty() && (key.by == By::Number || self.is_table()) => {
                bytes.extend(MISSING);
                return Ok(());
            }
            By::Number => {
                self.spelling.append_key(value, bytes).ok_or_else(|| self.complain(key, value))?
            }
            By::Text if key.declared.is_none() && self.look(value) != Look::Text => {
                return Err(self.complain(key, value));
            }
            By::Text if self.is_table() && !value.is_ascii() => {
                append_text(&composed(value), key.ignores_case, bytes)
            }
            By::Text => append_text(value, key.ignores_case, bytes),
        }
        if key.is_descending && !self.is_reversed {
            bytes[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
        Ok(())
    }

    #[cold]
    fn complain(&self, key: &Key, value: &[u8]) -> String {
        let shown = excerpt(&String::from_utf8_lossy(value));
        let (place, as_text) = match &key.place {
            Place::Name(name) => {
                (format!(" in {name}"), format!("--key '{name}:text' to sort it as text"))
            }
            Place::Fields(range) if self.shape == Shape::Number || key.declared.is_none() => {
                let column = if self.is_table() {
                    format!(" in column {}", range.columns().0 + 1)
                } else {
                    String::new()
                };
                (column, "--by text to sort text".into())
            }
            Place::Fields(range) => (
                format!(" in field {}", range.columns().0 + 1),
                "a key without n to sort text".into(),
            ),
        };
        let first_word = value.split(u8::is_ascii_whitespace).next().unwrap_or_default();
        match (self.look(value), self.spelling.advice(value)) {
            (Look::Number, _) => format!("'{shown}'{place} is a number among text; use {as_text}"),
            (_, Some(options)) => format!(
                "'{shown}'{place} is a number in another spelling; use {options} to read it, or {as_text}"
            ),
            (Look::OtherSpelling, None) => {
                format!("'{shown}'{place} looks like a number, but is none; use {as_text}")
            }
            (Look::Text, None)
                if self.shape == Shape::Number && self.look(first_word) == Look::Number =>
            {
                format!(
                    "'{shown}' is not a number; use -k1n to sort by the first field, or {as_text}"
                )
            }
            (Look::Text, None) => format!("'{shown}'{place} is not a number; use {as_text}"),
        }
    }
}

/// Some programs save an accent apart from its letter, and that must not move a row.
fn composed(text: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(text) {
        Ok(text) if !is_nfc(text) => text.nfc().collect::<String>().into_bytes().into(),
        _ => text.into(),
    }
}

/// The text ends in 0. The four bytes at the ends of the range take two, which keeps 0 and 255 free.
#[inline]
fn append_text(text: &[u8], ignores_case: bool, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    if text.iter().fold(false, |found, byte| found | (byte.wrapping_add(2) < 4)) {
        for &byte in text {
            match byte {
                0 | 1 => bytes.extend([1, byte + 1]),
                0xFE | 0xFF => bytes.extend([0xFE, byte - 0xFD]),
                _ => bytes.push(byte),
            }
        }
    } else {
        bytes.extend_from_slice(text);
    }
    if ignores_case {
        bytes[start..].make_ascii_uppercase();
    }
    bytes.push(0);
}
