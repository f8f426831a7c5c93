//! Calls for operators: the cluster report, fsck and backup.

use bytes::Bytes;
use dfs_proto::limits::MIB;
use dfs_proto::wire::{
    BackupPiece, BlockAtRisk, CheckReply, CheckTotals, ClusterReport, PathRequest, Rights,
};
use dfs_proto::{InodeId, Result, bail};
use futures::stream::{self, BoxStream, StreamExt};
use tokio::io::AsyncReadExt;

use super::{Api, Caller};
use crate::blocks::BlockManager;
use crate::namespace::{Namespace, Purpose, Walk, require_superuser};

/// Bounds both the time under the locks and, with the longest paths, the size of a reply.
const BLOCKS_PER_STEP: usize = 256;

struct Check {
    walk: Walk,
    /// Files that the walk has found, each with the offset up to which it has been checked.
    files: Vec<(InodeId, u64)>,
    totals: CheckTotals,
}

impl Check {
    /// `None` at the end.
    fn step(
        &mut self,
        blocks: &BlockManager,
        namespace: &Namespace,
    ) -> Result<Option<Vec<BlockAtRisk>>> {
        if self.files.is_empty() {
            let Some(files) = self.walk.step(namespace)? else { return Ok(None) };
            self.totals.open_files += files.iter().filter(|file| file.status.open).count() as u64;
            self.files = files.iter().rev().map(|file| (file.id(), 0)).collect();
        }
        let (mut at_risk, mut budget) = (Vec::new(), BLOCKS_PER_STEP);
        while budget > 0
            && let Some((id, offset)) = self.files.pop()
        {
            let Some(file) = namespace.live_inode(id)? else { continue };
            let records = namespace.blocks(&file, offset, budget)?;
            if let Some((start, last)) =
                records.last().filter(|(_, last)| file.last_block != Some(last.block.id))
            {
                self.files.push((id, start + last.block.length));
            }
            budget -= records.len().max(1);
            for (start, record) in records {
                let wanted = file.wanted_replicas();
                if let Some(mut risk) = blocks.check(&record, wanted, &mut self.totals) {
                    if record.open.is_some() {
                        risk.action += &format!(
                            "; if none will, `dfs truncate {start} PATH` gives up that block and \
                             closes the file"
                        );
                    }
                    at_risk.push(BlockAtRisk { path: namespace.path_of(&file)?, ..risk });
                }
            }
        }
        Ok(Some(at_risk))
    }
}

impl Api {
    pub async fn report(&self, _: &Caller) -> Result<ClusterReport> {
        self.with_blocks(|blocks, namespace| {
            Ok(ClusterReport {
                cluster: namespace.cluster(),
                datanodes: blocks.datanodes(),
                safe_mode: blocks.safe_mode(),
                leader: self.0.journal.is_leader(),
            })
        })
    }

    /// The blocks at risk under a path, then one last reply with the totals.
    pub async fn check(
        &self,
        caller: &Caller,
        request: PathRequest,
    ) -> Result<BoxStream<'static, Result<CheckReply>>> {
        let reported = |_| {
            if self.0.cluster.with(|driven| driven.blocks.awaits_reports()) {
                bail!(
                    Unavailable,
                    "the datanodes are still reporting their replicas; try again shortly"
                );
            }
            Ok(())
        };
        self.hold(reported).await?;
        let walk = Walk::new(self.find_as(caller, &request.path, Rights::None).await?)
            .on_behalf_of(self.actor(caller).await?, Purpose::Count);
        let check = Check { walk, files: Vec::new(), totals: CheckTotals::default() };
        let replies = stream::try_unfold((self.clone(), Some(check)), |(api, check)| async move {
            let Some(mut check) = check else { return Ok(None) };
            while let Some(at_risk) =
                api.with_blocks(|blocks, namespace| check.step(blocks, namespace))?
            {
                tokio::task::yield_now().await;
                if !at_risk.is_empty() {
                    return Ok(Some((CheckReply { at_risk, totals: None }, (api, Some(check)))));
                }
            }
            let totals = Some(CheckTotals { summary: check.walk.summary, ..check.totals });
            Ok(Some((CheckReply { at_risk: Vec::new(), totals }, (api, None))))
        });
        Ok(replies.boxed())
    }

    /// A fresh checkpoint, for [`crate::restore`].
    pub async fn backup(&self, caller: &Caller) -> Result<BoxStream<'static, Result<BackupPiece>>> {
        require_superuser(self.actor(caller).await?.as_ref())?;
        let file = tokio::fs::File::from_std(self.0.journal.checkpoint().await?);
        let pieces = stream::try_unfold(Some(file), |file| async move {
            let Some(mut file) = file else { return Ok(None) };
            let mut data = Vec::with_capacity(MIB as usize);
            let last = ((&mut file).take(MIB).read_to_end(&mut data).await? as u64) < MIB;
            Ok(Some((BackupPiece { data: Bytes::from(data), last }, (!last).then_some(file))))
        });
        Ok(pieces.boxed())
    }
}
