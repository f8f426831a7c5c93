//! `dfs chown` and `dfs chgrp`.

use dfs_client::{Attributes, Result};
use dfs_proto::bail;

use super::{Item, Shell};
use crate::console::Console;

/// Change the owner, the group or both
#[derive(clap::Args)]
pub struct Chown {
    /// Also of everything beneath
    #[arg(short = 'R')]
    recursive: bool,
    #[arg(value_name = "[OWNER][:GROUP]", value_parser = parse_owners)]
    owners: Attributes,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

/// Change the group
#[derive(clap::Args)]
pub struct Chgrp {
    /// Also of everything beneath
    #[arg(short = 'R')]
    recursive: bool,
    #[arg(value_parser = |group: &str| parse_owners(&format!(":{group}")))]
    group: Attributes,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

fn parse_owners(text: &str) -> Result<Attributes> {
    let (owner, group) = text.split_once(':').unwrap_or((text, ""));
    // A space would shift the columns of ls.
    let is_allowed = |char: char| char.is_alphanumeric() || "-_./@$".contains(char);
    if owner.len() + group.len() == 0 || !owner.chars().chain(group.chars()).all(is_allowed) {
        bail!(InvalidInput, "a name is made of letters, digits and -_./@$");
    }
    let given = |name: &str| (!name.is_empty()).then(|| name.to_owned());
    Ok(Attributes { owner: given(owner), group: given(group), ..Default::default() })
}

impl Chown {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let change = async |item: &Item| {
            let owner = self.owners.owner.clone().filter(|owner| *owner != item.status.owner);
            let group = self.owners.group.clone().filter(|group| *group != item.status.group);
            if owner.is_none() && group.is_none() {
                return Ok(());
            }
            let change = Attributes { owner, group, ..Default::default() };
            let changed = shell.client.set_attributes(item.path(), change).await;
            changed.map_err(|error| error.context(format_args!("changing ownership of '{item}'")))
        };
        shell.each_beneath(&self.paths, self.recursive, change).await
    }
}

impl Chgrp {
    pub async fn run(self, console: &Console) -> Result<()> {
        let Self { recursive, group, paths } = self;
        Chown { recursive, owners: group, paths }.run(console).await
    }
}
