//! `dfs admin report`: capacity and datanodes, laid out as `hdfs dfsadmin -report` does.

use dfs::size;
use dfs_client::{Client, ClusterReport, DfsPath};
use dfs_proto::Result;
use dfs_proto::wire::DatanodeReport;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::console::Console;
use crate::shell::format;

/// Show the cluster's capacity and its datanodes
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let client = Client::from_env()?;
        let report = client.report().await?;
        if self.json {
            console.json(&to_json(&report));
            return Ok(());
        }
        if let Some(reason) = &report.safe_mode {
            console.line(format_args!("Safe mode is ON: {reason}"));
        }
        let (live, dead): (Vec<_>, Vec<_>) = report.datanodes.iter().partition(|node| node.live);
        print_capacity(&live, console);
        let totals = client.check(&DfsPath::root(), drop).await?;
        console.line("Replicated Blocks:");
        console.line(format_args!("\tUnder replicated blocks: {}", totals.under_replicated_blocks));
        console.line(format_args!("\tCorrupt replicas: {}", totals.corrupt_replicas));
        console.line(format_args!("\tMissing blocks: {}", totals.missing_blocks));
        console.line(format_args!("\n{}", "-".repeat(49)));
        for (state, nodes) in [("Live", live), ("Dead", dead)] {
            if !nodes.is_empty() {
                console.line(format_args!("{state} datanodes ({}):\n", nodes.len()));
                nodes.into_iter().for_each(|node| print_datanode(node, console));
            }
        }
        Ok(())
    }
}

fn print_capacity(nodes: &[&DatanodeReport], console: &Console) {
    let capacity: u64 = nodes.iter().map(|node| node.storage.capacity_bytes).sum();
    let used: u64 = nodes.iter().map(|node| node.storage.used_bytes).sum();
    let free: u64 = nodes.iter().map(|node| node.storage.free_bytes).sum();
    for (label, bytes) in [
        ("Configured Capacity", capacity),
        ("Present Capacity", used + free),
        ("DFS Remaining", free),
        ("DFS Used", used),
    ] {
        let space = if bytes < 1024 { " " } else { "" };
        console.line(format_args!("{label}: {bytes} ({}{space}B)", size::human(bytes)));
    }
    let percent = 100.0 * used as f64 / (used + free).max(1) as f64;
    console.line(format_args!("DFS Used%: {percent:.2}%"));
}

fn print_datanode(report: &DatanodeReport, console: &Console) {
    let node = &report.node;
    console.line(format_args!("Name: {} ({})", node.address, node.name));
    console.line(format_args!("Hostname: {}", node.name));
    console.line(format_args!("Rack: {}", node.rack));
    console.line("Decommission Status : Normal");
    print_capacity(&[report], console);
    console.line(format_args!("Failed disks: {}", report.storage.failed_disks));
    let heard_ms = dfs_proto::now_ms().saturating_sub(report.silent_ms);
    let heard = format::time(heard_ms, &TimeZone::system(), "%a %b %d %H:%M:%S %Z %Y");
    console.line(format_args!("Last contact: {heard}"));
    console.line(format_args!("Num of Blocks: {}\n", report.replicas));
}

pub fn to_json(report: &ClusterReport) -> Value {
    let datanode = |report: &DatanodeReport| {
        json!({
            "id": report.node.id.to_string(),
            "name": report.node.name,
            "address": report.node.address,
            "rack": report.node.rack,
            "live": report.live,
            "capacity_bytes": report.storage.capacity_bytes,
            "used_bytes": report.storage.used_bytes,
            "free_bytes": report.storage.free_bytes,
            "failed_disks": report.storage.failed_disks,
            "replicas": report.replicas,
            "silent_ms": report.silent_ms,
        })
    };
    json!({
        "cluster": report.cluster.to_string(),
        "leader": report.leader,
        "safe_mode": report.safe_mode,
        "datanodes": report.datanodes.iter().map(datanode).collect::<Vec<_>>(),
    })
}
