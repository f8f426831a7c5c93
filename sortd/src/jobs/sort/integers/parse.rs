//! Reads whole plain lines into keys.

use super::{Domain, POWERS_OF_TEN};

/// Any other spelling gives `None`: a plus sign, a leading zero, a space, minus zero, other places.
#[inline]
pub(super) fn parse_line(line: &[u8], domain: Domain) -> Option<u64> {
    let negative = line.starts_with(b"-");
    let text = &line[usize::from(negative)..];
    let point = text.iter().position(|&byte| byte == b'.');
    let (whole, fraction) =
        point.map_or((text, &[][..]), |point| (&text[..point], &text[point + 1..]));
    let (least, most) = (usize::from(domain.places.least), usize::from(domain.places.most));
    let has_right_end =
        fraction.len() == least || (fraction.len() > least && !fraction.ends_with(b"0"));
    if matches!(whole, [] | [b'0', _, ..]) || !has_right_end || text.ends_with(b".") {
        return None;
    }
    let add_digit = |size: u64, digit: &u8| {
        size.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
    };
    let size = whole.iter().chain(fraction).try_fold(0, add_digit)?;
    let (key, exists) =
        domain.key(negative, size.checked_mul(POWERS_OF_TEN[most.checked_sub(fraction.len())?])?);
    exists.then_some(key)
}

#[derive(Default)]
pub(super) struct Parser {
    pub keys: Vec<u64>,
    #[cfg(target_arch = "x86_64")]
    line_ends: Vec<u32>,
}

impl Parser {
    /// Fills `keys` from lines that each end in LF or CRLF. Returns false if any is not plain.
    pub fn parse(&mut self, lines: &[u8], domain: Domain) -> bool {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = crate::cpu::Avx2::detect() {
            let ends = crate::scan::places(lines, b'\n', &mut self.line_ends);
            return super::parse_avx2::parse(avx2, lines, ends, domain, &mut self.keys);
        }
        self.keys.clear();
        parse_plainly(lines, domain, &mut self.keys)
    }
}

pub(super) fn parse_plainly(lines: &[u8], domain: Domain, keys: &mut Vec<u64>) -> bool {
    crate::input::split_lines(lines)
        .all(|line| parse_line(line, domain).map(|key| keys.push(key)).is_some())
}

#[cfg(test)]
mod tests {
    use super::super::Places;
    use super::*;

    /// The plain line for a value in units of the last place, made with the standard library.
    fn spelling(value: i128, Places { least, most }: Places) -> String {
        let digits = format!("{:01$}", value.abs(), usize::from(most) + 1);
        let (whole, fraction) = digits.split_at(digits.len() - usize::from(most));
        let fraction = format!("{:0<1$}", fraction.trim_end_matches('0'), least.into());
        format!("{}{whole}.{fraction}", if value < 0 { "-" } else { "" })
            .trim_end_matches('.')
            .into()
    }

    fn expected_key(line: &str, domain: Domain) -> Option<u64> {
        let (whole, fraction) = line.split_once('.').unwrap_or((line, ""));
        let value =
            format!("{whole}{fraction:0<0$}", domain.places.most.into()).parse::<i128>().ok();
        let value = value.filter(|&value| spelling(value, domain.places) == line)?;
        u64::try_from(value + i128::from(domain.zero())).ok()
    }

    #[test]
    fn both_parsers_take_exactly_the_lines_that_the_printer_gives() {
        let mut random = fastrand::Rng::with_seed(5);
        let edges =
            [0, 1 << 63, 1 << 64, 10i128.pow(16), 10i128.pow(19), 10i128.pow(20), 10i128.pow(33)];
        for round in 0..12_000 {
            let most = [0, 0, 1, 3, 8, 9, 16][random.usize(..7)];
            let domain = Domain {
                is_signed: random.bool(),
                places: Places { least: random.u8(..=most), most },
            };
            let mut lines = Vec::new();
            for _ in 0..random.usize(1..30) {
                let size = random.u64(..) >> random.u32(..64);
                let size = size - size % 10u64.pow(random.u32(..18));
                let (key, exists) = domain.key(random.bool(), size);
                let (key, mut line) = (if exists { key } else { size }, Vec::new());
                domain.spell(key, &mut line);
                lines.push(spelling(i128::from(key) - i128::from(domain.zero()), domain.places));
                assert_eq!(lines.last().unwrap().as_bytes(), line);
            }
            let victim = random.usize(..lines.len());
            let at = random.usize(..=lines[victim].len());
            match round % 4 {
                0 => lines[victim].insert_str(
                    at,
                    ["0", "1", ".", "-", "+", " ", "e", "/", ":", "é", "\r7"][random.usize(..11)],
                ),
                1 => lines[victim].replace_range(..at, ""),
                2 => {
                    let value = (edges[random.usize(..edges.len())] + random.i128(-2..2))
                        * [1, -1][random.usize(..2)];
                    lines[victim] = spelling(value, domain.places);
                }
                _ => lines[victim].truncate(at + 8),
            }
            let expected: Option<Vec<_>> =
                lines.iter().map(|line| expected_key(line, domain)).collect();
            let text: String = lines
                .iter()
                .flat_map(|line| [line, ["\n", "\r\n"][random.usize(..9) / 8]])
                .collect();

            let (mut parser, mut keys) = (Parser::default(), Vec::new());
            assert_eq!(
                parser.parse(text.as_bytes(), domain).then_some(parser.keys),
                expected,
                "{domain:?} {text:?}"
            );
            assert_eq!(
                parse_plainly(text.as_bytes(), domain, &mut keys).then_some(keys),
                expected,
                "{domain:?} {text:?}"
            );
        }
    }
}
