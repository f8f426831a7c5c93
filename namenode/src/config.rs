//! A namenode's settings and time limits.

use std::path::PathBuf;
use std::time::Duration;

use dfs_proto::limits::{DEFAULT_BLOCK_BYTES, DEFAULT_REPLICATION};
use dfs_proto::{AllowList, Credential};

#[derive(Clone, Debug)]
pub struct Config {
    /// Made at first start.
    pub dir: PathBuf,
    pub credential: Credential,
    /// The name under which holders of the credential act.
    pub superuser: String,
    /// Who may use Hadoop RPC.
    pub hdfs_allow: AllowList,
    /// For files that do not choose their own.
    pub block_size: u64,
    /// For files that do not choose their own.
    pub replication: u32,
    /// How long the trash keeps things. Zero turns it off, and leaves what it holds alone.
    pub trash: Duration,
    /// Log entries between checkpoints. A namespace with over four times as many rows waits longer.
    pub checkpoint_after_entries: u64,
    /// Changes are refused when the disk has less free space; deletes, at a quarter of it.
    pub reserve_bytes: u64,
    pub timings: Timings,
}

impl Config {
    pub fn new(dir: PathBuf, credential: Credential, superuser: String) -> Self {
        Self {
            dir,
            credential,
            superuser,
            hdfs_allow: AllowList::default(),
            block_size: DEFAULT_BLOCK_BYTES,
            replication: DEFAULT_REPLICATION,
            trash: Duration::from_secs(24 * 60 * 60),
            checkpoint_after_entries: 200_000,
            reserve_bytes: 8 << 20,
            timings: Timings::default(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// How often a datanode speaks.
    pub heartbeat: Duration,
    /// A datanode that is silent for this long is down.
    pub silence: Duration,
    /// How long a datanode may be down before its blocks are copied.
    pub repair_grace: Duration,
    /// How long a datanode has to copy or remove one replica.
    pub order: Duration,
    /// After this long without renewal, another client may take a file over.
    pub lease_soft: Duration,
    /// After this long without renewal, a file is recovered and closed unasked.
    pub lease_hard: Duration,
    /// How long a recovery waits for a datanode's answer.
    pub recovery_step: Duration,
    /// How long, after a start, changes wait for the known datanodes to register.
    pub registration: Duration,
    /// How long safe mode waits for a datanode that sends no report.
    pub safe_mode: Duration,
    /// How long a call is held for reports or a recovery before it is answered.
    pub hold: Duration,
}

impl Default for Timings {
    fn default() -> Self {
        Self {
            heartbeat: Duration::from_secs(1),
            silence: Duration::from_secs(5),
            repair_grace: Duration::from_secs(30),
            order: Duration::from_secs(300),
            lease_soft: Duration::from_secs(60),
            lease_hard: Duration::from_secs(120),
            recovery_step: Duration::from_secs(10),
            registration: Duration::from_secs(3),
            safe_mode: Duration::from_secs(10),
            hold: Duration::from_secs(3),
        }
    }
}

impl Timings {
    /// Limits for tests: short, yet far longer than a loaded machine's delays.
    pub fn quick() -> Self {
        Self {
            heartbeat: Duration::from_millis(100),
            silence: Duration::from_secs(3),
            repair_grace: Duration::from_secs(1),
            order: Duration::from_secs(20),
            lease_soft: Duration::from_secs(3),
            lease_hard: Duration::from_secs(5),
            recovery_step: Duration::from_secs(3),
            registration: Duration::from_secs(2),
            safe_mode: Duration::from_secs(3),
            hold: Duration::from_secs(2),
        }
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
