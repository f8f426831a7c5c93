//! Finds the values of the keys in a row, and makes the record that the shuffle carries.

use super::super::csv::Cells;
use super::super::head::Head;
use super::fields::field_end;
use super::{By, Keys, Place, Shape, json};
use crate::records::Record;

pub(in super::super) struct Extractor<'a> {
    keys: &'a Keys,
    /// For each key of a CSV file, its first and last column.
    columns: Vec<(usize, usize)>,
    /// How many columns the header has.
    width: Option<usize>,
    cells: Cells,
    key: Vec<u8>,
    /// Whether any row has had something in its first key.
    pub has_seen_key: bool,
}

impl<'a> Extractor<'a> {
    pub fn new(keys: &'a Keys, head: &Head) -> Self {
        let mut named = head.key_columns.iter().map(|&column| (column, column));
        let columns = keys.keys.iter().filter_map(|key| match &key.place {
            Place::Fields(range) if key.by == By::Number => {
                Some((range.columns().0, range.columns().0))
            }
            Place::Fields(range) => Some(range.columns()),
            Place::Name(_) => named.next(),
        });
        let width = head.header.as_ref().map(|header| header.names.len());
        Self {
            keys,
            columns: columns.collect(),
            width,
            cells: Cells::new(head.separator),
            key: Vec::new(),
            has_seen_key: false,
        }
    }

    /// `None` for a row with nothing in it. The error says what is wrong, and the way out.
    #[inline]
    pub fn record<'r>(&'r mut self, row: &'r [u8]) -> Result<Option<Record<'r>>, String> {
        let keys = self.keys;
        if keys.shape == Shape::Text {
            return Ok(Some(Record { key: row, value: &[] }));
        }
        let mut bytes = std::mem::take(&mut self.key);
        bytes.clear();
        let mut has_key = false;
        let is_record = self.values(row, |index, value| {
            has_key |= index == 0 && value.is_some_and(|value| !value.is_empty());
            keys.append(&keys.keys[index], value.unwrap_or_default(), &mut bytes)
        });
        self.key = bytes;
        self.has_seen_key |= has_key;
        Ok(is_record?.then_some(Record { key: &self.key, value: row }))
    }

    /// Visits the value of each key, by its index; `None` if the row has no such field.
    /// Returns false for a row with nothing in it.
    #[inline]
    pub fn values(
        &mut self,
        row: &[u8],
        mut visit: impl FnMut(usize, Option<&[u8]>) -> Result<(), String>,
    ) -> Result<bool, String> {
        let keys = self.keys;
        let trimmed = row.trim_ascii();
        if trimmed.is_empty() && (keys.is_table() || keys.keys[0].by == By::Number) {
            return Ok(false);
        }
        match keys.shape {
            Shape::Number | Shape::Text => visit(0, Some(trimmed))?,
            Shape::Jsonl => json::values(keys, row, visit)?,
            Shape::Fields => {
                for (index, key) in keys.keys.iter().enumerate() {
                    let Place::Fields(range) = &key.place else { continue };
                    let mut value = range.of(row, keys.separator);
                    if key.by == By::Number {
                        // A key such as 2n runs to the end of the line, and its number is its first field.
                        value = value[..field_end(value, 0, keys.separator)].trim_ascii();
                    }
                    visit(index, Some(value))?;
                }
            }
            Shape::Csv => {
                let cells = &mut self.cells;
                let shown = || dfs_proto::excerpt(&String::from_utf8_lossy(row));
                cells.split(row).map_err(|why| format!("in '{}', {why}", shown()))?;
                let filled = cells.filled(row);
                if filled == 0 {
                    return Ok(false);
                }
                if let Some(width) = self.width.filter(|&width| filled > width) {
                    return Err(format!(
                        "'{}' has {filled} cells, and the header has {width}; put quotes round a cell that holds the separator",
                        shown()
                    ));
                }
                for (index, &(first, last)) in self.columns.iter().enumerate() {
                    // A key of several columns ends with a missing one, so that it cannot run into the next.
                    for column in first..=last.min(filled).max(first) {
                        visit(index, cells.value(row, column).as_deref())?;
                    }
                }
            }
        }
        Ok(true)
    }
}
