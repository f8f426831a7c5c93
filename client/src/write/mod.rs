//! Writing files.
//!
//! The writer cuts bytes into parcels, the streamer sends them and waits for acknowledgements, and
//! the route keeps a working pipeline of datanodes beneath it.

mod adapter;
mod lease;
mod open;
mod parcel;
mod route;
mod streamer;
mod writer;

pub use adapter::AsyncWriter;
pub(crate) use lease::Renewal;
pub use open::CreateOptions;
pub use writer::FileWriter;
