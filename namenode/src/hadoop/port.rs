//! Shares the namenode's port: Hadoop RPC is served here, and other connections go on to gRPC.

use std::io;
use std::sync::Arc;

use dfs_proto::{AllowList, Result, hadoop, rpc};
use futures::{Stream, StreamExt, future};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::ClientProtocol;
use crate::Api;

/// Connections that have yet to send their first byte.
const MAX_SILENT: usize = 4096;
/// Any more are closed at once.
const MAX_CONNECTIONS: usize = 16_384;

pub(crate) struct Port {
    pub api: Api,
    pub allow: AllowList,
    /// Each ends when `stopping` fires. A call that is cut off is sent again by its client.
    pub connections: TaskTracker,
    pub stopping: CancellationToken,
}

impl Port {
    /// The connections that are left for gRPC.
    pub fn share(self, listener: TcpListener) -> impl Stream<Item = io::Result<TcpStream>> {
        let port = Arc::new(self);
        let sorted = rpc::incoming(listener).map(move |accepted| port.clone().sort(accepted));
        sorted.buffer_unordered(MAX_SILENT).filter_map(future::ready)
    }

    async fn sort(
        self: Arc<Self>,
        accepted: io::Result<TcpStream>,
    ) -> Option<io::Result<TcpStream>> {
        let Ok(stream) = accepted else { return Some(accepted) };
        if !hadoop::is_hadoop_rpc(&stream).await.ok()? {
            return Some(Ok(stream));
        }
        if self.connections.len() < MAX_CONNECTIONS {
            self.connections.clone().spawn(async move {
                if let Some(Err(error)) =
                    self.stopping.run_until_cancelled(self.serve(stream)).await
                {
                    tracing::debug!("a connection of Hadoop RPC ends: {error}");
                }
            });
        }
        None
    }

    async fn serve(&self, stream: TcpStream) -> Result<()> {
        let near = self.api.only_node_at(stream.peer_addr()?.ip());
        hadoop::serve(stream, &self.allow, &ClientProtocol { api: self.api.clone(), near }).await
    }
}
