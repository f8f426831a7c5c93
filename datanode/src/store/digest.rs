//! BLAKE3 of a block, in a form that can be stored and taken up again by an append.

use blake3::hazmat::{
    ChainingValue, HasherExt, Mode, merge_subtrees_non_root, merge_subtrees_root,
};
use blake3::{Hash, Hasher};

/// An append hashes at most this much again. It is part of the stored format.
const LEAF_BYTES: u64 = 256 << 10;

/// Gives the same hash as [`blake3::hash`].
#[derive(Default)]
pub struct Digester {
    /// The whole subtrees before the present leaf, largest first.
    subtrees: Vec<ChainingValue>,
    /// Closed only when a byte follows it, because the root is hashed differently.
    leaf: Hasher,
    leaves_closed: u64,
    length: u64,
}

impl Digester {
    /// Takes up what [`Digester::save`] gave at `saved_length`, to hash the first `length` bytes of
    /// the same block. The caller feeds it the bytes from [`Digester::length`] on.
    pub fn resume(saved: &[u8], saved_length: u64, length: u64) -> Self {
        let leaves = saved_length.saturating_sub(1) / LEAF_BYTES;
        let sizes = (0..u64::BITS).rev().map(|bit| leaves & (1 << bit)).filter(|size| *size > 0);
        let mut digester = Self::default();
        for (size, subtree) in sizes.zip(saved.as_chunks().0) {
            if (digester.leaves_closed + size) * LEAF_BYTES >= length {
                break;
            }
            digester.leaves_closed += size;
            digester.subtrees.push(*subtree);
        }
        digester.length = digester.leaves_closed * LEAF_BYTES;
        digester.leaf.set_input_offset(digester.length);
        digester
    }

    pub fn save(&self) -> Vec<u8> {
        self.subtrees.concat()
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = (self.leaves_closed + 1) * LEAF_BYTES - self.length;
            if room == 0 {
                self.close_leaf();
            }
            let (piece, rest) = bytes.split_at(bytes.len().min(room as usize));
            self.leaf.update(piece);
            self.length += piece.len() as u64;
            bytes = rest;
        }
    }

    fn close_leaf(&mut self) {
        self.leaves_closed += 1;
        let kept = self.subtrees.len() - self.leaves_closed.trailing_zeros() as usize;
        let merged = self.merge_leaf_into(&self.subtrees[kept..]);
        self.subtrees.truncate(kept);
        self.subtrees.push(merged);
        self.leaf = Hasher::new();
        self.leaf.set_input_offset(self.length);
    }

    fn merge_leaf_into(&self, subtrees: &[ChainingValue]) -> ChainingValue {
        let merge = |right, left| merge_subtrees_non_root(left, &right, Mode::Hash);
        subtrees.iter().rfold(self.leaf.finalize_non_root(), merge)
    }

    pub fn finish(&self) -> Hash {
        match self.subtrees.split_first() {
            None => self.leaf.finalize(),
            Some((left, rest)) => {
                merge_subtrees_root(left, &self.merge_leaf_into(rest), Mode::Hash)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appends_and_cuts_give_plain_blake3_and_appends_rehash_one_leaf_at_most() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut content = vec![0; 9 * LEAF_BYTES as usize + 2];
        blake3::Hasher::new().finalize_xof().fill(&mut content);
        let (mut saved, mut saved_length) = (Vec::new(), 0);
        for _ in 0..200 {
            let length = (random.u64(0..=9) * LEAF_BYTES + random.u64(0..3)).saturating_sub(1);
            let mut digester = Digester::resume(&saved, saved_length, length);
            assert!(length < saved_length || saved_length - digester.length() <= LEAF_BYTES);
            let rest = &content[digester.length() as usize..length as usize];
            rest.chunks(random.usize(1000..600_000)).for_each(|piece| digester.update(piece));
            assert_eq!(digester.finish(), blake3::hash(&content[..length as usize]));
            (saved, saved_length) = (digester.save(), length);
        }
    }
}
