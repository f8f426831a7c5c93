//! Deleting with a way back: a move into the user's trash, which the namenode empties.

use dfs_proto::limits::MAX_NAME_BYTES;
use dfs_proto::{DfsPath, ErrorKind, Result, bail, now_ms};

use crate::Client;

/// Each try but the first follows a clash with another deletion, or with the emptying of the trash.
const MAX_TRIES: u64 = 16;

impl Client {
    /// `/user/NAME/.Trash`.
    pub async fn trash_directory(&self) -> Result<DfsPath> {
        self.home_directory().await?.join(".Trash")
    }

    /// Moves a file or tree to `/user/NAME/.Trash/Current/ITS/PATH`, and returns where it went. A
    /// name that is taken there gets the time appended.
    ///
    /// Does nothing and returns `None` if the path is in the trash already, or the trash is off.
    pub async fn move_to_trash(&self, path: &DfsPath) -> Result<Option<DfsPath>> {
        let trash = self.trash_directory().await?;
        if self.defaults().await?.trash_ms == 0 || path.starts_with(&trash) {
            return Ok(None);
        }
        if trash.starts_with(path) {
            bail!(InvalidInput, "cannot move {path} to the trash, as it contains the trash");
        }
        let current = trash.join("Current")?;
        let mut target = current.resolve(&path.as_str()[1..])?;
        let mut tries = 0;
        loop {
            let Err(error) = self.rename(path, &target).await else { return Ok(Some(target)) };
            tries += 1;
            use ErrorKind::{AlreadyExists, NotADirectory, NotFound};
            if tries == MAX_TRIES
                || !matches!(error.kind(), NotFound | AlreadyExists | NotADirectory)
            {
                return Err(error);
            }
            self.stat(path).await?;
            if self.lookup(&trash).await?.is_none() {
                self.mkdir_all(&self.home_directory().await?).await?;
                self.make_private(&trash).await?;
            }
            target = self.free_place(&current, path).await?;
            match self.make_private(&target.parent().expect("the trash is not the root")).await {
                Err(error) if matches!(error.kind(), AlreadyExists | NotADirectory) => {}
                made => made?,
            }
        }
    }

    async fn make_private(&self, directory: &DfsPath) -> Result<()> {
        self.mkdir_all_with_mode(directory, Some(0o700)).await
    }

    /// Mirrors `path` under `current`, going round its own name and any file that is in the way.
    async fn free_place(&self, current: &DfsPath, path: &DfsPath) -> Result<DfsPath> {
        let mut place = current.clone();
        let mut names = path.names().peekable();
        while let Some(name) = names.next() {
            let mut child = place.join(name)?;
            let is_last = names.peek().is_none();
            if self.lookup(&child).await?.is_some_and(|there| is_last || !there.is_directory()) {
                child = place.join(&with_time(name, now_ms()))?;
            }
            place = child;
        }
        Ok(place)
    }
}

/// The name followed by the time, and cut short if there is no room for both.
fn with_time(name: &str, time_ms: u64) -> String {
    let time = time_ms.to_string();
    let fits =
        |&(offset, char): &(usize, char)| offset + char.len_utf8() + time.len() <= MAX_NAME_BYTES;
    name.char_indices().take_while(fits).map(|(_, char)| char).chain(time.chars()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_the_time_stays_within_the_limit() {
        assert_eq!(with_time("a.txt", 1234), "a.txt1234");
        assert_eq!(with_time(&"é".repeat(127), 1234), format!("{}1234", "é".repeat(125)));
    }
}
