//! Sends a call again, to one server after another, until one of them answers.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tonic::{Response, Status};

use crate::{Error, ErrorKind, Result, bail};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// The stubs of servers that stand in for each other.
pub struct Servers<Stub> {
    stubs: Vec<Stub>,
    /// Who is missing, if none of them can be reached.
    description: String,
    patience: Duration,
    preferred: AtomicUsize,
    /// Until one has answered, a refused connection means "no cluster", not "restarting".
    has_answered: AtomicBool,
}

impl<Stub: Clone> Servers<Stub> {
    pub fn new(
        role: &str,
        addresses: &[String],
        patience: Duration,
        connect: impl Fn(&str) -> Result<Stub>,
    ) -> Result<Self> {
        if addresses.is_empty() {
            bail!(InvalidInput, "no {role} address was given");
        }
        Ok(Self {
            stubs: addresses.iter().map(|address| connect(address)).collect::<Result<_>>()?,
            description: format!("no {role} at {}", addresses.join(", ")),
            patience,
            preferred: AtomicUsize::new(0),
            has_answered: AtomicBool::new(false),
        })
    }

    /// Tries for as long as the answer is `Unavailable`, up to the patience.
    pub async fn call<R, F>(&self, send: impl Fn(Stub) -> F) -> Result<R>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        let deadline = Instant::now() + self.patience;
        let mut pause = FIRST_PAUSE;
        let mut tries = 0;
        loop {
            let index = self.preferred.load(Relaxed);
            let outcome = send(self.stubs[index].clone()).await;
            let unreachable = outcome.as_ref().is_err_and(never_connected);
            self.has_answered.fetch_or(!unreachable, Relaxed);
            let error = match outcome.map_err(Error::from) {
                Err(error) if error.kind() == ErrorKind::Unavailable => error,
                outcome => return outcome.map(Response::into_inner),
            };
            tries += 1;
            let absent = tries >= self.stubs.len() && !self.has_answered.load(Relaxed);
            // Before the deadline is judged, so that a process which was suspended sends no late try.
            if !absent {
                sleep(pause).await;
            }
            if absent || Instant::now() >= deadline {
                if unreachable {
                    let who = &self.description;
                    bail!(
                        Unavailable,
                        "no cluster is running ({who}); start one with `dfs cluster start`"
                    );
                }
                return Err(error);
            }
            self.preferred.store((index + 1) % self.stubs.len(), Relaxed);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

fn never_connected(status: &Status) -> bool {
    std::iter::successors(std::error::Error::source(status), |cause| cause.source())
        .any(|cause| cause.is::<tonic::ConnectError>())
}
