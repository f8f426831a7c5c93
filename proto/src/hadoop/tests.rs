//! Feeds a connection sound, damaged, cut-off and endless streams.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::{Buf, Bytes, BytesMut};
use futures::FutureExt;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex, repeat, sink};
use tokio::sync::Semaphore;

use super::connection::{MAX_CALLS_IN_FLIGHT, converse};
use super::frame::{CONTEXT_CALL_ID, PING_CALL_ID, SASL_CALL_ID, put_frame, take};
use super::*;
use crate::limits::MAX_HADOOP_FRAME_BYTES;
use crate::{Result, error};

/// `echo` answers at once, and `wait` when it gets a permit.
struct Echo {
    begun: AtomicUsize,
    permits: Semaphore,
}

impl Echo {
    fn new() -> Self {
        Self { begun: 0.into(), permits: Semaphore::new(0) }
    }
}

impl Service for Echo {
    const PROTOCOL: &str = "Echo";

    async fn call(&self, call: Call) -> Result<Vec<u8>, Exception> {
        self.begun.fetch_add(1, Relaxed);
        match call.method.as_str() {
            "echo" => {}
            "wait" => self.permits.acquire().await.unwrap().forget(),
            unknown => return Err(Exception::no_such_method(unknown)),
        }
        call.answer(|text: Text| async { Result::<_>::Ok(text) }).await
    }
}

fn frame(call_id: i32, body: &[u8]) -> Vec<u8> {
    let mut out = BytesMut::new();
    put_frame(&mut out, &CallHeader { call_id, client_id: "me".into(), retry_count: None }, body);
    out.into()
}

fn opening() -> Vec<u8> {
    let context = ConnectionContext { users: Some(Users { effective: Some("ann".into()) }) };
    let context = frame(CONTEXT_CALL_ID, &context.encode_length_delimited_to_vec());
    [&b"hrpc\x09\0\xdf"[..], &frame(SASL_CALL_ID, &[0]), &context].concat()
}

fn call(id: i32, protocol: &str, method: &str, text: &str) -> Vec<u8> {
    let method = Method { name: method.into(), protocol: protocol.into(), version: 1 };
    let mut body = method.encode_length_delimited_to_vec();
    Text { text: text.into() }.encode_length_delimited(&mut body).unwrap();
    frame(id, &body)
}

/// Panics unless the output is whole frames with nothing left over, as Java demands.
fn replies(output: Vec<u8>) -> Vec<(ReplyHeader, Bytes)> {
    let (mut output, mut replies) = (Bytes::from(output), Vec::new());
    while output.has_remaining() {
        let length = output.get_u32() as usize;
        let mut frame = output.split_to(length);
        let header: ReplyHeader = take(&mut frame).unwrap();
        let body = frame.clone();
        if header.status() == ReplyStatus::Success {
            take::<Nothing>(&mut frame).unwrap();
        }
        assert!(frame.is_empty());
        replies.push((header, body));
    }
    replies
}

/// Sends the input in pieces of at most `piece_bytes`, and then closes.
async fn exchange(
    input: &[u8],
    piece_bytes: usize,
    admission: Result<()>,
) -> (Result<()>, Vec<(ReplyHeader, Bytes)>) {
    let ((mut client, server), mut output) = (duplex(piece_bytes), Vec::new());
    let (send, echo) = (async move { client.write_all(input).await }, Echo::new());
    let (outcome, _) = tokio::join!(converse(server, &mut output, &admission, &echo), send);
    (outcome, replies(output))
}

fn conversation() -> Vec<u8> {
    let (known, unknown) = (call(0, "Echo", "echo", "héllo"), call(1, "Echo", "other", ""));
    [opening(), known, frame(PING_CALL_ID, &[]), unknown, call(2, "Other", "echo", "")].concat()
}

#[tokio::test]
async fn calls_are_answered_however_their_bytes_arrive() {
    for piece_bytes in [1, 2, 5, 4096] {
        let (outcome, mut replies) = exchange(&conversation(), piece_bytes, Ok(())).await;
        assert_eq!(outcome, Ok(()));
        replies.sort_by_key(|(header, _)| header.call_id.cast_signed());
        let details: Vec<_> = replies.iter().map(|(it, _)| it.detail).collect();
        let lacks = [ErrorDetail::NoSuchMethod, ErrorDetail::NoSuchProtocol].map(|it| it as i32);
        assert_eq!(details, [None, None, Some(lacks[0]), Some(lacks[1])]);
        assert_eq!(take::<Text>(&mut replies[1].1).unwrap().text, "héllo");
    }
}

