//! Building a tree in the cluster, from whatever walks the source: the half that put and cp share.

use dfs_client::{Attributes, CreateOptions, ErrorKind, Result};

use super::{Content, CopyFlags, Job, Pool};
use crate::shell::wording::{About, refusal};
use crate::shell::{Place, Shell};
use crate::values;

// A doc comment here would replace the command's own in its help.
#[derive(clap::Args)]
pub struct UploadFlags {
    #[command(flatten)]
    pub copy: CopyFlags,
    /// Accepted for Hadoop's sake; there is never a visible temporary file
    #[arg(short = 'd')]
    _direct: bool,
    /// Copies of each block [default: the cluster's]
    #[arg(long, value_name = "N", value_parser = values::replication)]
    pub replication: Option<u32>,
    /// [default: the cluster's]
    #[arg(long, value_name = "SIZE", value_parser = values::block_size)]
    block_size: Option<u64>,
}

/// Its methods report what fails for one path, and return only what ends the command.
pub struct Upload<'a> {
    shell: &'a Shell<'a>,
    flags: &'a UploadFlags,
    pool: Pool<'a>,
    /// The target at each depth of the walk.
    levels: Vec<Place>,
    /// Filling a directory changes its time, so these are set last.
    preserved: Vec<(Place, Attributes)>,
}

impl<'a> Upload<'a> {
    pub fn new(shell: &'a Shell<'a>, flags: &'a UploadFlags) -> Self {
        let pool = Pool::new(shell, &flags.copy);
        Self { shell, flags, pool, levels: Vec::new(), preserved: Vec::new() }
    }

    /// Sets where the next thing of depth 0 goes, whatever its name.
    pub async fn begin_tree(&mut self, target: Place) -> Result<()> {
        self.pool.claim(target.path.to_string()).await?;
        self.levels = vec![target];
        Ok(())
    }

    fn target(&mut self, depth: usize, name: &str) -> Result<Place> {
        if depth > 0 {
            self.levels.truncate(depth);
            self.levels.push(self.levels[depth - 1].join(name)?);
        }
        Ok(self.levels[depth].clone())
    }

    /// Returns whether the directory is there to be filled.
    pub async fn directory(&mut self, depth: usize, name: &str, kept: Attributes) -> Result<bool> {
        let Shell { client, console } = self.shell;
        let Some(target) = console.tolerate(self.target(depth, name))? else { return Ok(false) };
        let made = match client.mkdir(&target.path).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                match client.stat(&target.path).await {
                    Ok(it) if !it.is_directory() => Err(refusal(ErrorKind::NotADirectory, &target)),
                    existing => existing.map(drop),
                }
            }
            made => made,
        };
        let is_there = console.tolerate(made.about(&target))?.is_some();
        self.preserved.extend((is_there && self.flags.copy.preserve).then_some((target, kept)));
        Ok(is_there)
    }

    pub async fn file(
        &mut self,
        depth: usize,
        name: &str,
        content: Content,
        kept: Attributes,
    ) -> Result<()> {
        let Some(target) = self.shell.console.tolerate(self.target(depth, name))? else {
            return Ok(());
        };
        let kept = Some(kept).filter(|_| self.flags.copy.preserve);
        let generic = self.shell.create_options();
        let options = CreateOptions {
            overwrite: self.flags.copy.force,
            replication: self.flags.replication.or(generic.replication),
            block_size: self.flags.block_size.or(generic.block_size),
            // Setting the times takes the right to write.
            mode: kept.as_ref().and_then(|kept| kept.mode).map(|mode| mode | 0o200),
            ..generic
        };
        let length = content.length();
        let copy = async move |job: Job| {
            let client = job.client.clone();
            job.create(content, &target, options).await?;
            let Some(kept) = kept else { return Ok(()) };
            client.set_attributes(&target.path, kept).await.about(target)
        };
        self.pool.start(length, copy).await
    }

    pub async fn finish(mut self) -> Result<()> {
        self.pool.finish().await?;
        let Shell { client, console } = self.shell;
        for (place, kept) in self.preserved.into_iter().rev() {
            console.tolerate(client.set_attributes(&place.path, kept).await.about(place))?;
        }
        Ok(())
    }
}
