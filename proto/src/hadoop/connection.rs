//! Serves one connection: many calls at a time, with every buffer and wait bounded.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::frame::{self, Decoder, MAGIC, Request};
use super::{CallHeader, Exception};
use crate::limits::MAX_HADOOP_FRAME_BYTES;
use crate::{AllowList, Result, bail};

pub(super) const MAX_CALLS_IN_FLIGHT: usize = 256;
/// With this much unsent, no call goes on until the peer has read some.
const MAX_UNSENT_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 8 << 10;
/// How long a peer may leave a frame unfinished, or a reply unread. An idle one may stay: the Go
/// client takes a closed connection for a failed namenode.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a peer has to say its first byte, and a refused one to learn why.
const STRANGER_TIMEOUT: Duration = Duration::from_secs(10);

pub trait Service: Sync {
    /// The name of the Java interface.
    const PROTOCOL: &str;

    /// Gives what [`Call::answer`] gives.
    fn call(&self, call: Call) -> impl Future<Output = Result<Vec<u8>, Exception>> + Send;
}

pub struct Call {
    pub method: String,
    /// Whoever the client claims to be.
    pub user: Arc<str>,
    /// The same on every retry of one call of one client, and rising from call to call.
    pub id: Option<u64>,
    body: Bytes,
}

impl Call {
    pub(super) fn new(method: String, user: Arc<str>, header: &CallHeader, body: Bytes) -> Self {
        let id = (!header.client_id.is_empty()).then(|| {
            let client = blake3::hash(&header.client_id);
            let first = client.as_bytes().first_chunk().expect("it has 32 bytes");
            u64::from_le_bytes(*first).wrapping_add_signed(header.call_id.into())
        });
        Self { method, user, id, body }
    }

    /// Decodes the request, and encodes the handler's reply.
    pub async fn answer<Q, A, E, F>(
        mut self,
        handler: impl FnOnce(Q) -> F,
    ) -> Result<Vec<u8>, Exception>
    where
        Q: Message + Default,
        A: Message,
        E: Into<Exception>,
        F: Future<Output = Result<A, E>>,
    {
        let reply = handler(frame::take(&mut self.body)?).await.map_err(E::into)?;
        Ok(reply.encode_length_delimited_to_vec())
    }
}

/// Waits for a connection's first byte, and leaves it unread.
pub async fn is_hadoop_rpc(stream: &TcpStream) -> Result<bool> {
    let mut first = [0];
    match timeout(STRANGER_TIMEOUT, stream.peek(&mut first)).await {
        Ok(peeked) => Ok(peeked? == 1 && first[0] == MAGIC[0]),
        Err(_) => bail!(Unavailable, "the peer says nothing"),
    }
}

/// Returns when the connection has ended. An error is the peer's fault, and concerns no other.
pub async fn serve(mut stream: TcpStream, allow: &AllowList, service: &impl Service) -> Result<()> {
    stream.set_nodelay(true)?;
    rustix::net::sockopt::set_socket_keepalive(&stream, true)?;
    let admission = allow.admit(stream.peer_addr()?.ip());
    let (reader, writer) = stream.split();
    let conversation = converse(reader, writer, &admission, service);
    if admission.is_ok() {
        return conversation.await;
    }
    drop(timeout(STRANGER_TIMEOUT, conversation).await);
    admission
}

/// The calls run inside this one task, so the replies that are ready together share a write.
pub(super) async fn converse<S: Service>(
    mut reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin,
    admission: &Result<()>,
    service: &S,
) -> Result<()> {
    let (mut decoder, mut unsent) = (Decoder::default(), BytesMut::new());
    let (mut calls, mut held_bytes) = (FuturesUnordered::new(), 0);
    // Set when no more is read. The calls that came before are still answered.
    let mut ending: Option<Result<()>> = None;
    loop {
        let mut wants_bytes = false;
        while ending.is_none()
            && !wants_bytes
            && calls.len() < MAX_CALLS_IN_FLIGHT
            && held_bytes < MAX_HADOOP_FRAME_BYTES
            && unsent.len() < MAX_UNSENT_BYTES
        {
            match decoder.next() {
                Ok(None) => wants_bytes = true,
                Ok(Some(Request::Sasl(header))) => frame::put_sasl_waiver(&mut unsent, header),
                Ok(Some(Request::Call { header, protocol, call, frame_bytes })) => {
                    held_bytes += frame_bytes;
                    calls.push(async move {
                        let answer = match admission {
                            Err(refusal) => Err(refusal.clone().into()),
                            Ok(()) if protocol == S::PROTOCOL => service.call(call).await,
                            Ok(()) => Err(Exception::no_such_protocol(&protocol)),
                        };
                        (header, answer, frame_bytes)
                    });
                }
                Err(error) => ending = Some(Err(error)),
            }
        }
        if calls.is_empty()
            && let Some(outcome) = ending
        {
            if let Err(cause) = &outcome {
                frame::put_farewell(&mut unsent, cause.clone());
            }
            drop(timeout(STALL_TIMEOUT, writer.write_all(&unsent)).await);
            return outcome;
        }
        if wants_bytes {
            decoder.inbox.reserve(READ_BYTES);
        }
        let awaits_peer = !unsent.is_empty() || (wants_bytes && decoder.is_midway());
        let has_room = unsent.len() < MAX_UNSENT_BYTES;
        tokio::select! {
            biased;
            Some((header, answer, frame_bytes)) = calls.next(), if has_room => {
                held_bytes -= frame_bytes;
                frame::put_reply(&mut unsent, header, answer);
            }
            written = writer.write_buf(&mut unsent), if !unsent.is_empty() => drop(written?),
            read = reader.read_buf(&mut decoder.inbox), if wants_bytes => {
                if read? == 0 {
                    ending = Some(Ok(()));
                }
            }
            () = sleep(STALL_TIMEOUT), if awaits_peer => bail!(Unavailable, "the peer has stalled"),
        }
    }
}
