//! Calls to the namenode, each with the client's name and a number of its own.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use dfs_proto::limits::REPLY_LIFETIME_MS;
use dfs_proto::wire::namenode_client::NamenodeClient;
use dfs_proto::{Result, random_u64, rpc};
use tonic::metadata::AsciiMetadataValue;
use tonic::{Request, Response, Status};

use crate::Config;
use crate::client::Identity;

pub(crate) type Stub = NamenodeClient<rpc::Connection>;

/// `call!(client, method, request)` is the future of one namenode call.
macro_rules! call {
    ($client:expr, $method:ident, $request:expr) => {
        $client.0.namenodes.call(&$client.1, $request, |mut stub, request| async move {
            stub.$method(request).await
        })
    };
}
pub(crate) use call;

pub(crate) struct Namenodes {
    servers: rpc::Servers<Stub>,
    client_name: AsciiMetadataValue,
    next_call: AtomicU64,
}

impl Namenodes {
    pub fn new(config: &Config) -> Result<Self> {
        let connect = |address: &str| rpc::connect(address, &config.credential).map(Stub::new);
        let client_name =
            format!("{}{:016x}{:016x}", rpc::CLIENT_PREFIX, random_u64(), random_u64());
        let patience = config.patience.min(Duration::from_millis(REPLY_LIFETIME_MS / 2));
        Ok(Self {
            servers: rpc::Servers::new("namenode", &config.namenodes, patience, connect)?,
            client_name: client_name.try_into().expect("hex is ASCII"),
            next_call: AtomicU64::new(1),
        })
    }

    /// Every try carries the same call number, so a change happens once.
    pub async fn call<M: Clone, R, F>(
        &self,
        identity: &Identity,
        message: M,
        send: impl Fn(Stub, Request<M>) -> F,
    ) -> Result<R>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        let number = self.next_call.fetch_add(1, Relaxed);
        let try_once = |stub| {
            let mut request = Request::new(message.clone());
            request.metadata_mut().insert(rpc::CLIENT_HEADER, self.client_name.clone());
            request.metadata_mut().insert(rpc::CALL_HEADER, number.into());
            if let Some(user) = &identity.user {
                request.metadata_mut().insert_bin(rpc::USER_HEADER, user.clone());
            }
            if identity.claimed {
                request.metadata_mut().insert(rpc::CLAIMED_HEADER, 1.into());
            }
            send(stub, request)
        };
        self.servers.call(try_once).await
    }
}
