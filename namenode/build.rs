//! Generates the stored messages, with no need for protoc.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=schema");
    println!("cargo:rerun-if-changed=../proto/schema");
    let descriptors = protox::compile(["journal.proto"], ["schema", "../proto/schema"])?;
    let mut builder = tonic_prost_build::configure()
        .build_client(false)
        .build_server(false)
        .bytes(".")
        .boxed(".stored.Entry.payload.command")
        .extern_path(".dfs", "::dfs_proto::wire");
    for id in ["ClusterId", "NodeId", "InodeId", "BlockId", "Stamp"] {
        builder = builder.extern_path(format!(".dfs.{id}"), format!("::dfs_proto::{id}"));
    }
    builder.compile_fds(descriptors)?;
    Ok(())
}
