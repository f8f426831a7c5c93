//! A datanode's settings.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use dfs_proto::limits::MIB;
use dfs_proto::{AllowList, Credential};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// What people see in reports and errors.
    pub name: String,
    /// One folder on each disk.
    pub dirs: Vec<PathBuf>,
    /// Each as `host:port`.
    pub namenodes: Vec<String>,
    pub credential: Credential,
    pub rack: String,
    /// Who may use Hadoop RPC. Blocks are served to anyone who has a token.
    pub hdfs_allow: AllowList,
    /// Where others reach this node, if that is not the listener's own address.
    pub address: Option<SocketAddr>,
    /// The most that replicas may take of each disk.
    pub disk_limit_bytes: Option<u64>,
    /// Also serve, and reach other datanodes, through Unix sockets on this host.
    pub short_circuit: bool,
    /// Move bulk data round the page cache. Turn it off if the disks are slow, and what is read
    /// again and again fits in memory.
    pub direct_io: bool,
    /// How fast the scrubber reads each disk.
    pub scrub_bytes_per_second: u64,
    /// How long the scrubber rests between two passes over a disk.
    pub scrub_period: Duration,
    /// How long another datanode may stay silent, unless the writer names a time.
    pub peer_timeout: Duration,
    /// How long a client may stay silent, or leave what it asked for unread.
    pub idle_timeout: Duration,
    /// How long a finished write waits for the namenodes to take its report.
    pub report_timeout: Duration,
    /// Any more are closed at once.
    pub max_connections: usize,
}

impl Config {
    pub fn new(
        name: String,
        dirs: Vec<PathBuf>,
        namenodes: Vec<String>,
        credential: Credential,
    ) -> Self {
        Self {
            name,
            dirs,
            namenodes,
            credential,
            rack: "/default-rack".into(),
            hdfs_allow: AllowList::default(),
            address: None,
            disk_limit_bytes: None,
            short_circuit: true,
            direct_io: true,
            scrub_bytes_per_second: 8 * MIB,
            scrub_period: Duration::from_secs(24 * 3600),
            peer_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(120),
            report_timeout: Duration::from_secs(2),
            max_connections: 4096,
        }
    }
}
