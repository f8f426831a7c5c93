//! The folder where clients find a cluster's addresses and credential.

use std::env;
use std::path::{Path, PathBuf};

use dfs_proto::{Credential, Result, durable, error};
use serde::{Deserialize, Serialize};

const ADDRESSES_VERSION: u32 = 1;

/// Where a cluster's servers listen, each as `host:port`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Addresses {
    pub namenodes: Vec<String>,
    pub coordinators: Vec<String>,
}

/// A `DFS_HOME` folder.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self(dir.into())
    }

    /// `$DFS_HOME`, or else `dfs` in the user's data directory.
    pub fn from_env() -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let dir = variable("DFS_HOME")
            .or_else(|| Some(variable("XDG_DATA_HOME")?.join("dfs")))
            .or_else(|| Some(env::home_dir()?.join(".local/share/dfs")))
            .ok_or_else(|| error!(InvalidInput, "there is no home directory; set DFS_HOME"))?;
        Ok(Self(std::path::absolute(dir)?))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn credential_path(&self) -> PathBuf {
        self.0.join("credential")
    }

    pub fn credential(&self) -> Result<Credential> {
        Credential::load(&self.credential_path())
    }

    pub fn addresses(&self) -> Result<Addresses> {
        durable::load_json(&self.addresses_path(), ADDRESSES_VERSION)?.ok_or_else(|| {
            let dir = self.0.display();
            error!(
                Unavailable,
                "no cluster is running in {dir}; start one with `dfs cluster start`"
            )
        })
    }

    pub fn save_addresses(&self, addresses: &Addresses) -> Result<()> {
        durable::save_json(&self.addresses_path(), ADDRESSES_VERSION, addresses)
    }

    pub fn addresses_path(&self) -> PathBuf {
        self.0.join("addresses.json")
    }
}
