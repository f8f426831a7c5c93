//! Checked reads straight from a replica's files.

use std::fs::File;
use std::io::IoSliceMut;
use std::os::unix::fs::FileExt;

use dfs_proto::checksum::{
    CHUNK_BYTES, CRC_BYTES, checksums_len, crc32c, extend_crc32c, first_bad_chunk,
};
use dfs_proto::hdfs::Descriptors;
use dfs_proto::{Result, bail};
use rustix::io::{ReadWriteFlags, preadv2};

/// A replica as it was at one moment. Appends do not disturb it: they change no stored byte, and no
/// checksum but that of a short last chunk, which is held here.
pub struct ReplicaFiles {
    pub data: File,
    pub checksums: File,
    /// The data again, opened for direct I/O, if bulk reads should go round the page cache.
    pub direct: Option<File>,
    pub extent: Descriptors,
}

/// Fills the slices from a file at an offset, or says that it could not.
type Fill = fn(&File, &mut [IoSliceMut], u64) -> Result<bool>;

fn fill_from_cache(file: &File, slices: &mut [IoSliceMut], offset: u64) -> Result<bool> {
    let wanted = slices.iter().map(|slice| slice.len()).sum();
    Ok(preadv2(file, slices, offset, ReadWriteFlags::NOWAIT) == Ok(wanted))
}

fn fill_from_disk(file: &File, slices: &mut [IoSliceMut], mut offset: u64) -> Result<bool> {
    for slice in slices {
        if let Err(cause) = file.read_exact_at(slice, offset) {
            bail!(Corrupt, "the replica cannot be read: {cause}");
        }
        offset += slice.len() as u64;
    }
    Ok(true)
}

impl ReplicaFiles {
    /// Fills `into` with checked bytes, waiting for the disk if need be.
    pub fn read_blocking(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.read_with(fill_from_disk, offset, into).map(drop)
    }

    /// Like [`ReplicaFiles::read_blocking`], but returns false rather than wait.
    pub(super) fn read_cached(&self, offset: u64, into: &mut [u8]) -> Result<bool> {
        self.read_with(fill_from_cache, offset, into)
    }

    /// Reads whole pages from the disk itself into an aligned buffer, and says how many checked
    /// bytes that gave: fewer than the buffer holds only at the replica's end.
    pub fn read_direct_blocking(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        let Some(direct) = &self.direct else { bail!(Unsupported, "direct I/O is off") };
        let len = into.len().min((self.extent.length - offset) as usize);
        if direct.read_at(into, offset)? < len
            || first_bad_chunk(&into[..len], &self.checksums_blocking(offset, len)?).is_some()
        {
            bail!(Corrupt, "the {len} bytes at {offset} do not match their checksums");
        }
        Ok(len)
    }

    /// The checksums of so many bytes, from the start of a chunk to the end of one or of the replica.
    pub fn checksums_blocking(&self, start: u64, len: usize) -> Result<Vec<u8>> {
        self.checksums_with(fill_from_disk, start, len).map(Option::unwrap_or_default)
    }

    fn checksums_with(&self, fill: Fill, start: u64, len: usize) -> Result<Option<Vec<u8>>> {
        let mut checksums = vec![0; checksums_len(len)];
        let (whole, short) = checksums.split_at_mut(len / CHUNK_BYTES * CRC_BYTES);
        short.copy_from_slice(&self.extent.tail_crc.to_be_bytes()[..short.len()]);
        let offset = self.extent.checksums_offset + checksums_len(start as usize) as u64;
        Ok(fill(&self.checksums, &mut [IoSliceMut::new(whole)], offset)?.then_some(checksums))
    }

    fn read_with(&self, fill: Fill, offset: u64, into: &mut [u8]) -> Result<bool> {
        let end = offset + into.len() as u64;
        if end > self.extent.length {
            bail!(NotFound, "the replica ends at {}, before {end}", self.extent.length);
        }
        // The rest of the first and last chunks is needed to check them.
        let (mut before, mut after) = ([0; CHUNK_BYTES], [0; CHUNK_BYTES]);
        let before = &mut before[..offset as usize % CHUNK_BYTES];
        let padded_end = end.next_multiple_of(CHUNK_BYTES as u64).min(self.extent.length);
        let after = &mut after[..(padded_end - end) as usize];
        let start = offset - before.len() as u64;

        let slices = &mut [IoSliceMut::new(before), IoSliceMut::new(into), IoSliceMut::new(after)];
        if !fill(&self.data, slices, start)? {
            return Ok(false);
        }
        let Some(checksums) = self.checksums_with(fill, start, (padded_end - start) as usize)?
        else {
            return Ok(false);
        };
        if !matches_checksums(before, into, after, &checksums) {
            bail!(Corrupt, "a checksum between bytes {start} and {padded_end} does not match");
        }
        Ok(true)
    }
}

/// Checks the three pieces as one run of chunks. The outer two are shorter than a chunk.
fn matches_checksums(before: &[u8], middle: &[u8], after: &[u8], checksums: &[u8]) -> bool {
    let joined = |pieces: &[&[u8]]| {
        pieces[1..].iter().fold(crc32c(pieces[0]), |crc, piece| extend_crc32c(crc, piece))
    };
    let (head, rest) = middle.split_at(middle.len().min(before.len().wrapping_neg() % CHUNK_BYTES));
    if checksums.len() == CRC_BYTES {
        return checksums == joined(&[before, middle, after]).to_be_bytes();
    }
    let (whole, tail) = rest.split_at(rest.len() - rest.len() % CHUNK_BYTES);
    let (first, checksums) = checksums.split_at(checksums_len(before.len()));
    let (checksums, last) = checksums.split_at(checksums_len(whole.len()));
    (first.is_empty() || first == joined(&[before, head]).to_be_bytes())
        && first_bad_chunk(whole, checksums).is_none()
        && (last.is_empty() || last == joined(&[tail, after]).to_be_bytes())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use dfs_proto::checksum::append_checksums;

    use super::*;

    #[test]
    fn a_read_fails_exactly_when_it_touches_a_damaged_chunk() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let content: Vec<u8> = (0..random.usize(1..3000)).map(|_| random.u8(..)).collect();
            let mut checksums = Vec::new();
            append_checksums(&content, &mut checksums);
            let damaged = random.usize(..content.len());
            let mut stored = content.clone();
            stored[damaged] ^= 1;
            let file = |bytes: &[u8]| {
                let mut file = tempfile::tempfile().unwrap();
                file.write_all(bytes).unwrap();
                file
            };
            let extent = Descriptors {
                length: content.len() as u64,
                checksums_offset: 0,
                tail_crc: crc32c(&content[content.len() / CHUNK_BYTES * CHUNK_BYTES..]),
            };
            let files = ReplicaFiles {
                data: file(&stored),
                checksums: file(&checksums),
                direct: None,
                extent,
            };

            for _ in 0..30 {
                let start = random.usize(..content.len());
                let end = random.usize(start + 1..=content.len());
                let mut bytes = vec![0; end - start];
                let outcome = files.read_blocking(start as u64, &mut bytes);
                let chunks = start / CHUNK_BYTES..end.div_ceil(CHUNK_BYTES);
                assert_eq!(outcome.is_err(), chunks.contains(&(damaged / CHUNK_BYTES)));
                assert!(outcome.is_err() || bytes == content[start..end]);
            }
        }
    }
}
