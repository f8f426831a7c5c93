//! The built-in jobs.

pub mod sort;

use crate::Jobs;

impl Jobs {
    pub fn built_in() -> Self {
        Self::default().with::<sort::Sort>()
    }
}
