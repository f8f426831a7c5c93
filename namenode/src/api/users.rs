//! Who a caller is to the namespace: the superuser, or a user with the groups that this host gives.

use std::collections::HashMap;
use std::time::Duration;

use dfs_proto::Result;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Api, Caller};
use crate::namespace::{SUPERGROUP, check_principal};
use crate::stored::Actor;

const KEEP: Duration = Duration::from_secs(60);
/// Callers choose their names, so the cache needs a bound.
const KEEP_AT_MOST: usize = 10_000;

#[derive(Default)]
pub(super) struct GroupCache(Mutex<HashMap<String, (Instant, Vec<String>)>>);

impl GroupCache {
    async fn groups_of(&self, user: &str) -> Result<Vec<String>> {
        if let Some((_, groups)) = self.0.lock().get(user).filter(|(at, _)| at.elapsed() < KEEP) {
            return Ok(groups.clone());
        }
        // The host may ask a directory server.
        let name = check_principal(user)?;
        let groups = tokio::task::spawn_blocking(move || host_groups(&name)).await?;
        let mut cache = self.0.lock();
        if cache.len() >= KEEP_AT_MOST {
            cache.clear();
        }
        cache.insert(user.into(), (Instant::now(), groups.clone()));
        Ok(groups)
    }
}

/// None for a user whom the host does not know.
fn host_groups(user: &str) -> Vec<String> {
    let groups = uzers::get_user_by_name(user).and_then(|user| user.groups()).unwrap_or_default();
    groups.iter().filter_map(|group| group.name().to_str()).map(String::from).collect()
}

impl Api {
    /// `None` for the superuser and the members of its group.
    pub(super) async fn actor(&self, caller: &Caller) -> Result<Option<Actor>> {
        if caller.user == self.0.config.superuser {
            return Ok(None);
        }
        let groups = self.0.groups.groups_of(&caller.user).await?;
        let is_ordinary = groups.iter().all(|group| group != SUPERGROUP);
        Ok(is_ordinary.then(|| Actor { user: caller.user.clone(), groups }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn groups_come_from_the_host() {
        let cache = GroupCache::default();
        assert!(cache.groups_of("root").await.unwrap().contains(&"root".into()));
        assert!(cache.groups_of("nobody of that name").await.unwrap().is_empty());
        assert!(cache.groups_of("two\nlines").await.is_err());
    }
}
