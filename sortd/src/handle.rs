//! The handle to a running coordinator or worker.

use dfs_proto::{Error, Result, error};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio_util::sync::{CancellationToken, DropGuard};

/// Dropping it stops the server too, without waiting.
pub struct Handle {
    ended: Shared<BoxFuture<'static, Result<()>>>,
    stopping: DropGuard,
}

impl Handle {
    /// Runs a server, which must end when the token that it is given fires.
    pub(crate) fn spawn<F>(server: impl FnOnce(CancellationToken) -> F) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let stopping = CancellationToken::new();
        let running = tokio::spawn(server(stopping.clone()));
        Self { ended: async { running.await? }.boxed().shared(), stopping: stopping.drop_guard() }
    }

    pub async fn stop(self) -> Result<()> {
        drop(self.stopping);
        self.ended.await
    }

    /// Resolves if the server ends by itself.
    pub async fn failed(&self) -> Error {
        self.ended.clone().await.err().unwrap_or_else(|| error!(Internal, "the server stopped"))
    }
}
