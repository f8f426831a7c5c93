//! The operations on extended attributes, and Hadoop's three ways to write a value as text.

use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use dfs_proto::Result;
use serde_json::{Value, json};

use super::call::{Call, invalid};
use super::reply::{self, as_missing};
use crate::XattrRule;

/// `0x` and hexadecimal, `0s` and base 64, or text with or without quotes.
fn decode(text: &str) -> Option<Vec<u8>> {
    match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => hex::decode(digits).ok(),
        Some(("0s" | "0S", digits)) => BASE64_STANDARD.decode(digits).ok(),
        _ => {
            let unquoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            Some(unquoted.unwrap_or(text).into())
        }
    }
}

pub(super) async fn get(call: Call) -> Result<Response> {
    let encoding = call.text("encoding").unwrap_or("text");
    let encode: fn(&[u8]) -> String = match encoding.to_ascii_lowercase().as_str() {
        "text" => |value| format!("\"{}\"", String::from_utf8_lossy(value)),
        "hex" => |value| format!("0x{}", hex::encode(value)),
        "base64" => |value| format!("0s{}", BASE64_STANDARD.encode(value)),
        _ => return Err(invalid("encoding", encoding)),
    };
    let names: Vec<_> = call.all("xattr.name").collect();
    let found = call.client.get_xattrs(&call.path, &names).await.map_err(as_missing(&call.path))?;
    let found =
        found.iter().map(|xattr| json!({ "name": xattr.name, "value": encode(&xattr.value) }));
    Ok(reply::json(json!({ "XAttrs": Value::from_iter(found) })))
}

/// Hadoop gives the list as JSON inside a string.
pub(super) async fn list(call: Call) -> Result<Response> {
    let names = call.client.list_xattrs(&call.path).await.map_err(as_missing(&call.path))?;
    Ok(reply::json(json!({ "XAttrNames": Value::from(names).to_string() })))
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
    let value = decode(text).ok_or_else(|| invalid("xattr.value", text))?;
    call.client.set_xattr(&call.path, name, value.into(), rule).await.map(reply::done)
}

pub(super) async fn remove(call: Call) -> Result<Response> {
    call.client.remove_xattr(&call.path, call.required("xattr.name")?).await.map(reply::done)
}
