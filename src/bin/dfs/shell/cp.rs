//! `dfs cp`.

use dfs_client::{Attributes, ErrorKind, Result, Xattr, XattrRule};
use dfs_proto::bail;

use super::wording::{About, refusal};
use super::{Destination, Item, Place, Route, Shell, Walk};
use crate::console::Console;
use crate::transfer::{Content, Upload, UploadFlags, show_progress};

/// Copy files and directories within the cluster. Each file appears whole or not at all
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: UploadFlags,
    /// Keep only these: times, owners, permissions, extended attributes. Also written -ptopx
    #[arg(long = "preserve", value_name = "topx", value_parser = letters)]
    letters: Option<String>,
    #[command(flatten)]
    route: Route,
}

impl Args {
    pub async fn run(mut self, console: &Console) -> Result<()> {
        self.flags.copy.preserve |= self.letters.is_some();
        let letters = self.letters.as_deref().unwrap_or("top");
        let shell = Shell::new(console)?;
        let Some((sources, destination)) = self.route.resolve(&shell).await? else { return Ok(()) };
        show_progress(&shell, &sources);

        let mut upload = Upload::new(&shell, &self.flags);
        let mut trees = Vec::new();
        for source in sources {
            let target = target(&source, &destination, self.flags.copy.force);
            let Some(target) = console.tolerate(target)? else { continue };
            trees.extend(letters.contains('x').then(|| (source.clone(), target.clone())));
            upload.begin_tree(target).await?;
            let mut walk = Walk::new(source);
            while let Some((item, depth)) = walk.next(&shell).await? {
                let (name, attributes) = (item.name(), attributes(&item, letters));
                if !item.status.is_directory() {
                    upload.file(depth, name, Content::Remote(item.clone()), attributes).await?;
                } else if upload.directory(depth, name, attributes).await? {
                    walk.enter(&shell, &item);
                }
            }
        }
        upload.finish().await?;
        // After a failure, a target may be some other file, whose attributes must stay.
        if !console.has_failed() {
            for (source, target) in trees {
                copy_xattrs(&shell, source, &target).await?;
            }
        }
        Ok(())
    }
}

fn target(source: &Item, destination: &Destination, force: bool) -> Result<Place> {
    let target = destination.for_item(source)?;
    if target.path == *source.path() {
        if !force && !source.status.is_directory() {
            return Err(refusal(ErrorKind::AlreadyExists, target));
        }
        bail!(InvalidInput, "`{source}' to `{target}': are identical");
    }
    Ok(target)
}

/// Hadoop's `a` stands for ACLs and the mode.
fn letters(text: &str) -> Result<String> {
    if !text.chars().all(|letter| "topax".contains(letter)) {
        bail!(InvalidInput, "the letters are t, o, p and x");
    }
    Ok(text.replace('a', "p"))
}

fn attributes(Item { status, .. }: &Item, letters: &str) -> Attributes {
    Attributes {
        modified_ms: letters.contains('t').then_some(status.modified_ms),
        accessed_ms: letters.contains('t').then_some(status.accessed_ms),
        mode: letters.contains('p').then_some(status.mode),
        owner: letters.contains('o').then(|| status.owner.clone()),
        group: letters.contains('o').then(|| status.group.clone()),
        replication: None,
    }
}

async fn copy_xattrs(shell: &Shell<'_>, source: Item, target: &Place) -> Result<()> {
    let root_depth = source.path().names().count();
    let mut walk = Walk::new(source);
    while let Some((item, _)) = walk.next(shell).await? {
        let copy = async {
            let mut names = item.path().names().skip(root_depth);
            let copy = names.try_fold(target.clone(), |place, name| place.join(name))?;
            for Xattr { name, value } in
                shell.client.get_xattrs(item.path(), &[]).await.about(&item)?
            {
                let rule = XattrRule::CreateOrReplace;
                shell.client.set_xattr(&copy.path, &name, value, rule).await.about(&copy)?;
            }
            Ok(())
        };
        shell.console.tolerate(copy.await)?;
        if item.status.is_directory() {
            walk.enter(shell, &item);
        }
    }
    Ok(())
}
