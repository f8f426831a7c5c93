//! The operations on extended attributes.

use axum::response::Response;
use dfs_proto::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::call::{Call, invalid};
use super::reply::{self, as_missing};
use crate::{XattrEncoding, XattrRule};

pub(super) async fn get(call: Call) -> Result<Response> {
    let encoding = call.parsed("encoding")?.unwrap_or(XattrEncoding::Text);
    let names: Vec<_> = call.all("xattr.name").collect();
    let found = call.client.get_xattrs(&call.path, &names).await.map_err(as_missing(&call.path))?;
    let found = found
        .iter()
        .map(|xattr| json!({ "name": xattr.name, "value": encoding.encode(&xattr.value) }));
    Ok(reply::json(json!({ "XAttrs": Value::from_iter(found) })))
}

/// Hadoop gives the list as JSON inside a string.
pub(super) async fn list(call: Call) -> Result<Response> {
    let names = call.client.list_xattrs(&call.path).await.map_err(as_missing(&call.path))?;
    Ok(reply::json(json!({ "XAttrNames": Value::from(names).to_string() })))
}

/// HDFS has a class for a missing attribute only when one is read.
fn changed(outcome: Result<()>) -> Result<Response> {
    outcome.map(reply::done).map_err(|error| match error.kind() {
        ErrorKind::NoAttribute => Error::new(ErrorKind::Io, error.message),
        _ => error,
    })
}

pub(super) async fn set(call: Call) -> Result<Response> {
    let flags = call.text("flag").unwrap_or_default();
    let rule = match flags.to_ascii_uppercase().as_str() {
        "CREATE" => XattrRule::CreateOnly,
        "REPLACE" => XattrRule::ReplaceOnly,
        "" | "CREATE,REPLACE" | "REPLACE,CREATE" => XattrRule::CreateOrReplace,
        _ => return Err(invalid("flag", flags)),
    };
    let (name, text) = (call.required("xattr.name")?, call.text("xattr.value").unwrap_or_default());
    let value = XattrEncoding::decode(text)?;
    changed(call.client.set_xattr(&call.path, name, value, rule).await)
}

pub(super) async fn remove(call: Call) -> Result<Response> {
    changed(call.client.remove_xattr(&call.path, call.required("xattr.name")?).await)
}
