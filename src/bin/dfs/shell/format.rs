//! Sizes, modes and times as the columns of `hdfs dfs` show them.

pub use dfs_proto::wire::permission_letters as permissions;
use jiff::Timestamp;
use jiff::tz::TimeZone;

pub fn size(bytes: u64, is_human: bool) -> String {
    if is_human { dfs::size::human(bytes) } else { bytes.to_string() }
}

pub fn time(ms: u64, zone: &TimeZone, pattern: &str) -> String {
    let moment = i64::try_from(ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    moment.unwrap_or(Timestamp::MAX).to_zoned_datetime(zone.clone()).strftime(pattern).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sticky_bit_shows_in_the_last_letter() {
        assert_eq!(permissions(0o640), "rw-r-----");
        assert_eq!(permissions(0o1777), "rwxrwxrwt");
        assert_eq!(permissions(0o1770), "rwxrwx--T");
    }
}
