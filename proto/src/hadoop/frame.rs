//! Cuts a connection's bytes into requests, and frames the replies. It does no I/O.

use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;

use super::{
    Call, CallHeader, ConnectionContext, Exception, Method, ReplyHeader, ReplyStatus, Sasl,
};
use crate::limits::{MAX_HADOOP_FRAME_BYTES, MAX_NAME_BYTES};
use crate::{Error, Result, bail, error};

pub(super) const MAGIC: &[u8; 4] = b"hrpc";
pub(super) const VERSION: u8 = 9;
/// The magic, the version, a service class and the way of authenticating.
const GREETING_BYTES: usize = 7;
const MAX_CLIENT_ID_BYTES: usize = 64;

const NO_CALL_ID: i32 = -1;
pub(super) const CONTEXT_CALL_ID: i32 = -3;
pub(super) const PING_CALL_ID: i32 = -4;
pub(super) const SASL_CALL_ID: i32 = -33;

pub(super) enum Request {
    /// Java opens so whenever it holds a token, as it does for a datanode.
    Sasl(CallHeader),
    Call {
        header: CallHeader,
        protocol: String,
        call: Call,
        frame_bytes: usize,
    },
}

#[derive(Default)]
pub(super) struct Decoder {
    /// Grows with the bytes that arrive, never with the length that a frame announces.
    pub inbox: BytesMut,
    is_greeted: bool,
    user: Option<Arc<str>>,
}

impl Decoder {
    /// Whether the peer owes more bytes.
    pub fn is_midway(&self) -> bool {
        !self.inbox.is_empty() || self.user.is_none()
    }

    /// `None` until more bytes have arrived. After an error the connection is good for nothing.
    pub fn next(&mut self) -> Result<Option<Request>> {
        while let Some(mut frame) = self.next_frame()? {
            let frame_bytes = frame.len();
            let header: CallHeader = take(&mut frame)?;
            if header.client_id.len() > MAX_CLIENT_ID_BYTES {
                bail!(InvalidInput, "the client's id is longer than {MAX_CLIENT_ID_BYTES} bytes");
            }
            match (header.call_id, &self.user) {
                (PING_CALL_ID, _) => {}
                (SASL_CALL_ID, None) => return Ok(Some(Request::Sasl(header))),
                (CONTEXT_CALL_ID, None) => self.user = Some(user_of(take(&mut frame)?)?),
                (0.., Some(user)) => {
                    let Method { name, protocol, .. } = take(&mut frame)?;
                    let call = Call::new(name, user.clone(), &header, frame);
                    return Ok(Some(Request::Call { header, protocol, call, frame_bytes }));
                }
                (id, _) => bail!(InvalidInput, "call {id} is out of place"),
            }
        }
        Ok(None)
    }

    fn next_frame(&mut self) -> Result<Option<Bytes>> {
        if !self.is_greeted {
            let Some(greeting) = self.inbox.first_chunk::<GREETING_BYTES>() else {
                return Ok(None);
            };
            if !greeting.starts_with(MAGIC) || greeting[MAGIC.len()] != VERSION {
                bail!(Unsupported, "this server speaks version {VERSION} of Hadoop RPC");
            }
            self.inbox.advance(GREETING_BYTES);
            self.is_greeted = true;
        }
        let Some((length, rest)) = self.inbox.split_first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes(*length) as usize;
        if length > MAX_HADOOP_FRAME_BYTES {
            bail!(InvalidInput, "a call of {length} bytes is over {MAX_HADOOP_FRAME_BYTES}");
        }
        // A copy, so that a slow call does not pin the whole of the buffer.
        let frame = rest.get(..length).map(Bytes::copy_from_slice);
        Ok(frame.inspect(|_| self.inbox.advance(size_of::<u32>() + length)))
    }
}

fn user_of(context: ConnectionContext) -> Result<Arc<str>> {
    let user = context.users.and_then(|users| users.effective);
    let user = user.filter(|user| (1..=MAX_NAME_BYTES).contains(&user.len()));
    let refusal = || error!(InvalidInput, "a user's name of 1 to {MAX_NAME_BYTES} bytes is needed");
    user.map(Arc::from).ok_or_else(refusal)
}

/// Takes a message that has its length in front.
pub(super) fn take<M: Message + Default>(frame: &mut Bytes) -> Result<M> {
    M::decode_length_delimited(frame).map_err(|cause| error!(InvalidInput, "{cause}"))
}

/// The answer has its length in front already.
pub(super) fn put_reply(out: &mut BytesMut, call: CallHeader, answer: Result<Vec<u8>, Exception>) {
    match answer {
        Ok(body) => put_frame(out, &reply_header(call), &body),
        Err(exception) => put_exception(out, call, ReplyStatus::Error, exception),
    }
}

pub(super) fn put_sasl_waiver(out: &mut BytesMut, call: CallHeader) {
    put_reply(out, call, Ok(Sasl::default().encode_length_delimited_to_vec()));
}

/// Tells the peer why the connection ends.
pub(super) fn put_farewell(out: &mut BytesMut, cause: Error) {
    let call = CallHeader { call_id: NO_CALL_ID, ..CallHeader::default() };
    put_exception(out, call, ReplyStatus::Fatal, Exception::bad_frame(cause));
}

fn put_exception(out: &mut BytesMut, call: CallHeader, status: ReplyStatus, exception: Exception) {
    let header = ReplyHeader {
        status: status.into(),
        exception: Some(exception.class.into()),
        message: Some(exception.message),
        detail: Some(exception.detail.into()),
        ..reply_header(call)
    };
    put_frame(out, &header, &[]);
}

fn reply_header(call: CallHeader) -> ReplyHeader {
    ReplyHeader {
        call_id: call.call_id.cast_unsigned(),
        version: Some(VERSION.into()),
        client_id: Some(call.client_id),
        retry_count: call.retry_count,
        ..ReplyHeader::default()
    }
}

pub(super) fn put_frame(out: &mut BytesMut, header: &impl Message, body: &[u8]) {
    let header_bytes = header.encoded_len();
    let length = prost::length_delimiter_len(header_bytes) + header_bytes + body.len();
    out.extend_from_slice(&(length as u32).to_be_bytes());
    header.encode_length_delimited(out).expect("the buffer grows");
    out.extend_from_slice(body);
}
