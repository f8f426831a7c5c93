//! The one call of Hadoop RPC that a datanode takes: Java makes it to open a file that is growing.

use dfs_proto::hadoop::{BlockCall, Call, Exception, Number, Service};
use dfs_proto::{Block, ErrorKind};

use crate::node::Node;

/// When every node says so, the reader takes the block for empty.
const NO_REPLICA: &str = "org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException";

impl Service for Node {
    const PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol";

    async fn call(&self, call: Call) -> Result<Vec<u8>, Exception> {
        if call.method != "getReplicaVisibleLength" {
            return Err(Exception::no_such_method(&call.method));
        }
        call.answer(|request: BlockCall| async move {
            let block = Block::from(&request.block);
            match self.store.current(block, block.length) {
                Ok(replica) => Ok(Number { value: replica.visible }),
                // Bytes that the namenode knows of must never pass for none.
                Err(error) if block.length == 0 && self.store.get(block.id).is_none() => {
                    Err(Exception::of_class(NO_REPLICA, error))
                }
                Err(error) => Err(Exception::of_class(ErrorKind::Io.java_class(), error)),
            }
        })
        .await
    }
}
