//! Carries bytes from the tasks of one stage to those of a later one.
//!
//! A task writes *segments*. Each holds one *slice* for every *bucket*, and a later task reads a range
//! of buckets from all segments, in the order of the input that they were made from. A segment is a
//! header, then one index entry a bucket, then the slices. It has that form in memory and on disk.

mod fetch;
mod read;
mod serve;
mod write;

use std::io::{Read, Write};

use bytemuck::{Pod, Zeroable};
use dfs_proto::checksum::crc32c;
use dfs_proto::{Result, bail};
use prost::Message;

pub(crate) use read::read_buckets;
pub use read::{Piece, Slice};
pub(crate) use serve::serve;
pub(crate) use write::Output;

/// Sixteen bytes with which a job says how a segment's slices are to be read.
pub type Label = [u64; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    pub label: Label,
    /// Where the run of input that the task was reading begins.
    pub position: u64,
}

const HEADER_BYTES: usize = size_of::<Header>();

/// Where a bucket's slice lies in its segment.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    start: u32,
    end: u32,
    seal: u32,
}

fn entry_offset(bucket: usize) -> usize {
    HEADER_BYTES + bucket * size_of::<Entry>()
}

/// Covers the header and the bucket too, so that a damaged or zeroed index cannot pass.
fn seal(header_crc: u32, bucket: usize, slice: &[u8]) -> u32 {
    crc32c(slice) ^ header_crc ^ !(bucket as u32)
}

fn send(stream: &mut impl Write, message: &impl Message) -> Result<()> {
    let mut frame = (message.encoded_len() as u32).to_be_bytes().to_vec();
    frame.append(&mut message.encode_to_vec());
    Ok(stream.write_all(&frame)?)
}

fn receive<M: Message + Default>(stream: &mut impl Read, max_bytes: usize) -> Result<M> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > max_bytes {
        bail!(Corrupt, "a shuffle message of {length} bytes is past the limit of {max_bytes}");
    }
    let mut frame = vec![0; length];
    stream.read_exact(&mut frame)?;
    Ok(M::decode(&frame[..])?)
}
