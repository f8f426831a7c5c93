//! Ordered rows: recent changes in memory, laid over sled.
//!
//! A command writes only to memory. Its changes reach sled later and in bulk, so sled can stand still
//! for a checkpoint, and a row that changes often is written there once.

mod disk;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use dfs_proto::{Error, Result, error};
use prost::Message;

pub(crate) use disk::Disk;

use crate::stored::Row;

/// `None` hides the row in the layers beneath.
pub(crate) type Layer = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

#[derive(Default)]
pub(crate) struct Store {
    /// The changes of the command being applied.
    draft: Layer,
    recent: Layer,
    /// On its way to sled.
    frozen: Arc<Layer>,
    base: Base,
}

#[derive(Default)]
enum Base {
    /// Every row stays in memory.
    #[default]
    Nothing,
    Disk(Disk),
    Closed,
}

fn closed() -> Error {
    error!(Unavailable, "the namenode is stopping")
}

impl Store {
    pub fn over(disk: Disk) -> Self {
        Self { base: Base::Disk(disk), ..Self::default() }
    }

    pub fn get<M: Message + Default>(&self, key: &[u8]) -> Result<Option<M>> {
        let layers = [&self.draft, &self.recent, &self.frozen];
        match (layers.iter().find_map(|layer| layer.get(key)), &self.base) {
            (_, Base::Closed) => Err(closed()),
            (Some(value), _) => Ok(value.as_deref().map(M::decode).transpose()?),
            (None, Base::Disk(disk)) => disk.get(key),
            (None, Base::Nothing) => Ok(None),
        }
    }

    /// The rows whose keys start with `prefix` and come after `after`, in order.
    pub fn scan<'a>(
        &'a self,
        prefix: &'a [u8],
        after: &[u8],
    ) -> impl Iterator<Item = Result<Row>> + use<'a> {
        let mut rows: Box<dyn Iterator<Item = Result<Row>>> = match &self.base {
            Base::Nothing => Box::new(std::iter::empty()),
            Base::Disk(disk) => Box::new(
                disk.rows_after(after)
                    .take_while(|row| row.as_ref().map_or(true, |row| row.key.starts_with(prefix))),
            ),
            Base::Closed => Box::new(std::iter::once(Err(closed()))),
        };
        for layer in [&*self.frozen, &self.recent, &self.draft] {
            let changes = layer.range::<[u8], _>((Bound::Excluded(after), Bound::Unbounded));
            rows = Box::new(overlay(changes.take_while(|(key, _)| key.starts_with(prefix)), rows));
        }
        rows
    }

    pub fn put(&mut self, key: Vec<u8>, value: &impl Message) {
        self.draft.insert(key, Some(value.encode_to_vec()));
    }

    pub fn remove(&mut self, key: Vec<u8>) {
        self.draft.insert(key, None);
    }

    pub fn keep_draft(&mut self) {
        while let Some((key, value)) = self.draft.pop_first() {
            if value.is_none() && matches!(self.base, Base::Nothing) {
                self.recent.remove(&key);
            } else {
                self.recent.insert(key, value);
            }
        }
    }

    pub fn drop_draft(&mut self) {
        self.draft.clear();
    }

    pub fn recent_rows(&self) -> usize {
        self.recent.len()
    }

    /// Sets the recent changes apart. The caller writes them to the disk, then calls [`Self::thaw`].
    pub fn freeze(&mut self) -> Result<(Disk, Arc<Layer>)> {
        let Base::Disk(disk) = &self.base else { return Err(closed()) };
        if !self.frozen.is_empty() {
            return Err(error!(Io, "an earlier write to the sled folder failed"));
        }
        self.frozen = Arc::new(std::mem::take(&mut self.recent));
        Ok((disk.clone(), self.frozen.clone()))
    }

    pub fn thaw(&mut self) {
        self.frozen = Arc::default();
    }

    /// Lets go of sled, even though calls in flight may still hold the store.
    pub fn close(&mut self) -> Option<Disk> {
        match std::mem::replace(self, Self { base: Base::Closed, ..Self::default() }).base {
            Base::Disk(disk) => Some(disk),
            _ => None,
        }
    }
}

fn overlay<'a>(
    upper: impl Iterator<Item = (&'a Vec<u8>, &'a Option<Vec<u8>>)>,
    lower: impl Iterator<Item = Result<Row>>,
) -> impl Iterator<Item = Result<Row>> {
    let (mut upper, mut lower) = (upper.peekable(), lower.peekable());
    std::iter::from_fn(move || {
        loop {
            let order = match (upper.peek(), lower.peek()) {
                (None, _) | (_, Some(Err(_))) => Ordering::Greater,
                (Some(_), None) => Ordering::Less,
                (Some((key, _)), Some(Ok(row))) => key[..].cmp(&row.key),
            };
            match order {
                Ordering::Greater => return lower.next(),
                Ordering::Equal => drop(lower.next()),
                Ordering::Less => {}
            }
            if let (key, Some(value)) = upper.next()? {
                let (key, value) = (Bytes::copy_from_slice(key), Bytes::copy_from_slice(value));
                return Some(Ok(Row { key, value }));
            }
        }
    })
}
