//! One connection of the block protocol, over TCP or a Unix socket: bytes, messages, descriptors.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use dfs_proto::hdfs::TRANSFER_VERSION;
use dfs_proto::{Result, bail, error};
use prost::Message;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use tokio::io::Interest;
use tokio::net::{TcpStream, UnixStream};

use super::socket::Socket;

/// Holds a request together with a small packet. Larger reads go round it.
const READ_BUFFER_BYTES: usize = 8 << 10;
const MAX_MESSAGE_BYTES: usize = 64 << 10;
/// Unlike TCP's, a Unix socket's buffer does not grow by itself.
const UNIX_SEND_BUFFER_BYTES: usize = 1 << 20;
const DESCRIPTOR_SPACE: usize = rustix::cmsg_space!(ScmRights(3));

/// After an error, or a call that was dropped half-way, a connection is good only for closing.
pub struct Wire {
    pub incoming: Incoming,
    pub outgoing: Outgoing,
}

impl Wire {
    pub fn tcp(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self::new(Socket::Tcp(stream)))
    }

    pub fn unix(stream: UnixStream) -> Result<Self> {
        net::sockopt::set_socket_send_buffer_size(&stream, UNIX_SEND_BUFFER_BYTES)?;
        Ok(Self::new(Socket::Unix(stream)))
    }

    fn new(socket: Socket) -> Self {
        let socket = Arc::new(socket);
        let buffer = vec![0; READ_BUFFER_BYTES].into();
        let incoming = Incoming { socket: socket.clone(), buffer, unread: 0..0 };
        Self { incoming, outgoing: Outgoing { socket, queued: Vec::new() } }
    }

    /// Whether descriptors can pass.
    pub fn is_local(&self) -> bool {
        matches!(*self.incoming.socket, Socket::Unix(_))
    }

    /// Sends no more, and throws away what arrives until the peer closes the connection too.
    pub async fn hang_up(&mut self) -> Result<()> {
        let Incoming { socket, buffer, .. } = &mut self.incoming;
        net::shutdown(&*socket, net::Shutdown::Write)?;
        while receive_some(socket, buffer).await.is_ok() {}
        Ok(())
    }

    /// Whether the peer has neither closed the connection nor sent anything.
    pub(super) fn is_quiet(&self) -> bool {
        self.incoming.unread.is_empty()
            && net::recv(&self.incoming.socket, &mut [0], RecvFlags::PEEK) == Err(Errno::AGAIN)
    }
}

fn unless_closed(received: Result<usize>) -> Result<usize> {
    match received? {
        0 => bail!(Unavailable, "the connection was closed"),
        count => Ok(count),
    }
}

async fn receive_some(socket: &Socket, into: &mut [u8]) -> Result<usize> {
    let receive = |socket: BorrowedFd| Ok(net::recv(socket, &mut *into, RecvFlags::empty())?.0);
    unless_closed(socket.when_ready(Interest::READABLE, receive).await)
}

/// The receiving half.
pub struct Incoming {
    socket: Arc<Socket>,
    buffer: Box<[u8]>,
    unread: Range<usize>,
}

impl Incoming {
    /// Waits for the next byte, and leaves it unread. It is safe to drop this call.
    pub async fn peek(&mut self) -> Result<u8> {
        if self.unread.is_empty() {
            self.unread = 0..receive_some(&self.socket, &mut self.buffer).await?;
        }
        Ok(self.buffer[self.unread.start])
    }

    pub async fn read_exact(&mut self, mut into: &mut [u8]) -> Result<()> {
        while !into.is_empty() {
            let count = if self.unread.is_empty() && into.len() >= READ_BUFFER_BYTES {
                receive_some(&self.socket, into).await?
            } else {
                self.peek().await?;
                let count = self.unread.len().min(into.len());
                into[..count].copy_from_slice(&self.buffer[self.unread.start..][..count]);
                self.unread.start += count;
                count
            };
            into = &mut into[count..];
        }
        Ok(())
    }

