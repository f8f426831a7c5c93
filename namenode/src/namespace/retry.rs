//! The outcomes of recent changes, so that a retried call happens once.
//!
//! Refusals are not kept: they changed nothing, so the retry may simply run again. A reply that must
//! go early leaves a floor under its client's call numbers, at or below which no call is run.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use bytes::Bytes;
use dfs_proto::limits::REPLY_LIFETIME_MS;
use dfs_proto::{Result, bail};
use prost::Message;

use crate::stored::{Command, Outcome, Remembered};

/// Of replies, and again of floors.
const KEEP_AT_MOST: usize = if cfg!(test) { 100 } else { 400_000 };

/// Names a run of rising call numbers.
type Series = [u8; 16];
type Key = (Series, u32);

#[derive(Default)]
pub(crate) struct Replies {
    /// Oldest first.
    queue: VecDeque<Reply>,
    /// Counts from the first reply that was ever queued.
    places: HashMap<Key, usize>,
    dropped: usize,
    /// The highest call whose reply went early, and the time of the latest such reply.
    floors: BTreeMap<Series, (u32, u64)>,
    floors_by_age: BTreeSet<(u64, Series)>,
}

struct Reply {
    key: Key,
    time_ms: u64,
    encoded: Bytes,
}

fn key(request: &[u8]) -> Key {
    let (mut series, mut call) = (Series::default(), [0; 4]);
    series.iter_mut().chain(&mut call).zip(request).for_each(|(to, from)| *to = *from);
    (series, u32::from_le_bytes(call))
}

fn request((series, call): Key) -> Bytes {
    [&series[..], &call.to_le_bytes()].concat().into()
}

impl Command {
    /// The request id of one call of one client.
    ///
    /// The number's high half belongs to the series, which tells apart clients that have no name.
    pub fn request_id(holder: &str, call: u64) -> Bytes {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&(call >> 32).to_le_bytes()).update(holder.as_bytes());
        request((key(hasher.finalize().as_bytes()).0, call as u32))
    }
}

impl Replies {
    pub fn recall(&self, request: &[u8]) -> Result<Option<Outcome>> {
        let Some(place) = self.places.get(&key(request)) else { return Ok(None) };
        Ok(Some(Remembered::decode(&self.queue[place - self.dropped].encoded[..])?.outcome))
    }

    /// Makes room for the reply to a call that has none. Refuses one that may have run before.
    pub fn admit(&mut self, command: &Command) -> Result<()> {
        let Some((series, call)) = command.request.as_deref().map(key) else { return Ok(()) };
        self.expire(command.time_ms);
        if self.floors.get(&series).is_some_and(|(floor, _)| call <= *floor) {
            bail!(
                Internal,
                "so many changes have overtaken this call that the namenode cannot tell whether it \
                 was carried out; look before you repeat it"
            );
        }
        if self.queue.len() >= KEEP_AT_MOST
            && let Some(&Reply { key, time_ms, .. }) = self.queue.front()
        {
            if self.floors.len() >= KEEP_AT_MOST && !self.floors.contains_key(&key.0) {
                bail!(Unavailable, "over {KEEP_AT_MOST} clients have made changes lately; wait");
            }
            self.raise_floor(key, time_ms);
            self.drop_oldest();
        }
        Ok(())
    }

    /// Two at a time drains an old backlog without a pause.
    fn expire(&mut self, now_ms: u64) {
        let is_old = |time_ms: u64| time_ms + REPLY_LIFETIME_MS < now_ms;
        for _ in 0..2 {
            if self.queue.front().is_some_and(|oldest| is_old(oldest.time_ms)) {
                self.drop_oldest();
            }
            if let Some(&(time_ms, series)) = self.floors_by_age.first()
                && is_old(time_ms)
            {
                self.floors_by_age.pop_first();
                self.floors.remove(&series);
            }
        }
    }

    fn drop_oldest(&mut self) {
        if let Some(oldest) = self.queue.pop_front() {
            self.places.remove(&oldest.key);
            self.dropped += 1;
        }
    }

