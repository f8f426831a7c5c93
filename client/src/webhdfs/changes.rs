//! The operations that change names and attributes.

use axum::response::Response;
use dfs_proto::ErrorKind::{self, *};
use dfs_proto::{DfsPath, Result, bail};

use super::call::{Call, invalid};
use super::reply::{self, as_missing};
use crate::{Attributes, Limit};

/// Hadoop's older calls answer `false`, not an error, to these ordinary failures.
fn boolean(outcome: Result<()>, ordinary: &[ErrorKind]) -> Result<Response> {
    match outcome {
        Err(error) if !ordinary.contains(&error.kind()) => Err(error),
        outcome => Ok(reply::boolean(outcome.is_ok())),
    }
}

pub(super) async fn mkdirs(call: Call) -> Result<Response> {
    boolean(call.client.mkdir_all_with_mode(&call.path, call.mode()?).await, &[])
}

pub(super) async fn rename(call: Call) -> Result<Response> {
    let (client, from) = (&call.client, &call.path);
    let mut to = DfsPath::parse(call.required("destination")?)?;
    if let Some(options) = call.text("renameoptions") {
        if options.to_ascii_uppercase().contains("OVERWRITE") {
            return client.replace(from, &to).await.map(reply::done);
        }
        return client.rename(from, &to).await.map(reply::done);
    }
    match (client.lookup(&to).await?, from.name()) {
        (Some(there), Some(name)) if there.is_directory() => to = to.join(name)?,
        _ => {}
    }
    if to == *from && !from.is_root() {
        return Ok(reply::boolean(client.lookup(from).await?.is_some()));
    }
    boolean(client.rename(from, &to).await, &[NotFound, AlreadyExists, InvalidInput])
}

pub(super) async fn delete(call: Call) -> Result<Response> {
    let deleted = match call.flag("recursive")? {
        true => call.client.delete_all(&call.path).await,
        false => call.client.delete(&call.path).await,
    };
    // The only invalid input is the root.
    boolean(deleted, &[NotFound, NotADirectory, InvalidInput])
}

pub(super) async fn concat(call: Call) -> Result<Response> {
    let sources = call.required("sources")?.split(',').map(DfsPath::parse);
    call.client.concat(&call.path, &sources.collect::<Result<Vec<_>>>()?).await.map(reply::done)
}

pub(super) async fn truncate(call: Call) -> Result<Response> {
    let length = call.required("newlength")?;
    let length = length.parse().map_err(|_| invalid("newlength", length))?;
    boolean(call.client.truncate(&call.path, length).await.map_err(as_missing(&call.path)), &[])
}

async fn set(call: &Call, attributes: Attributes) -> Result<()> {
    call.client.set_attributes(&call.path, attributes).await.map_err(as_missing(&call.path))
}

pub(super) async fn set_replication(call: Call) -> Result<Response> {
    let replication = match call.parsed("replication")? {
        None => Some(call.client.defaults().await?.replication),
        given => given,
    };
    boolean(set(&call, Attributes { replication, ..Attributes::default() }).await, &[NotFound])
}

pub(super) async fn set_permission(call: Call) -> Result<Response> {
    let mode = Some(call.mode()?.unwrap_or(0o755));
    set(&call, Attributes { mode, ..Attributes::default() }).await.map(reply::done)
}

pub(super) async fn set_owner(call: Call) -> Result<Response> {
    let [owner, group] = ["owner", "group"].map(|name| call.text(name).map(String::from));
    if owner.is_none() && group.is_none() {
        bail!(InvalidInput, "Both owner and group are empty.");
    }
    set(&call, Attributes { owner, group, ..Attributes::default() }).await.map(reply::done)
}

/// A number that is not negative. Hadoop writes -1 for none.
fn unless_minus_one(call: &Call, name: &'static str) -> Result<Option<u64>> {
    let number = call.parsed::<i64>(name)?.filter(|number| *number != -1);
    number
        .map(|number| number.try_into().map_err(|_| invalid(name, &number.to_string())))
        .transpose()
}

pub(super) async fn set_times(call: Call) -> Result<Response> {
    let modified_ms = unless_minus_one(&call, "modificationtime")?;
    let accessed_ms = unless_minus_one(&call, "accesstime")?;
    let attributes = Attributes { modified_ms, accessed_ms, ..Attributes::default() };
    set(&call, attributes).await.map(reply::done)
}

pub(super) async fn set_quota(call: Call) -> Result<Response> {
    let limit = |name| match call.parsed::<i64>(name)? {
        None | Some(i64::MAX) => Ok(Limit::Keep),
        Some(_) => unless_minus_one(&call, name).map(|to| to.map_or(Limit::Clear, Limit::AtMost)),
    };
    let (names, bytes) = (limit("namespacequota")?, limit("storagespacequota")?);
    call.client.set_quota(&call.path, names, bytes).await.map(reply::done)
}
