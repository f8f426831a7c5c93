//! `dfs cp`.

use dfs_client::{Attributes, Result};
use dfs_proto::bail;

use super::{Destination, Item, Place, Route, Shell, Walk};
use crate::console::Console;
use crate::transfer::{Content, Upload, UploadFlags, show_progress};

/// Copy files and directories within the cluster. Each file appears whole or not at all
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: UploadFlags,
    #[command(flatten)]
    route: Route,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let Some((sources, destination)) = self.route.resolve(&shell).await? else { return Ok(()) };
        show_progress(&shell, &sources);

        let mut upload = Upload::new(&shell, &self.flags);
        for source in sources {
            let Some(target) = console.tolerate(target(&source, &destination))? else { continue };
            upload.begin_tree(target).await?;
            let mut walk = Walk::new(source);
            while let Some((item, depth)) = walk.next(&shell).await? {
                let (name, attributes) =
                    (item.path().name().unwrap_or_default(), attributes(&item));
                if !item.status.is_directory() {
                    upload.file(depth, name, Content::Remote(item.clone()), attributes).await?;
                } else if upload.directory(depth, name, attributes).await? {
                    walk.enter(&shell, &item);
                }
            }
        }
        upload.finish().await
    }
}

fn target(source: &Item, destination: &Destination) -> Result<Place> {
    let target = destination.for_item(source)?;
    if target.path == *source.path() {
        bail!(InvalidInput, "`{source}' to `{target}': are identical");
    }
    Ok(target)
}

fn attributes(Item { status, .. }: &Item) -> Attributes {
    Attributes {
        modified_ms: Some(status.modified_ms),
        accessed_ms: Some(status.accessed_ms),
        mode: Some(status.mode),
        owner: Some(status.owner.clone()),
        group: Some(status.group.clone()),
        replication: None,
    }
}