    fn raise_floor(&mut self, (series, call): Key, time_ms: u64) {
        let (floor, latest_ms) = self.floors.entry(series).or_default();
        self.floors_by_age.remove(&(*latest_ms, series));
        (*floor, *latest_ms) = (call.max(*floor), time_ms.max(*latest_ms));
        self.floors_by_age.insert((*latest_ms, series));
    }

    /// The command must have been admitted.
    pub fn remember(&mut self, command: &Command, outcome: &Outcome) {
        let Some(request) = command.request.clone() else { return };
        let (key, time_ms) = (key(&request), command.time_ms);
        let reply = Remembered { request, time_ms, outcome: outcome.clone(), floor: None };
        self.push(Reply { key, time_ms, encoded: reply.encode_to_vec().into() });
    }

    /// The floors, then the replies oldest first, as [`Self::load`] wants them.
    pub fn save(&self) -> Vec<Bytes> {
        let floors = self.floors.iter().map(|(&series, &(call, time_ms))| {
            let (request, outcome) = (request((series, call)), Outcome::default());
            Remembered { request, time_ms, outcome, floor: Some(true) }.encode_to_vec().into()
        });
        floors.chain(self.queue.iter().map(|reply| reply.encoded.clone())).collect()
    }

    pub fn load(&mut self, encoded: Bytes) -> Result<()> {
        let Remembered { request, time_ms, floor, .. } = Remembered::decode(&encoded[..])?;
        match floor {
            Some(true) => self.raise_floor(key(&request), time_ms),
            _ => self.push(Reply { key: key(&request), time_ms, encoded }),
        }
        Ok(())
    }

    fn push(&mut self, reply: Reply) {
        self.places.insert(reply.key, self.dropped + self.queue.len());
        self.queue.push_back(reply);
    }
}

#[cfg(test)]
mod tests {
    use dfs_proto::ErrorKind;
    use dfs_proto::wire::Empty;

    use super::*;
    use crate::namespace::Namespace;
    use crate::stored::Operation;

    const FULL: u64 = KEEP_AT_MOST as u64;

    fn run(namespace: &mut Namespace, client: u64, call: u64, time_ms: u64) -> Option<ErrorKind> {
        let request = Some(Command::request_id(&client.to_string(), call));
        let operation = Some(Operation::Reclaim(Empty {}));
        let command = Command { time_ms, request, operation, ..Command::default() };
        namespace.apply(&command).unwrap().outcome.err().map(|error| error.kind())
    }

    #[test]
    fn a_retry_whose_reply_was_crowded_out_is_refused_even_after_a_restart() {
        let mut namespace = Namespace::default();
        assert_eq!(run(&mut namespace, 0, 7, 0), None);
        (0..3 * FULL).for_each(|call| assert_eq!(run(&mut namespace, 1, call, 0), None));
        let mut restarted = Namespace::default();
        for encoded in namespace.replies.save() {
            restarted.replies.load(encoded).unwrap();
        }
        for namespace in [&mut namespace, &mut restarted] {
            assert_eq!(run(namespace, 0, 7, REPLY_LIFETIME_MS), Some(ErrorKind::Internal));
            assert_eq!(run(namespace, 1, 3 * FULL - 1, REPLY_LIFETIME_MS), None);
            assert_eq!(run(namespace, 0, 8, REPLY_LIFETIME_MS), None);
            assert_eq!(namespace.replies.places.len(), KEEP_AT_MOST);
        }
    }

    #[test]
    fn too_many_clients_wait_until_old_ones_have_expired() {
        let mut namespace = Namespace::default();
        (0..2 * FULL).for_each(|client| assert_eq!(run(&mut namespace, client, 1, 0), None));
        assert_eq!(run(&mut namespace, 0, 2, REPLY_LIFETIME_MS), Some(ErrorKind::Unavailable));
        for call in 2..2 + FULL / 2 {
            assert_eq!(run(&mut namespace, 0, call, REPLY_LIFETIME_MS + 1), None);
        }
        assert_eq!(namespace.replies.save().len(), KEEP_AT_MOST / 2);
    }
}
