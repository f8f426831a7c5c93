//! The gRPC front end. Whoever gets this far holds the credential, and so is the superuser,
//! or any user that it names.

use dfs_proto::wire::datanodes_server::Datanodes;
use dfs_proto::wire::namenode_server::Namenode;
use dfs_proto::wire::*;
use dfs_proto::{Result, bail, error, random_u64, rpc};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tonic::{Request, Response, Status, Streaming};

use crate::api::Session;
use crate::{Api, Caller};

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

pub(crate) struct Grpc(pub Api);

impl Grpc {
    fn open<T>(&self, request: Request<T>) -> Result<(Caller, T)> {
        let header = |name| rpc::header(request.metadata(), name);
        // A caller with no name shares neither leases nor replies with anyone.
        let holder = header(rpc::CLIENT_HEADER)
            .map_or_else(|| format!("anonymous-{}", random_u64()), String::from);
        let call = header(rpc::CALL_HEADER).map(str::parse).transpose();
        let call = call
            .map_err(|_| error!(InvalidInput, "the {} header is not a number", rpc::CALL_HEADER))?;
        let claimed = header(rpc::CLAIMED_HEADER).is_some();
        let mut caller = Caller { holder, call, claimed, ..self.0.superuser() };
        if let Some(user) = request.metadata().get_bin(rpc::USER_HEADER) {
            let user = user.to_bytes().ok().and_then(|user| String::from_utf8(user.into()).ok());
            caller.user =
                user.ok_or_else(|| error!(InvalidInput, "the user's name is not UTF-8"))?;
        }
        Ok((caller, request.into_inner()))
    }
}

/// Writes the service. A call of the first group returns its answer; one of the second, `Empty`.
macro_rules! service {
    (
        answering { $($ask:ident($question:ty) -> $answer:ty;)* }
        doing { $($tell:ident($order:ty);)* }
        $($rest:item)*
    ) => {
        #[tonic::async_trait]
        impl Namenode for Grpc {
            $(async fn $ask(&self, request: Request<$question>) -> Reply<$answer> {
                let (caller, request) = self.open(request)?;
                Ok(Response::new(self.0.$ask(&caller, request).await?))
            })*
            $(async fn $tell(&self, request: Request<$order>) -> Reply<Empty> {
                let (caller, request) = self.open(request)?;
                self.0.$tell(&caller, request).await?;
                Ok(Response::new(Empty {}))
            })*
            $($rest)*
        }
    };
}

service! {
    answering {
        stat(PathRequest) -> FileStatus;
        list(ListRequest) -> ListReply;
        summarize(PathRequest) -> Summary;
        truncate(TruncateRequest) -> ClosedReply;
        locate(LocateRequest) -> LocateReply;
        create(CreateRequest) -> OpenReply;
        append(AppendRequest) -> OpenReply;
        add_block(AddBlockRequest) -> LocatedBlock;
        next_stamp(BlockRequest) -> LocatedBlock;
        find_spare(FindSpareRequest) -> FindSpareReply;
        complete(CompleteRequest) -> FileStatus;
        recover_lease(PathRequest) -> ClosedReply;
        get_xattrs(GetXattrsRequest) -> XattrsReply;
    }
    doing {
        mkdir(MkdirRequest);
        rename(RenameRequest);
        delete(DeleteRequest);
        set_attributes(SetAttributesRequest);
        concat(ConcatRequest);
        check_access(CheckAccessRequest);
        set_quota(SetQuotaRequest);
        set_xattr(SetXattrRequest);
        remove_xattr(RemoveXattrRequest);
        report_bad_replica(BadReplica);
        abandon_block(BlockRequest);
        update_pipeline(UpdatePipelineRequest);
        sync(BlockRequest);
        abandon(InodeRequest);
    }

    async fn get_defaults(&self, request: Request<Empty>) -> Reply<Defaults> {
        Ok(Response::new(self.0.defaults(&self.open(request)?.0).await?))
    }

    async fn renew_lease(&self, request: Request<RenewRequest>) -> Reply<Empty> {
        let (caller, request) = self.open(request)?;
        self.0.renew_files(&caller, &request.inodes).await?;
        Ok(Response::new(Empty {}))
    }

    async fn report(&self, request: Request<Empty>) -> Reply<ClusterReport> {
        Ok(Response::new(self.0.report(&self.open(request)?.0).await?))
    }

    type CheckStream = Replies<CheckReply>;

    async fn check(&self, request: Request<PathRequest>) -> Reply<Self::CheckStream> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(self.0.check(&caller, request).await?.err_into().boxed()))
    }

    type BackupStream = Replies<BackupPiece>;

    async fn backup(&self, request: Request<Empty>) -> Reply<Self::BackupStream> {
        Ok(Response::new(self.0.backup(&self.open(request)?.0).await?.err_into().boxed()))
    }
}

#[tonic::async_trait]
impl Datanodes for Grpc {
    type AttendStream = Replies<ToDatanode>;

    /// The reply stream also reads the requests, so the session ends with either direction.
    async fn attend(&self, request: Request<Streaming<FromDatanode>>) -> Reply<Self::AttendStream> {
        let start = (self.0.clone(), request.into_inner(), None);
        let replies = stream::try_unfold(start, |(api, mut incoming, session)| async move {
            let mut session = match session {
                Some(session) => session,
                None => api.attend(registration(&mut incoming).await?).await?,
            };
            let message = next_message(&mut session, &mut incoming).await?;
            Ok(message.map(|message| {
                (ToDatanode { message: Some(message) }, (api, incoming, Some(session)))
            }))
        });
        Ok(Response::new(replies.boxed()))
    }
}

async fn registration(incoming: &mut Streaming<FromDatanode>) -> Result<Register> {
    match incoming.message().await?.and_then(|first| first.message) {
        Some(from_datanode::Message::Register(register)) => Ok(register),
        _ => bail!(InvalidInput, "a datanode must register first"),
    }
}

async fn next_message(
    session: &mut Session,
    incoming: &mut Streaming<FromDatanode>,
) -> Result<Option<to_datanode::Message>> {
    loop {
        tokio::select! {
            biased;
            message = session.next() => return Ok(message),
            received = incoming.message() => match received? {
                None => return Ok(None),
                // A kind of message from a newer datanode.
                Some(FromDatanode { message: None }) => {}
                Some(FromDatanode { message: Some(message) }) => {
                    let is_long = matches!(&message, from_datanode::Message::Report(report) if report.replicas.len() > 100);
                    session.receive(message)?;
                    if is_long {
                        tokio::task::yield_now().await;
                    }
                }
            },
        }
    }
}
