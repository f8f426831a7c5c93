//! `dfs namenode`.

use std::path::PathBuf;
use std::time::Duration;

use dfs::server;
use dfs_client::{Addresses, Client, Home};
use dfs_proto::Result;

use super::allow::HdfsAllow;
use super::{home, http};
use crate::cluster::{Role, node_dir};
use crate::console::Console;
use crate::values;

/// Run a namenode in the foreground
#[derive(clap::Args)]
pub struct Args {
    /// Where the metadata is kept [default: DFS_HOME/namenode]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Where clients and datanodes connect
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8020")]
    listen: String,
    /// Where the health check, the cluster report and WebHDFS are served
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:9870")]
    http: String,
    /// The block size of new files [default: 128M]
    #[arg(long, value_name = "SIZE", value_parser = values::block_size)]
    block_size: Option<u64>,
    /// Copies of each block of new files [default: 3]
    #[arg(long, value_name = "N", value_parser = values::replication)]
    replication: Option<u32>,
    /// How long the trash keeps things; 0 turns it off [default: 1d]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    trash: Option<Duration>,
    /// Where others reach this node, for DFS_HOME/addresses.json [default: where it listens]
    #[arg(long, value_name = "HOST[:PORT]")]
    advertise: Option<String>,
    #[command(flatten)]
    allow: HdfsAllow,
}

impl Args {
    pub async fn run(self, _: &Console) -> Result<()> {
        server::init_logging();
        let shutdown = server::shutdown_signal();
        let listener = server::listen(&self.listen).await?;
        let http_listener = server::listen(&self.http).await?;
        let address = server::advertised(self.advertise.as_deref(), &listener).await?.to_string();
        let own_address = listener.local_addr()?.to_string();
        let hdfs_allow = self.allow.list().unwrap_or_default();

        let home = Home::from_env()?;
        if !home.credential_path().exists() {
            home::make_private(&home)?;
        }
        let credential = home::credential(&home)?;
        let dir = self.dir.unwrap_or_else(|| default_dir(&home));
        let mut config = dfs_namenode::Config::new(dir, credential.clone(), user_name());
        config.block_size = self.block_size.unwrap_or(config.block_size);
        config.replication = self.replication.unwrap_or(config.replication);
        config.trash = self.trash.unwrap_or(config.trash);
        config.hdfs_allow = hdfs_allow.clone();
        let namenode = dfs_namenode::start(config, listener).await?;
        tracing::info!(address, "the namenode is serving");

        if !home.addresses_path().exists() {
            home.save_addresses(&Addresses { namenodes: vec![address], ..Default::default() })?;
        }
        let client = Client::new(dfs_client::Config::new(vec![own_address], credential))?;
        let outcome = tokio::select! {
            () = shutdown => Ok(()),
            error = namenode.failed() => Err(error),
            outcome = http::serve(http_listener, client, hdfs_allow) => outcome,
        };
        outcome.and(namenode.stop().await)
    }
}

pub fn default_dir(home: &Home) -> PathBuf {
    node_dir(home, &Role::Namenode.node_name(1))
}

/// Whoever starts the cluster is its superuser. In a container that user may have only a number.
fn user_name() -> String {
    let uid = rustix::process::geteuid().as_raw().to_string();
    let passwd = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let account = passwd.lines().find(|line| line.split(':').nth(2) == Some(&uid));
    let name = account.and_then(|line| line.split(':').next()).map(String::from);
    name.or_else(|| std::env::var("USER").ok().filter(|name| !name.is_empty())).unwrap_or(uid)
}
