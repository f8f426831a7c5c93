//! Empties the trash, in Hadoop's layout.
//!
//! Clients move things under `/user/NAME/.Trash/Current`. From time to time that directory is renamed
//! to the time (UTC), and such a checkpoint is deleted once it is older than the trash's lifetime.

use std::convert::Infallible;
use std::time::Duration;

use dfs_proto::wire::{DeleteRequest, ListEntry, ListRequest, RenameRequest};
use dfs_proto::{ErrorKind, Result, error, now_ms};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::Api;
use crate::config::millis;

const NAME_FORMAT: &str = "%y%m%d%H%M%S";
/// Things stay for at most this fraction longer than the lifetime.
const CHECKPOINTS_PER_LIFETIME: u32 = 24;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

fn checkpoint_name(time_ms: u64) -> Result<String> {
    let time = Timestamp::from_millisecond(time_ms.cast_signed());
    Ok(time
        .map_err(|cause| error!(Internal, "the clock is wrong: {cause}"))?
        .strftime(NAME_FORMAT)
        .to_string())
}

/// The end of the second that a checkpoint is named after. Hadoop may add `-1` and so on.
pub fn checkpoint_time_ms(name: &str) -> Option<u64> {
    let time =
        DateTime::strptime(NAME_FORMAT, name.split('-').next().filter(|time| time.len() == 12)?)
            .ok()?;
    u64::try_from(Offset::UTC.to_timestamp(time).ok()?.as_millisecond() + 1000).ok()
}

impl Api {
    pub(super) async fn empty_trash_forever(&self) -> Infallible {
        if self.0.config.trash.is_zero() {
            return std::future::pending().await;
        }
        let interval = SHORTEST_INTERVAL.max(self.0.config.trash / CHECKPOINTS_PER_LIFETIME);
        loop {
            tokio::time::sleep(LONGEST_PAUSE.min(interval / 2)).await;
            for home in self.directories_in("/user").await {
                let trash = format!("/user/{}/.Trash", home.name);
                for entry in self.directories_in(&trash).await {
                    if let Err(error) = self.age(&trash, entry, interval).await {
                        tracing::warn!("emptying {trash}: {error}");
                    }
                }
            }
        }
    }

    async fn age(&self, trash: &str, entry: ListEntry, interval: Duration) -> Result<()> {
        let (caller, path, now_ms) =
            (self.superuser(), format!("{trash}/{}", entry.name), now_ms());
        let is_older = |time_ms: u64, limit| now_ms >= time_ms.saturating_add(millis(limit));
        // Nothing updates a directory's access time, so it tells when the directory was made.
        if entry.name == "Current" && is_older(entry.status.accessed_ms, interval) {
            let to = format!("{trash}/{}", checkpoint_name(now_ms)?);
            self.rename(&caller, RenameRequest { from: path, to, overwrite: false }).await
        } else if checkpoint_time_ms(&entry.name)
            .is_some_and(|time_ms| is_older(time_ms, self.0.config.trash))
        {
            self.delete(&caller, DeleteRequest { path, recursive: true }).await
        } else {
            Ok(())
        }
    }

    async fn directories_in(&self, path: &str) -> Vec<ListEntry> {
        let (mut directories, mut after) = (Vec::new(), Some(String::new()));
        while let Some(request) = after.take().map(|after| ListRequest { path: path.into(), after })
        {
            match self.list(&self.superuser(), request).await {
                Ok(page) => {
                    after = page.entries.last().filter(|_| page.more).map(|last| last.name.clone());
                    directories.extend(
                        page.entries.into_iter().filter(|entry| entry.status.is_directory()),
                    );
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) => tracing::warn!("emptying the trash: {error}"),
            }
            tokio::task::yield_now().await;
        }
        directories
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checkpoints_are_named_as_in_hadoop() {
        assert_eq!(checkpoint_name(1_700_000_000_250).unwrap(), "231114221320");
        assert_eq!(checkpoint_time_ms("231114221320"), Some(1_700_000_001_000));
        assert_eq!(checkpoint_time_ms("231114221320-1"), Some(1_700_000_001_000));
        assert_eq!(checkpoint_time_ms("Current"), None);
        assert_eq!(checkpoint_time_ms("111111"), None);
    }
}
