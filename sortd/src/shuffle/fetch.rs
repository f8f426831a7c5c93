//! Gets ranges of shuffle segments, from this worker's memory or disk and from other workers.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::Read;
use std::net::{SocketAddr, TcpStream};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use dfs_proto::{Result, error};

use super::write::Place;
use super::{Output, receive, send};
use crate::Task;
use crate::memory::Buffer;
use crate::wire::{Extent, FetchGreeting, FetchReply, FetchRequest};

/// A worker that is silent for this long is taken for frozen, and its output is made again.
const SILENCE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 64 << 10;

/// One segment of a stage that the task reads.
pub(super) struct Segment {
    pub stage: u32,
    pub worker: u64,
    attempt: u64,
    segment: u32,
    local: Option<Arc<Output>>,
}

pub(super) struct Fetcher<'a> {
    task: &'a Task,
    connections: BTreeMap<u64, TcpStream>,
    buffer: Buffer<u8>,
}

/// The segments that a task reads.
pub(super) fn segments_of(task: &Task) -> Vec<Segment> {
    let segments = task.launch.sources.iter().flat_map(|source| {
        let local = task.worker.attempts.output(source.attempt).ok();
        let (stage, worker, attempt) = (source.stage, source.worker, source.attempt);
        (0..source.segments).map(move |segment| Segment {
            stage,
            worker,
            attempt,
            segment,
            local: local.clone(),
        })
    });
    segments.collect()
}

impl<'a> Fetcher<'a> {
    pub fn new(task: &'a Task) -> Self {
        Self { task, connections: BTreeMap::new(), buffer: Buffer::default() }
    }

    /// The bytes of each range. What lies in this worker's memory is not copied.
    pub fn fetch<'b>(
        &'b mut self,
        wanted: &[(&'b Segment, Range<usize>)],
    ) -> Result<Vec<&'b [u8]>> {
        let task = self.task;
        let mut views: Vec<&[u8]> = vec![&[]; wanted.len()];
        let mut on_disk = Vec::new();
        let mut remote: BTreeMap<u64, (Vec<usize>, FetchRequest)> = BTreeMap::new();
        let mut copied_bytes = 0;
        for (index, (origin, range)) in wanted.iter().enumerate().filter(|(_, it)| !it.1.is_empty())
        {
            let Segment { worker, attempt, segment, ref local, .. } = **origin;
            let extent =
                Extent { attempt, segment, start: range.start as u64, end: range.end as u64 };
            match local
                .as_ref()
                .map(|output| task.blame(worker, output.place(&extent)))
                .transpose()?
            {
                Some(Place::Memory(bytes)) => {
                    views[index] = bytes;
                    continue;
                }
                Some(Place::Disk(file, range)) => on_disk.push((index, worker, file, range.start)),
                None => {
                    let (indexes, request) = remote.entry(worker).or_default();
                    indexes.push(index);
                    request.extents.push(extent);
                }
            }
            copied_bytes += range.len();
        }

        // All requests go out first, so that the other workers send while this one reads.
        for (&worker, (_, request)) in &remote {
            task.blame(worker, self.connection(worker).and_then(|stream| send(stream, request)))?;
        }
        let mut free = self.buffer.room(copied_bytes, 0);
        for (index, worker, file, offset) in on_disk {
            let bytes = free.split_off_mut(..wanted[index].1.len()).expect("room was made for all");
            task.blame(worker, file.read_exact_at(bytes, offset).map_err(Into::into))?;
            views[index] = bytes;
        }
        for (worker, (indexes, _)) in remote {
            let total = indexes.iter().map(|&index| wanted[index].1.len()).sum();
            let bytes = free.split_off_mut(..total).expect("room was made for all");
            let stream = self.connections.get_mut(&worker).expect("the request went out on it");
            task.blame(worker, read_reply(stream, bytes))?;
            let mut bytes = &*bytes;
            for index in indexes {
                (views[index], bytes) = bytes.split_at(wanted[index].1.len());
            }
        }
        Ok(views)
    }

    fn connection(&mut self, worker: u64) -> Result<&mut TcpStream> {
        match self.connections.entry(worker) {
            Entry::Occupied(open) => Ok(open.into_mut()),
            Entry::Vacant(vacant) => {
                let address = self.task.launch.shuffle_addresses.get(&worker);
                let address: SocketAddr = (address.and_then(|address| address.parse().ok()))
                    .ok_or_else(|| error!(Unavailable, "its address is not known"))?;
                let mut stream = TcpStream::connect_timeout(&address, SILENCE)?;
                stream.set_nodelay(true)?;
                stream.set_read_timeout(Some(SILENCE))?;
                stream.set_write_timeout(Some(SILENCE))?;
                send(
                    &mut stream,
                    &FetchGreeting { authorization: self.task.worker.credential.bearer() },
                )?;
                Ok(vacant.insert(stream))
            }
        }
    }
}

fn read_reply(stream: &mut TcpStream, bytes: &mut [u8]) -> Result<()> {
    let reply: FetchReply = receive(stream, MAX_REPLY_BYTES)?;
    reply.error.map_or_else(|| Ok(stream.read_exact(bytes)?), Err)
}
