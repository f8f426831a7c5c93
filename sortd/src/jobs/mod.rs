//! The built-in jobs.

pub mod sort;
pub mod streaming;
pub mod tera;

use crate::Jobs;

impl Jobs {
    pub fn built_in() -> Self {
        Self::default()
            .with::<sort::Sort>()
            .with::<streaming::Streaming>()
            .with::<tera::TeraGen>()
            .with::<tera::TeraSort>()
            .with::<tera::TeraValidate>()
    }
}
