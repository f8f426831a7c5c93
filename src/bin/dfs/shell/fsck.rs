//! `dfs fsck`.

use dfs_client::Result;
use dfs_proto::wire::{BlockAtRisk, CheckTotals};
use serde_json::{Value, json};

use super::fsck_files::Listing;
use super::wording::About;
use super::{Item, Shell};
use crate::console::Console;

/// `--json` lists this many of the blocks at risk; its totals count them all.
const MAX_JSON_BLOCKS: usize = 10_000;

/// Name the blocks at risk and what is being done about them. Exits with 1 if any is missing
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    listing: Listing,
    #[arg(default_value = "/")]
    path: String,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let place = shell.place(&self.path).await?;
        let status = shell.client.stat(&place.path).await.about(&place)?;
        self.listing.print(&shell, Item { place: place.clone(), status }).await?;
        let mut at_risk = Vec::new();
        let found = |block: BlockAtRisk| match self.json {
            true if at_risk.len() < MAX_JSON_BLOCKS => at_risk.push(block),
            true => {}
            false => console.line(describe(&block)),
        };
        let totals = shell.client.check(&place.path, found).await.about(&place)?;
        let verdict = if totals.missing_blocks == 0 { "HEALTHY" } else { "CORRUPT" };
        if self.json {
            console.json(&to_json(place.path.as_str(), verdict, &totals, &at_risk));
        } else {
            console.line(format_args!("Status: {verdict}"));
            print_totals(&totals, shell.client.defaults().await?.replication, console);
            console.line(format_args!("\nThe filesystem under path '{}' is {verdict}", place.path));
        }
        if totals.missing_blocks > 0 {
            console.fail_silently();
        }
        Ok(())
    }
}

fn describe(at_risk: &BlockAtRisk) -> String {
    let BlockAtRisk { path, block, wanted_replicas, live_replicas, corrupt_replicas, action } =
        at_risk;
    let state = match live_replicas {
        0 => "MISSING",
        live if live < wanted_replicas => "Under replicated",
        _ => "Replicated",
    };
    format!(
        "{path}: {state} {block}: {live_replicas} of {wanted_replicas} replicas live, \
         {corrupt_replicas} corrupt; {action}"
    )
}

fn print_totals(totals: &CheckTotals, default_replication: u32, console: &Console) {
    let per_block = |count: u64| count as f64 / totals.blocks.max(1) as f64;
    let share = |count: u64| format!("{count} ({:.1} %)", 100.0 * per_block(count));
    for (label, value) in [
        ("Total size", format!("{} B", totals.summary.bytes)),
        ("Total dirs", totals.summary.directories.to_string()),
        ("Total files", totals.summary.files.to_string()),
        ("Files being written", totals.open_files.to_string()),
        ("Total blocks (validated)", totals.blocks.to_string()),
        ("Minimally replicated blocks", share(totals.blocks.saturating_sub(totals.missing_blocks))),
        ("Over-replicated blocks", share(totals.over_replicated_blocks)),
        ("Under-replicated blocks", share(totals.under_replicated_blocks)),
        ("Default replication factor", default_replication.to_string()),
        ("Average block replication", format!("{:.1}", per_block(totals.live_replicas))),
        ("Missing blocks", totals.missing_blocks.to_string()),
        ("Corrupt replicas", totals.corrupt_replicas.to_string()),
        ("Missing replicas", totals.missing_replicas.to_string()),
    ] {
        console.line(format_args!(" {label}:\t{value}"));
    }
}

fn to_json(path: &str, verdict: &str, totals: &CheckTotals, at_risk: &[BlockAtRisk]) -> Value {
    let block = |at_risk: &BlockAtRisk| {
        json!({
            "path": at_risk.path,
            "block": at_risk.block.to_string(),
            "wanted_replicas": at_risk.wanted_replicas,
            "live_replicas": at_risk.live_replicas,
            "corrupt_replicas": at_risk.corrupt_replicas,
            "action": at_risk.action,
        })
    };
    json!({
        "path": path,
        "status": verdict,
        "directories": totals.summary.directories,
        "files": totals.summary.files,
        "open_files": totals.open_files,
        "bytes": totals.summary.bytes,
        "blocks": totals.blocks,
        "live_replicas": totals.live_replicas,
        "missing_blocks": totals.missing_blocks,
        "missing_replicas": totals.missing_replicas,
        "corrupt_replicas": totals.corrupt_replicas,
        "under_replicated_blocks": totals.under_replicated_blocks,
        "over_replicated_blocks": totals.over_replicated_blocks,
        "at_risk": at_risk.iter().map(block).collect::<Vec<_>>(),
    })
}
