//! Reads whole lines of plain integers into keys.

use super::Domain;

/// Any other spelling gives `None`: a plus sign, a leading zero, a space, minus zero.
#[inline]
pub(super) fn parse_line(line: &[u8], domain: Domain) -> Option<u64> {
    let negative = line.starts_with(b"-");
    let digits = &line[usize::from(negative)..];
    if matches!(digits, [] | [b'0', _, ..]) {
        return None;
    }
    let add_digit = |size: u64, digit: &u8| {
        size.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
    };
    let (key, exists) = domain.key(negative, digits.iter().try_fold(0, add_digit)?);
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
            return super::parse_avx2::parse(
                avx2,
                lines,
                domain,
                &mut self.line_ends,
                &mut self.keys,
            );
        }
        parse_plainly(lines, domain, &mut self.keys)
    }
}

pub(super) fn parse_plainly(lines: &[u8], domain: Domain, keys: &mut Vec<u64>) -> bool {
    keys.clear();
    crate::input::split_lines(lines)
        .all(|line| parse_line(line, domain).map(|key| keys.push(key)).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The value, if the standard library prints it just as the line has it.
    fn expected_key(line: &str, domain: Domain) -> Option<u64> {
        let value = line.parse::<i128>().ok().filter(|value| value.to_string() == line)?;
        u64::try_from(value + i128::from(domain.zero())).ok()
    }

    #[test]
    fn both_parsers_take_exactly_the_plain_integers() {
        let mut random = fastrand::Rng::with_seed(5);
        let edges =
            [0, 1 << 63, 1 << 64, 10i128.pow(16), 10i128.pow(19), 10i128.pow(20), 10i128.pow(33)];
        let odd = [
            "", "-", "-0", "00", "07", "+7", " 7", "7 ", "7-", "--7", "1.0", "1e3", "7\r7", "/",
            ":", "é",
        ];
        for round in 0..6000 {
            let domain = [Domain::Signed, Domain::Unsigned][round % 2];
            let mut lines: Vec<_> = (0..random.usize(1..60))
                .map(|_| {
                    i128::from(random.u64(..) >> random.u32(..64))
                        - i128::from(domain.zero() >> random.u32(..64))
                })
                .map(|value| {
                    value.clamp(-i128::from(domain.zero()), i128::from(!domain.zero())).to_string()
                })
                .collect();
            let victim = random.usize(..lines.len());
            match round / 2 % 3 {
                0 => lines[victim] = odd[random.usize(..odd.len())].into(),
                1 => {
                    lines[victim] = ((edges[random.usize(..edges.len())] + random.i128(-2..2))
                        * [1, -1][random.usize(..2)])
                    .to_string()
                }
                _ => {}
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
                "{text:?}"
            );
            assert_eq!(
                parse_plainly(text.as_bytes(), domain, &mut keys).then_some(keys),
                expected,
                "{text:?}"
            );
        }
    }
}
