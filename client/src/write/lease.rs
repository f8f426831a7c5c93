//! Keeps a client's leases alive while it writes, and gives up a file that it leaves unfinished.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dfs_proto::wire::{CompleteRequest, FileStatus, InodeRequest, RenewRequest};
use dfs_proto::{Block, InodeId, Result};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::Client;
use crate::namenode::call;
use crate::transfer::within;

/// Most files are closed by now, and never cost a renewal.
const FIRST_RENEWAL: Duration = Duration::from_millis(100);
/// The lease runs out by itself, so nobody need wait long to give it back.
const ABANDON_TIMEOUT: Duration = Duration::from_secs(5);

/// All the leases of a client, and the task that renews them. Its writers share it.
pub(crate) struct Renewal {
    newest: Mutex<HashMap<InodeId, CancellationToken>>,
    _task: AbortOnDropHandle<()>,
}

/// The right to write one file. Dropping it abandons the file.
pub(super) struct Lease {
    pub client: Client,
    pub inode: InodeId,
    /// Fires when the same client opens the file again: the namenode cannot tell the two apart.
    pub superseded: CancellationToken,
    /// `None` once the file is closed or abandoned.
    renewal: Option<Arc<Renewal>>,
    runtime: Handle,
}

impl Lease {
    pub fn new(client: Client, inode: InodeId) -> Self {
        let mut shared = client.0.renewal.lock();
        let renewal = shared.upgrade().unwrap_or_else(|| {
            let task = AbortOnDropHandle::new(tokio::spawn(keep_renewing(client.clone())));
            Arc::new(Renewal { newest: Mutex::default(), _task: task })
        });
        *shared = Arc::downgrade(&renewal);
        drop(shared);
        let superseded = CancellationToken::new();
        renewal.newest.lock().insert(inode, superseded.clone()).inspect(|older| older.cancel());
        Self { client, inode, superseded, renewal: Some(renewal), runtime: Handle::current() }
    }

    /// Stops renewing, and says whether the file was still this writer's.
    fn release(&mut self) -> bool {
        let Some(renewal) = self.renewal.take() else { return false };
        let mut newest = renewal.newest.lock();
        !self.superseded.is_cancelled() && newest.remove(&self.inode).is_some()
    }

    pub async fn complete(&mut self, last: Option<Block>) -> Result<FileStatus> {
        let request = CompleteRequest { inode: self.inode, last };
        let status = call!(self.client, complete, request).await?;
        self.release();
        Ok(status)
    }

    pub async fn abandon(&mut self) -> Result<()> {
        match self.start_abandoning() {
            Some(task) => within(ABANDON_TIMEOUT, async { task.await? }).await,
            None => Ok(()),
        }
    }

    fn start_abandoning(&mut self) -> Option<JoinHandle<Result<()>>> {
        self.release().then_some(())?;
        let (client, request) = (self.client.clone(), InodeRequest { inode: self.inode });
        Some(self.runtime.spawn(async move { call!(client, abandon, request).await.map(drop) }))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.start_abandoning();
    }
}

async fn keep_renewing(client: Client) {
    let mut pause = FIRST_RENEWAL;
    loop {
        sleep(pause).await;
        let Some(renewal) = client.0.renewal.lock().upgrade() else { return };
        let inodes = renewal.newest.lock().keys().copied().collect();
        // Held across the call, it would keep its own task alive.
        drop(renewal);
        let renew = async {
            call!(client, renew_lease, RenewRequest { inodes }).await?;
            client.defaults().await
        };
        match renew.await {
            Ok(defaults) => pause = Duration::from_millis(defaults.lease_renewal_ms),
            Err(error) => tracing::warn!("renewing leases: {error}"),
        }
    }
}
