//! Who may change a replica: one holder at a time, and never one with an older stamp.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dfs_proto::{BlockId, Result, Stamp, bail};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Store;

/// A writer that wakes later than this is still refused by the namenode.
const FENCE_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Claims {
    holders: HashMap<BlockId, Holder>,
    /// Stamps below these may not write, whether or not there is a replica.
    fences: HashMap<BlockId, (Stamp, Instant)>,
}

#[derive(Clone)]
struct Holder {
    stamp: Stamp,
    evicted: CancellationToken,
    released: CancellationToken,
}

/// The sole right to change one replica, until it is dropped.
pub struct Claim {
    store: Arc<Store>,
    id: BlockId,
    holder: Holder,
}

impl Store {
    /// Asks the present holder to stop, and waits until it has. Fails if a newer stamp is here.
    pub async fn claim(self: &Arc<Self>, id: BlockId, stamp: Stamp) -> Result<Claim> {
        loop {
            let released = {
                let mut claims = self.claims.lock();
                let holder = claims.holders.get(&id);
                let stored = self.get(id).map(|replica| replica.block.stamp);
                refuse_older(id, stamp, stored.max(holder.map(|holder| holder.stamp)))?;
                let Some(holder) = holder else {
                    let (evicted, released) = Default::default();
                    let holder = Holder { stamp, evicted, released };
                    claims.holders.insert(id, holder.clone());
                    return Ok(Claim { store: self.clone(), id, holder });
                };
                holder.evicted.cancel();
                holder.released.clone()
            };
            released.cancelled().await;
        }
    }

    /// Like [`Store::claim`], but also fails if a later recovery has frozen the block.
    pub async fn claim_to_write(self: &Arc<Self>, id: BlockId, stamp: Stamp) -> Result<Claim> {
        let claim = self.claim(id, stamp).await?;
        let fence = self.claims.lock().fences.get(&id).map(|(fence, _)| *fence);
        refuse_older(id, stamp, fence).map(|()| claim)
    }

    pub fn forget_old_fences(&self) {
        self.claims.lock().fences.retain(|_, (_, since)| since.elapsed() < FENCE_LIFETIME);
    }
}

fn refuse_older(id: BlockId, stamp: Stamp, newest: Option<Stamp>) -> Result<()> {
    match newest {
        Some(newest) if newest > stamp => {
            bail!(LeaseLost, "{id} has been taken over: its stamp is {newest}, not {stamp}")
        }
        _ => Ok(()),
    }
}

impl Claim {
    /// Fires when somebody else is waiting for the replica.
    pub fn evicted(&self) -> CancellationToken {
        self.holder.evicted.clone()
    }

    /// Refuses, from now on, any writer with a stamp below this claim's.
    pub fn fence(&self) {
        self.store.claims.lock().fences.insert(self.id, (self.holder.stamp, Instant::now()));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.store.claims.lock().holders.remove(&self.id);
        self.holder.released.cancel();
    }
}
