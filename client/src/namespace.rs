//! Operations on names: everything that moves no file content.

use dfs_proto::wire::{self, ClusterReport, Empty, FileStatus, Layout, PathRequest, Summary};
use dfs_proto::{DfsPath, Error, ErrorKind, Result};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::Client;
use crate::namenode::call;

/// A file or directory, and where it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub path: DfsPath,
    pub status: FileStatus,
}

/// What [`Client::set_attributes`] changes; `None` leaves a value as it is.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub replication: Option<u32>,
    pub modified_ms: Option<u64>,
    pub accessed_ms: Option<u64>,
    pub mode: Option<u32>,
    pub owner: Option<String>,
    pub group: Option<String>,
}

pub(crate) fn path_request(path: &DfsPath) -> PathRequest {
    PathRequest { path: path.to_string() }
}

impl Client {
    pub async fn stat(&self, path: &DfsPath) -> Result<FileStatus> {
        call!(self, stat, path_request(path)).await
    }

    /// Like [`Client::stat`], but a path that leads nowhere is `None`.
    pub async fn lookup(&self, path: &DfsPath) -> Result<Option<FileStatus>> {
        match self.stat(path).await {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            status => status.map(Some),
        }
    }

    /// A directory's entries in byte order of name, fetched a page at a time. A file lists itself.
    pub fn list(&self, path: &DfsPath) -> BoxStream<'static, Result<Entry>> {
        let start = (self.clone(), path.clone(), Some(String::new()));
        let pages = stream::try_unfold(start, |(client, path, after)| async move {
            let Some(after) = after else { return Ok::<_, Error>(None) };
            let page = client.list_page(&path, &after).await?;
            let after = page.entries.last().filter(|_| page.more).map(|last| last.name.clone());
            let directory = path.clone();
            let entries = page.entries.into_iter().map(move |wire::ListEntry { name, status }| {
                let path =
                    if name.is_empty() { directory.clone() } else { directory.join(&name)? };
                Ok(Entry { path, status })
            });
            Ok(Some((stream::iter(entries), (client, path, after))))
        });
        pages.try_flatten().boxed()
    }

    /// The entries that follow a name, up to a page of them. The empty name starts a listing.
    pub async fn list_page(&self, path: &DfsPath, after: &str) -> Result<wire::ListReply> {
        call!(self, list, wire::ListRequest { path: path.to_string(), after: after.into() }).await
    }

    /// Counts everything at and beneath a path.
    pub async fn summarize(&self, path: &DfsPath) -> Result<Summary> {
        call!(self, summarize, path_request(path)).await
    }

    /// Makes a directory in one that exists.
    pub async fn mkdir(&self, path: &DfsPath) -> Result<()> {
        let request = wire::MkdirRequest { path: path.to_string(), parents: false, mode: None };
        call!(self, mkdir, request).await.map(drop)
    }

    /// Makes a directory and its parents, unless it exists.
    pub async fn mkdir_all(&self, path: &DfsPath) -> Result<()> {
        self.mkdir_all_with_mode(path, None).await
    }

    /// Like [`Client::mkdir_all`]. The mode is for every directory that is made.
    pub async fn mkdir_all_with_mode(&self, path: &DfsPath, mode: Option<u32>) -> Result<()> {
        let request = wire::MkdirRequest { path: path.to_string(), parents: true, mode };
        call!(self, mkdir, request).await.map(drop)
    }

    /// Moves a file or a whole tree in one step. Fails if `to` exists.
    pub async fn rename(&self, from: &DfsPath, to: &DfsPath) -> Result<()> {
        self.move_entry(from, to, false).await
    }

    /// Like [`Client::rename`], but a file replaces a file, and a directory an empty one.
    pub async fn replace(&self, from: &DfsPath, to: &DfsPath) -> Result<()> {
        self.move_entry(from, to, true).await
    }

    async fn move_entry(&self, from: &DfsPath, to: &DfsPath, overwrite: bool) -> Result<()> {
        let request = wire::RenameRequest { from: from.to_string(), to: to.to_string(), overwrite };
        call!(self, rename, request).await.map(drop)
    }

    /// Deletes a file or an empty directory, for good.
    pub async fn delete(&self, path: &DfsPath) -> Result<()> {
        let request = wire::DeleteRequest { path: path.to_string(), recursive: false };
        call!(self, delete, request).await.map(drop)
    }

    /// Deletes a file or a whole tree, for good.
    pub async fn delete_all(&self, path: &DfsPath) -> Result<()> {
        let request = wire::DeleteRequest { path: path.to_string(), recursive: true };
        call!(self, delete, request).await.map(drop)
    }

    pub async fn set_attributes(&self, path: &DfsPath, attributes: Attributes) -> Result<()> {
        let Attributes { replication, modified_ms, accessed_ms, mode, owner, group } = attributes;
        let request = wire::SetAttributesRequest {
            path: path.to_string(),
            layout: replication.map(Layout::replicated),
            modified_ms,
            accessed_ms,
            mode,
            owner,
            group,
        };
        call!(self, set_attributes, request).await.map(drop)
    }

    /// Moves the content of `sources` to the end of `target` and removes them, copying no bytes.
    pub async fn concat(&self, target: &DfsPath, sources: &[DfsPath]) -> Result<()> {
        let sources = sources.iter().map(DfsPath::to_string).collect();
        let request = wire::ConcatRequest { target: target.to_string(), sources };
        call!(self, concat, request).await.map(drop)
    }

    /// The datanodes, and the state of the namenode.
    pub async fn report(&self) -> Result<ClusterReport> {
        call!(self, report, Empty {}).await
    }
}
