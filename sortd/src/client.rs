//! Submits jobs to a cluster's coordinator, and follows them through its restarts.

use std::sync::Arc;
use std::time::Duration;

use dfs_client::Home;
use dfs_proto::wire::Empty;
use dfs_proto::{Credential, Result, error, rpc};

use crate::wire::jobs_client::JobsClient;
use crate::wire::{JobRequest, JobSpec, JobStatus, LogLine, MAX_MESSAGE_BYTES};

/// How long a call waits for a coordinator that is restarting.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) type Stub = JobsClient<rpc::Connection>;

pub(crate) fn stub(address: &str, credential: &Credential) -> Result<Stub> {
    Ok(Stub::new(rpc::connect(address, credential)?).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

/// A connection to a cluster's job service. Clones are cheap, and share it.
#[derive(Clone)]
pub struct JobClient(Arc<rpc::Servers<Stub>>);

impl JobClient {
    /// Connects at first use. Call it inside a tokio runtime.
    pub fn new(coordinators: Vec<String>, credential: &Credential) -> Result<Self> {
        let servers = rpc::Servers::new("job coordinator", &coordinators, PATIENCE, |address| {
            stub(address, credential)
        })?;
        Ok(Self(Arc::new(servers)))
    }

    pub fn from_home(home: &Home) -> Result<Self> {
        Self::new(home.addresses()?.coordinators, &home.credential()?)
    }

    /// Returns once the job is on record. A bad input or output path is refused here.
    pub async fn submit(&self, spec: &JobSpec) -> Result<()> {
        self.0.call(|mut stub| async move { stub.submit(spec.clone()).await }).await.map(drop)
    }

    /// Waits for a job's end, however it ends, and shows each change on the way.
    pub async fn wait(&self, id: &str, mut show: impl FnMut(&JobStatus)) -> Result<JobStatus> {
        loop {
            let mut changes = self.watch(id).await?;
            while let Ok(Some(status)) = changes.message().await {
                if status.is_final() {
                    return Ok(status);
                }
                show(&status);
            }
        }
    }

    pub async fn status(&self, id: &str) -> Result<JobStatus> {
        self.watch(id)
            .await?
            .message()
            .await?
            .ok_or_else(|| error!(Unavailable, "the coordinator is stopping"))
    }

    async fn watch(&self, id: &str) -> Result<tonic::Streaming<JobStatus>> {
        self.0.call(|mut stub| async move { stub.watch(JobRequest { id: id.into() }).await }).await
    }

    /// The running jobs and the recent ones, oldest first.
    pub async fn list(&self) -> Result<Vec<JobStatus>> {
        Ok(self.0.call(|mut stub| async move { stub.list(Empty {}).await }).await?.jobs)
    }

    pub async fn logs(&self, id: &str) -> Result<Vec<LogLine>> {
        Ok(self
            .0
            .call(|mut stub| async move { stub.logs(JobRequest { id: id.into() }).await })
            .await?
            .lines)
    }

    /// Returns when the job has stopped and its files are gone.
    pub async fn cancel(&self, id: &str) -> Result<()> {
        self.0
            .call(|mut stub| async move { stub.cancel(JobRequest { id: id.into() }).await })
            .await
            .map(drop)
    }

    pub async fn worker_count(&self) -> Result<usize> {
        Ok(self.0.call(|mut stub| async move { stub.count_workers(Empty {}).await }).await?.workers
            as usize)
    }
}
