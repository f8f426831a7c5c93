//! `dfs cluster`: a whole cluster on this machine, one process a role, kept in `DFS_HOME`.

mod plan;
mod process;
mod settings;
mod start;
mod status;
mod supervisor;

use std::fs::File;
use std::time::{Duration, Instant};

use dfs_client::Home;
use dfs_proto::{ErrorKind, Result, durable};

use crate::console::Console;
pub use plan::{Role, node_dir};
pub use settings::Settings;
use supervisor::Supervisor;

/// Longer than any start or stop can take.
const LOCK_PATIENCE: Duration = Duration::from_secs(400);
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// Start, stop or inspect the cluster on this machine
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start whatever is down, and return when all is ready. Settings are remembered
    Start(settings::Changes),
    /// Stop every process, and return when all are gone
    Stop,
    /// Show the processes and their folders
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let home = Home::from_env()?;
        match self.action {
            Action::Start(changes) => start::start(&home, changes, console).await,
            Action::Stop => stop(&home, console).await,
            Action::Status { json } => status::show(&home, json, console).await,
        }
    }
}

async fn stop(home: &Home, console: &Console) -> Result<()> {
    let mut stopped = 0;
    if home.dir().exists() {
        let _lock = lock(home).await?;
        if settings::Settings::exist(home) {
            stopped = Supervisor::load(home)?.stop_all(console)?;
            // Anyone may take the ports now, and no client should offer them the credential.
            match std::fs::remove_file(home.addresses_path()) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                removed => removed?,
            }
        }
    }
    let outcome = if stopped == 0 { "No cluster is running" } else { "Stopped the cluster" };
    console.line(format_args!("{outcome} in {}", home.dir().display()));
    Ok(())
}

/// Waits until no other command is starting or stopping this cluster.
pub async fn lock(home: &Home) -> Result<File> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match durable::lock_dir(home.dir()) {
            Err(error) if error.kind() == ErrorKind::Busy && Instant::now() < deadline => {
                tokio::time::sleep(LOCK_PAUSE).await;
            }
            lock => return lock,
        }
    }
}
