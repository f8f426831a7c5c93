//! The outcomes of recent changes, so that a retried call happens once.
//!
//! Refusals are not kept: they changed nothing, so the retry may simply run again.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use dfs_proto::Result;
use prost::Message;

use crate::stored::{Command, Outcome, Remembered};

const KEEP_MS: u64 = 10 * 60 * 1000;
const KEEP_AT_MOST: usize = 400_000;

type Key = [u8; 16];

#[derive(Default)]
pub(crate) struct Replies {
    /// Oldest first.
    queue: VecDeque<Reply>,
    /// Counts from the first reply that was ever queued.
    places: HashMap<Key, usize>,
    dropped: usize,
}

struct Reply {
    key: Key,
    time_ms: u64,
    encoded: Bytes,
}

fn key(request: &[u8]) -> Key {
    let mut key = Key::default();
    key.iter_mut().zip(request).for_each(|(to, from)| *to = *from);
    key
}

impl Command {
    /// The request id of one call of one client.
    pub fn request_id(holder: &str, call: u64) -> Bytes {
        let hash =
            blake3::Hasher::new().update(&call.to_le_bytes()).update(holder.as_bytes()).finalize();
        Bytes::copy_from_slice(&hash.as_bytes()[..size_of::<Key>()])
    }
}

impl Replies {
    pub fn recall(&self, request: &[u8]) -> Result<Option<Outcome>> {
        let Some(place) = self.places.get(&key(request)) else { return Ok(None) };
        Ok(Some(Remembered::decode(&self.queue[place - self.dropped].encoded[..])?.outcome))
    }

    pub fn remember(&mut self, command: &Command, outcome: &Outcome) {
        let Some(request) = command.request.clone() else { return };
        let time_ms = command.time_ms;
        // Two at a time drains an old backlog without a pause.
        for _ in 0..2 {
            if let Some(oldest) = self.queue.front()
                && (self.queue.len() >= KEEP_AT_MOST || oldest.time_ms + KEEP_MS < time_ms)
            {
                self.places.remove(&oldest.key);
                self.queue.pop_front();
                self.dropped += 1;
            }
        }
        let key = key(&request);
        let encoded = Remembered { request, time_ms, outcome: outcome.clone() }.encode_to_vec();
        self.push(Reply { key, time_ms, encoded: encoded.into() });
    }

    /// Oldest first, as [`Self::load`] wants them.
    pub fn save(&self) -> Vec<Bytes> {
        self.queue.iter().map(|reply| reply.encoded.clone()).collect()
    }

    pub fn load(&mut self, encoded: Bytes) -> Result<()> {
        let Remembered { request, time_ms, .. } = Remembered::decode(&encoded[..])?;
        self.push(Reply { key: key(&request), time_ms, encoded });
        Ok(())
    }

    fn push(&mut self, reply: Reply) {
        self.places.insert(reply.key, self.dropped + self.queue.len());
        self.queue.push_back(reply);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_bounded_in_age_and_number() {
        let mut replies = Replies::default();
        let request = |call: usize| Bytes::copy_from_slice(&call.to_le_bytes());
        let remember = |replies: &mut Replies, call, time_ms| {
            let command = Command { time_ms, request: Some(request(call)), ..Command::default() };
            replies.remember(&command, &Outcome::default());
        };
        let knows = |replies: &Replies, call| replies.recall(&request(call)).unwrap().is_some();
        remember(&mut replies, 0, 0);
        remember(&mut replies, 1, KEEP_MS);
        assert!(knows(&replies, 0));
        remember(&mut replies, 2, KEEP_MS + 1);
        assert!(!knows(&replies, 0) && knows(&replies, 1));
        (3..KEEP_AT_MOST + 2).for_each(|call| remember(&mut replies, call, KEEP_MS + 1));
        assert!(!knows(&replies, 1) && knows(&replies, 2));
        assert_eq!(replies.places.len(), KEEP_AT_MOST);
    }
}
