//! Where a copy or a move goes: to the last argument, or into it.

use dfs_client::{ErrorKind, Result, glob};
use dfs_proto::bail;

use super::wording::refusal;
use super::{Item, Place, Shell};

// The arguments of cp and mv. A doc comment here would replace the command's own in its help.
#[derive(clap::Args)]
pub struct Route {
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<String>,
    #[arg(value_name = "DST")]
    destination: String,
}

impl Route {
    /// `None` if no source exists, which has been reported.
    pub async fn resolve(&self, shell: &Shell<'_>) -> Result<Option<(Vec<Item>, Destination)>> {
        let items = shell.items(&self.sources).await?;
        if items.is_empty() {
            return Ok(None);
        }
        let count = items.len().max(self.sources.len());
        Ok(Some((items, shell.destination(&self.destination, count).await?)))
    }
}

/// The last argument of a copy or a move.
pub struct Destination {
    pub place: Place,
    /// It is a directory that exists, so the sources go into it under their own names.
    pub is_directory: bool,
}

impl Destination {
    /// Where a source of this name lands. Only a root has no name.
    pub fn for_name(&self, name: Option<&str>) -> Result<Place> {
        match name {
            Some(name) if self.is_directory => self.place.join(name),
            _ => Ok(self.place.clone()),
        }
    }

    pub fn for_item(&self, item: &Item) -> Result<Place> {
        let target = self.for_name(item.path().name())?;
        if target.path != *item.path() && target.path.starts_with(item.path()) {
            bail!(InvalidInput, "`{item}' to `{target}': is a subdirectory of itself");
        }
        Ok(target)
    }
}

impl Shell<'_> {
    /// Reads and checks where this many sources are to go.
    pub async fn destination(&self, text: &str, sources: usize) -> Result<Destination> {
        let mut place = self.new_place(text).await?;
        let mut status = self.client.lookup(&place.path).await?;
        if status.is_none() && glob::is_pattern(text) {
            match self.expand(text).await.as_deref() {
                Ok([only]) => (place, status) = (only.place.clone(), Some(only.status.clone())),
                Ok(_) => bail!(InvalidInput, "`{text}': Too many matches"),
                Err(_) => {}
            }
        }
        let needs_directory =
            sources > 1 || matches!(text.rsplit('/').next(), Some("" | "." | ".."));
        match status {
            Some(status) if status.is_directory() => Ok(Destination { place, is_directory: true }),
            Some(_) if needs_directory => Err(refusal(ErrorKind::NotADirectory, place)),
            None if needs_directory => Err(refusal(ErrorKind::NotFound, place)),
            _ => Ok(Destination { place, is_directory: false }),
        }
    }
}
