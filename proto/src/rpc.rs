//! The settings and headers that all gRPC connections share.

use std::time::Duration;

use tokio::net::TcpListener;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Request, Status};

pub use crate::failover::Servers;
use crate::{Credential, Result, error};

pub const AUTHORIZATION_HEADER: &str = "authorization";
/// A name that is unique to one client instance. It holds that client's leases.
pub const CLIENT_HEADER: &str = "dfs-client";
/// Starts the name of a client whose renewals list its files. A file that it never lists is closed.
pub const CLIENT_PREFIX: &str = "dfs-";
/// A decimal number that rises with each call of that client, and is the same on each retry.
pub const CALL_HEADER: &str = "dfs-call";
/// The user as whom the caller acts, in UTF-8. Without it, the caller is the superuser.
pub const USER_HEADER: &str = "dfs-user-bin";
/// Present if that user has only claimed the name, to a gateway that holds the credential.
pub const CLAIMED_HEADER: &str = "dfs-claimed";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Pings find a frozen or unplugged peer within the sum of these two.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection whose calls carry a credential.
pub type Connection = InterceptedService<Channel, Present>;

/// A connection to `host:port` that is made at first use, and again after it breaks.
pub fn connect(address: &str, credential: &Credential) -> Result<Connection> {
    let channel = Endpoint::from_shared(format!("http://{address}"))
        .map_err(|_| error!(InvalidInput, "'{address}' is not an address; write it as host:port"))?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .connect_lazy();
    let mut bearer = AsciiMetadataValue::try_from(credential.bearer()).expect("hex is ASCII");
    bearer.set_sensitive(true);
    Ok(InterceptedService::new(channel, Present(bearer)))
}

/// A server builder; pass it [`incoming`], and wrap each service in [`Admit`].
pub fn server() -> Server {
    Server::builder()
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
}

pub fn incoming(listener: TcpListener) -> TcpIncoming {
    TcpIncoming::from(listener).with_nodelay(Some(true))
}

/// Adds the credential to each call.
#[derive(Clone)]
pub struct Present(AsciiMetadataValue);

impl Interceptor for Present {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(AUTHORIZATION_HEADER, self.0.clone());
        Ok(request)
    }
}

/// Refuses each call that lacks the credential.
#[derive(Clone)]
pub struct Admit(pub Credential);

impl Interceptor for Admit {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        self.0.admit(header(request.metadata(), AUTHORIZATION_HEADER).map(str::as_bytes))?;
        Ok(request)
    }
}

pub fn header<'a>(metadata: &'a MetadataMap, name: &str) -> Option<&'a str> {
    metadata.get(name)?.to_str().ok()
}
