//! A worker as a server: its shuffle port, and a session with the coordinator that is kept alive.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dfs_client::Client;
use dfs_proto::{Error, ErrorKind, Result, bail, durable};
use futures::{StreamExt, future};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::{Attempts, ShippedFiles, Worker, shipped};
use crate::client::Stub;
use crate::memory::Budget;
use crate::scheduler::SPARE_SLOTS;
use crate::storage::Storage;
use crate::wire::{FromWorker, Join, from_worker};
use crate::{Handle, Jobs, shuffle};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub struct Config {
    pub name: String,
    pub coordinators: Vec<String>,
    /// Its `near` is the datanode beside this worker.
    pub dfs: dfs_client::Config,
    /// Where shuffle output goes when memory is full.
    pub scratch_dir: PathBuf,
    pub memory_bytes: u64,
    pub threads: usize,
    pub jobs: Jobs,
}

/// Starts a worker, which serves its shuffle output on `listener`. The coordinator need not be up.
pub async fn start(config: Config, listener: TcpListener) -> Result<Handle> {
    if config.threads == 0 || config.coordinators.is_empty() {
        bail!(InvalidInput, "a worker needs at least one thread and a coordinator's address");
    }
    durable::create_private_dir(&config.scratch_dir)?;
    let lock = durable::lock_dir(&config.scratch_dir)?;
    shipped::clear_leftovers(&config.scratch_dir)?;
    let credential = config.dfs.credential.clone();
    let stubs = config.coordinators.iter().map(|address| crate::client::stub(address, &credential));
    let stubs: Vec<_> = stubs.collect::<Result<_>>()?;
    let join = Join {
        name: config.name,
        node: config.dfs.near,
        slots: config.threads as u32,
        shuffle_address: listener.local_addr()?.to_string(),
    };
    let worker = Arc::new(Worker {
        jobs: config.jobs,
        storage: Storage::cluster_only(Client::new(config.dfs)?),
        budget: Budget::new(config.memory_bytes as usize, config.threads + SPARE_SLOTS).into(),
        scratch_dir: config.scratch_dir,
        credential: credential.clone(),
        attempts: Attempts::default(),
        shipped: ShippedFiles::default(),
    });
    Ok(Handle::spawn(|stopping| async move {
        let outcome = tokio::select! {
            () = stopping.cancelled() => Ok(()),
            () = shuffle::serve(listener, credential, worker.attempts.clone()) => Ok(()),
            refusal = keep_attending(&worker, &stubs, &join) => refusal,
        };
        worker.forget(|_| true);
        drop(lock);
        outcome
    }))
}

/// Ends only if a coordinator refuses the credential.
async fn keep_attending(worker: &Arc<Worker>, stubs: &[Stub], join: &Join) -> Result<()> {
    let mut pause = FIRST_PAUSE;
    for stub in stubs.iter().cycle() {
        let (replies, outbox) = mpsc::unbounded_channel();
        replies.send(from_worker::Message::Join(join.clone())).ok();
        let outbox = UnboundedReceiverStream::new(outbox)
            .map(|message| FromWorker { message: Some(message) });
        match stub.clone().attend(outbox).await.map_err(Error::from) {
            Ok(orders) => {
                tracing::info!("joined the coordinator");
                let orders = orders
                    .into_inner()
                    .scan((), |(), order| future::ready(order.ok().and_then(|it| it.message)));
                worker.clone().attend(orders, replies).await;
                tracing::warn!("lost the coordinator");
                pause = FIRST_PAUSE;
            }
            Err(error) if error.kind() == ErrorKind::Unauthenticated => return Err(error),
            Err(error) => tracing::debug!("cannot join the coordinator: {error}"),
        }
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    Ok(())
}
