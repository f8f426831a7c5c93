//! A worker's memory budget, and buffers that go back to the system when they are dropped.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use std::time::{Duration, Instant};

use bytemuck::Pod;
use memmap2::{Advice, MmapMut};
use parking_lot::Mutex;

const HUGE_PAGE_BYTES: usize = 2 << 20;
/// Below this, clearing a huge page would cost more than it saves.
const MAPPED_FROM_BYTES: usize = 512 << 10;
/// Large segments share slabs, so that little of a huge page is left unused.
const SLAB_BYTES: usize = 64 << 20;
const SLAB_IDLE_TIME: Duration = Duration::from_secs(60);

/// Zeroed elements. A large buffer is mapped in huge pages, and takes memory only where it is touched.
pub struct Buffer<T>(Backing<T>);

enum Backing<T> {
    Heap(Vec<T>),
    Mapped(MmapMut),
}

impl<T: Pod> Buffer<T> {
    /// At least `len` elements.
    pub fn new(len: usize) -> Self {
        let bytes = len * size_of::<T>();
        if bytes < MAPPED_FROM_BYTES {
            return Self(Backing::Heap(bytemuck::zeroed_vec(len)));
        }
        let map =
            MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE_BYTES)).expect("out of memory");
        // A kernel without huge pages refuses, and small ones serve as well, only slower.
        map.advise(Advice::HugePage).ok();
        Self(Backing::Mapped(map))
    }

    /// The first `len` elements, of which the first `keep` are as they were.
    #[inline]
    pub fn room(&mut self, len: usize, keep: usize) -> &mut [T] {
        if self.len() < len {
            self.grow(len, keep);
        }
        &mut self[..len]
    }

    #[cold]
    fn grow(&mut self, len: usize, keep: usize) {
        let mut larger = Self::new(len.max(self.len() * 2));
        larger[..keep].copy_from_slice(&self[..keep]);
        *self = larger;
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self(Backing::Heap(Vec::new()))
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.0 {
            Backing::Heap(elements) => elements,
            Backing::Mapped(map) => {
                bytemuck::cast_slice(&map[..map.len() - map.len() % size_of::<T>()])
            }
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Backing::Heap(elements) => elements,
            Backing::Mapped(map) => {
                let whole = map.len() - map.len() % size_of::<T>();
                bytemuck::cast_slice_mut(&mut map[..whole])
            }
        }
    }
}

/// How a worker's memory is shared: a fixed amount for each task, and the rest for shuffle output.
pub(crate) struct Budget {
    pub task_bytes: usize,
    shuffle_bytes: usize,
    free_bytes: Arc<AtomicUsize>,
    /// Fresh memory is slow to touch, on a virtual machine above all, so the next job gets the last one's.
    idle_slabs: Mutex<Vec<(Slab, Instant)>>,
}

/// Room for shuffle output. The claim covers the part that has ever been touched.
pub(crate) struct Slab {
    pub bytes: Buffer<u8>,
    claim: Claim,
}

impl Budget {
    /// More would not make a task faster: it works on pieces that fit the processor's cache.
    const MAX_TASK_BYTES: usize = 256 << 20;
    const MIN_TASK_BYTES: usize = 1 << 10;

    pub fn new(total_bytes: usize, tasks_at_once: usize) -> Self {
        let task_bytes =
            (total_bytes / 2 / tasks_at_once).clamp(Self::MIN_TASK_BYTES, Self::MAX_TASK_BYTES);
        let free_bytes = total_bytes.saturating_sub(task_bytes * tasks_at_once);
        Self {
            task_bytes,
            shuffle_bytes: free_bytes,
            free_bytes: Arc::new(free_bytes.into()),
            idle_slabs: Mutex::default(),
        }
    }

    /// A used slab may hold more pages than its next user needs, so none is used while memory is short.
    fn is_ample(&self) -> bool {
        self.free_bytes.load(Relaxed) > self.shuffle_bytes / 2
    }

    /// A slab for a segment of this size; a large one has room for more after it.
    pub fn slab(&self, bytes: usize) -> Slab {
        if !self.is_ample() {
            self.idle_slabs.lock().clear();
        }
        let is_usual = (MAPPED_FROM_BYTES..=SLAB_BYTES).contains(&bytes);
        let used = is_usual.then(|| self.idle_slabs.lock().pop()).flatten();
        let fresh = || Slab {
            bytes: Buffer::new(if is_usual { SLAB_BYTES } else { bytes }),
            claim: self.claim(),
        };
        used.map_or_else(fresh, |(slab, _)| slab)
    }

    pub fn give_back(&self, slab: Slab) {
        if slab.bytes.len() == SLAB_BYTES && self.is_ample() {
            self.idle_slabs.lock().push((slab, Instant::now()));
        }
    }

    /// Returns to the system the slabs that no job has wanted for a while.
    pub fn release_idle(&self) {
        self.idle_slabs.lock().retain(|(_, since)| since.elapsed() < SLAB_IDLE_TIME);
    }

    /// A claim on no memory yet.
    fn claim(&self) -> Claim {
        Claim { bytes: 0, free_bytes: self.free_bytes.clone() }
    }
}

/// Memory taken from the budget, until this is dropped.
struct Claim {
    bytes: usize,
    free_bytes: Arc<AtomicUsize>,
}

impl Slab {
    /// Claims the memory up to this offset, unless the budget lacks it.
    pub fn try_fill(&mut self, end: usize) -> bool {
        let touched = if self.bytes.len() < MAPPED_FROM_BYTES {
            end
        } else {
            end.next_multiple_of(HUGE_PAGE_BYTES)
        };
        self.claim.try_grow(touched.saturating_sub(self.claim.bytes))
    }
}

impl Claim {
    fn try_grow(&mut self, bytes: usize) -> bool {
        let granted =
            self.free_bytes.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes)).is_ok();
        self.bytes += if granted { bytes } else { 0 };
        granted
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.free_bytes.fetch_add(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_keeps_its_content_as_it_moves_to_huge_pages() {
        let mut buffer = Buffer::<[u32; 3]>::new(2);
        buffer[1] = [1, 2, 3];
        assert_eq!(buffer.room(1_000_000, 2)[..3], [[0; 3], [1, 2, 3], [0; 3]]);
    }

    #[test]
    fn a_slab_is_used_again_only_while_memory_is_ample() {
        let budget = Budget::new(40 << 20, 1);
        for (filled, is_kept) in [(4 << 20, true), (12 << 20, false)] {
            let mut slab = budget.slab(1 << 20);
            assert!(slab.try_fill(filled) && !slab.try_fill(21 << 20));
            slab.bytes[0] = 1;
            budget.give_back(slab);
            assert_eq!(budget.slab(1 << 20).bytes[0] == 1, is_kept);
        }
    }

    #[test]
    fn a_dropped_claim_frees_its_memory() {
        let budget = Budget::new(8000, 2);
        let mut first = budget.claim();
        assert!(first.try_grow(3000));
        assert!(!budget.claim().try_grow(1001));
        drop(first);
        assert!(budget.claim().try_grow(4000));
    }
}
