//! The operations that describe files and the cluster, in Hadoop's JSON.

use axum::body::Body;
use axum::response::Response;
use dfs_proto::checksum::CHUNK_BYTES;
use dfs_proto::hdfs::ChecksumType;
use dfs_proto::limits::KIB;
use dfs_proto::wire::{FileStatus, ListEntry, LocatedBlock, Storage, Summary};
use dfs_proto::{Error, Result};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::call::{Call, invalid};
use super::reply::{self, as_missing};
use crate::Rights;

fn status_json(name: &str, status: &FileStatus) -> Value {
    json!({
        "accessTime": status.accessed_ms,
        "blockSize": status.block_size,
        "fileId": status.inode.0,
        "group": status.group,
        "length": status.length,
        "modificationTime": status.modified_ms,
        "owner": status.owner,
        "pathSuffix": name,
        "permission": format!("{:o}", status.mode & 0o1777),
        "replication": status.layout.replicas(),
        "storagePolicy": 0,
        "type": if status.is_directory() { "DIRECTORY" } else { "FILE" },
    })
}

fn entry_json(entry: &ListEntry) -> Value {
    status_json(&entry.name, &entry.status)
}

pub(super) async fn status(call: Call) -> Result<Response> {
    let status = call.client.stat(&call.path).await.map_err(as_missing(&call.path))?;
    Ok(reply::json(json!({ "FileStatus": status_json("", &status) })))
}

/// Sent a page at a time, so a directory of any size takes bounded memory.
pub(super) async fn list(call: Call) -> Result<Response> {
    let first = call.client.list_page(&call.path, "").await.map_err(as_missing(&call.path))?;
    let opening = r#"{"FileStatuses":{"FileStatus":["#;
    let (first, after) = page_text(opening, &first.entries, first.more);
    if after.is_none() {
        return Ok(reply::json_body(first));
    }
    let later = stream::try_unfold((call, after), |(call, after)| async move {
        let Some(after) = after else { return Ok::<_, Error>(None) };
        let page = call.client.list_page(&call.path, &after).await?;
        let separator = if page.entries.is_empty() { "" } else { "," };
        let (text, after) = page_text(separator, &page.entries, page.more);
        Ok(Some((text, (call, after))))
    });
    Ok(reply::json_body(Body::from_stream(stream::iter([Ok(first)]).chain(later))))
}

/// One page of a listing, and the name after which the next one starts.
fn page_text(before: &str, entries: &[ListEntry], more: bool) -> (String, Option<String>) {
    let after = entries.last().filter(|_| more).map(|last| last.name.clone());
    let entries: Vec<_> = entries.iter().map(|entry| entry_json(entry).to_string()).collect();
    ([before, &entries.join(","), if after.is_some() { "" } else { "]}}" }].concat(), after)
}

pub(super) async fn list_page(call: Call) -> Result<Response> {
    let after = call.text("startafter").unwrap_or_default();
    let page = call.client.list_page(&call.path, after).await.map_err(as_missing(&call.path))?;
    let statuses: Vec<_> = page.entries.iter().map(entry_json).collect();
    Ok(reply::json(json!({ "DirectoryListing": {
        "partialListing": { "FileStatuses": { "FileStatus": statuses } },
        // Clients ask only whether it is zero.
        "remainingEntries": u8::from(page.more),
    }})))
}

fn quota_json(summary: &Summary) -> Value {
    let quota = |limit: Option<u64>| limit.map_or(json!(-1), Value::from);
    json!({
        "quota": quota(summary.name_quota),
        "spaceConsumed": summary.bytes_with_replicas + summary.reserved_bytes,
        "spaceQuota": quota(summary.space_quota),
        "typeQuota": {},
    })
}

pub(super) async fn content_summary(call: Call) -> Result<Response> {
    let summary = call.client.summarize(&call.path).await.map_err(as_missing(&call.path))?;
    let mut fields = quota_json(&summary);
    fields["directoryCount"] = summary.directories.into();
    fields["fileCount"] = summary.files.into();
    fields["length"] = summary.bytes.into();
    Ok(reply::json(json!({ "ContentSummary": fields })))
}

