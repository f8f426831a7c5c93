//! Moving file content for put, get, cp and appendToFile: many files at once, in bounded memory.

mod content;
mod draft;
mod local;
mod pool;
mod upload;

use std::num::NonZeroUsize;
use std::os::fd::AsFd;

use dfs_client::transfer::PACKET_BYTES;

pub use content::Content;
pub use draft::Draft;
pub use local::{LocalFile, LocalWalk, local_sources};
pub use pool::{Job, Pool};
pub use upload::{Upload, UploadFlags};

use crate::console::expect_bytes;
use crate::shell::{Item, Shell};

// The flags of every copy. A doc comment here would replace the command's own in its help.
#[derive(clap::Args, Clone)]
pub struct CopyFlags {
    /// Replace files that exist
    #[arg(short)]
    pub force: bool,
    /// Keep times and modes
    #[arg(short)]
    pub preserve: bool,
    /// Copy at most this many files at once
    #[arg(short, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Accepted for Hadoop's sake; no files are queued
    #[arg(short = 'q', value_name = "N")]
    _queue: Option<usize>,
}

/// On a terminal, shows a bar for copying these. Their total is counted alongside.
pub fn show_progress(shell: &Shell<'_>, sources: &[Item]) {
    if !shell.console.show_progress() {
        return;
    }
    let (client, progress) = (shell.client.clone(), shell.console.progress.clone());
    let sources = sources.to_vec();
    tokio::spawn(async move {
        let mut total = 0;
        for item in sources {
            total += match item.status.is_directory() {
                true => client.summarize(item.path()).await.map_or(0, |summary| summary.bytes),
                false => item.status.length,
            };
        }
        expect_bytes(&progress, total);
    });
}

/// Lets a pipe hold a whole packet, which saves many switches. Any other file refuses, harmlessly.
pub fn widen_pipe(file: impl AsFd) {
    let _ = rustix::pipe::fcntl_setpipe_size(file, PACKET_BYTES);
}
