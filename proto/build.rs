//! Generates the wire messages, with no need for protoc.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=schema");
    let files = ["hadoop.proto", "namenode.proto", "session.proto", "transfer.proto"];
    let descriptors = protox::compile(files, ["schema"])?;
    let mut builder = tonic_prost_build::configure().bytes(".");
    for id in ["ClusterId", "NodeId", "InodeId", "BlockId", "Stamp"] {
        builder = builder.extern_path(format!(".dfs.{id}"), format!("crate::{id}"));
    }
    builder.compile_fds(descriptors)?;
    Ok(())
}
