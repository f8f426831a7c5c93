//! Going through a tree in the cluster.

use dfs_client::Result;
use futures::TryStreamExt;
use futures::stream::BoxStream;

use super::{Item, Shell};

/// A tree, depth first. It holds one page of names for each level, however large the tree is.
pub struct Walk {
    root: Option<Item>,
    levels: Vec<BoxStream<'static, Result<Item>>>,
}

impl Walk {
    pub fn new(root: Item) -> Self {
        Self { root: Some(root), levels: Vec::new() }
    }

    /// The next item and its depth. A directory that cannot be listed is reported and passed over.
    pub async fn next(&mut self, shell: &Shell<'_>) -> Result<Option<(Item, usize)>> {
        if let Some(root) = self.root.take() {
            return Ok(Some((root, 0)));
        }
        while let Some(level) = self.levels.last_mut() {
            match shell.console.tolerate(level.try_next().await)?.flatten() {
                Some(item) => return Ok(Some((item, self.levels.len()))),
                None => drop(self.levels.pop()),
            }
        }
        Ok(None)
    }

    /// Goes into the directory that came last.
    pub fn enter(&mut self, shell: &Shell<'_>, directory: &Item) {
        self.levels.push(shell.children(&directory.place));
    }
}
