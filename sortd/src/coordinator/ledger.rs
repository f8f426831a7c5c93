//! The state of the cluster's jobs, kept in the file system so that any coordinator can carry on.
//!
//! `/.sortd/running/ID/` is a job's workspace, and `/.sortd/finished/ID` is how it ended.

use bytes::Bytes;
use dfs_client::{Attributes, Client, CreateOptions};
use dfs_proto::{Context, DfsPath, ErrorKind, Result, bail, durable};
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;

use crate::wire::{FinishedTask, FinishedTasks, JobOutcome, JobRecord, JobStatus};

const ROOT: &str = "/.sortd";
const MAGIC: &[u8] = b"sortd";
const VERSION: u32 = 1;
/// How many finished jobs are remembered.
const HISTORY: usize = 200;

#[derive(Clone)]
pub(crate) struct Ledger {
    client: Client,
    running: DfsPath,
    finished: DfsPath,
}

impl Ledger {
    pub fn new(client: Client) -> Result<Self> {
        let root = DfsPath::parse(ROOT)?;
        Ok(Self { client, running: root.join("running")?, finished: root.join("finished")? })
    }

    pub fn holds(path: &DfsPath) -> bool {
        path.names().next() == ROOT.strip_prefix('/')
    }

    pub fn workspace(&self, id: &str) -> Result<DfsPath> {
        self.running.join(id)
    }

    pub async fn running_ids(&self) -> Result<Vec<String>> {
        self.names(&self.running).await
    }

    /// Makes the folders, closed to other users, unless they are there.
    pub async fn prepare(&self) -> Result<()> {
        if self.client.lookup(&self.finished).await?.is_none() {
            let root = DfsPath::parse(ROOT)?;
            self.client.mkdir_all(&root).await?;
            self.client
                .set_attributes(&root, Attributes { mode: Some(0o700), ..Attributes::default() })
                .await?;
            self.client.mkdir_all(&self.finished).await?;
        }
        Ok(())
    }

    pub async fn save_record(&self, record: &JobRecord) -> Result<()> {
        self.save(&self.workspace(&record.spec.id)?.join("record")?, record).await
    }

    pub async fn record(&self, id: &str) -> Result<Option<JobRecord>> {
        self.load(&self.workspace(id)?.join("record")?).await
    }

    pub async fn save_finished_tasks(&self, id: &str, tasks: Vec<FinishedTask>) -> Result<()> {
        let name = format!("tasks-{}", tasks.first().map_or(0, |task| task.attempt));
        self.save(&self.workspace(id)?.join(&name)?, &FinishedTasks { tasks }).await
    }

    pub async fn finished_tasks(&self, id: &str) -> Result<Vec<FinishedTask>> {
        let (workspace, mut tasks) = (self.workspace(id)?, Vec::new());
        for name in self.names(&workspace).await?.iter().filter(|name| name.starts_with("tasks-")) {
            tasks.extend(
                self.load::<FinishedTasks>(&workspace.join(name)?).await?.unwrap_or_default().tasks,
            );
        }
        Ok(tasks)
    }

    /// Records how the job is about to end. From here on, no coordinator runs its tasks again.
    pub async fn save_verdict(&self, outcome: &JobOutcome) -> Result<()> {
        self.save(&self.verdict_path(&outcome.status.id)?, outcome).await
    }

    pub async fn verdict(&self, id: &str) -> Result<Option<JobOutcome>> {
        self.load(&self.verdict_path(id)?).await
    }

    /// Moves the verdict into the history.
    pub async fn archive(&self, id: &str) -> Result<()> {
        self.client.replace(&self.verdict_path(id)?, &self.finished.join(id)?).await
    }

    pub async fn outcome(&self, id: &str) -> Result<Option<JobOutcome>> {
        self.load(&self.finished.join(id)?).await
    }

    pub async fn history(&self) -> Result<Vec<JobStatus>> {
        let ids = stream::iter(self.names(&self.finished).await?);
        let outcomes = ids.map(|id| async move { self.outcome(&id).await }).buffered(16);
        outcomes
            .try_filter_map(|outcome| async { Ok(outcome.map(|it| it.status)) })
            .try_collect()
            .await
    }

    pub async fn trim_history(&self) -> Result<()> {
        for id in self.names(&self.finished).await?.iter().rev().skip(HISTORY) {
            absent_is_none(self.client.delete(&self.finished.join(id)?).await)?;
        }
        Ok(())
    }

    fn verdict_path(&self, id: &str) -> Result<DfsPath> {
        self.workspace(id)?.join("verdict")
    }

    async fn names(&self, dir: &DfsPath) -> Result<Vec<String>> {
        let names =
            self.client.list(dir).map_ok(|entry| entry.path.name().unwrap_or_default().to_owned());
        Ok(absent_is_none(names.try_collect().await)?.unwrap_or_default())
    }

    async fn save(&self, path: &DfsPath, message: &impl Message) -> Result<()> {
        let bytes = Bytes::from([MAGIC, &VERSION.to_be_bytes(), &message.encode_to_vec()].concat());
        let options = CreateOptions {
            overwrite: true,
            parents: true,
            atomic: true,
            ..CreateOptions::default()
        };
        self.client
            .write_file(path, bytes, options)
            .await
            .map(drop)
            .context(|| "saving the job's state")
    }

    async fn load<M: Message + Default>(&self, path: &DfsPath) -> Result<Option<M>> {
        let Some(bytes) = absent_is_none(self.client.read_file(path).await)? else {
            return Ok(None);
        };
        let Some((version, body)) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk)
        else {
            bail!(Corrupt, "{path} is not a record of a job");
        };
        durable::check_version(path, u32::from_be_bytes(*version), VERSION)?;
        M::decode(body).map(Some).context(|| path)
    }
}

fn absent_is_none<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
