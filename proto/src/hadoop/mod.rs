//! Hadoop RPC, the server's side: its messages, its framing and its Java exceptions.

mod connection;
mod exception;
mod frame;
#[cfg(test)]
mod tests;

pub use connection::{Call, Service, is_hadoop_rpc, serve};
pub use exception::Exception;

tonic::include_proto!("hadoop");
