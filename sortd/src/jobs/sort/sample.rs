//! Takes a few keys from small windows that are spread evenly over the input.

use dfs_proto::Result;

use super::head::Head;
use super::integers::Places;
use super::keys::{Extractor, Keys, Shape};
use super::rows::{Rows, Visitor};
use super::{OnError, Sort};
use crate::records::{Record, Samples};
use crate::{Origin, Task};

const WINDOW_BYTES: u64 = 2048;
/// A packed file cannot be entered in the middle, so its samples come from this much of its start.
const UNPACKED_BYTES: u64 = 32 << 20;
const USUAL_PACKING_RATIO: u64 = 4;

struct Sampler<'a> {
    sort: &'a Sort,
    extractor: Extractor<'a>,
    keys: &'a mut Vec<Vec<u8>>,
    /// Gathered if the whole line is a number.
    places: Option<&'a mut Vec<Places>>,
    wanted: usize,
    next_offset: u64,
    spacing_bytes: u64,
    is_strict: bool,
}

impl Visitor for Sampler<'_> {
    fn row(&mut self, row: &[u8], origin: &Origin, offset: u64) -> Result<()> {
        if self.wanted == 0 || offset < self.next_offset {
            return Ok(());
        }
        (self.wanted, self.next_offset) = (self.wanted - 1, offset + self.spacing_bytes);
        match self.extractor.record(row) {
            Ok(Some(Record { key, .. })) => {
                self.keys.push(key[..key.len().min(Samples::MAX_KEY_BYTES)].to_vec());
                self.places.iter_mut().for_each(|places| places.extend(Places::of(row)));
            }
            Err(why) if self.is_strict => return Err(self.sort.reject(origin, offset, why)),
            Ok(None) | Err(_) => {}
        }
        Ok(())
    }
}

pub(super) fn run(sort: &Sort, keys: &Keys, task: &Task, stride_bytes: u64) -> Result<()> {
    let (mut found, mut places) = (Vec::new(), Vec::new());
    for split in task.splits() {
        let mut starts: Vec<_> = split.windows(stride_bytes, WINDOW_BYTES).collect();
        // If all lines are bad, as when text is taken for numbers, the error should name the first.
        if split.position == 0 {
            starts.insert(0, 0);
        }
        if starts.is_empty() {
            continue;
        }
        let mut lines = task.open(split)?;
        let head = Head::read(keys, &mut lines)?;
        let extractor = Extractor::new(keys, &head);
        let mut sampler = Sampler {
            sort,
            extractor,
            keys: &mut found,
            places: (keys.shape == Shape::Number).then_some(&mut places),
            wanted: 0,
            next_offset: 0,
            spacing_bytes: 0,
            is_strict: false,
        };
        if lines.is_splittable() {
            for start in starts {
                (sampler.wanted, sampler.next_offset) = (Samples::PER_WINDOW, 0);
                sampler.is_strict =
                    start == 0 && split.position == 0 && sort.on_error == OnError::Fail;
                lines.select(start, split.end.min(start + WINDOW_BYTES.min(stride_bytes)))?;
                let Some(chunk) = lines.next_chunk()? else { continue };
                let enough = chunk
                    .lines()
                    .nth(Samples::PER_WINDOW)
                    .map_or(u64::MAX, |line| chunk.offset_of(line));
                Rows::new(keys, &head, false).feed(chunk.split_at(enough).0, &mut sampler)?;
            }
        } else if split.start == 0 {
            sampler.wanted =
                split.file.length.div_ceil(stride_bytes) as usize * Samples::PER_WINDOW;
            sampler.spacing_bytes =
                UNPACKED_BYTES.min(split.file.length * USUAL_PACKING_RATIO) / sampler.wanted as u64;
            let mut rows = Rows::new(keys, &head, false);
            lines.select(0, 0)?;
            while let Some(chunk) = lines.next_chunk()?.filter(|_| sampler.wanted > 0) {
                rows.feed(chunk, &mut sampler)?;
            }
        }
    }
    task.report(&(Samples::new(found), places))
}
