//! The checksummed framing that log segments and checkpoints share.
//!
//! A file is a preamble (8 bytes of magic, a 4-byte version), then frames. A frame is its payload's
//! length and CRC32C, a CRC32C of those two and the frame's offset, the payload, and one end byte.

use std::fs::File;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use dfs_proto::checksum::crc32c;
use dfs_proto::{Result, bail, durable, error};
use prost::Message;

pub const VERSION: u32 = 1;
pub const PREAMBLE_BYTES: usize = 12;
pub const HEADER_BYTES: usize = 12;
/// Never zero, so a frame that was written in full can be told from one that was not.
const END: u8 = 0xA5;

pub type Magic = [u8; 8];

pub fn preamble(magic: Magic) -> Vec<u8> {
    [&magic[..], &VERSION.to_le_bytes()].concat()
}

pub fn check_preamble(bytes: &[u8], magic: Magic) -> Result<()> {
    let version = bytes.strip_prefix(&magic).and_then(|rest| rest.first_chunk());
    match version.map(|version| u32::from_le_bytes(*version)) {
        None | Some(0) => bail!(Corrupt, "it is damaged, or is another kind of file"),
        Some(version) => durable::check_version("it", version, VERSION),
    }
}

fn header_crc(length_and_crc: &[u8], offset: u64) -> [u8; 4] {
    let mut covered = [0; 16];
    covered[..8].copy_from_slice(length_and_crc);
    covered[8..].copy_from_slice(&offset.to_le_bytes());
    crc32c(&covered).to_le_bytes()
}

/// A frame that is valid only at this offset.
pub fn encode(message: &impl Message, offset: u64) -> Vec<u8> {
    let payload = message.encode_to_vec();
    let mut frame = Vec::with_capacity(HEADER_BYTES + payload.len() + 1);
    frame.extend((payload.len() as u32).to_le_bytes());
    frame.extend(crc32c(&payload).to_le_bytes());
    frame.extend(header_crc(&frame, offset));
    frame.extend(payload);
    frame.push(END);
    frame
}

/// The size of the frame that `bytes` start with, if its header is sound.
pub fn size(bytes: &[u8], offset: u64) -> Option<usize> {
    let header: &[u8; HEADER_BYTES] = bytes.first_chunk()?;
    let length = u32::from_le_bytes(*header.first_chunk()?) as usize;
    (header[8..] == header_crc(&header[..8], offset)).then_some(HEADER_BYTES + length + 1)
}

/// The payload of the frame that `bytes` start with, if the whole frame is sound.
pub fn payload(bytes: &[u8], offset: u64) -> Option<&[u8]> {
    let (end, payload) = bytes.get(HEADER_BYTES..size(bytes, offset)?)?.split_last()?;
    (*end == END && bytes[4..8] == crc32c(payload).to_le_bytes()).then_some(payload)
}

/// The payload of the frame at an offset, and the offset of the next.
pub fn read(file: &File, offset: u64) -> Result<(Bytes, u64)> {
    let damaged = || error!(Corrupt, "it is damaged at byte {offset}");
    let file_bytes = file.metadata()?.len();
    let read = |size: usize| -> Result<Bytes> {
        if offset + size as u64 > file_bytes {
            bail!(Corrupt, "it is cut short at byte {file_bytes}");
        }
        let mut bytes = vec![0; size];
        file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes.into())
    };
    let frame = read(size(&read(HEADER_BYTES)?, offset).ok_or_else(damaged)?)?;
    let payload = payload(&frame, offset).ok_or_else(damaged)?;
    Ok((frame.slice_ref(payload), offset + frame.len() as u64))
}
