//! Keeps the finding that a large replica is corrupt, so that a restart does not absolve it.
//!
//! It has a file of its own, which needs no claim and leaves the damaged files as they are.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;

use dfs_proto::{Context, Result, durable};

use super::files::VERDICT;
use super::record::Record;
use super::replica::{Damage, Home, Replica};

impl Replica {
    /// A small replica needs none, since start-up checks all its bytes. Blocks on the disk.
    pub(super) fn save_verdict(&self, damage: Damage) -> Result<()> {
        let Home::Files(pair) = self.home else { return Ok(()) };
        let (block, revision, wrong_digest) = (self.block, self.revision, damage == Damage::Digest);
        let mut frame = Vec::new();
        Record { block, revision, wrong_digest, ..Record::default() }
            .frame(block.id.0 as u64, &mut frame);
        let path = pair.path(&self.disk, VERDICT);
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
        let written = file.and_then(|mut file| file.write_all(&frame).and(file.sync_all()));
        written.context(|| path.display())?;
        durable::sync_parent(&path)
    }

    /// A verdict on an earlier revision is void: a commit since then has checked what it kept.
    pub(super) fn load_verdict(&self) -> Result<Option<Damage>> {
        let Home::Files(pair) = self.home else { return Ok(None) };
        let path = pair.path(&self.disk, VERDICT);
        let frame = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            frame => frame.context(|| path.display())?,
        };
        Ok(match Record::unframe(self.block.id.0 as u64, &frame)? {
            Some((record, _)) if record.revision != self.revision => None,
            Some((record, _)) if record.wrong_digest => Some(Damage::Digest),
            _ => Some(Damage::Chunks),
        })
    }
}
