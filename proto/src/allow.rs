//! The networks whose callers are believed without a credential, as HDFS's clients need.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, bail, error, excerpt};

const NOBODY: &str = "none";

/// Written as `none`, or as networks and addresses with commas between. The default admits nobody.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct AllowList(Vec<IpNet>);

impl AllowList {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The refusal is a `PermissionDenied` that names the flag.
    pub fn admit(&self, peer: IpAddr) -> Result<()> {
        let peer = peer.to_canonical();
        if !self.0.iter().any(|network| network.contains(&peer)) {
            bail!(
                PermissionDenied,
                "HDFS clients at {peer} are not admitted; start the cluster with --hdfs-allow {}",
                IpNet::from(peer)
            );
        }
        Ok(())
    }
}

impl FromStr for AllowList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let network = |text: &str| {
            text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
                error!(InvalidInput, "'{}' is not a network such as 10.0.0.0/8", excerpt(text))
            })
        };
        match text {
            NOBODY => Ok(Self::default()),
            _ => text.split(',').map(network).collect::<Result<_>>().map(Self),
        }
    }
}

impl fmt::Display for AllowList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let networks: Vec<_> = self.0.iter().map(IpNet::to_string).collect();
        if self.is_empty() { f.pad(NOBODY) } else { f.pad(&networks.join(",")) }
    }
}

/// Admits whoever any of the lists admits.
impl FromIterator<Self> for AllowList {
    fn from_iter<I: IntoIterator<Item = Self>>(lists: I) -> Self {
        Self(lists.into_iter().flat_map(|list| list.0).collect())
    }
}

impl TryFrom<String> for AllowList {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<AllowList> for String {
    fn from(list: AllowList) -> Self {
        list.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(list: &str, peer: &str) -> bool {
        let list: AllowList = list.parse().unwrap();
        assert_eq!(list.to_string().parse(), Ok(list.clone()));
        list.admit(peer.parse().unwrap()).is_ok()
    }

    #[test]
    fn only_the_named_networks_are_admitted() {
        assert!(admits("10.0.0.0/8,::1", "10.2.3.4") && admits("10.0.0.0/8,::1", "::1"));
        assert!(admits("127.0.0.1", "::ffff:127.0.0.1"));
        assert!(!admits("127.0.0.1", "127.0.0.2") && !admits("none", "127.0.0.1"));
        for bad in ["", "10.0.0.0/33", "localhost", "10.0.0.1,"] {
            assert!(bad.parse::<AllowList>().is_err(), "{bad}");
        }
    }
}
