//! Which processes a local cluster has, and the command line of each.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use dfs::server::INHERITED;
use dfs_client::{Addresses, Home};
use dfs_proto::NodeId;
use serde::{Deserialize, Serialize};

use super::settings::Settings;

/// The name of the namenode's second listener. Every other one has its node's name.
pub const HTTP_LISTENER: &str = "http";
const USUAL_PORTS: [(&str, u16); 6] = [
    ("namenode", 8020),
    (HTTP_LISTENER, 9870),
    ("datanode-1", 9866),
    ("datanode-2", 9867),
    ("datanode-3", 9868),
    ("datanode-4", 9869),
];

/// In the order of need: each role uses only those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Namenode,
    Datanode,
    Coordinator,
    Worker,
}

impl Role {
    pub fn node_name(self, number: u32) -> String {
        match self {
            Self::Namenode | Self::Coordinator => self.to_string(),
            Self::Datanode | Self::Worker => format!("{self}-{number}"),
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Namenode => "namenode",
            Self::Datanode => "datanode",
            Self::Coordinator => "coordinator",
            Self::Worker => "worker",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Node {
    pub role: Role,
    /// From 1. A worker has its datanode's number.
    pub number: u32,
}

impl Node {
    pub const NAMENODE: Self = Self { role: Role::Namenode, number: 1 };
    pub const COORDINATOR: Self = Self { role: Role::Coordinator, number: 1 };

    pub fn all(settings: &Settings) -> Vec<Self> {
        let each = |role| (1..=settings.datanodes).map(move |number| Self { role, number });
        let storage = [Self::NAMENODE].into_iter().chain(each(Role::Datanode));
        storage.chain([Self::COORDINATOR]).chain(each(Role::Worker)).collect()
    }

    pub fn name(&self) -> String {
        self.role.node_name(self.number)
    }

    pub fn log_path(&self, home: &Home) -> PathBuf {
        home.dir().join(format!("logs/{}.log", self.name()))
    }

    /// The names of its listeners, in the order in which its process takes them.
    pub fn listeners(&self) -> Vec<String> {
        match self.role {
            Role::Namenode => vec![self.name(), HTTP_LISTENER.into()],
            Role::Datanode | Role::Coordinator => vec![self.name()],
            Role::Worker => Vec::new(),
        }
    }
}

pub fn node_dir(home: &Home, name: &str) -> PathBuf {
    home.dir().join(name)
}

pub fn usual_port(listener: &str) -> Option<u16> {
    USUAL_PORTS.iter().find(|(name, _)| *name == listener).map(|&(_, port)| port)
}

pub fn addresses(settings: &Settings) -> Addresses {
    Addresses {
        namenodes: settings.address(&Node::NAMENODE.name()).into_iter().collect(),
        coordinators: settings.address(&Node::COORDINATOR.name()).into_iter().collect(),
    }
}

/// All that a process reads when it starts. It is restarted when that changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// Without the folder, which follows from the node's name.
    pub arguments: Vec<String>,
    /// The addresses that it found in `DFS_HOME`.
    peers: Vec<String>,
    /// Where the sockets that it was handed listen.
    listen_ip: Option<IpAddr>,
}

/// What each worker gets of the machine.
#[derive(Clone, Copy)]
pub struct Share {
    pub memory_bytes: u64,
    pub threads: usize,
}

impl Recipe {
    /// A worker has none until the id of its datanode is known.
    pub fn of(
        node: &Node,
        settings: &Settings,
        share: Share,
        datanode: Option<NodeId>,
    ) -> Option<Self> {
        let Addresses { namenodes, coordinators } = addresses(settings);
        let name = node.name();
        let allow = format!("--hdfs-allow {}", settings.hdfs_allow);
        let advertise = settings.advertise.map(|ip| format!("--advertise {ip}"));
        let (flags, peers) = match node.role {
            Role::Namenode => {
                let (block_bytes, replication) = (settings.block_bytes, settings.replication());
                let trash = settings.trash_ms.map(|ms| format!("--trash {ms}ms"));
                let flags = format!(
                    "--listen {INHERITED} --http {INHERITED} --block-size {block_bytes} \
                     --replication {replication} {allow} {}",
                    trash.unwrap_or_default()
                );
                (flags, Vec::new())
            }
            Role::Datanode => {
                let advertise = advertise.unwrap_or_default();
                (format!("--name {name} --listen {INHERITED} {allow} {advertise}"), namenodes)
            }
            Role::Coordinator => (format!("--listen {INHERITED}"), namenodes),
            Role::Worker => {
                let Share { memory_bytes, threads } = share;
                let flags = format!(
                    "--name {name} --node {} --memory {memory_bytes} --threads {threads}",
                    datanode?
                );
                (flags, [namenodes, coordinators].concat())
            }
        };
        let line = format!("{} {flags}", node.role);
        let arguments = line.split_whitespace().map(String::from).collect();
        let listen_ip = node.listeners().first().map(|listener| settings.listen_ip(listener));
        Some(Self { arguments, peers, listen_ip })
    }
}
