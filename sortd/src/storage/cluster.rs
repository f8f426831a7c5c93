//! Finds a job's input files in the cluster, and the nodes that hold their blocks.

use dfs_client::{Client, Entry};
use dfs_proto::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::{is_hidden, is_hidden_match};
use crate::wire::{InputFile, PlacedBlock, PlacedFile};

const LOOKUPS_AT_ONCE: usize = 32;

pub(super) async fn find(client: &Client, pattern: &str) -> Result<Option<Vec<PlacedFile>>> {
    let name = |entry: &Entry| entry.path.name().unwrap_or_default().to_owned();
    let mut pending = client.glob(pattern).await?;
    pending.retain(|entry| !is_hidden_match(pattern, entry.path.as_str()));
    if pending.is_empty() {
        return Ok(None);
    }
    let mut files = Vec::new();
    while let Some(entry) = pending.pop() {
        if entry.status.is_directory() {
            let children: Vec<_> = client.list(&entry.path).try_collect().await?;
            pending.extend(children.into_iter().filter(|child| !is_hidden(&name(child))));
        } else {
            files.push(place(client, entry));
        }
    }
    stream::iter(files).buffer_unordered(LOOKUPS_AT_ONCE).try_collect().await.map(Some)
}

async fn place(client: &Client, entry: Entry) -> Result<PlacedFile> {
    let (status, blocks) = client.locate(&entry.path).await?;
    // Of a file that is being written, the datanodes know more than the namenode.
    let length =
        if status.open { client.open_inode(status.inode).await?.len() } else { status.length };
    let blocks = blocks.into_iter().map(|located| PlacedBlock {
        end: if located.growing {
            length
        } else {
            length.min(located.offset + located.block.length)
        },
        nodes: located.nodes.iter().map(|node| node.id).collect(),
    });
    let file = InputFile { location: entry.path.to_string(), length, inode: Some(status.inode) };
    Ok(PlacedFile { file, blocks: blocks.collect() })
}
