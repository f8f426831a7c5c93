//! From the text of an argument to the files that it names, each spelled as the user would.

use std::fmt;

use dfs_client::{Client, DfsPath, Entry, ErrorKind, FileStatus, Result, glob};
use dfs_proto::bail;
use futures::StreamExt;
use futures::stream::BoxStream;

use super::wording::{About, refusal};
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

    /// Takes the text as one path, with no pattern in it.
    pub async fn place(&self, text: &str) -> Result<Place> {
        let path = self.client.resolve(self.without_scheme(text)?).await?;
        let trimmed = text.trim_end_matches('/');
        let shown = if path.is_root() { text } else { trimmed }.to_owned();
        Ok(Place { path, shown })
    }

    /// Like [`Shell::place`], for something new. The home directory is made when first needed.
    pub async fn new_place(&self, text: &str) -> Result<Place> {
        if !self.without_scheme(text)?.starts_with('/') {
            self.client.mkdir_all(&self.client.home_directory().await?).await?;
        }
        self.place(text).await
    }

    /// A URL of another file system must never be taken for a path of this one.
    fn without_scheme<'t>(&self, text: &'t str) -> Result<&'t str> {
        if text.is_empty() {
            bail!(InvalidPath, "Can not create a Path from an empty string");
        }
        let Some((scheme, rest)) = text.split_once(":/").filter(|(head, _)| !head.contains('/'))
        else {
            return Ok(text);
        };
        let (host, path) = match rest.strip_prefix('/') {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", &text[scheme.len() + 1..]),
        };
        let address = host.replace("localhost", "127.0.0.1");
        if scheme != "hdfs"
            || !(host.is_empty() || self.client.config().namenodes.contains(&address))
        {
            bail!(InvalidPath, "`{text}': Is not in this cluster; give a path such as /user/data");
        }
        Ok(if path.is_empty() { "/" } else { path })
    }

    /// All that a path or pattern names, which is at least one thing.
    pub async fn expand(&self, text: &str) -> Result<Vec<Item>> {
        let pattern = self.without_scheme(text)?;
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
            let shown = path.as_str().strip_prefix(&home).unwrap_or(path.as_str()).to_owned();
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

    /// Acts on all that the arguments name. A failure is reported, and the rest go on.
    pub async fn each(
        &self,
        texts: &[String],
        mut act: impl AsyncFnMut(&Item) -> Result<()>,
    ) -> Result<()> {
        for item in self.items(texts).await? {
            self.console.tolerate(act(&item).await)?;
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
