//! Packet-sized buffers that are used again, because the first touch of fresh memory is slow.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::PACKET_BYTES;

const KEPT_BUFFERS: usize = 32;
/// Below this the allocator does as well.
const SMALLEST_POOLED_BYTES: usize = 32 << 10;
/// Direct I/O needs its memory, offsets and lengths aligned to this.
pub const PAGE_BYTES: usize = 4096;

/// A pool. Clones share it.
#[derive(Clone, Default)]
pub struct Buffers(Arc<Mutex<Vec<Vec<u8>>>>);

impl Buffers {
    /// A buffer of this length, holding whatever it held before.
    pub fn take(&self, len: usize) -> Buffer {
        if !(SMALLEST_POOLED_BYTES..=PACKET_BYTES).contains(&len) {
            return Buffer { memory: vec![0; len], start: 0, len, pool: None };
        }
        self.take_aligned(len)
    }

    /// A buffer that starts on a page, however short it is. It holds at most a packet.
    pub fn take_aligned(&self, len: usize) -> Buffer {
        let kept = self.0.lock().pop();
        let memory = kept.unwrap_or_else(|| vec![0; PACKET_BYTES + PAGE_BYTES]);
        let start = memory.as_ptr().addr().wrapping_neg() % PAGE_BYTES;
        Buffer { memory, start, len, pool: Some(self.clone()) }
    }

    /// Frees the buffers that are not in use.
    pub fn shrink(&self) {
        self.0.lock().clear();
    }
}

/// Goes back to its pool when dropped.
pub struct Buffer {
    memory: Vec<u8>,
    start: usize,
    len: usize,
    pool: Option<Buffers>,
}

impl Buffer {
    pub fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.start..][..self.len]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            let mut kept = pool.0.lock();
            if kept.len() < KEPT_BUFFERS {
                kept.push(std::mem::take(&mut self.memory));
            }
        }
    }
}
