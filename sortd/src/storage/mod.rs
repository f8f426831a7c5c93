//! Blocking access to the two places where a job's files can be: the cluster and the local disk.

mod cluster;
mod local;
mod location;
mod sink;
mod source;

use std::sync::Arc;

use dfs_client::Client;
use dfs_proto::{Context, ErrorKind, Result, bail, error};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::wire::PlacedFile;
pub use location::{Location, STANDARD_STREAM, is_local};
pub(crate) use sink::Sink;
pub(crate) use source::Source;

/// For use on threads of their own, never on the async runtime's.
#[derive(Clone)]
pub(crate) struct Storage {
    runtime: Handle,
    client: Option<Client>,
    /// A server's own disk is not its users' to read or write.
    local_files: bool,
    spools: Arc<local::Spools>,
    /// Output on its way to stdout is never worth a sync.
    pub syncs_files: bool,
    cancel: CancellationToken,
}

impl Storage {
    pub fn cluster_only(client: Client) -> Self {
        Self { local_files: false, ..Self::with_local_files(Some(client)) }
    }

    pub fn with_local_files(client: Option<Client>) -> Self {
        Self {
            runtime: Handle::current(),
            client,
            local_files: true,
            spools: Arc::default(),
            syncs_files: true,
            cancel: CancellationToken::new(),
        }
    }

    /// The same storage, whose waits end when `cancel` fires.
    pub fn until(&self, cancel: &CancellationToken) -> Self {
        Self { cancel: cancel.clone(), ..self.clone() }
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            bail!(Cancelled, "the job was cancelled");
        }
        Ok(())
    }

    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.runtime.block_on(self.cancel.run_until_cancelled(work));
        outcome.unwrap_or_else(|| Err(error!(Cancelled, "the job was cancelled")))
    }

    pub fn client(&self) -> Result<&Client> {
        self.client.as_ref().ok_or_else(|| error!(Internal, "this job has no cluster"))
    }

    /// Reads a path as the user typed it.
    pub fn locate(&self, text: &str) -> Result<Location> {
        match self.local_part(text)? {
            Some(path) => Ok(Location::Local(std::path::absolute(path).context(|| text)?)),
            None => {
                self.wait(self.client()?.resolve(self.cluster_part(text)?)).map(Location::Cluster)
            }
        }
    }

    fn cluster_part<'a>(&self, text: &'a str) -> Result<&'a str> {
        location::cluster_part(text, &self.client()?.config().namenodes)
    }

    fn local_part<'a>(&self, text: &'a str) -> Result<Option<&'a str>> {
        if is_local(text) && !self.local_files {
            bail!(InvalidInput, "{text}: the cluster's workers do not use local files");
        }
        Ok(location::local_part(text))
    }

    /// The files that a path or pattern names, with those in its folders; `None` if it names nothing.
    pub fn find(&self, pattern: &str) -> Result<Option<Vec<PlacedFile>>> {
        match self.local_part(pattern)? {
            Some(pattern) => self.wait(local::find(pattern, &self.spools)),
            None => self.wait(cluster::find(self.client()?, self.cluster_part(pattern)?)),
        }
    }

    /// Whether the thing there is a directory, if anything is there.
    pub fn probe(&self, location: &Location) -> Result<Option<bool>> {
        match location {
            Location::Local(path) => local::probe(path),
            Location::Cluster(path) => {
                Ok(self.wait(self.client()?.lookup(path))?.map(|it| it.is_directory()))
            }
        }
    }

    pub fn mkdir_all(&self, location: &Location) -> Result<()> {
        match location {
            Location::Local(path) => std::fs::create_dir_all(path).context(|| location),
            Location::Cluster(path) => self.wait(self.client()?.mkdir_all(path)),
        }
    }

    /// Moves a file over any other of that name.
    pub fn replace(&self, from: &Location, to: &Location) -> Result<()> {
        match (from, to) {
            (Location::Local(from), Location::Local(to)) => {
                std::fs::rename(from, to).context(|| from.display())
            }
            (Location::Cluster(from), Location::Cluster(to)) => {
                self.wait(self.client()?.replace(from, to))
            }
            _ => bail!(Internal, "{from} and {to} are in different file systems"),
        }
    }

    /// Moves a folder, durably, to a name that must be free, making its parents.
    pub fn publish(&self, from: &Location, to: &Location) -> Result<()> {
        to.parent().map_or(Ok(()), |parent| self.mkdir_all(&parent))?;
        match (from, to) {
            (Location::Local(from), Location::Local(to)) => local::publish(from, to),
            (Location::Cluster(from), Location::Cluster(to)) => {
                self.wait(self.client()?.rename(from, to))
            }
            _ => bail!(Internal, "{from} and {to} are in different file systems"),
        }
    }

    /// Removes a tree, if it is there.
    pub fn delete_all(&self, location: &Location) -> Result<()> {
        let outcome = match location {
            Location::Local(path) => local::delete_all(path),
            Location::Cluster(path) => self.wait(self.client()?.delete_all(path)),
        };
        outcome
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }
}

/// Names such as `_SUCCESS` and `.DS_Store` are no input, unless the user names them outright.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

/// Whether a wildcard led to a hidden name on this path, which the pattern does not begin to spell.
fn is_hidden_match(pattern: &str, path: &str) -> bool {
    let is_special = |name: &&str| is_hidden(name) && !matches!(*name, "." | "..");
    let pieces = pattern.split(['/', '{', ',', '}']).filter(is_special);
    let stems: Vec<_> =
        pieces.filter_map(|piece| piece.split(['*', '?', '[', '\\']).next()).collect();
    let is_spelled = |name: &str| stems.iter().any(|stem| name.starts_with(stem));
    dfs_client::glob::is_pattern(pattern) && !path.split('/').filter(is_special).all(is_spelled)
}
