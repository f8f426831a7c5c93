//! Reads a decimal number of any length, and gives it a key whose byte order is its exact order.
//!
//! A number is 0.DIGITS times a power of ten. Its key is the power, the digits in pairs without the
//! trailing zeros, and a zero byte. A negative number's key is that with every bit flipped.

const ZERO: u8 = 0x80;
/// Powers up to this size take one byte, around `USUAL`. The others take a mark and eight more.
const USUAL_POWER: i64 = 60;
const TINY: u8 = 0x81;
const USUAL: u8 = 0xC0;
const HUGE: u8 = 0xFF;
const MAX_EXPONENT_DIGITS: usize = 18;

/// Returns `None` unless the text is a sign, digits with at most one point, and an exponent.
pub(super) fn append_key(text: &[u8], key: &mut Vec<u8>) -> Option<()> {
    let (negative, text) = split_sign(text);
    let (whole, rest) = split_digits(text);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let exponent = match rest {
        [] => 0,
        [b'e' | b'E', exponent @ ..] => parse_exponent(exponent)?,
        _ => return None,
    };

    let whole = trim_leading_zeros(whole);
    let significant = if whole.is_empty() { trim_leading_zeros(fraction) } else { fraction };
    let power = exponent + whole.len() as i64 - (fraction.len() - significant.len()) as i64;
    let fraction = trim_trailing_zeros(significant);
    let whole = if fraction.is_empty() { trim_trailing_zeros(whole) } else { whole };
    if whole.is_empty() && fraction.is_empty() {
        key.push(ZERO);
        return Some(());
    }

    let flip = if negative { 0xFF } else { 0 };
    if power.abs() <= USUAL_POWER {
        key.push(USUAL.wrapping_add_signed(power as i8) ^ flip);
    } else {
        key.push(if power < 0 { TINY } else { HUGE } ^ flip);
        key.extend((power as u64).to_be_bytes().map(|byte| byte ^ flip));
    }
    let mut digits = whole.iter().chain(fraction).map(|digit| digit - b'0');
    while let Some(high) = digits.next() {
        key.push((high * 10 + digits.next().unwrap_or(0) + 1) ^ flip);
    }
    key.push(flip);
    Some(())
}

fn parse_exponent(text: &[u8]) -> Option<i64> {
    let (negative, text) = split_sign(text);
    let (digits @ [_, ..], []) = split_digits(text) else { return None };
    let digits =
        Some(trim_leading_zeros(digits)).filter(|digits| digits.len() <= MAX_EXPONENT_DIGITS)?;
    let size = digits.iter().fold(0, |size, digit| size * 10 + i64::from(digit - b'0'));
    Some(if negative { -size } else { size })
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    let (negative, positive) = (text.starts_with(b"-"), text.starts_with(b"+"));
    (negative, &text[usize::from(negative | positive)..])
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn trim_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

fn trim_trailing_zeros(digits: &[u8]) -> &[u8] {
    &digits[..digits.len() - digits.iter().rev().take_while(|&&digit| digit == b'0').count()]
}

#[cfg(test)]
mod tests {
    fn key(text: &str) -> Option<Vec<u8>> {
        let mut key = Vec::new();
        super::append_key(text.as_bytes(), &mut key).map(|()| key)
    }

    #[test]
    fn keys_follow_value_and_ignore_spelling() {
        let rising = [
            "-1e999999999999999999",
            "-1e61 -10e60",
            "-1e59",
            "-100000000000000000000001",
            "-100000000000000000000000 -1e23",
            "-10",
            "-1.01",
            "-1 -1.0 -01",
            "-.5 -5e-1",
            "-1e-70",
            "-1e-71",
            "0 -0 +0.00 0e9 .0",
            "1e-300",
            "1e-62",
            "1e-61",
            "0.001 1E-3",
            "0.1",
            "1 +1 1. 001 0.1e1 100e-2",
            "1.001",
            "1.10",
            "1.9",
            "10",
            "1000 1e+3 1e003",
            "18446744073709551616",
            "18446744073709551617",
            "1e59",
            "1e60",
            "1e300",
        ];
        let keys = rising.map(|spellings| {
            spellings.split(' ').map(|text| key(text).unwrap()).collect::<Vec<_>>()
        });
        for (index, equal) in keys.iter().enumerate() {
            assert!(equal.iter().all(|key| *key == equal[0]), "{}", rising[index]);
            assert!(index == 0 || keys[index - 1][0] < equal[0], "{}", rising[index]);
        }
    }

    #[test]
    fn nothing_else_is_a_number() {
        for text in [
            "", "-", ".", "e3", "1e", "1e+", "1,200", "1 2", "0x10", "NaN", "inf", "1.2.3", "--1",
            "٣", "1e1.5",
        ] {
            assert_eq!(key(text), None, "{text}");
        }
    }
}
