//! Calls to the namenode, sent again until one of them answers.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use dfs_proto::wire::namenode_client::NamenodeClient;
use dfs_proto::{Error, ErrorKind, Result, bail, random_u64, rpc};
use tokio::time::{Instant, sleep};
use tonic::metadata::AsciiMetadataValue;
use tonic::{Request, Response, Status};

use crate::Config;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub(crate) type Stub = NamenodeClient<rpc::Connection>;

/// `call!(client, method, request)` is the future of one namenode call.
macro_rules! call {
    ($client:expr, $method:ident, $request:expr) => {
        $client
            .0
            .namenodes
            .call($request, |mut stub, request| async move { stub.$method(request).await })
    };
}
pub(crate) use call;

pub(crate) struct Namenodes {
    stubs: Vec<Stub>,
    addresses: String,
    patience: Duration,
    client_name: AsciiMetadataValue,
    next_call: AtomicU64,
    preferred: AtomicUsize,
    /// Until a namenode has answered, a refused connection means "no cluster", not "restarting".
    has_answered: AtomicBool,
}

impl Namenodes {
    pub fn new(config: &Config) -> Result<Self> {
        if config.namenodes.is_empty() {
            bail!(InvalidInput, "no namenode address was given");
        }
        let connect = |address: &String| rpc::connect(address, &config.credential).map(Stub::new);
        let client_name = format!("{:016x}{:016x}", random_u64(), random_u64());
        Ok(Self {
            stubs: config.namenodes.iter().map(connect).collect::<Result<_>>()?,
            addresses: config.namenodes.join(", "),
            patience: config.patience,
            client_name: client_name.try_into().expect("hex is ASCII"),
            next_call: AtomicU64::new(1),
            preferred: AtomicUsize::new(0),
            has_answered: AtomicBool::new(false),
        })
    }

    /// Every try carries the same call number, so a change happens once.
    pub async fn call<M: Clone, R, F>(
        &self,
        message: M,
        send: impl Fn(Stub, Request<M>) -> F,
    ) -> Result<R>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        let number = self.next_call.fetch_add(1, Relaxed);
        let deadline = Instant::now() + self.patience;
        let mut pause = FIRST_PAUSE;
        let mut tries = 0;
        loop {
            let index = self.preferred.load(Relaxed);
            let mut request = Request::new(message.clone());
            request.metadata_mut().insert(rpc::CLIENT_HEADER, self.client_name.clone());
            request.metadata_mut().insert(rpc::CALL_HEADER, number.into());
            let status = match send(self.stubs[index].clone(), request).await {
                Ok(reply) => {
                    self.has_answered.store(true, Relaxed);
                    return Ok(reply.into_inner());
                }
                Err(status) => status,
            };
            tries += 1;
            let unreachable = rpc::never_connected(&status);
            let error = Error::from(status);
            if error.kind() != ErrorKind::Unavailable {
                return Err(error);
            }
            if !unreachable {
                self.has_answered.store(true, Relaxed);
            }
            let absent = tries >= self.stubs.len() && !self.has_answered.load(Relaxed);
            if absent || Instant::now() >= deadline {
                if unreachable {
                    let addresses = &self.addresses;
                    bail!(
                        Unavailable,
                        "no cluster is running at {addresses}; start one with `dfs cluster start`"
                    );
                }
                return Err(error);
            }
            self.preferred.store((index + 1) % self.stubs.len(), Relaxed);
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
