//! Turns a line into the record that the shuffle carries, and back.

use dfs_proto::excerpt;

use super::{By, Sort, number};
use crate::records::Record;

impl Sort {
    /// `None` for a line that holds no record. The error says what is wrong, and the way out.
    #[inline]
    pub(super) fn record<'a>(
        &self,
        line: &'a [u8],
        key: &'a mut Vec<u8>,
    ) -> Result<Option<Record<'a>>, String> {
        if self.by == By::Text {
            return Ok(Some(Record { key: line, value: &[] }));
        }
        let text = line.trim_ascii();
        if text.is_empty() {
            return Ok(None);
        }
        key.clear();
        match number::append_key(text, key) {
            Some(()) => Ok(Some(Record { key, value: line })),
            None => Err(format!(
                "'{}' is not a number; use --by text to sort text",
                excerpt(&String::from_utf8_lossy(text))
            )),
        }
    }

    #[inline]
    pub(super) fn line<'a>(&self, record: Record<'a>) -> &'a [u8] {
        if self.by == By::Text { record.key } else { record.value }
    }
}
