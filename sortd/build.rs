//! Generates the wire messages, with no need for protoc.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=schema");
    let descriptors = protox::compile(["sortd.proto"], ["schema", "../proto/schema"])?;
    tonic_prost_build::configure()
        .bytes(".")
        .btree_map(".")
        .boxed(".sortd.ToWorker.message.launch")
        .extern_path(".dfs", "::dfs_proto::wire")
        .extern_path(".dfs.NodeId", "::dfs_proto::NodeId")
        .extern_path(".dfs.InodeId", "::dfs_proto::InodeId")
        .compile_fds(descriptors)?;
    Ok(())
}
