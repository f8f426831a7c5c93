//! Sizes in bytes as people write and read them. Every unit is a power of 1024.

use dfs_proto::{Result, error, excerpt};

const PREFIXES: [char; 6] = ['K', 'M', 'G', 'T', 'P', 'E'];
/// Enough for any use, and few enough that a fraction of the largest unit fits in 128 bits.
const MAX_DECIMALS: usize = 18;

/// Reads a size such as `4096`, `128M`, `1.5g`, `64KiB` or `100MB`. Part of a byte is dropped.
pub fn parse(text: &str) -> Result<u64> {
    let shown = excerpt(text);
    let (whole, fraction) = split(text).ok_or_else(|| {
        error!(InvalidInput, "'{shown}' is not a size; write it like 4096, 128M or 1.5G")
    })?;
    whole
        .checked_add(fraction)
        .and_then(|bytes| u64::try_from(bytes).ok())
        .ok_or_else(|| error!(InvalidInput, "'{shown}' is too large; a size is under 16 E"))
}

/// The bytes before the decimal point, and those after it.
fn split(text: &str) -> Option<(u128, u128)> {
    let text = text.trim().to_ascii_uppercase();
    let unit = text.trim_start_matches(|char: char| char.is_ascii_digit() || char == '.');
    let number = &text[..text.len() - unit.len()];
    let (whole, decimals) = number.split_once('.').unwrap_or((number, "0"));
    let unit_bytes = unit_bytes(unit.trim_start())?;
    if decimals.len() > MAX_DECIMALS {
        return None;
    }
    let fraction = decimals.parse::<u128>().ok()? * unit_bytes / 10u128.pow(decimals.len() as u32);
    Some((whole.parse::<u128>().ok()?.saturating_mul(unit_bytes), fraction))
}

fn unit_bytes(unit: &str) -> Option<u128> {
    if matches!(unit, "" | "B") {
        return Some(1);
    }
    let is_it = |&prefix: &char| matches!(unit.strip_prefix(prefix), Some("" | "B" | "IB"));
    Some(1024 << (10 * PREFIXES.iter().position(is_it)?))
}

/// A size as Hadoop's `-h` shows it: `512`, `1 K`, `1.5 K`, `128 M`.
pub fn human(bytes: u64) -> String {
    if bytes < 1024 {
        return bytes.to_string();
    }
    let power = bytes.ilog(1024);
    let prefix = |power: u32| PREFIXES[power as usize - 1];
    let unit = 1024u64.pow(power);
    if bytes.is_multiple_of(unit) {
        return format!("{} {}", bytes / unit, prefix(power));
    }
    match (u128::from(bytes) * 10 + u128::from(unit / 2)) / u128::from(unit) {
        10_240 => format!("1.0 {}", prefix(power + 1)),
        tenths => format!("{}.{} {}", tenths / 10, tenths % 10, prefix(power)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_a_power_of_1024() {
        for (text, bytes) in [
            ("0", 0),
            ("512b", 512),
            ("64KiB", 64 << 10),
            ("100MB", 100 << 20),
            ("128 M", 128 << 20),
            ("1.5g", 3 << 29),
            ("18446744073709551615", u64::MAX),
        ] {
            assert_eq!(parse(text).unwrap(), bytes, "{text}");
        }
    }

    #[test]
    fn nonsense_and_overflow_are_refused() {
        for text in ["", "M", "-1", "1.", "1.2.3", "1e3", "12 apples", "1iB", "16E", "1é"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_exact_multiples_have_no_decimal() {
        for (bytes, text) in [
            (1023, "1023"),
            (1024, "1 K"),
            (1025, "1.0 K"),
            (1280, "1.3 K"),
            ((1 << 20) - 1, "1.0 M"),
            (128 << 20, "128 M"),
            (u64::MAX, "16.0 E"),
        ] {
            assert_eq!(human(bytes), text);
        }
    }
}
