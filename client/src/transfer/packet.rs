//! The framing of packets: two lengths, a header, the checksums, then the data.

use bytes::{BufMut, Bytes};
use dfs_proto::checksum::checksums_len;
use dfs_proto::hdfs::PacketHeader;
use dfs_proto::limits::{MAX_BLOCK_BYTES, MAX_PACKET_BYTES};
use dfs_proto::{Result, bail};
use prost::Message;

use super::{Buffers, Incoming, Outgoing};

/// The data in our own packets: enough to make wake-ups rare, and little enough to stay in cache.
pub const PACKET_BYTES: usize = 512 << 10;
/// The first length counts itself.
const LENGTH_BYTES: usize = 4;

/// A packet as it arrived. Its lengths agree with each other; its checksums are not yet checked.
pub struct Packet {
    pub header: PacketHeader,
    pub checksums: Vec<u8>,
    pub data: Bytes,
}

/// What goes in front of a packet's checksums.
pub fn packet_prefix(header: &PacketHeader) -> Vec<u8> {
    let data_len = header.data_len as usize;
    let mut prefix = Vec::with_capacity(48);
    prefix.put_u32((LENGTH_BYTES + checksums_len(data_len) + data_len) as u32);
    prefix.put_u16(header.encoded_len() as u16);
    header.encode(&mut prefix).expect("a vector has room");
    prefix
}

impl Outgoing {
    pub async fn send_packet(&mut self, packet: &Packet) -> Result<()> {
        self.write(&[&packet_prefix(&packet.header), &packet.checksums, &packet.data]).await
    }
}

impl Incoming {
    pub async fn receive_packet(&mut self, buffers: &Buffers) -> Result<Packet> {
        let (header, checksums) = self.receive_packet_start().await?;
        let mut data = buffers.take(header.data_len as usize);
        self.read_exact(&mut data).await?;
        Ok(Packet { header, checksums, data: data.freeze() })
    }

    /// Reads the header and the checksums, and leaves the data.
    pub(super) async fn receive_packet_start(&mut self) -> Result<(PacketHeader, Vec<u8>)> {
        let payload_len = u32::from_be_bytes(self.read_array().await?) as usize;
        if payload_len > MAX_PACKET_BYTES {
            bail!(InvalidInput, "a packet is longer than {MAX_PACKET_BYTES} bytes");
        }
        let header_len = u16::from_be_bytes(self.read_array().await?);
        let header: PacketHeader = self.receive_sized(header_len.into()).await?;
        let data_len = header.data_len as u32 as usize;
        if payload_len != LENGTH_BYTES + checksums_len(data_len) + data_len {
            bail!(InvalidInput, "the lengths in a packet do not agree");
        }
        if header.offset_in_block as u64 > MAX_BLOCK_BYTES - data_len as u64 {
            bail!(InvalidInput, "a packet lies beyond the {MAX_BLOCK_BYTES} bytes of a block");
        }
        let mut checksums = vec![0; checksums_len(data_len)];
        self.read_exact(&mut checksums).await?;
        Ok((header, checksums))
    }
}
