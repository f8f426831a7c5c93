//! The block protocol. Datanodes use it too, to forward and to repair; programs have no need of it.

mod block_reader;
mod buffers;
mod local;
mod packet;
mod peers;
mod pipeline;
mod scan;
mod socket;
mod stream;
mod wire;

pub use block_reader::BlockReader;
pub use buffers::{Buffer, Buffers, PAGE_BYTES};
pub use local::ReplicaFiles;
pub use packet::{PACKET_BYTES, Packet, packet_prefix};
pub(crate) use peers::Peers;
pub use peers::{local_socket, within};
pub use pipeline::{Acks, Pipeline, WriteRequest, copy_replica};
pub(crate) use stream::visible_length;
pub use wire::{Incoming, Outgoing, Wire};
