//! `sortd list`, `status`, `logs` and `cancel`.

use dfs_client::Home;
use dfs_proto::Result;
use sortd::JobClient;

use super::report;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the running jobs and the recent ones
    List {
        /// Print a JSON array of reports
        #[arg(long)]
        json: bool,
    },
    /// Show a job's state, progress and counters
    Status {
        id: String,
        /// Print the report as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show where a job's tasks ran, and what went wrong
    Logs { id: String },
    /// Stop a job and remove what it has written
    Cancel { id: String },
}

impl Command {
    pub async fn run(self) -> Result<()> {
        let client = JobClient::from_home(&Home::from_env()?)?;
        match self {
            Self::List { json: true } => report::print(
                client.list().await?.iter().map(report::json).collect::<serde_json::Value>(),
            ),
            Self::List { json: false } => report::print(report::table(&client.list().await?)),
            Self::Status { id, json: true } => {
                report::print(report::json(&client.status(&id).await?))
            }
            Self::Status { id, json: false } => {
                report::print(report::details(&client.status(&id).await?))
            }
            Self::Logs { id } => report::print(report::log(&client.logs(&id).await?)),
            Self::Cancel { id } => {
                client.cancel(&id).await?;
                report::print(format!("Cancelled {id}"))
            }
        }
    }
}
