//! What `dfs fsck -files` lists: each file, and if asked its blocks and where they are.

use dfs_client::{LocatedBlock, Result};
use dfs_proto::wire::Datanode;

use super::wording::About;
use super::{Item, Shell, Walk};

// A doc comment here would replace the command's own in its help.
#[derive(clap::Args)]
#[group(conflicts_with = "json")]
pub struct Listing {
    /// List every file and directory
    #[arg(long)]
    files: bool,
    /// The same, with each file's blocks
    #[arg(long)]
    blocks: bool,
    /// The same, with each block's datanodes
    #[arg(long)]
    locations: bool,
    /// The same, with the datanodes' racks
    #[arg(long)]
    racks: bool,
}

impl Listing {
    fn has_blocks(&self) -> bool {
        self.blocks || self.locations || self.racks
    }

    pub async fn print(&self, shell: &Shell<'_>, root: Item) -> Result<()> {
        let (mut walk, console) = (Walk::new(root), shell.console);
        while (self.files || self.has_blocks())
            && console.is_open()
            && let Some((item, _)) = walk.next(shell).await?
        {
            if item.status.is_directory() {
                console.line(format_args!("{} <dir>", item.path()));
                walk.enter(shell, &item);
            } else {
                console.tolerate(self.print_file(shell, &item).await)?;
            }
        }
        Ok(())
    }

    async fn print_file(&self, shell: &Shell<'_>, item: &Item) -> Result<()> {
        let (status, blocks) = shell.client.locate(item.path()).await.about(item)?;
        let replicas = status.layout.replicas();
        let lost = blocks.iter().filter(|located| located.nodes.is_empty());
        let lost_bytes: Vec<u64> = lost.map(|located| located.block.length).collect();
        let verdict = if !lost_bytes.is_empty() {
            let bytes: u64 = lost_bytes.iter().sum();
            format!("MISSING {} blocks of total size {bytes} B", lost_bytes.len())
        } else if blocks.iter().any(|located| located.nodes.len() < replicas as usize) {
            "Under replicated".into()
        } else {
            "OK".into()
        };
        shell.console.line(format_args!(
            "{} {} bytes, replicated: replication={replicas}, {} block(s){}:  {verdict}",
            item.path(),
            status.length,
            blocks.len(),
            if status.open { ", OPENFORWRITE" } else { "" },
        ));
        if self.has_blocks() {
            for (index, located) in blocks.iter().enumerate() {
                shell.console.line(format_args!("{index}. {}", self.describe(located)));
            }
            shell.console.line("");
        }
        Ok(())
    }

    fn describe(&self, LocatedBlock { block, nodes, .. }: &LocatedBlock) -> String {
        let start = format!("{block} len={}", block.length);
        let place = |node: &Datanode| match self.racks {
            true => format!("{}/{}", node.rack, node.address),
            false => format!("DatanodeInfoWithStorage[{},{},DISK]", node.address, node.name),
        };
        match nodes.len() {
            0 => format!("{start} MISSING!"),
            live if self.locations || self.racks => {
                let places: Vec<String> = nodes.iter().map(place).collect();
                format!("{start} Live_repl={live}  [{}]", places.join(", "))
            }
            live => format!("{start} Live_repl={live}"),
        }
    }
}
