//! Calls on the cluster as a whole.

use dfs_proto::checksum::CHUNK_BYTES;
use dfs_proto::hadoop::{
    Capacity, DatanodesReply, Defaults, DefaultsReply, Nothing, Number, Text, Verdict,
};
use dfs_proto::hdfs::{ChecksumType, DatanodeInfo};
use dfs_proto::wire::{CheckTotals, DatanodeReport};
use dfs_proto::{DfsPath, Result, bail, now_ms};
use futures::{TryStreamExt, future};

use super::{Handler, at, encode};

/// hdfs-native writes packets of this size; the other clients choose their own.
const PACKET_BYTES: u32 = 256 << 10;
const BUFFER_BYTES: u32 = 4096;
const MINUTE_MS: u64 = 60_000;

const ALL_NODES: u64 = 1;
const LIVE_NODES: u64 = 2;
const DEAD_NODES: u64 = 3;
const GET_SAFE_MODE: u64 = 3;
const ACTIVE: u64 = 1;
const STANDBY: u64 = 2;

impl Handler<'_> {
    pub(super) async fn defaults(self, _: Nothing) -> Result<DefaultsReply> {
        let ours = self.api.defaults(&self.caller).await?;
        let defaults = Defaults {
            block_size: ours.block_size,
            bytes_per_checksum: CHUNK_BYTES as u32,
            packet_bytes: PACKET_BYTES,
            replication: ours.replication,
            buffer_bytes: BUFFER_BYTES,
            trash_minutes: ours.trash_ms.div_ceil(MINUTE_MS),
            checksum_type: ChecksumType::Crc32c.into(),
        };
        Ok(DefaultsReply { defaults })
    }

    /// The reply must count the blocks at risk, which takes a check of them all.
    pub(super) async fn capacity(self, _: Nothing) -> Result<Capacity> {
        let check = self.api.check(&self.api.superuser(), at(DfsPath::root().to_string())).await?;
        let totals = check.try_fold(CheckTotals::default(), |earlier, reply| {
            future::ok(reply.totals.unwrap_or(earlier))
        });
        let totals = totals.await?;
        let mut capacity = Capacity {
            under_replicated_blocks: totals.under_replicated_blocks,
            corrupt_replicas: totals.corrupt_replicas,
            missing_blocks: totals.missing_blocks,
            ..Capacity::default()
        };
        for node in self.api.report(&self.caller).await?.datanodes.iter().filter(|node| node.live) {
            capacity.capacity_bytes += node.storage.capacity_bytes;
            capacity.used_bytes += node.storage.used_bytes;
            capacity.free_bytes += node.storage.free_bytes;
        }
        Ok(capacity)
    }

    pub(super) async fn datanodes(self, which: Number) -> Result<DatanodesReply> {
        let is_wanted = |node: &&DatanodeReport| {
            [ALL_NODES, if node.live { LIVE_NODES } else { DEAD_NODES }].contains(&which.value)
        };
        let describe = |node: &DatanodeReport| {
            Ok(DatanodeInfo {
                capacity_bytes: Some(node.storage.capacity_bytes),
                used_bytes: Some(node.storage.used_bytes),
                free_bytes: Some(node.storage.free_bytes),
                heard_ms: Some(now_ms().saturating_sub(node.silent_ms)),
                ..encode::datanode(&node.node)?
            })
        };
        let all = self.api.report(&self.caller).await?.datanodes;
        let nodes = all.iter().filter(is_wanted).map(describe).collect::<Result<_>>()?;
        Ok(DatanodesReply { nodes })
    }

    pub(super) async fn safe_mode(self, action: Number) -> Result<Verdict> {
        if action.value != GET_SAFE_MODE {
            bail!(Unsupported, "dfs enters and leaves safe mode by itself");
        }
        Ok(Verdict { result: self.api.report(&self.caller).await?.safe_mode.is_some() })
    }

    pub(super) async fn service_state(self, _: Nothing) -> Result<Number> {
        let is_leader = self.api.report(&self.caller).await?.leader;
        Ok(Number { value: if is_leader { ACTIVE } else { STANDBY } })
    }

    pub(super) async fn enclosing_root(self, _: Nothing) -> Result<Text> {
        Ok(Text { text: DfsPath::root().to_string() })
    }

    pub(super) async fn nothing(self, _: Nothing) -> Result<Nothing> {
        Ok(Nothing {})
    }
}
