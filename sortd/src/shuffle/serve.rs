//! Sends a worker's shuffle output to the tasks of other workers, with no copy of its own.

use std::io::{IoSlice, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use dfs_proto::{Credential, Result, bail};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::write::Place;
use super::{receive, send};
use crate::wire::{FetchGreeting, FetchReply, FetchRequest, MAX_MESSAGE_BYTES};
use crate::worker::Attempts;

/// Each connection has a thread.
const MAX_CONNECTIONS: usize = 400;
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_GREETING_BYTES: usize = 1024;

pub(crate) async fn serve(listener: TcpListener, credential: Credential, attempts: Attempts) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                match accepted.and_then(|(stream, _)| stream.into_std()) {
                    Ok(stream) => drop(connections.spawn(attend(stream, credential.clone(), attempts.clone()))),
                    Err(error) => {
                        tracing::warn!("accepting a shuffle connection: {error}");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        }
    }
}

/// Wakes a connection's thread when the server stops.
struct Hangup(Arc<TcpStream>);

impl Drop for Hangup {
    fn drop(&mut self) {
        self.0.shutdown(Shutdown::Both).ok();
    }
}

async fn attend(stream: TcpStream, credential: Credential, attempts: Attempts) {
    let hangup = Hangup(Arc::new(stream));
    let stream = hangup.0.clone();
    if let Ok(Err(error)) =
        tokio::task::spawn_blocking(move || converse(&stream, &credential, &attempts)).await
    {
        tracing::debug!("a shuffle connection ended: {error}");
    }
}

fn converse(mut stream: &TcpStream, credential: &Credential, attempts: &Attempts) -> Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    rustix::net::sockopt::set_socket_keepalive(stream, true)?;
    stream.set_read_timeout(Some(GREETING_TIMEOUT))?;
    let greeting: FetchGreeting = receive(&mut stream, MAX_GREETING_BYTES)?;
    credential.admit(Some(greeting.authorization.as_bytes()))?;
    // A task may work for long between two requests.
    stream.set_read_timeout(None)?;
    loop {
        let request: FetchRequest = receive(&mut stream, MAX_MESSAGE_BYTES)?;
        let outputs: Result<Vec<_>> =
            request.extents.iter().map(|it| attempts.output(it.attempt)).collect();
        let places = outputs.as_ref().map_err(Clone::clone).and_then(|outputs| {
            outputs
                .iter()
                .zip(&request.extents)
                .map(|(output, it)| output.place(it))
                .collect::<Result<Vec<_>>>()
        });
        send(&mut stream, &FetchReply { error: places.as_ref().err().cloned() })?;
        transmit(stream, places?)?;
    }
}

fn transmit(stream: &TcpStream, places: Vec<Place>) -> Result<()> {
    let mut gathered = Vec::new();
    for place in places {
        match place {
            Place::Memory([]) => {}
            Place::Memory(bytes) => gathered.push(IoSlice::new(bytes)),
            Place::Disk(file, mut range) => {
                write_gathered(stream, &mut gathered)?;
                while !range.is_empty() {
                    let bytes = (range.end - range.start) as usize;
                    if rustix::io::retry_on_intr(|| {
                        rustix::fs::sendfile(stream, file, Some(&mut range.start), bytes)
                    })? == 0
                    {
                        bail!(Corrupt, "a spill file is cut short");
                    }
                }
            }
        }
    }
    write_gathered(stream, &mut gathered)
}

fn write_gathered(mut stream: &TcpStream, gathered: &mut Vec<IoSlice>) -> Result<()> {
    let mut rest = &mut gathered[..];
    while !rest.is_empty() {
        let written = stream.write_vectored(rest)?;
        IoSlice::advance_slices(&mut rest, written);
    }
    gathered.clear();
    Ok(())
}
