//! A disk's journal, where small replicas that finish together share one sync.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use dfs_proto::{Context, Result, durable, error, random_u64};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::record::Record;
use super::replica::Small;
use super::segment::{Entry, Segment, Spot};

const SEGMENT_BYTES: u64 = 8 << 20;
const BATCH_BYTES: usize = 1 << 20;

struct Waiting {
    record: Record,
    content: Arc<Small>,
    done: oneshot::Sender<Result<Spot>>,
}

/// Each connection has at most one entry waiting, which bounds it.
#[derive(Default)]
struct Queue {
    waiting: VecDeque<Waiting>,
    has_writer: bool,
}

pub struct Journal {
    pub dir: PathBuf,
    queue: Mutex<Queue>,
    /// Never one from before a restart, or one that has failed: its tail may be torn.
    growing: Mutex<Option<(Arc<Segment>, File)>>,
    segments: Mutex<Vec<Arc<Segment>>>,
}

impl Journal {
    pub fn new(dir: PathBuf) -> Arc<Self> {
        let (queue, growing, segments) = Default::default();
        Arc::new(Self { dir, queue, growing, segments })
    }

    /// Reads the segments that are on the disk, and shows `visit` each live entry.
    pub fn load(&self, mut visit: impl FnMut(Entry)) -> Result<()> {
        for file in fs::read_dir(&self.dir).context(|| self.dir.display())? {
            let file = file?;
            let Some(number) = Segment::number_of(&file.path()) else { continue };
            let segment = Segment::new(&self.dir, number);
            let (entries, bytes) = (segment.scan()?, file.metadata()?.len());
            let live_bytes: u64 = entries.iter().map(|entry| entry.spot.bytes()).sum();
            segment.bytes.store(bytes, Relaxed);
            segment.dead_bytes.store(bytes - live_bytes, Relaxed);
            entries.into_iter().for_each(&mut visit);
            self.segments.lock().push(segment);
        }
        Ok(())
    }

    /// Returns when the entry is durable.
    pub async fn append(self: &Arc<Self>, record: Record, content: Arc<Small>) -> Result<Spot> {
        let (done, outcome) = oneshot::channel();
        let had_writer = {
            let mut queue = self.queue.lock();
            queue.waiting.push_back(Waiting { record, content, done });
            std::mem::replace(&mut queue.has_writer, true)
        };
        if !had_writer {
            let journal = self.clone();
            tokio::task::spawn_blocking(move || journal.write_until_idle());
        }
        outcome.await.map_err(|_| error!(Cancelled, "the datanode is stopping"))?
    }

    fn write_until_idle(&self) {
        let mut encoded = Vec::new();
        while let Some(batch) = self.next_batch() {
            encoded.clear();
            let spots = self.write(&batch, &mut encoded).context(|| self.dir.display());
            for (index, waiting) in batch.into_iter().enumerate() {
                let spot = spots.as_ref().map(|spots| spots[index].clone()).map_err(Clone::clone);
                waiting.done.send(spot).ok();
            }
        }
    }

    fn next_batch(&self) -> Option<Vec<Waiting>> {
        let mut queue = self.queue.lock();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(waiting) = queue.waiting.pop_front()
        {
            bytes += waiting.content.data.len();
            batch.push(waiting);
        }
        queue.has_writer = !batch.is_empty();
        queue.has_writer.then_some(batch)
    }

    fn write(&self, batch: &[Waiting], encoded: &mut Vec<u8>) -> Result<Vec<Spot>> {
        let mut growing = self.growing.lock();
        let (segment, file) = growing.take().map_or_else(|| self.start_segment(), Ok)?;
        let spots = batch.iter().map(|w| segment.encode(&w.record, &w.content, encoded)).collect();
        let offset = segment.bytes.load(Relaxed);
        if let Err(cause) = file.write_all_at(encoded, offset).and_then(|()| file.sync_data()) {
            // Or a restart could find in the page cache what the disk never took.
            file.set_len(offset)?;
            return Err(cause.into());
        }
        let end = offset + encoded.len() as u64;
        segment.bytes.store(end, Relaxed);
        *growing = (end < SEGMENT_BYTES).then_some((segment, file));
        Ok(spots)
    }

    fn start_segment(&self) -> Result<(Arc<Segment>, File)> {
        let segment = Segment::new(&self.dir, random_u64());
        let file = File::options().write(true).create_new(true).mode(0o600).open(&segment.path)?;
        self.segments.lock().push(segment.clone());
        durable::sync_dir(&self.dir)?;
        Ok((segment, file))
    }

    /// Deletes the segments that nothing refers to. Blocks on the disk.
    pub fn delete_unused(&self, set_aside_dir: impl Fn() -> Result<PathBuf>) -> Result<()> {
        let is_unused = |segment: &mut Arc<Segment>| Arc::strong_count(segment) == 1;
        let unused: Vec<_> = self.segments.lock().extract_if(.., is_unused).collect();
        unused.iter().try_for_each(|old| old.delete(&set_aside_dir))
    }

    /// The segments that are worth emptying, none of which will grow again. Blocks on the disk.
    pub fn wasteful(&self) -> Vec<Arc<Segment>> {
        let mut growing = self.growing.lock();
        let segments = self.segments.lock();
        let wasteful: Vec<_> = segments.iter().filter(|one| one.is_wasteful()).cloned().collect();
        growing.take_if(|(segment, _)| wasteful.iter().any(|one| Arc::ptr_eq(one, segment)));
        wasteful
    }
}
