//! The coordinator: admits jobs, plans them, and hands their tasks to the workers.

mod board;
mod dispatch;
mod driver;
mod ledger;
mod planner;
mod registry;
mod service;
mod workspace;

use std::sync::Arc;

use dfs_client::Client;
use dfs_proto::{Result, error, now_ms, rpc};
use tokio::net::TcpListener;
use tonic::service::interceptor::InterceptedService;

use crate::storage::{Location, Storage};
use crate::wire::jobs_server::JobsServer;
use crate::wire::{JobRecord, JobSpec, MAX_MESSAGE_BYTES};
use crate::{Handle, Jobs, input};
pub(crate) use board::Board;
pub(crate) use dispatch::Dispatcher;
pub(crate) use driver::Driver;
pub use planner::{Planner, Stage};
use registry::Registry;
pub(crate) use workspace::Workspace;

pub struct Config {
    pub dfs: dfs_client::Config,
    pub jobs: Jobs,
}

/// Starts a coordinator, which first takes over the jobs that were left running.
pub async fn start(config: Config, listener: TcpListener) -> Result<Handle> {
    let admit = rpc::Admit(config.dfs.credential.clone());
    let client = Client::new(config.dfs)?;
    let ledger = ledger::Ledger::new(client.clone())?;
    Ok(Handle::spawn(|stopping| async move {
        let storage = Storage::cluster_only(client).until(&stopping);
        let registry = Arc::new(Registry::new(config.jobs, storage, ledger, stopping.clone()));
        let service = JobsServer::new(service::Service(registry.clone()))
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        let serving = async {
            registry.resume_all().await?;
            let server = rpc::server().add_service(InterceptedService::new(service, admit));
            // On this signal the connections close too, and not only the port.
            let serving =
                server.serve_with_incoming_shutdown(rpc::incoming(listener), stopping.cancelled());
            serving.await.map_err(|cause| error!(Io, "serving jobs: {cause}"))
        };
        let outcome = tokio::select! {
            outcome = serving => outcome,
            () = registry.dispatcher.keep_time() => Ok(()),
            () = async { stopping.cancelled().await; tokio::time::sleep(service::GOODBYE).await } => Ok(()),
        };
        stopping.cancel();
        registry.join_drivers().await;
        outcome
    }))
}

/// Checks a request against the file system, and changes nothing.
/// Returns the job's record, and the nearest folder above its output, if it has one.
pub(crate) fn admit(
    mut spec: JobSpec,
    jobs: &Jobs,
    storage: &Storage,
    slots: usize,
) -> Result<(JobRecord, Option<Location>)> {
    spec.check()?;
    jobs.find(&spec.job)?;
    let output = spec.output.as_ref().map(|output| storage.locate(output)).transpose()?;
    let ancestor =
        output.as_ref().map(|output| workspace::check_output(storage, output)).transpose()?;
    let files = input::find_files(storage, &spec.inputs)?;
    spec.output = output.map(|output| output.to_string());
    Ok((JobRecord { spec, submitted_ms: now_ms(), slots: slots.max(1) as u32, files }, ancestor))
}
