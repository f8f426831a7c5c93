//! The handle to a cluster, and its settings.

use std::sync::{Arc, Weak};
use std::time::Duration;

use dfs_proto::wire::{Defaults, Empty};
use dfs_proto::{Credential, DfsPath, NodeId, Result};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tonic::metadata::BinaryMetadataValue;

use crate::Home;
use crate::namenode::{Namenodes, call};
use crate::transfer::{Buffers, Peers};
use crate::write::Renewal;

/// How to reach a cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// Each as `host:port`.
    pub namenodes: Vec<String>,
    pub credential: Credential,
    /// The user as whom the client acts; the superuser if there is none.
    pub user: Option<String>,
    /// The datanode beside this client. It is read first, and gets the first replica of a write.
    pub near: Option<NodeId>,
    /// How long a call waits for a namenode that is restarting or not ready; 5 minutes at most.
    pub patience: Duration,
    /// Reach datanodes on this host by their Unix sockets, and read their files directly.
    pub short_circuit: bool,
    /// How long a datanode may stay silent before another takes its place.
    pub datanode_timeout: Duration,
    /// How long a read or write keeps trying once every datanode of its block has failed.
    pub datanode_patience: Duration,
}

impl Config {
    pub fn new(namenodes: Vec<String>, credential: Credential) -> Self {
        Self {
            namenodes,
            credential,
            user: None,
            near: None,
            patience: Duration::from_secs(60),
            short_circuit: true,
            datanode_timeout: Duration::from_secs(10),
            datanode_patience: Duration::from_secs(10),
        }
    }

    /// `DFS_SHORT_CIRCUIT=0` in the environment turns [`Config::short_circuit`] off, and
    /// `HADOOP_USER_NAME` sets [`Config::user`].
    pub fn from_home(home: &Home) -> Result<Self> {
        let short_circuit = std::env::var_os("DFS_SHORT_CIRCUIT").is_none_or(|value| value != "0");
        let user = std::env::var_os("HADOOP_USER_NAME").filter(|user| !user.is_empty());
        let user = user.map(|user| user.to_string_lossy().into_owned());
        let plain = Self::new(home.addresses()?.namenodes, home.credential()?);
        Ok(Self { short_circuit, user, ..plain })
    }
}

/// A connection to a cluster. Clones are cheap, and share it.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>, pub(crate) Arc<Identity>);

pub(crate) struct Shared {
    pub config: Config,
    pub namenodes: Namenodes,
    pub peers: Peers,
    pub renewal: Mutex<Weak<Renewal>>,
}

/// As whom a handle acts.
pub(crate) struct Identity {
    pub user: Option<BinaryMetadataValue>,
    pub claimed: bool,
    defaults: OnceCell<Defaults>,
}

impl Identity {
    fn new(user: Option<&str>, claimed: bool) -> Arc<Self> {
        let user = user.map(|user| BinaryMetadataValue::from_bytes(user.as_bytes()));
        Arc::new(Self { user, claimed, defaults: OnceCell::new() })
    }
}

impl Client {
    /// Connects at first use. Call it inside a tokio runtime.
    pub fn new(config: Config) -> Result<Self> {
        let namenodes = Namenodes::new(&config)?;
        let (peers, renewal) = (Peers::new(&config), Mutex::default());
        let identity = Identity::new(config.user.as_deref(), false);
        Ok(Self(Arc::new(Shared { config, namenodes, peers, renewal }), identity))
    }

    /// A handle that acts as another user, over the same connections. It costs no call.
    pub fn as_user(&self, user: &str) -> Self {
        Self(self.0.clone(), Identity::new(Some(user), self.1.claimed))
    }

    /// As [`Client::as_user`], for a caller who has shown no credential. The namenode keeps job
    /// state from it, and refuses colons in its new names.
    pub fn as_claimed_user(&self, user: &str) -> Self {
        Self(self.0.clone(), Identity::new(Some(user), true))
    }

    /// The cluster that `DFS_HOME` names, or else the user's local one.
    pub fn from_env() -> Result<Self> {
        Self::new(Config::from_home(&Home::from_env()?)?)
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The pool from which this client's packets come.
    pub fn buffers(&self) -> &Buffers {
        &self.0.peers.buffers
    }

    /// The cluster's settings, and who this client is to it.
    pub async fn defaults(&self) -> Result<&Defaults> {
        self.1.defaults.get_or_try_init(|| call!(self, get_defaults, Empty {})).await
    }

    /// `/user/NAME`.
    pub async fn home_directory(&self) -> Result<DfsPath> {
        DfsPath::parse("/user")?.join(&self.defaults().await?.user)
    }

    /// Reads a path as a user typed it: a relative one lies under the home directory.
    pub async fn resolve(&self, text: &str) -> Result<DfsPath> {
        if text.starts_with('/') {
            return DfsPath::parse(text);
        }
        self.home_directory().await?.resolve(text)
    }
}
