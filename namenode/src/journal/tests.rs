//! openraft's storage suite, and the log and the checkpoint cut or damaged at every byte.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, RaftLogReader, StorageError};
use tempfile::TempDir;

use super::checkpoint::{self, Reader};
use super::segment::{self, Segment};
use super::types::{Entry, LogId, Types};
use super::{Log, LogFiles, Machine, State};
use crate::fatal::Fatal;
use crate::stored::{Head, LogRecord, Position, Row};

struct Fresh;

impl StoreBuilder<Types, Log, Machine, TempDir> for Fresh {
    async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
        let dir = tempfile::tempdir().unwrap();
        LogFiles::create(dir.path(), None).unwrap();
        let files = LogFiles::read(dir.path()).unwrap();
        let state = State::load(dir.path(), &files.index.lock(), Fatal::default()).unwrap();
        Ok((dir, Log::start(files, Fatal::default()).unwrap().0, Machine(Arc::new(state))))
    }
}

#[tokio::test]
async fn the_raft_storage_suite_passes() {
    Suite::test_all(Fresh).await.unwrap();
}

fn id(term: u64, index: u64) -> LogId {
    Position { term, leader: 1, index }.into()
}

fn open(dir: &Path) -> Log {
    Log::start(LogFiles::read(dir).unwrap(), Fatal::default()).unwrap().0
}

#[tokio::test]
async fn appends_cuts_and_purges_come_back_after_reopening() {
    let (dir, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    LogFiles::create(dir.path(), None).unwrap();
    let (mut log, mut model, mut next) = (open(dir.path()), Vec::<LogId>::new(), 0);
    for term in 1..120 {
        let place = random.usize(..model.len().max(1));
        match (random.usize(..6), model.get(place).copied()) {
            (0, Some(last)) => {
                log.truncate_after(Some(last)).await.unwrap();
                model.truncate(place + 1);
                next = last.index + 1;
            }
            (1, Some(purged)) => {
                log.purge(purged).await.unwrap();
                model.drain(..=place);
            }
            (2, _) => log = open(dir.path()),
            _ => {
                let ids =
                    Vec::from_iter((next..next + random.u64(1..400)).map(|index| id(term, index)));
                next += ids.len() as u64;
                model.extend(&ids);
                let entries =
                    ids.into_iter().map(|log_id| Entry { log_id, payload: EntryPayload::Blank });
                log.blocking_append(entries).await.unwrap();
            }
        }
        let entries = log.try_get_log_entries(..).await.unwrap();
        assert_eq!(Vec::from_iter(entries.iter().map(|entry| entry.log_id)), model);
    }
    assert!(segment::numbers(dir.path()).unwrap()[0] > 1, "purged segments are removed");
}

#[tokio::test]
async fn a_missing_segment_is_refused_but_a_half_opened_one_is_not() {
    let dir = tempfile::tempdir().unwrap();
    LogFiles::create(dir.path(), None).unwrap();
    let mut log = open(dir.path());
    for round in 0..3 {
        let entries = (0..5)
            .map(|index| Entry { log_id: id(1, 5 * round + index), payload: EntryPayload::Blank });
        log.blocking_append(entries).await.unwrap();
        log.purge(id(1, round)).await.unwrap();
    }
    for number in 1..=4 {
        let (path, away) = (segment::path(dir.path(), number), dir.path().join("away"));
        fs::rename(&path, &away).unwrap();
        assert!(LogFiles::read(dir.path()).is_err(), "segment {number}");
        fs::rename(&away, &path).unwrap();
    }
    Segment::create(dir.path(), 5, &LogRecord::default()).unwrap();
    assert_eq!(open(dir.path()).try_get_log_entries(..).await.unwrap().len(), 12);
}

#[test]
fn only_a_torn_last_record_is_forgiven() {
    let dir = tempfile::tempdir().unwrap();
    let record =
        |bytes: usize| LogRecord { entries: vec![vec![7; bytes].into()], ..LogRecord::default() };
    let mut segment = Segment::create(dir.path(), 1, &record(10)).unwrap();
    segment.append(&record(600)).unwrap();
    let (last, end) = (segment.append(&record(1200)).unwrap() as usize, segment.end as usize);
    let path = segment::path(dir.path(), 1);
    let sound = fs::read(&path).unwrap()[..end + 600].to_vec();
    let records_after = |harm: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = sound.clone();
        harm(&mut bytes);
        fs::remove_file(&path).unwrap();
        fs::write(&path, bytes).unwrap();
        Segment::read(dir.path(), 1).ok().map(|(_, records)| records.len())
    };
    for place in 0..end {
        assert_eq!(records_after(&|bytes| bytes[place] ^= 0x10), None, "flipped at {place}");
        assert_eq!(records_after(&|bytes| bytes.truncate(place)), None, "cut at {place}");
    }
    assert_eq!(
        records_after(&|bytes| bytes[512..last].fill(0)),
        None,
        "an earlier record's sector"
    );
    assert_eq!(records_after(&|bytes| bytes[last - 630..last].fill(0)), None, "an earlier record");
    for place in last..end {
        assert_eq!(records_after(&|bytes| bytes[place..].fill(0)), Some(2), "torn at {place}");
    }
    for sector in [last..1024, 1024..1536] {
        assert_eq!(records_after(&|bytes| bytes[sector.clone()].fill(0)), Some(2));
        // What the torn record left must not spoil a shorter one that takes its place.
        Segment::read(dir.path(), 1).unwrap().0.append(&record(5)).unwrap();
        assert_eq!(Segment::read(dir.path(), 1).unwrap().1[2].1, record(5));
    }
}

