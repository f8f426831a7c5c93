//! Datanodes and the client library against a real namenode, all in one process.

mod disks;
mod files;
mod fixture;
mod model;
mod pipeline;
mod protocol;
mod recovery;
mod repair;
mod stuck;
