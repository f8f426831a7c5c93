//! The servers, each run in the foreground.

pub mod allow;
pub mod datanode;
pub mod home;
mod http;
pub mod namenode;