#[tokio::test]
async fn a_stranger_learns_only_why_it_is_refused() {
    let (_, replies) = exchange(&conversation(), 64, Err(error!(PermissionDenied, "shut"))).await;
    let messages: Vec<_> = replies[1..].iter().map(|(header, _)| header.message()).collect();
    assert_eq!(messages, ["shut"; 3]);
}

#[tokio::test]
async fn an_oversized_frame_is_refused_unread() {
    let start = [opening(), (MAX_HADOOP_FRAME_BYTES as u32 + 1).to_be_bytes().into()].concat();
    let (endless, mut output) = (AsyncReadExt::chain(&start[..], repeat(0)), Vec::new());
    assert!(converse(endless, &mut output, &Ok(()), &Echo::new()).await.is_err());
    let (farewell, _) = replies(output).pop().unwrap();
    assert_eq!(farewell.status(), ReplyStatus::Fatal);
    assert!(farewell.message().contains("bytes is over"));
}

#[tokio::test]
async fn a_cut_off_frame_is_never_run() {
    let whole = [opening(), call(0, "Echo", "echo", "text")].concat();
    for length in 0..=whole.len() {
        let echo = Echo::new();
        converse(&whole[..length], sink(), &Ok(()), &echo).await.unwrap();
        assert_eq!(echo.begun.load(Relaxed), usize::from(length == whole.len()));
    }
}

#[tokio::test]
async fn damaged_streams_get_whole_replies_and_an_end() {
    let mut refused = 0;
    for seed in 0..5000 {
        let (mut random, mut input) = (fastrand::Rng::with_seed(seed), conversation());
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..input.len());
            match random.u8(..4) {
                0 => input[at] = random.u8(..),
                1 => input[at] ^= 1 << random.u8(..8),
                2 => drop(input.remove(at)),
                _ => drop(input.splice(at..at, vec![0xff; random.usize(1..12)])),
            }
        }
        let (outcome, replies) = exchange(&input, random.usize(1..200), Ok(())).await;
        let is_told = replies.last().is_some_and(|(it, _)| it.status() == ReplyStatus::Fatal);
        assert_eq!(outcome.is_err(), is_told, "seed {seed}");
        refused += usize::from(is_told);
    }
    assert!((1000..4900).contains(&refused), "{refused}");
}

#[tokio::test]
async fn slow_calls_are_bounded_in_number_and_bytes() {
    let large = "x".repeat(MAX_HADOOP_FRAME_BYTES / 4);
    for (text, calls, at_once) in [("", 1000, MAX_CALLS_IN_FLIGHT), (&large, 20, 4)] {
        let mut input = opening();
        input.extend((0..calls).flat_map(|id| call(id, "Echo", "wait", text)));
        let (echo, mut output) = (Echo::new(), Vec::new());
        let mut serving = Box::pin(converse(&input[..], &mut output, &Ok(()), &echo));
        for _ in 0..100 {
            assert!((&mut serving).now_or_never().is_none());
            tokio::task::yield_now().await;
        }
        assert_eq!(echo.begun.load(Relaxed), at_once);
        echo.permits.add_permits(calls as usize);
        serving.await.unwrap();
        assert_eq!(replies(output).len(), 1 + calls as usize);
    }
}

#[tokio::test]
async fn a_peer_that_reads_nothing_stops_being_served() {
    let mut input = opening();
    input.extend((0..5000).flat_map(|id| call(id, "Echo", "echo", &"x".repeat(1000))));
    let (echo, (writer, _unread)) = (Echo::new(), duplex(64));
    let mut serving = Box::pin(converse(&input[..], writer, &Ok(()), &echo));
    for _ in 0..1000 {
        assert!((&mut serving).now_or_never().is_none());
        tokio::task::yield_now().await;
    }
    assert!((1..500).contains(&echo.begun.load(Relaxed)));
}
