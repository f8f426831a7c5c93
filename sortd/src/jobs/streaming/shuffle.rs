//! How a mapper's records reach the reducers: which gets each key, in what order, and the combiner.

use dfs_proto::{Result, error};

use super::Environment;
use crate::records::{Record, RecordWriter, Sorter};

/// A reducer's keys are spread over buckets by their first two bytes, so that each is small to sort.
const BUCKETS: u32 = 4096;
/// The combiner gets pieces of at most this size, which are sorted inside the processor's cache.
const COMBINE_BYTES: usize = 16 << 20;

pub(super) fn buckets_per_reducer(reducers: u32) -> u32 {
    (BUCKETS / reducers).max(1)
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
            _ if self.reducers == 1 => 0,
            None => mix(1, key),
            Some(ranges) => ranges
                .iter()
                .fold(0, |hash, range| mix(hash, range.of(key, Some(self.settings.key_separator)))),
        };
        (hash & i32::MAX) as u32 % self.reducers
    }

    /// The key and the value that a record of the shuffle stands for.
    #[inline]
    pub(super) fn pair<'r>(&self, record: Record<'r>) -> (&'r [u8], &'r [u8]) {
        if self.settings.order.is_some() {
            self.settings.map_output.apply(record.value)
        } else {
            (record.key, record.value)
        }
    }
}

/// Makes records of a program's lines. With a comparator, a record is the whole line under a made key.
struct Encoder<'a> {
    environment: &'a Environment<'a>,
    make_key: Option<KeyMaker<'a>>,
    made_key: Vec<u8>,
}

impl<'a> Encoder<'a> {
    fn new(environment: &'a Environment<'a>) -> Self {
        let make_key =
            environment.settings.order.as_ref().map(|keys| Box::new(keys.of_lines()) as KeyMaker);
        Self { environment, make_key, made_key: Vec::new() }
    }

    #[inline]
    fn record<'r>(&'r mut self, line: &'r [u8]) -> Result<(&'r [u8], Record<'r>)> {
        let (key, value) = self.environment.settings.map_output.apply(line);
        let Some(make_key) = &mut self.make_key else { return Ok((key, Record { key, value })) };
        make_key(key, &mut self.made_key).map_err(|why| {
            error!(InvalidInput, "a key of the mapper's cannot be compared: {why}")
        })?;
        Ok((key, Record { key: &self.made_key, value: line }))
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
        let (task, reducers) = (environment.task, environment.reducers);
        let writer = RecordWriter::new(task, (reducers * buckets_per_reducer(reducers)) as usize);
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
        if self.environment.job.combiner.is_none() {
            self.count += 1;
            return send(&mut self.encoder, &mut self.writer, line);
        }
        self.encoder.record(line)?.1.append_to(&mut self.uncombined);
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
            send(encoder, writer, line)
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
fn send(encoder: &mut Encoder, writer: &mut RecordWriter, line: &[u8]) -> Result<()> {
    let environment = encoder.environment;
    let (key, record) = encoder.record(line)?;
    let per_reducer = buckets_per_reducer(environment.reducers);
    writer.push(
        (environment.reducer_of(key) * per_reducer + spread(record.key, per_reducer)) as usize,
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
