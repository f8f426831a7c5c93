//! The stored description of a replica, in a frame that carries a version and a checksum.

use bytes::BufMut;
use dfs_proto::checksum::{crc32c, extend_crc32c};
use dfs_proto::{Block, Result, durable};
use prost::Message;

const MAGIC: [u8; 4] = *b"dfsR";
const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Message)]
pub struct Record {
    #[prost(message, required, tag = "1")]
    pub block: Block,
    /// Rises with each commit, so that the newest of a replica's records can be told. 0 before any.
    #[prost(uint64, tag = "2")]
    pub revision: u64,
    /// The checksum of the last chunk, if that is short.
    #[prost(fixed32, tag = "3")]
    pub tail_crc: u32,
    /// Empty until the replica is finished.
    #[prost(bytes = "vec", tag = "4")]
    pub digest: Vec<u8>,
    /// What lets an append carry on with the digest.
    #[prost(bytes = "vec", tag = "5")]
    pub digester: Vec<u8>,
    /// Only in a verdict: the checksums match, and the digest does not.
    #[prost(bool, tag = "6")]
    pub wrong_digest: bool,
}

/// The checksum covers where the frame belongs, so that one inside a user's data never passes.
fn seal(salt: u64, covered: &[u8]) -> [u8; 4] {
    extend_crc32c(crc32c(&salt.to_be_bytes()), covered).to_be_bytes()
}

impl Record {
    /// Appends the magic, the version, the record's length, the record, and a checksum of them all.
    pub fn frame(&self, salt: u64, into: &mut Vec<u8>) {
        let start = into.len();
        into.put_slice(&MAGIC);
        into.put_u32(VERSION);
        into.put_u32(self.encoded_len() as u32);
        self.encode(into).expect("a vector has room");
        into.put_slice(&seal(salt, &into[start..]));
    }

    /// The record that `bytes` start with and the length of its frame, or `None` if there is none.
    pub fn unframe(salt: u64, bytes: &[u8]) -> Result<Option<(Self, usize)>> {
        let parse = || {
            let (version, rest) = bytes.strip_prefix(&MAGIC)?.split_first_chunk()?;
            let (len, rest) = rest.split_first_chunk()?;
            let (body, rest) = rest.split_at_checked(u32::from_be_bytes(*len) as usize)?;
            let covered = &bytes[..bytes.len() - rest.len()];
            let crc = seal(salt, covered);
            let frame_len = covered.len() + crc.len();
            rest.starts_with(&crc).then_some((u32::from_be_bytes(*version), body, frame_len))
        };
        let Some((version, body, frame_len)) = parse() else { return Ok(None) };
        durable::check_version("a replica's record", version, VERSION)?;
        Ok(Some((Self::decode(body)?, frame_len)))
    }
}

#[cfg(test)]
mod tests {
    use dfs_proto::ErrorKind;

    use super::*;

    #[test]
    fn a_frame_is_read_only_if_whole_in_its_place_and_not_newer() {
        let record = Record { revision: 3, digest: vec![7; 32], ..Record::default() };
        let mut frame = Vec::new();
        record.frame(9, &mut frame);
        assert_eq!(Record::unframe(9, &frame).unwrap(), Some((record, frame.len())));
        assert_eq!(Record::unframe(8, &frame).unwrap(), None);
        for index in 0..frame.len() {
            let mut damaged = frame.clone();
            damaged[index] ^= 1;
            assert_eq!(Record::unframe(9, &damaged).unwrap(), None);
            assert_eq!(Record::unframe(9, &frame[..index]).unwrap(), None);
        }

        frame.truncate(frame.len() - 4);
        frame[7] += 1;
        frame.extend(seal(9, &frame));
        assert_eq!(Record::unframe(9, &frame).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}