#[test]
fn a_scrambled_segment_is_refused_or_loses_at_most_its_last_record() {
    let (dir, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let records = [10, 600, 3, 1200].map(|bytes| LogRecord {
        entries: vec![std::iter::repeat_with(|| random.u8(1..)).take(bytes).collect()],
        ..LogRecord::default()
    });
    let mut segment = Segment::create(dir.path(), 1, &records[0]).unwrap();
    records[1..].iter().for_each(|record| _ = segment.append(record).unwrap());
    let path = segment::path(dir.path(), 1);
    let sound = fs::read(&path).unwrap()[..segment.end as usize + 600].to_vec();
    for round in 0..2000 {
        let mut bytes = sound.clone();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..bytes.len() - 300);
            let span = start..start + random.usize(1..300);
            match random.u8(..4) {
                0 => random.fill(&mut bytes[span]),
                1 => bytes[span].fill([0, 0xff][random.usize(..2)]),
                2 => bytes.copy_within(span, random.usize(..1000)),
                _ => drop(bytes.drain(span)),
            }
        }
        fs::remove_file(&path).unwrap();
        fs::write(&path, bytes).unwrap();
        if let Ok((_, read)) = Segment::read(dir.path(), 1) {
            let read = Vec::from_iter(read.into_iter().map(|(_, record)| record));
            assert!(read == records || read == records[..3], "round {round}");
        }
    }
}

#[test]
fn a_checkpoint_is_refused_wherever_it_is_cut_or_damaged() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("checkpoint");
    let write = |count| {
        let rows = (0..count).map(|_| Ok(Row { key: "key".into(), value: "value".into() }));
        checkpoint::write(&path, &Head::default(), vec![Bytes::from("reply")], rows).unwrap();
        fs::read(&path).unwrap()
    };
    let accepts = |bytes: &[u8]| {
        fs::remove_file(&path).unwrap();
        fs::write(&path, bytes).unwrap();
        let pages = Reader::open(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        (Reader::open(&path).and_then(Reader::verify).is_ok(), pages.is_ok())
    };
    let sound = write(5);
    assert_eq!(accepts(&sound), (true, true));
    for place in 0..sound.len() {
        let mut flipped = sound.clone();
        flipped[place] ^= 1;
        assert_eq!((accepts(&flipped), accepts(&sound[..place])), Default::default(), "at {place}");
    }
    // Cut between pages, too.
    let long = write(2001);
    assert_eq!(accepts(&long), (true, true));
    assert!((1..60).all(|cut| accepts(&long[..long.len() - cut]) == (false, false)));
}
