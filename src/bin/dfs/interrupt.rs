//! Ctrl-C and SIGTERM: work that would leave something behind undoes it, then the process exits.

use std::time::Duration;

use dfs_proto::{Error, Result, error};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

const CLEANUP_PATIENCE: Duration = Duration::from_secs(3);

/// Holds the exit code once a signal has come.
#[derive(Clone, Default)]
pub struct Interrupt(watch::Sender<Option<i32>>);

impl Interrupt {
    /// The exit happens on another thread, so it works even if the main one is stuck in a write.
    pub fn watch(&self) -> Result<()> {
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signals, holders) = (signal(kind)?, self.clone());
            tokio::spawn(async move {
                signals.recv().await;
                let code = 128 + kind.as_raw_value();
                holders.0.send_replace(Some(code));
                holders.released().await;
                std::process::exit(code)
            });
        }
        Ok(())
    }

    /// Waits, though not for long, until every hold is dropped.
    pub async fn released(&self) {
        let _ = tokio::time::timeout(CLEANUP_PATIENCE, self.0.closed()).await;
    }

    pub fn exit_code(&self) -> Option<i32> {
        *self.0.borrow()
    }

    /// Puts the exit off until the hold is dropped. Fails if a signal has come already.
    pub fn hold(&self) -> Result<Hold> {
        let hold = Hold(self.0.subscribe());
        self.check().map(|()| hold)
    }

    /// Fails if a signal has come.
    pub fn check(&self) -> Result<()> {
        self.exit_code().map_or(Ok(()), |_| Err(interrupted()))
    }
}

pub struct Hold(watch::Receiver<Option<i32>>);

impl Hold {
    /// Drops the work, and fails, as soon as a signal comes.
    pub async fn unless_interrupted<T>(
        &mut self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::select! {
            biased;
            _ = async { self.0.wait_for(Option::is_some).await.map(drop) } => Err(interrupted()),
            outcome = work => outcome,
        }
    }
}

fn interrupted() -> Error {
    error!(Cancelled, "interrupted")
}