pub(super) async fn quota_usage(call: Call) -> Result<Response> {
    let summary = call.client.summarize(&call.path).await.map_err(as_missing(&call.path))?;
    let mut fields = quota_json(&summary);
    fields["fileAndDirectoryCount"] = (summary.directories + summary.files).into();
    Ok(reply::json(json!({ "QuotaUsage": fields })))
}

fn location_json(located: &LocatedBlock) -> Value {
    let nodes = || located.nodes.iter();
    let host = |address: &str| address.rsplit_once(':').map(|(host, _)| host.to_owned());
    let rack = |rack: &str| format!("/{}", rack.trim_start_matches('/'));
    json!({
        "cachedHosts": [],
        "corrupt": located.nodes.is_empty(),
        "hosts": Value::from_iter(nodes().map(|node| host(&node.address))),
        "length": located.block.length,
        "names": Value::from_iter(nodes().map(|node| node.address.as_str())),
        "offset": located.offset,
        "storageTypes": Value::from_iter(nodes().map(|_| "DISK")),
        "topologyPaths":
            Value::from_iter(nodes().map(|node| format!("{}/{}", rack(&node.rack), node.address))),
    })
}

pub(super) async fn block_locations(call: Call) -> Result<Response> {
    let start: u64 = call.parsed("offset")?.unwrap_or(0);
    let end = start.saturating_add(call.parsed("length")?.unwrap_or(u64::MAX));
    let (_, blocks) = call.client.locate(&call.path).await.map_err(as_missing(&call.path))?;
    let overlaps = |at: &&LocatedBlock| at.offset < end && start < at.offset + at.block.length;
    let locations = Value::from_iter(blocks.iter().filter(overlaps).map(location_json));
    Ok(reply::json(json!({ "BlockLocations": { "BlockLocation": locations } })))
}

/// No file has ACL entries, so its mode says everything.
pub(super) async fn acl_status(call: Call) -> Result<Response> {
    let status = call.client.stat(&call.path).await.map_err(as_missing(&call.path))?;
    Ok(reply::json(json!({ "AclStatus": {
        "entries": [],
        "group": status.group,
        "owner": status.owner,
        "permission": format!("{:o}", status.mode & 0o1777),
        "stickyBit": status.mode & 0o1000 != 0,
    }})))
}

pub(super) async fn check_access(call: Call) -> Result<Response> {
    const BY_VALUE: [&str; 8] = ["---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"];
    let action = call.required("fsaction")?;
    let rights = (0..).zip(BY_VALUE).find(|(_, letters)| *letters == action);
    let rights = rights.and_then(|(value, _)| Rights::try_from(value).ok());
    let rights = rights.ok_or_else(|| invalid("fsaction", action))?;
    let allowed = call.client.check_access(&call.path, rights).await;
    allowed.map(reply::done).map_err(as_missing(&call.path))
}

pub(super) async fn server_defaults(call: Call) -> Result<Response> {
    let defaults = call.client.defaults().await?;
    Ok(reply::json(json!({ "FsServerDefaults": {
        "blockSize": defaults.block_size,
        "bytesPerChecksum": CHUNK_BYTES,
        "checksumType": ChecksumType::Crc32c as i32,
        "defaultStoragePolicyId": 0,
        "encryptDataTransfer": false,
        "fileBufferSize": 64 * KIB,
        "keyProviderUri": "",
        "replication": defaults.replication,
        "trashInterval": defaults.trash_ms.div_ceil(60_000),
        "writePacketSize": 64 * KIB,
    }})))
}

pub(super) async fn capacity(call: Call) -> Result<Response> {
    let nodes = call.client.report().await?.datanodes;
    let total = |of: fn(&Storage) -> u64| -> u64 {
        nodes.iter().filter(|node| node.live).map(|node| of(&node.storage)).sum()
    };
    Ok(reply::json(json!({ "FsStatus": {
        "capacity": total(|storage| storage.capacity_bytes),
        "remaining": total(|storage| storage.free_bytes),
        "used": total(|storage| storage.used_bytes),
    }})))
}
