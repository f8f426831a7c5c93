//! Values of flags that several commands share, checked as they are read.

use std::time::Duration;

use dfs::size;
use dfs_proto::limits::{MAX_BLOCK_BYTES, MAX_REPLICATION, MIN_BLOCK_BYTES};
use dfs_proto::{Result, bail, error};
use jiff::{Span, SpanRelativeTo};

pub fn block_size(text: &str) -> Result<u64> {
    let bytes = size::parse(text)?;
    if bytes == 0 || bytes > MAX_BLOCK_BYTES || !bytes.is_multiple_of(MIN_BLOCK_BYTES) {
        let most = size::human(MAX_BLOCK_BYTES);
        bail!(InvalidInput, "a block size is a multiple of {MIN_BLOCK_BYTES} bytes, up to {most}");
    }
    Ok(bytes)
}

pub fn replication(text: &str) -> Result<u32> {
    let replicas = text.parse().ok().filter(|count| (1..=MAX_REPLICATION).contains(count));
    replicas.ok_or_else(|| error!(InvalidInput, "replication is from 1 to {MAX_REPLICATION}"))
}

/// Reads a time such as `90s`, `1h30m` or `7d`. Only 0 needs no unit.
pub fn duration(text: &str) -> Result<Duration> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let span = text.parse::<Span>();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())?.try_into())
        .map_err(|_| error!(InvalidInput, "write a time like 90s, 30m, 12h or 7d"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_need_a_unit_and_cannot_be_negative() {
        for (text, ms) in [("0", 0), ("0ms", 0), ("1h30m", 5_400_000), ("604800000ms", 604_800_000)]
        {
            assert_eq!(duration(text).unwrap(), Duration::from_millis(ms), "{text}");
        }
        assert_eq!(duration("7d"), duration("168h"));
        assert!(["5", "-5s", "soon", ""].iter().all(|text| duration(text).is_err()));
    }
}
