//! A path in the cluster, or with `file:` in front, on the local disk.

use std::fmt;
use std::path::PathBuf;

use dfs_proto::{DfsPath, Result, bail};

/// In place of a local path: stdin or stdout.
pub const STANDARD_STREAM: &str = "-";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// Always absolute.
    Local(PathBuf),
    Cluster(DfsPath),
}

/// Whether a path, as the user typed it, is on the local disk.
pub fn is_local(text: &str) -> bool {
    local_part(text).is_some()
}

pub(super) fn local_part(text: &str) -> Option<&str> {
    let named = text.strip_prefix("file://").or_else(|| text.strip_prefix("file:"));
    named.or((text == STANDARD_STREAM).then_some(text))
}

/// The path of an `hdfs://` URL, which must name no host or one of these namenodes.
pub(super) fn cluster_part<'a>(text: &'a str, namenodes: &[String]) -> Result<&'a str> {
    let Some(rest) = text.strip_prefix("hdfs://") else {
        return Ok(text.strip_prefix("hdfs:").filter(|path| path.starts_with('/')).unwrap_or(text));
    };
    let (host, path) = rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash));
    if !host.is_empty() && !namenodes.contains(&host.replace("localhost", "127.0.0.1")) {
        bail!(
            InvalidPath,
            "{text} is not in this cluster, whose namenode is {}; write hdfs://{path}",
            namenodes.join(", ")
        );
    }
    Ok(path)
}

impl Location {
    pub fn join(&self, name: &str) -> Result<Self> {
        Ok(match self {
            Self::Local(path) => Self::Local(path.join(name)),
            Self::Cluster(path) => Self::Cluster(path.join(name)?),
        })
    }

    pub fn parent(&self) -> Option<Self> {
        match self {
            Self::Local(path) => path.parent().map(|parent| Self::Local(parent.into())),
            Self::Cluster(path) => path.parent().map(Self::Cluster),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => write!(f, "file:{}", path.display()),
            Self::Cluster(path) => path.fmt(f),
        }
    }
}