    pub async fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).await?;
        Ok(bytes)
    }

    /// Reads a message that has its length in front, as a varint.
    pub async fn receive<M: Message + Default>(&mut self) -> Result<M> {
        let mut len = 0;
        for shift in [0, 7, 14] {
            let [byte] = self.read_array().await?;
            len |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 && len <= MAX_MESSAGE_BYTES {
                return self.receive_sized(len).await;
            }
        }
        bail!(InvalidInput, "a message is longer than {MAX_MESSAGE_BYTES} bytes")
    }

    pub(super) async fn receive_sized<M: Message + Default>(&mut self, len: usize) -> Result<M> {
        let mut bytes = vec![0; len];
        self.read_exact(&mut bytes).await?;
        M::decode(&bytes[..]).map_err(|cause| error!(InvalidInput, "{cause}"))
    }

    /// Waits for a response, and returns the descriptors that come with its first byte.
    pub(super) async fn descriptors(&mut self) -> Result<Vec<OwnedFd>> {
        let mut descriptors = Vec::new();
        let receive = |socket: BorrowedFd| {
            let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let into = &mut [IoSliceMut::new(&mut self.buffer)];
            let received = net::recvmsg(socket, into, &mut control, RecvFlags::CMSG_CLOEXEC)?;
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(rights) = message {
                    descriptors.extend(rights);
                }
            }
            Ok(received.bytes)
        };
        self.unread = 0..unless_closed(self.socket.when_ready(Interest::READABLE, receive).await)?;
        Ok(descriptors)
    }
}

/// The sending half.
pub struct Outgoing {
    socket: Arc<Socket>,
    /// Goes out in front of the next write, in the same system call.
    queued: Vec<u8>,
}

impl Outgoing {
    pub fn queue(&mut self, message: &impl Message) {
        message.encode_length_delimited(&mut self.queued).expect("a vector has room");
    }

    pub fn queue_request(&mut self, op: u8, message: &impl Message) {
        self.queued.extend(TRANSFER_VERSION.to_be_bytes());
        self.queued.push(op);
        self.queue(message);
    }

    pub async fn send(&mut self, message: &impl Message) -> Result<()> {
        self.queue(message);
        self.flush().await
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.write(&[]).await
    }

    pub async fn write(&mut self, pieces: &[&[u8]]) -> Result<()> {
        self.write_with_descriptors(pieces, &[]).await
    }

    /// At most three descriptors, which travel with the first byte.
    pub async fn write_with_descriptors(
        &mut self,
        pieces: &[&[u8]],
        mut descriptors: &[BorrowedFd<'_>],
    ) -> Result<()> {
        let pieces = std::iter::once(&self.queued[..]).chain(pieces.iter().copied());
        let mut slices: Vec<_> = pieces.filter(|p| !p.is_empty()).map(IoSlice::new).collect();
        let mut unsent = &mut slices[..];
        while !unsent.is_empty() {
            let send = |socket: BorrowedFd| {
                let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
                let mut control = SendAncillaryBuffer::new(&mut space);
                if !descriptors.is_empty() {
                    control.push(SendAncillaryMessage::ScmRights(descriptors));
                }
                net::sendmsg(socket, unsent, &mut control, SendFlags::NOSIGNAL)
            };
            let sent = self.socket.when_ready(Interest::WRITABLE, send).await?;
            IoSlice::advance_slices(&mut unsent, sent);
            descriptors = &[];
        }
        self.queued.clear();
        Ok(())
    }

    /// The non-blocking socket itself, for `sendfile` on another thread.
    pub fn socket(&self) -> impl AsFd + Send + 'static {
        self.socket.clone()
    }

    /// Waits for room, after a write to [`Outgoing::socket`] found none.
    pub async fn writable(&self) -> Result<()> {
        let has_room = |socket: BorrowedFd| match poll(
            &mut [PollFd::new(&socket, PollFlags::OUT)],
            Some(&Timespec::default()),
        )? {
            0 => Err(Errno::AGAIN),
            _ => Ok(()),
        };
        self.socket.when_ready(Interest::WRITABLE, has_room).await
    }
}
