//! The first error that the namenode cannot go on from.

use std::sync::Arc;

use dfs_proto::Error;
use tokio::sync::SetOnce;

#[derive(Clone, Default)]
pub(crate) struct Fatal(Arc<SetOnce<Error>>);

impl Fatal {
    pub fn raise(&self, error: &Error) {
        if self.0.set(error.clone()).is_ok() {
            tracing::error!("the namenode cannot go on: {error}");
        }
    }

    pub fn error(&self) -> Option<Error> {
        self.0.get().cloned()
    }

    pub async fn raised(&self) -> Error {
        self.0.wait().await.clone()
    }
}
