//! `hdfs://` URLs. That of another file system must never be taken for a path of this one.

use std::net::{SocketAddr, ToSocketAddrs};

use dfs_client::{Client, Home, Result};
use dfs_proto::bail;

use crate::cluster::Settings;

const DEFAULT_PORT: u16 = 8020;

pub fn of_cluster(client: &Client) -> String {
    format!("hdfs://{}", client.config().namenodes.first().map_or("", String::as_str))
}

/// Splits an argument into its scheme and host, which may be empty, and its path.
pub fn split<'t>(client: &Client, text: &'t str) -> Result<(&'t str, &'t str)> {
    if text.is_empty() {
        bail!(InvalidPath, "Can not create a Path from an empty string");
    }
    let Some((scheme, rest)) = text.split_once(":/").filter(|(head, _)| !head.contains('/')) else {
        return Ok(("", text));
    };
    let (host, path) = match rest.strip_prefix('/') {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", &text[scheme.len() + 1..]),
    };
    if !scheme.eq_ignore_ascii_case("hdfs") {
        bail!(InvalidPath, "`{text}': Is not in this cluster; give a path such as /user/data");
    }
    if !host.is_empty() && !is_namenode(client, host) {
        let own = of_cluster(client);
        bail!(
            InvalidPath,
            "`{text}': Is not in this cluster, which is {own}; DFS_HOME picks another"
        );
    }
    Ok((&text[..text.len() - path.len()], if path.is_empty() { "/" } else { path }))
}

fn is_namenode(client: &Client, host: &str) -> bool {
    let has_port = host.contains(':') && !host.ends_with(']');
    let address = if has_port { host.to_owned() } else { format!("{host}:{DEFAULT_PORT}") };
    let resolve = |address: &String| -> Vec<SocketAddr> {
        address.to_socket_addrs().into_iter().flatten().collect()
    };
    let namenodes = &client.config().namenodes;
    namenodes.contains(&address) || advertised() == Some(format!("hdfs://{address}")) || {
        let named = resolve(&address);
        namenodes.iter().flat_map(resolve).any(|own| named.contains(&own))
    }
}

/// The URL that `dfs cluster status` gives to clients on other hosts.
fn advertised() -> Option<String> {
    Settings::load(&Home::from_env().ok()?).ok()??.hdfs_url()
}
