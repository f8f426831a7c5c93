//! How a mapper's records reach the reducers: which gets each key, in what order, and the combiner.

use dfs_proto::{Result, error};
use serde::{Deserialize, Serialize};

use super::Environment;
use crate::records::{Record, RecordWriter, Sorter};

/// A reducer's keys are spread over buckets by their first two bytes, so that each is small to sort.
const BUCKETS: usize = 4096;
/// The combiner gets pieces of at most this size, which are sorted inside the processor's cache.
const COMBINE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Partitions {
    pub(super) reducers: u32,
    pub(super) buckets_each: u32,
}

impl Partitions {
    pub(super) fn new(reducers: u32, bucket_limit: usize) -> Self {
        Self { reducers, buckets_each: (bucket_limit.min(BUCKETS) as u32 / reducers.max(1)).max(1) }
    }
}

type KeyMaker<'a> = Box<dyn FnMut(&[u8], &mut Vec<u8>) -> Result<(), String> + 'a>;

impl Environment<'_> {
    /// Hadoop's own choice, so that each key lands in the same part as there.
    #[inline]
    fn reducer_of(&self, key: &[u8]) -> u32 {
        let mix = |hash: i32, bytes: &[u8]| {
            bytes
                .iter()
                .fold(hash, |hash, &byte| hash.wrapping_mul(31).wrapping_add((byte as i8).into()))
        };
        let hash = match &self.settings.partition_fields {
            _ if self.partitions.reducers == 1 => 0,
            None => mix(1, key),
            Some(ranges) => ranges
                .iter()
                .fold(0, |hash, range| mix(hash, range.of(key, Some(self.settings.key_separator)))),
        };
        (hash & i32::MAX) as u32 % self.partitions.reducers
    }

    /// The key and the value that a record of the shuffle stands for.
    #[inline]
    pub(super) fn pair<'r>(&self, record: Record<'r>) -> (&'r [u8], &'r [u8]) {
        let inner = self.settings.order.as_ref().and_then(|_| Record::all(record.value).next());
        let Record { key, value } = inner.unwrap_or(record);
        (key, value)
    }
}

/// With a comparator, a record has a made key, and both the key and the value as its value.
struct Encoder<'a> {
    environment: &'a Environment<'a>,
    make_key: Option<KeyMaker<'a>>,
    made_key: Vec<u8>,
    inner: Vec<u8>,
}

impl<'a> Encoder<'a> {
    fn new(environment: &'a Environment<'a>) -> Self {
        let make_key =
            environment.settings.order.as_ref().map(|keys| Box::new(keys.of_lines()) as KeyMaker);
        Self { environment, make_key, made_key: Vec::new(), inner: Vec::new() }
    }

    #[inline]
    fn record<'r>(&'r mut self, (key, value): (&'r [u8], &'r [u8])) -> Result<Record<'r>> {
        let Some(make_key) = &mut self.make_key else { return Ok(Record { key, value }) };
        make_key(key, &mut self.made_key).map_err(|why| {
            error!(InvalidInput, "a key of the mapper's cannot be compared: {why}")
        })?;
        self.inner.clear();
        Record { key, value }.append_to(&mut self.inner);
        Ok(Record { key: &self.made_key, value: &self.inner })
    }
}

pub(super) struct Collector<'a> {
    environment: &'a Environment<'a>,
    encoder: Encoder<'a>,
    writer: RecordWriter<'a>,
    /// Records that wait for the combiner.
    uncombined: Vec<u8>,
    uncombined_count: usize,
    sorter: Sorter<'a>,
    pub count: u64,
}

impl<'a> Collector<'a> {
    pub fn new(environment: &'a Environment<'a>) -> Self {
        let (task, Partitions { reducers, buckets_each }) =
            (environment.task, environment.partitions);
        let writer = RecordWriter::new(task, (reducers * buckets_each) as usize);
        let (encoder, sorter) = (Encoder::new(environment), Sorter::new(task, false));
        Self {
            environment,
            encoder,
            writer,
            uncombined: Vec::new(),
            uncombined_count: 0,
            sorter,
            count: 0,
        }
    }

    #[inline]
    pub fn collect(&mut self, line: &[u8]) -> Result<()> {
        let pair = self.environment.settings.map_output.apply(line);
        if self.environment.job.combiner.is_none() {
            self.count += 1;
            return send(&mut self.encoder, &mut self.writer, pair);
        }
        self.encoder.record(pair)?.append_to(&mut self.uncombined);
        self.uncombined_count += 1;
        let most_bytes = COMBINE_BYTES.min(self.environment.task.memory_bytes() / 8);
        if self.uncombined.len() >= most_bytes || self.uncombined_count >= self.sorter.capacity() {
            self.combine()
        } else {
            Ok(())
        }
    }

    fn combine(&mut self) -> Result<()> {
        let Self { environment, encoder, writer, uncombined, count, .. } = self;
        if uncombined.is_empty() {
            return Ok(());
        }
        let settings = &environment.settings;
        let mut combiner =
            environment.start("combiner", environment.job.combiner.as_deref(), None)?;
        let mut receive = |line: &[u8]| {
            *count += 1;
            send(encoder, writer, settings.reduce_output.apply(line))
        };
        self.sorter.sort(Record::all(uncombined), true, |record| {
            let (key, value) = environment.pair(record);
            let pieces = [key, &settings.reduce_input_separator, value];
            match &mut combiner {
                Some(combiner) => combiner.send(&pieces, &mut receive),
                None => receive(&pieces.concat()),
            }
        })?;
        uncombined.clear();
        self.uncombined_count = 0;
        combiner.map_or(Ok(()), |combiner| combiner.finish(&mut receive))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.combine()?;
        self.writer.flush()
    }
}

#[inline]
fn send(encoder: &mut Encoder, writer: &mut RecordWriter, pair: (&[u8], &[u8])) -> Result<()> {
    let environment = encoder.environment;
    let (record, per_reducer) = (encoder.record(pair)?, environment.partitions.buckets_each);
    writer.push(
        (environment.reducer_of(pair.0) * per_reducer + spread(record.key, per_reducer)) as usize,
        record,
    )
}

/// Rises with the key. Printable ASCII gets all of the range, as most keys are text.
#[inline]
fn spread(key: &[u8], buckets: u32) -> u32 {
    const PLACES: u32 = 97;
    let place = |at| key.get(at).map_or(0, |&byte: &u8| u32::from(byte.clamp(31, 127) - 31));
    // The two end places stand for many bytes, so what follows them says nothing of the order.
    let second = if (1..PLACES - 1).contains(&place(0)) { place(1) } else { 0 };
    (place(0) * PLACES + second) * buckets / (PLACES * PLACES)
}
