//! A request's body, which is either stored as it comes or read and dropped.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::EXPECT;
use bytes::Bytes;
use dfs_proto::{Result, error};
use futures::StreamExt;
use tokio::time::timeout;

use crate::FileWriter;

/// An upload that is silent for this long has been cut off.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
const LONGEST_DRAIN: Duration = Duration::from_secs(30);

pub(super) struct Upload {
    /// `None` once nothing more can come.
    pieces: Option<BodyDataStream>,
    /// The caller sends nothing until we ask for it.
    is_held_back: bool,
}

impl Upload {
    pub fn new(headers: &HeaderMap, body: Body) -> Self {
        let pieces = (!body.is_end_stream()).then(|| body.into_data_stream());
        Self { pieces, is_held_back: headers.contains_key(EXPECT) }
    }

    /// Succeeds only if the whole body has come.
    pub async fn copy_to(&mut self, writer: &mut FileWriter) -> Result<()> {
        while let Some(piece) = self.next().await? {
            writer.write_bytes(piece).await?;
        }
        Ok(())
    }

    async fn next(&mut self) -> Result<Option<Bytes>> {
        let Some(mut pieces) = self.pieces.take() else { return Ok(None) };
        self.is_held_back = false;
        let piece = timeout(LONGEST_SILENCE, pieces.next())
            .await
            .map_err(|_| error!(Io, "the upload was silent for {LONGEST_SILENCE:?}"))?
            .transpose()
            .map_err(|cause| error!(Io, "the upload was cut off: {cause}"))?;
        self.pieces = piece.is_some().then_some(pieces);
        Ok(piece)
    }
}

/// Many clients read no answer until they have sent everything, and would see only a broken pipe.
impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut pieces) = self.pieces.take().filter(|_| !self.is_held_back) {
            let drain = async move { while let Some(Ok(_)) = pieces.next().await {} };
            tokio::spawn(timeout(LONGEST_DRAIN, drain));
        }
    }
}
