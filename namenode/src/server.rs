//! Starting and stopping a namenode.

use std::time::Duration;

use dfs_proto::wire::Layout;
use dfs_proto::wire::datanodes_server::DatanodesServer;
use dfs_proto::wire::namenode_server::NamenodeServer;
use dfs_proto::{Error, Result, error, rpc};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::fatal::Fatal;
use crate::grpc::Grpc;
use crate::hadoop::port::Port;
use crate::namespace::{check_block_size, check_layout};
use crate::{Api, Config};

/// How long calls in flight have to finish at a stop.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

/// A running namenode. Dropping it is like [`Handle::abort`], without the wait.
pub struct Handle {
    api: Api,
    fatal: Fatal,
    stop_cleanly: oneshot::Sender<()>,
    task: JoinHandle<Result<()>>,
}

/// Opens or makes the namenode's folder, and returns once calls are answered.
pub async fn start(config: Config, listener: TcpListener) -> Result<Handle> {
    check_block_size(config.block_size)?;
    check_layout(Layout::replicated(config.replication))?;
    let admit = rpc::Admit(config.credential.clone());
    let (fatal, stopping) = (Fatal::default(), CancellationToken::new());
    let (allow, hadoop) = (config.hdfs_allow.clone(), TaskTracker::new());
    let api = Api::open(config, fatal.clone(), stopping.clone()).await?;
    let port =
        Port { api: api.clone(), allow, connections: hadoop.clone(), stopping: stopping.clone() };
    let serving = rpc::server()
        .add_service(NamenodeServer::with_interceptor(Grpc(api.clone()), admit.clone()))
        .add_service(DatanodesServer::with_interceptor(Grpc(api.clone()), admit))
        .serve_with_incoming_shutdown(port.share(listener), stopping.clone().cancelled_owned());
    let (stop_cleanly, stop) = oneshot::channel();
    let (running, failure) = (api.clone(), fatal.clone());
    let task = tokio::spawn(async move {
        let mut serving = Box::pin(serving);
        let (clean, served) = tokio::select! {
            asked = stop => (asked.is_ok(), false),
            _ = running.do_chores() => (false, false),
            ended = &mut serving => {
                failure.raise(&error!(Io, "the namenode stopped listening: {ended:?}"));
                (false, true)
            }
        };
        stopping.cancel();
        if !served {
            // A call that is cut off is sent again by its client.
            drop(tokio::time::timeout(DRAIN_TIMEOUT, serving).await);
        }
        hadoop.close();
        hadoop.wait().await;
        running.close(clean).await
    });
    Ok(Handle { api, fatal, stop_cleanly, task })
}

impl Handle {
    /// For further front ends.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Resolves if the namenode meets an error that it cannot go on from. It then stops serving.
    pub async fn failed(&self) -> Error {
        self.fatal.raised().await
    }

    /// Stops, and leaves the folder ready for a quick start, which may follow at once.
    pub async fn stop(self) -> Result<()> {
        // The task has ended already if the namenode failed.
        self.stop_cleanly.send(()).unwrap_or_default();
        let closed = self.task.await?;
        self.fatal.error().map_or(closed, Err)
    }

    /// Stops without the clean-stop mark, so that the next start recovers as after a crash.
    pub async fn abort(self) {
        drop(self.stop_cleanly);
        drop(self.task.await);
    }
}
