//! What a local cluster remembers from one start to the next.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use dfs::size;
use dfs_client::Home;
use dfs_proto::limits::{DEFAULT_BLOCK_BYTES, DEFAULT_REPLICATION, MIB};
use dfs_proto::{AllowList, Result, bail, durable};
use serde::{Deserialize, Serialize};

use super::plan::{Role, node_dir};
use crate::roles::allow::HdfsAllow;
use crate::values;

const VERSION: u32 = 1;
const MAX_DATANODES: i64 = 64;
const MIN_WORKER_BYTES: u64 = MIB;
const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// The flags of `dfs cluster start`. One that is left out keeps its last value.
#[derive(clap::Args, Default)]
pub struct Changes {
    /// How many datanodes, each with a worker [first default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_DATANODES))]
    datanodes: Option<u32>,
    /// The block size of new files [first default: 128M]
    #[arg(long, value_name = "SIZE", value_parser = values::block_size)]
    block_size: Option<u64>,
    /// Copies of each block of new files [first default: 3, or one on each datanode if fewer]
    #[arg(long, value_name = "N", value_parser = values::replication)]
    replication: Option<u32>,
    /// The job memory of all workers together [first default: half of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    memory: Option<u64>,
    /// How long the trash keeps things, as in 90s, 12h or 7d; 0 turns it off [first default: 1d]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    trash: Option<Duration>,
    /// Leave HDFS's usual ports to others, even if they are free
    #[arg(long)]
    random_ports: bool,
    /// Where the namenode and the datanodes listen [first default: 127.0.0.1]
    #[arg(long, value_name = "IP")]
    listen: Option<IpAddr>,
    /// The address that clients are told to use, if it is not that of --listen
    #[arg(long, value_name = "IP", requires = "listen")]
    advertise: Option<IpAddr>,
    #[command(flatten)]
    allow: HdfsAllow,
}

/// `None` stands for a default that follows the machine, the release or another setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub datanodes: u32,
    pub block_bytes: u64,
    replication: Option<u32>,
    pub memory_bytes: Option<u64>,
    pub trash_ms: Option<u64>,
    pub random_ports: bool,
    listen: Option<IpAddr>,
    pub advertise: Option<IpAddr>,
    #[serde(default)]
    pub hdfs_allow: AllowList,
    /// The port last used by each listener.
    pub ports: BTreeMap<String, u16>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            datanodes: 3,
            block_bytes: DEFAULT_BLOCK_BYTES,
            replication: None,
            memory_bytes: None,
            trash_ms: None,
            random_ports: false,
            listen: None,
            advertise: None,
            hdfs_allow: AllowList::default(),
            ports: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn exist(home: &Home) -> bool {
        path(home).exists()
    }

    pub fn load(home: &Home) -> Result<Option<Self>> {
        durable::load_json(&path(home), VERSION)
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        durable::save_json(&path(home), VERSION, self)
    }

    pub fn replication(&self) -> u32 {
        self.replication.unwrap_or(DEFAULT_REPLICATION.min(self.datanodes))
    }

    /// Jobs run users' programs, so the coordinator stays on loopback.
    pub fn listen_ip(&self, listener: &str) -> IpAddr {
        self.listen.filter(|_| listener != Role::Coordinator.node_name(1)).unwrap_or(LOOPBACK)
    }

    /// The address at which this machine reaches a listener, as it was last opened.
    pub fn address(&self, listener: &str) -> Option<String> {
        let ip = Some(self.listen_ip(listener)).filter(|ip| !ip.is_unspecified());
        Some(SocketAddr::new(ip.unwrap_or(LOOPBACK), *self.ports.get(listener)?).to_string())
    }

    /// The URL that clients are told to use for one of the namenode's listeners.
    pub fn url(&self, scheme: &str, listener: &str) -> Option<String> {
        let ip = self.advertise.unwrap_or(self.listen_ip(listener));
        Some(format!("{scheme}://{}", SocketAddr::new(ip, *self.ports.get(listener)?)))
    }

    /// `None` while HDFS's clients are shut out.
    pub fn hdfs_url(&self) -> Option<String> {
        self.url("hdfs", &Role::Namenode.node_name(1)).filter(|_| !self.hdfs_allow.is_empty())
    }

    /// These settings with the changes made, if the cluster in `home` can take them.
    pub fn changed(&self, changes: &Changes, home: &Home) -> Result<Self> {
        let new = Self {
            datanodes: changes.datanodes.unwrap_or(self.datanodes),
            block_bytes: changes.block_size.unwrap_or(self.block_bytes),
            replication: changes.replication.or(self.replication),
            memory_bytes: changes.memory.or(self.memory_bytes),
            trash_ms: changes.trash.map(|trash| trash.as_millis() as u64).or(self.trash_ms),
            random_ports: changes.random_ports || self.random_ports,
            listen: changes.listen.or(self.listen),
            advertise: if changes.listen.is_some() { changes.advertise } else { self.advertise },
            hdfs_allow: changes.allow.list().unwrap_or_else(|| self.hdfs_allow.clone()),
            ports: self.ports.clone(),
        };
        if let Some(ip) = new.advertise.or(new.listen).filter(IpAddr::is_unspecified) {
            bail!(InvalidInput, "no client can connect to {ip}; name an address with --advertise");
        }
        let datanodes = new.datanodes;
        let dropped = (datanodes + 1..=self.datanodes).rev();
        if let Some(dir) = dropped
            .map(|number| node_dir(home, &Role::Datanode.node_name(number)))
            .find(|dir| dir.exists())
        {
            bail!(
                InvalidInput,
                "cannot go down to {datanodes} datanodes: {} may hold the only copy of a block; \
                 keep --datanodes {}, or copy the files to a new cluster",
                dir.display(),
                self.datanodes
            );
        }
        if new.replication() > datanodes {
            bail!(
                InvalidInput,
                "{} replicas need as many datanodes, and there would be {datanodes}; raise \
                 --datanodes or lower --replication",
                new.replication()
            );
        }
        let least_bytes = MIN_WORKER_BYTES * u64::from(datanodes);
        if new.memory_bytes.is_some_and(|bytes| bytes < least_bytes) {
            let least = size::human(least_bytes);
            bail!(InvalidInput, "{datanodes} workers need a --memory of at least {least}");
        }
        Ok(new)
    }
}

fn path(home: &Home) -> PathBuf {
    home.dir().join("cluster.json")
}
