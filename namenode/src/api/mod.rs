//! Everything that can be asked of a namenode, free of any transport.
//!
//! A front end decodes a call, makes one call here, and encodes the answer.

mod admin;
mod chores;
mod claims;
mod cluster;
mod names;
mod rights;
mod session;
mod stock;
pub(crate) mod trash;
mod users;
mod write;

use std::sync::Arc;
use std::time::Duration;

use dfs_proto::{ErrorKind, Result, bail, now_ms, random_u64};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

pub use session::Session;

use self::cluster::Cluster;
use crate::Config;
use crate::blocks::{BlockManager, Event};
use crate::fatal::Fatal;
use crate::journal::Journal;
use crate::namespace::Namespace;
use crate::stored::{Command, Operation, Outcome};

const MAX_CALLER_NAME_BYTES: usize = 255;
/// A report that takes longer than this is not merely on its way.
const OVERDUE: Duration = Duration::from_millis(250);

/// Who is calling.
#[derive(Clone, Debug)]
pub struct Caller {
    pub user: String,
    /// Unique to one client instance. It holds that client's leases.
    pub holder: String,
    /// Unique to one call of that holder. With it, a change happens once however often it is sent.
    pub call: Option<u64>,
    /// The user has shown no credential, as with Hadoop RPC and WebHDFS.
    pub claimed: bool,
}

#[derive(Clone)]
pub struct Api(Arc<Parts>);

struct Parts {
    config: Config,
    journal: Journal,
    cluster: Arc<Cluster>,
    fatal: Fatal,
    stopping: CancellationToken,
    groups: users::GroupCache,
}

impl Api {
    pub(crate) async fn open(
        config: Config,
        fatal: Fatal,
        stopping: CancellationToken,
    ) -> Result<Self> {
        let journal = Journal::open(&config, fatal.clone()).await?;
        let blocks = BlockManager::new(config.timings, random_u64(), &journal.namespace())?;
        let cluster =
            Arc::new(Cluster::new(blocks, config.credential.block_key(), config.superuser.clone()));
        let (follower, failure) = (cluster.clone(), fatal.clone());
        journal.observe(Box::new(move |namespace, changes| {
            if changes.is_empty() {
                return;
            }
            let followed = follower.with(|driven| {
                changes
                    .into_iter()
                    .try_for_each(|change| driven.handle(Event::Changed(change), namespace))
            });
            followed.unwrap_or_else(|error| failure.raise(&error));
            follower.progress.notify_waiters();
        }));
        let groups = users::GroupCache::default();
        Ok(Self(Arc::new(Parts { config, journal, cluster, fatal, stopping, groups })))
    }

    pub(crate) async fn close(&self, clean: bool) -> Result<()> {
        self.0.journal.close(clean).await
    }

    /// The superuser, with no leases and no retries.
    pub fn superuser(&self) -> Caller {
        let user = self.0.config.superuser.clone();
        Caller { user, holder: String::new(), call: None, claimed: false }
    }

    fn read<T>(&self, work: impl FnOnce(&Namespace) -> Result<T>) -> Result<T> {
        work(&self.0.journal.namespace())
    }

    fn with_blocks<T>(
        &self,
        work: impl FnOnce(&mut BlockManager, &Namespace) -> Result<T>,
    ) -> Result<T> {
        self.read(|namespace| self.0.cluster.with(|driven| work(&mut driven.blocks, namespace)))
    }

    fn handle(&self, event: Event) -> Result<()> {
        let handled =
            self.read(|namespace| self.0.cluster.with(|driven| driven.handle(event, namespace)));
        self.0.cluster.progress.notify_waiters();
        handled
    }

    /// Holds a call for a while, trying again as things happen, for as long as it is `Unavailable`.
    ///
    /// The attempt is told whether what it waits for is overdue.
    async fn hold<T>(&self, mut attempt: impl FnMut(bool) -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let deadline = start + self.0.config.timings.hold;
        let mut overdue = false;
        loop {
            let progress = self.0.cluster.progress.notified();
            match attempt(overdue) {
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    if Instant::now() >= deadline || self.0.stopping.is_cancelled() {
                        return Err(error);
                    }
                }
                result => return result,
            }
            // Whether by news or by time, the next attempt decides.
            drop(timeout_at(deadline.min(Instant::now() + OVERDUE), progress).await);
            overdue = start.elapsed() >= OVERDUE;
        }
    }

    /// Plans an operation, and has the journal apply it, unless an earlier try of the call did.
    async fn change(
        &self,
        caller: &Caller,
        mut plan: impl FnMut(&mut BlockManager, &Namespace, bool) -> Result<Operation>,
    ) -> Result<Outcome> {
        let mut command = Command { actor: self.actor(caller).await?, ..command(caller)? };
        let planned = self.hold(|overdue| {
            self.with_blocks(|blocks, namespace| {
                blocks.renew_lease(&caller.holder);
                let remembered = namespace.remembered(&command)?;
                if remembered.is_none() {
                    blocks.admit_change()?;
                    caller.vet(command.operation.insert(plan(blocks, namespace, overdue)?))?;
                }
                Ok(remembered)
            })
        });
        match planned.await? {
            Some(remembered) => Ok(remembered),
            None => self.0.journal.propose(Command { time_ms: now_ms(), ..command }).await,
        }
    }

    /// A change that needs no planning.
    async fn submit(&self, caller: &Caller, operation: Operation) -> Result<Outcome> {
        self.change(caller, |_, _, _| Ok(operation.clone())).await
    }

    /// A change of the namenode's own, which does not wait for safe mode.
    async fn propose(&self, operation: Operation) -> Result<()> {
        let command =
            Command { time_ms: now_ms(), operation: Some(operation), ..Command::default() };
        self.0.journal.propose(command).await.map(drop)
    }
}

fn command(caller: &Caller) -> Result<Command> {
    if caller.user.len().max(caller.holder.len()) > MAX_CALLER_NAME_BYTES {
        bail!(
            InvalidInput,
            "the user's or client's name is longer than {MAX_CALLER_NAME_BYTES} bytes"
        );
    }
    Ok(Command {
        user: caller.user.clone(),
        holder: caller.holder.clone(),
        // With the user in it, one user cannot fetch the reply that was made for another.
        request: (caller.call)
            .map(|call| Command::request_id(&[&caller.user, "\0", &caller.holder].concat(), call)),
        ..Command::default()
    })
}
