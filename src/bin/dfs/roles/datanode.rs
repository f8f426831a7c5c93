//! `dfs datanode`.

use std::path::PathBuf;

use dfs::server;
use dfs_client::Home;
use dfs_proto::Result;

use super::allow::HdfsAllow;
use crate::cluster::node_dir;
use crate::console::Console;

/// Run a datanode in the foreground
#[derive(clap::Args)]
pub struct Args {
    /// What reports call this node
    #[arg(long, default_value = "datanode")]
    name: String,
    /// Where replicas are kept; give it once for each disk [default: DFS_HOME/NAME]
    #[arg(long = "dir", value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// Where clients and other datanodes connect
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:9866")]
    listen: String,
    /// Where they reach this node, if that is not where it listens
    #[arg(long, value_name = "HOST[:PORT]")]
    advertise: Option<String>,
    /// A namenode to report to [default: those in DFS_HOME/addresses.json]
    #[arg(long = "namenode", value_name = "HOST:PORT")]
    namenodes: Vec<String>,
    #[command(flatten)]
    allow: HdfsAllow,
}

impl Args {
    pub async fn run(mut self, _: &Console) -> Result<()> {
        server::init_logging();
        let shutdown = server::shutdown_signal();
        let listener = server::listen(&self.listen).await?;
        let address = server::advertised(self.advertise.as_deref(), &listener).await?;

        let home = Home::from_env()?;
        if self.namenodes.is_empty() {
            self.namenodes = home.addresses()?.namenodes;
        }
        if self.dirs.is_empty() {
            self.dirs.push(node_dir(&home, &self.name));
        }
        let mut config =
            dfs_datanode::Config::new(self.name, self.dirs, self.namenodes, home.credential()?);
        config.address = Some(address);
        config.hdfs_allow = self.allow.list().unwrap_or_default();
        let datanode = dfs_datanode::start(config, listener).await?;
        tracing::info!(%address, "the datanode is serving");

        let outcome = tokio::select! {
            () = shutdown => Ok(()),
            error = datanode.failed() => Err(error),
        };
        outcome.and(datanode.stop().await)
    }
}
