//! The operations that move a file's content. This server carries it, so redirects lead back here.

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use dfs_proto::limits::MIB;
use dfs_proto::{Error, Result, bail, error};
use futures::{StreamExt, stream};
use serde_json::json;

use super::call::Call;
use super::reply::{self, as_missing};
use super::upload::Upload;
use crate::{CreateOptions, FileReader, Rights};

/// A range up to this long is read in one go, with nothing read ahead.
const SHORT_RANGE_BYTES: u64 = MIB;

fn redirect(call: &Call) -> Result<Response> {
    let url = call.data_url()?;
    if call.flag("noredirect")? {
        return Ok(reply::json(json!({ "Location": url })));
    }
    Ok((StatusCode::TEMPORARY_REDIRECT, [(LOCATION, url)]).into_response())
}

pub(super) async fn open(call: Call) -> Result<Response> {
    let (path, offset) = (&call.path, call.parsed("offset")?.unwrap_or(0));
    let mut reader = call.client.open(path).await.map_err(as_missing(path))?;
    let Some(rest) = reader.len().checked_sub(offset) else {
        bail!(Io, "Offset={offset} out of the range [0, {}); OPEN, path={path}", reader.len());
    };
    let length = rest.min(call.parsed("length")?.unwrap_or(rest));
    if call.flag("noredirect")? {
        return redirect(&call);
    }
    let permit = call.start_transfer()?;
    reader.seek(offset);
    // A failure in the first piece can still be told. A later one ends the connection early.
    let first = next_piece(&mut reader, offset + length).await?;
    let later = stream::try_unfold((reader, permit), move |(mut reader, permit)| async move {
        let piece = next_piece(&mut reader, offset + length).await?;
        Ok::<_, Error>(piece.map(|piece| (piece, (reader, permit))))
    });
    let headers =
        [(CONTENT_TYPE, "application/octet-stream".into()), (CONTENT_LENGTH, length.to_string())];
    Ok((headers, Body::from_stream(stream::iter(first.map(Ok)).chain(later))).into_response())
}

async fn next_piece(reader: &mut FileReader, end: u64) -> Result<Option<Bytes>> {
    let left = end.saturating_sub(reader.position());
    if left == 0 {
        return Ok(None);
    }
    let mut piece = if left <= SHORT_RANGE_BYTES && end < reader.len() {
        let mut buffer = vec![0; left as usize];
        let count = reader.read(&mut buffer).await?;
        Bytes::from(buffer).slice(..count)
    } else {
        reader.next_bytes().await?.unwrap_or_default()
    };
    piece.truncate(left.try_into().unwrap_or(usize::MAX));
    if piece.is_empty() {
        return Err(error!(Io, "the file ended {left} bytes early"));
    }
    Ok(Some(piece))
}

/// The file takes its name only when all of it has come.
pub(super) async fn create(call: Call, mut upload: Upload) -> Result<Response> {
    let flags = call.text("createflag").unwrap_or_default().to_ascii_uppercase();
    if flags.contains("APPEND") {
        bail!(Unsupported, "createflag=APPEND is not supported; use op=APPEND");
    }
    let options = CreateOptions {
        overwrite: call.flag("overwrite")? || flags.contains("OVERWRITE"),
        parents: call.parsed("createparent")?.unwrap_or(true),
        atomic: true,
        replication: call.parsed("replication")?,
        block_size: call.parsed("blocksize")?,
        mode: call.mode()?,
    };
    if !call.flag("data")? {
        return redirect(&call);
    }
    let (location, _permit) = (call.url("webhdfs", "")?, call.start_transfer()?);
    let mut writer = call.client.create(&call.path, options).await?;
    upload.copy_to(&mut writer).await?;
    writer.close().await?;
    Ok((StatusCode::CREATED, [(LOCATION, location)]).into_response())
}

pub(super) async fn append(call: Call, mut upload: Upload) -> Result<Response> {
    if !call.flag("data")? {
        let allowed = call.client.check_access(&call.path, Rights::Write).await;
        return allowed.map_err(as_missing(&call.path)).and_then(|()| redirect(&call));
    }
    let permit = call.start_transfer()?;
    // A task of its own outlives the caller's connection, to take back what a cut-off one added.
    let task = tokio::spawn(async move {
        let (client, path, _permit) = (&call.client, &call.path, permit);
        let mut writer = client.append(path).await.map_err(as_missing(path))?;
        let start = writer.position();
        let copied = upload.copy_to(&mut writer).await;
        let closed = writer.close().await?;
        if copied.is_err() {
            let retracted = client.retract(path, closed, start).await;
            retracted.inspect_err(|error| tracing::warn!("undoing an append: {error}"))?;
        }
        copied
    });
    task.await?.map(reply::done)
}

pub(super) async fn checksum(call: Call) -> Result<Response> {
    if call.flag("noredirect")? {
        return redirect(&call);
    }
    let checksum = call.client.checksum(&call.path).await.map_err(as_missing(&call.path))?;
    Ok(reply::json(json!({ "FileChecksum": {
        "algorithm": checksum.algorithm,
        // HDFS sends the whole buffer that holds them, which has 32 bytes.
        "bytes": format!("{:0<64}", checksum.hex()),
        "length": checksum.bytes.len(),
    }})))
}
