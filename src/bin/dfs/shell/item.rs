//! From the text of an argument to the files that it names, each spelled as the user would.

use std::fmt;

use dfs_client::{
    Client, CreateOptions, DfsPath, Entry, ErrorKind, FileReader, FileStatus, Result, glob,
};
use futures::StreamExt;
use futures::stream::BoxStream;

use super::wording::{About, refusal};
use super::{Walk, url};
use crate::console::Console;

/// A path, which need not exist. It displays as it was typed: a relative one stays relative.
#[derive(Clone, Debug)]
pub struct Place {
    pub path: DfsPath,
    shown: String,
}

impl Place {
    pub fn join(&self, name: &str) -> Result<Self> {
        let shown = match self.shown.as_str() {
            "." => name.to_owned(),
            parent => format!("{}/{name}", parent.strip_suffix('/').unwrap_or(parent)),
        };
        Ok(Self { path: self.path.join(name)?, shown })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// A file or directory that exists.
#[derive(Clone, Debug)]
pub struct Item {
    pub place: Place,
    pub status: FileStatus,
}

impl Item {
    pub fn path(&self) -> &DfsPath {
        &self.place.path
    }

    /// Empty for the root.
    pub fn name(&self) -> &str {
        self.path().name().unwrap_or_default()
    }

    pub fn require_file(&self) -> Result<()> {
        if self.status.is_directory() {
            Err(refusal(ErrorKind::IsADirectory, self))
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.fmt(f)
    }
}

pub struct Shell<'a> {
    pub client: Client,
    pub console: &'a Console,
}

impl<'a> Shell<'a> {
    pub fn new(console: &'a Console) -> Result<Self> {
        Ok(Self { client: Client::from_env()?, console })
    }

    pub fn create_options(&self) -> CreateOptions {
        self.console.generic.create_options()
    }

    pub async fn open(&self, item: &Item) -> Result<FileReader> {
        item.require_file()?;
        self.client.open(item.path()).await.about(item)
    }

    /// Takes the text as one path, with no pattern in it.
    pub async fn place(&self, text: &str) -> Result<Place> {
        let path = self.client.resolve(url::split(&self.client, text)?.1).await?;
        let trimmed = text.trim_end_matches('/');
        let shown = if path.is_root() { text } else { trimmed }.to_owned();
        Ok(Place { path, shown })
    }

    /// Like [`Shell::place`], for something new. The home directory is made when first needed.
    pub async fn new_place(&self, text: &str) -> Result<Place> {
        if !url::split(&self.client, text)?.1.starts_with('/') {
            self.client.mkdir_all(&self.client.home_directory().await?).await?;
        }
        self.place(text).await
    }

    /// All that a path or pattern names, which is at least one thing.
    pub async fn expand(&self, text: &str) -> Result<Vec<Item>> {
        let (scheme_and_host, pattern) = url::split(&self.client, text)?;
        let entries = self.client.glob(pattern).await.about(text)?;
        if entries.is_empty() {
            return Err(refusal(ErrorKind::NotFound, text));
        }
        if !glob::is_pattern(pattern) {
            let place = self.place(text).await?;
            let item = |entry: Entry| Item { place: place.clone(), status: entry.status };
            return Ok(entries.into_iter().map(item).collect());
        }
        let home = match pattern.starts_with('/') {
            true => String::new(),
            false => format!("{}/", self.client.home_directory().await?),
        };
        let item = |Entry { path, status }| {
            let shown = path.as_str().strip_prefix(&home).unwrap_or(path.as_str());
            let shown = format!("{scheme_and_host}{shown}");
            Item { place: Place { path, shown }, status }
        };
        Ok(entries.into_iter().map(item).collect())
    }

    /// Expands each argument, and reports those that name nothing.
    pub async fn items(&self, texts: &[String]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for text in texts {
            items.extend(self.console.tolerate(self.expand(text).await)?.into_iter().flatten());
        }
        Ok(items)
    }

    /// Like [`Shell::items`], but an argument that names nothing is left to be reported in its turn.
    pub async fn items_in_turn(&self, texts: &[String]) -> Result<Vec<Result<Item>>> {
        let mut items = Vec::new();
        for text in texts {
            match self.expand(text).await {
                Err(error) if error.kind() == ErrorKind::NotFound => items.push(Err(error)),
                found => items.extend(self.console.tolerate(found)?.into_iter().flatten().map(Ok)),
            }
        }
        Ok(items)
    }

    /// Acts on all that the arguments name. A failure is reported, and the rest go on.
    pub async fn each(
        &self,
        texts: &[String],
        act: impl AsyncFnMut(&Item) -> Result<()>,
    ) -> Result<()> {
        self.each_beneath(texts, false, act).await
    }

    /// Like [`Shell::each`], and if `is_recursive` also on all beneath, each directory first.
    pub async fn each_beneath(
        &self,
        texts: &[String],
        is_recursive: bool,
        mut act: impl AsyncFnMut(&Item) -> Result<()>,
    ) -> Result<()> {
        for root in self.items_in_turn(texts).await? {
            let Some(root) = self.console.tolerate(root)? else { continue };
            let mut walk = Walk::new(root);
            while let Some((item, _)) = walk.next(self).await? {
                self.console.tolerate(act(&item).await)?;
                if is_recursive && item.status.is_directory() {
                    walk.enter(self, &item);
                }
            }
        }
        Ok(())
    }

    /// A directory's entries, in order of name.
    pub fn children(&self, directory: &Place) -> BoxStream<'static, Result<Item>> {
        let directory = directory.clone();
        let entries = self.client.list(&directory.path);
        let item = move |entry: Result<Entry>| {
            let Entry { path, status } = entry.about(&directory)?;
            Ok(Item { place: directory.join(path.name().unwrap_or_default())?, status })
        };
        entries.map(item).boxed()
    }
}
