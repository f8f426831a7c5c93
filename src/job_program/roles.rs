//! `sortd coordinator` and `sortd worker`.

use std::path::PathBuf;

use crate::{machine, server, size};
use dfs_client::Home;
use dfs_proto::{NodeId, Result, bail};
use sortd::{Handle, Jobs, coordinator, worker};

#[derive(clap::Args)]
pub struct Coordinator {
    /// Where users and workers connect
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8032")]
    listen: String,
}

#[derive(clap::Args)]
pub struct Worker {
    /// What logs call this worker
    #[arg(long, default_value = "worker")]
    name: String,
    /// The id of the datanode beside it, as `dfs admin report` shows it
    #[arg(long, value_name = "ID", value_parser = |id: &str| u64::from_str_radix(id, 16).map(NodeId))]
    node: Option<NodeId>,
    /// Where it spills when its memory is full [default: DFS_HOME/NAME]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Its memory for jobs [default: half of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    memory: Option<u64>,
    /// How many tasks it runs at once
    #[arg(long, value_name = "N", default_value_t = machine::cores())]
    threads: usize,
    /// Where other workers fetch its shuffle output
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    listen: String,
}

/// Job state is the superuser's, whatever `HADOOP_USER_NAME` was when the cluster was started.
fn superuser(home: &dfs_client::Home) -> Result<dfs_client::Config> {
    let mut config = dfs_client::Config::from_home(home)?;
    config.user = None;
    Ok(config)
}

impl Coordinator {
    pub async fn run(self, jobs: Jobs) -> Result<()> {
        serve(&self.listen, async |home, listener| {
            let dfs = superuser(&home)?;
            coordinator::start(coordinator::Config { dfs, jobs }, listener).await
        })
        .await
    }
}

impl Worker {
    pub async fn run(self, jobs: Jobs) -> Result<()> {
        serve(&self.listen, async |home, listener| {
            let mut dfs = superuser(&home)?;
            dfs.near = self.node;
            let config = worker::Config {
                scratch_dir: self.dir.unwrap_or_else(|| home.dir().join(&self.name)),
                name: self.name,
                coordinators: home.addresses()?.coordinators,
                dfs,
                memory_bytes: job_memory(self.memory)?,
                threads: self.threads,
                jobs,
            };
            worker::start(config, listener).await
        })
        .await
    }
}

/// Also lifts the limit on open files, since each task that spills holds one.
pub fn job_memory(setting: Option<u64>) -> Result<u64> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const LEAST_BYTES: u64 = 64 << 10;
    if let Some(bytes @ ..LEAST_BYTES) = setting {
        bail!(
            InvalidInput,
            "{bytes} bytes are too little memory for a job; give --memory a unit, as in 512M"
        );
    }
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    setting.map_or_else(|| Ok(machine::memory_bytes()? / 2), Ok)
}

async fn serve(
    address: &str,
    start: impl AsyncFnOnce(Home, tokio::net::TcpListener) -> Result<Handle>,
) -> Result<()> {
    server::init_logging();
    let shutdown = server::shutdown_signal();
    let listener = server::listen(address).await?;
    let address = listener.local_addr()?.to_string();
    let handle = start(Home::from_env()?, listener).await?;
    tracing::info!(address, "serving");
    tokio::select! {
        () = shutdown => handle.stop().await,
        error = handle.failed() => Err(error),
    }
}
