//! The coordinator's gRPC front end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dfs_proto::wire::Empty;
use dfs_proto::{Error, ErrorKind, Result, error};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, future};
use tokio_stream::wrappers::{UnboundedReceiverStream, WatchStream};
use tonic::{Request, Response, Status, Streaming};

use super::{Board, Registry};
use crate::wire::{
    FromWorker, JobList, JobLog, JobOutcome, JobRequest, JobSpec, JobState, JobStatus, ToWorker,
    WorkerCount, from_worker, jobs_server,
};

/// How long a stopping coordinator waits for its connections to close.
pub(super) const GOODBYE: Duration = Duration::from_millis(500);

type Reply<T> = Result<Response<T>, Status>;

pub(super) struct Service(pub Arc<Registry>);

impl Service {
    async fn outcome(&self, id: &str) -> Result<JobOutcome> {
        crate::spec::check_id(id)?;
        let outcome = self.0.ledger.outcome(id).await?;
        outcome.ok_or_else(|| {
            error!(NotFound, "there is no job {id}; `sortd list` shows the recent ones")
        })
    }
}

fn stopping() -> Error {
    error!(Unavailable, "the coordinator is stopping")
}

#[tonic::async_trait]
impl jobs_server::Jobs for Service {
    type WatchStream = BoxStream<'static, Result<JobStatus, Status>>;
    type AttendStream = BoxStream<'static, Result<ToWorker, Status>>;

    async fn submit(&self, request: Request<JobSpec>) -> Reply<Empty> {
        let registry = self.0.clone();
        match tokio::task::spawn_blocking(move || registry.submit(request.into_inner()))
            .await
            .map_err(Error::from)?
        {
            Ok(()) => Ok(Response::new(Empty {})),
            Err(error) if error.kind() == ErrorKind::Cancelled => Err(stopping().into()),
            Err(error) => Err(error.into()),
        }
    }

    async fn watch(&self, request: Request<JobRequest>) -> Reply<Self::WatchStream> {
        let id = &request.get_ref().id;
        Ok(Response::new(match self.0.board(id) {
            Some(board) => WatchStream::new(board.status.subscribe()).map(Ok).boxed(),
            None => stream::iter([Ok(self.outcome(id).await?.status)]).boxed(),
        }))
    }

    async fn list(&self, _: Request<Empty>) -> Reply<JobList> {
        // The running ones are taken first, so that one that ends meanwhile is not missed.
        let running: Vec<_> =
            self.0.boards().iter().map(|board| board.status.borrow().clone()).collect();
        let all = running.into_iter().chain(self.0.ledger.history().await?);
        let by_id: BTreeMap<_, _> = all.map(|status| (status.id.clone(), status)).collect();
        Ok(Response::new(JobList { jobs: by_id.into_values().collect() }))
    }

    async fn logs(&self, request: Request<JobRequest>) -> Reply<JobLog> {
        let id = &request.get_ref().id;
        Ok(Response::new(match self.0.board(id) {
            Some(board) => board.log(),
            None => self.outcome(id).await?.log,
        }))
    }

    async fn cancel(&self, request: Request<JobRequest>) -> Reply<Empty> {
        let id = &request.get_ref().id;
        let watcher = self.0.board(id).map(|board| {
            board.cancel.cancel();
            board.status.subscribe()
        });
        let status = match watcher {
            Some(watcher) => Board::final_status(watcher).await.ok_or_else(stopping)?,
            None => self.outcome(id).await?.status,
        };
        match status.state() {
            JobState::Succeeded => Err(error!(InvalidInput, "{id} has already succeeded").into()),
            JobState::Failed => Err(error!(InvalidInput, "{id} has already failed").into()),
            JobState::Cancelled | JobState::Running => Ok(Response::new(Empty {})),
        }
    }

    async fn count_workers(&self, _: Request<Empty>) -> Reply<WorkerCount> {
        Ok(Response::new(WorkerCount { workers: self.0.dispatcher.worker_count() as u32 }))
    }

    async fn attend(&self, request: Request<Streaming<FromWorker>>) -> Reply<Self::AttendStream> {
        let messages = request
            .into_inner()
            .scan((), |(), message| future::ready(message.ok().and_then(|it| it.message)));
        let mut messages = messages.take_until(self.0.stopping.clone().cancelled_owned()).boxed();
        let Some(from_worker::Message::Join(join)) = messages.next().await else {
            return Err(error!(InvalidInput, "a worker's first message must be Join").into());
        };
        let dispatcher = self.0.dispatcher.clone();
        let (worker, orders) = dispatcher.add_worker(join);
        tokio::spawn(async move { dispatcher.listen(worker, messages).await });
        Ok(Response::new(
            UnboundedReceiverStream::new(orders)
                .map(|order| Ok(ToWorker { message: Some(order) }))
                .boxed(),
        ))
    }
}
