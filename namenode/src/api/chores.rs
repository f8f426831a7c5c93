//! What the namenode does unasked: ticking the block manager, checkpoints, and emptying the trash.

use std::time::Duration;

use dfs_proto::{Error, Result};
use futures::future::join_all;
use tokio::time::{Instant, sleep_until};

use super::Api;
use crate::blocks::Event;
use crate::config::millis;

const TICK: Duration = Duration::from_millis(100);
const BUSY_TICK: Duration = Duration::from_millis(2);
/// Time for which the namenode itself stood still is not held against datanodes and writers.
const LONGEST_STEP: Duration = Duration::from_secs(1);

impl Api {
    /// Runs until something fails for good, and returns that.
    pub(crate) async fn do_chores(&self) -> Error {
        let error = tokio::select! {
            biased;
            error = self.0.fatal.raised() => error,
            error = self.0.journal.maintain() => error,
            Err(error) = self.tick_forever() => error,
            never = self.empty_trash_forever() => match never {},
        };
        self.0.fatal.raise(&error);
        error
    }

    async fn tick_forever(&self) -> Result<std::convert::Infallible> {
        let cluster = &self.0.cluster;
        let (mut ticked, mut clock, mut pause) = (Instant::now(), Duration::ZERO, TICK);
        loop {
            tokio::select! {
                biased;
                () = sleep_until(ticked + pause) => {
                    let now = Instant::now();
                    clock += LONGEST_STEP.min(now - std::mem::replace(&mut ticked, now));
                    cluster.with(|driven| driven.now_ms = millis(clock));
                    self.handle(Event::Tick)?;
                    // A long tick must still leave most of the time to clients.
                    pause = (2 * ticked.elapsed()).max(BUSY_TICK);
                }
                () = cluster.proposed.notified() => {}
            }
            let proposals = cluster.with(|driven| std::mem::take(&mut driven.proposals));
            let results =
                join_all(proposals.into_iter().map(|operation| self.propose(operation))).await;
            let failure = results.into_iter().find_map(Result::err);
            if let Some(error) = &failure {
                tracing::debug!("a chore was put off: {error}");
            }
            if failure.is_some()
                || !self.with_blocks(|blocks, namespace| Ok(blocks.is_busy(namespace)))?
            {
                pause = TICK;
            }
        }
    }
}
