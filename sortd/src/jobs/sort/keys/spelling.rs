//! Numbers as people write them: with a decimal comma, groups of digits, or a currency sign.

use std::borrow::Cow;

use dfs_proto::{Result, bail};

use super::super::{Sort, number};

/// The spaces that programs put between groups of digits, and before a sign.
const SPACES: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\u{2009}'];
/// Those that hold another come before it.
const SIGNS: &str = "US$ R$ A$ C$ $ € £ ¥ ₹ ₩ ₽ ₺ ¢ % AUD BRL CAD CHF DKK EUR GBP INR JPY NOK PLN SEK USD Ft Kč Rs kr lei zł";

fn currency_in(text: &str) -> Option<&'static str> {
    let text = text.trim_matches(|it| "+-−()".contains(it));
    SIGNS.split(' ').find(|sign| text.starts_with(sign) || text.ends_with(sign))
}

pub(super) struct Spelling {
    pub point: char,
    thousands: Option<char>,
    currency: Option<String>,
}

/// What a value looks like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in super::super) enum Look {
    Number,
    /// A number in some spelling other than the job's.
    OtherSpelling,
    Text,
}

impl Spelling {
    pub fn new(sort: &Sort) -> Result<Self> {
        let point = if sort.decimal_comma || sort.thousands == Some('.') { ',' } else { '.' };
        if sort
            .thousands
            .is_some_and(|mark| mark == point || mark.is_alphanumeric() || "+-".contains(mark))
        {
            bail!(
                InvalidInput,
                "the --thousands mark cannot be the decimal mark, a sign, a letter or a digit"
            );
        }
        if sort
            .currency
            .as_ref()
            .is_some_and(|sign| sign.contains(|it: char| it.is_ascii_digit() || "+-".contains(it)))
        {
            bail!(InvalidInput, "the --currency sign cannot hold a digit, + or -");
        }
        Ok(Self { point, thousands: sort.thousands, currency: sort.currency.clone() })
    }

    /// Appends nothing unless the text is a number.
    #[inline]
    pub fn append_key(&self, text: &[u8], key: &mut Vec<u8>) -> Option<()> {
        let is_usual = self.point == '.' || !text.contains(&b'.');
        let usual = if is_usual { number::append_key(text, key) } else { None };
        usual.or_else(|| {
            number::append_key(self.respell(str::from_utf8(text).ok()?)?.as_bytes(), key)
        })
    }

    /// The usual spelling of a number in the job's.
    fn respell(&self, text: &str) -> Option<String> {
        let currency = self.currency.as_deref().unwrap_or_default();
        let without_currency = |text| {
            let rest = str::strip_prefix(text, currency).or(text.strip_suffix(currency));
            rest.filter(|_| !currency.is_empty()).map_or(text, |rest| rest.trim_matches(SPACES))
        };
        let (sign, size) = match text.trim_matches(SPACES).strip_prefix(['-', '−']) {
            Some(size) => ("-", without_currency(size)),
            None => ("", without_currency(text.trim_matches(SPACES))),
        };
        let (whole, fraction) = size.split_at(size.find(self.point).unwrap_or(size.len()));
        let is_mark = |it| {
            self.thousands.is_some_and(|mark| it == mark || (mark == ' ' && SPACES.contains(&it)))
        };
        let groups: Vec<_> = whole.split(is_mark).collect();
        // Groups of two are India's. The last is always of three, so 1,5 is never fifteen.
        let are_groups_right = match groups[..] {
            [first, ref middle @ .., last] => {
                let first = first.trim_start_matches(['+', '-']);
                (1..=3).contains(&first.len())
                    && !first.starts_with('0')
                    && middle.iter().all(|group| (2..=3).contains(&group.len()))
                    && last.len() == 3
            }
            _ => true,
        };
        let whole = groups.concat();
        (are_groups_right && !whole.contains('.'))
            .then(|| format!("{sign}{whole}{}", fraction.replacen(self.point, ".", 1)))
    }

    #[inline]
    pub fn look(&self, text: &[u8]) -> Look {
        let is_word = |end: Option<&u8>| end.is_some_and(u8::is_ascii_alphabetic);
        if is_word(text.first()) && is_word(text.last()) {
            return Look::Text;
        }
        if self.append_key(text, &mut Vec::new()).is_some() {
            return Look::Number;
        }
        let Ok(text) = str::from_utf8(text) else { return Look::Text };
        let bare =
            currency_in(text).map_or(text.into(), |sign| Cow::from(text.replacen(sign, "", 1)));
        let core = bare.trim_matches(|it| SPACES.contains(&it) || "+-−()".contains(it));
        let scientific = core
            .split_once(['e', 'E'])
            .filter(|(digits, power)| digits.contains(',') && power.parse::<i32>().is_ok());
        let digits = scientific.map_or(core, |(digits, _)| digits);
        let is_inner =
            |it: char| it.is_ascii_digit() || SPACES.contains(&it) || ".,'’".contains(it);
        if digits.chars().all(is_inner) && digits.contains(|it: char| it.is_ascii_digit()) {
            Look::OtherSpelling
        } else {
            Look::Text
        }
    }

    /// The options under which this text would be a number, if there are any.
    pub fn advice(&self, text: &[u8]) -> Option<String> {
        let text = str::from_utf8(text).ok()?;
        let currency = currency_in(text).map(String::from);
        let marks = [
            ('.', None),
            (',', None),
            ('.', Some(',')),
            (',', Some('.')),
            ('.', Some('\'')),
            ('.', Some('’')),
            ('.', Some(' ')),
            (',', Some(' ')),
        ];
        let mut ways = Vec::new();
        for (point, thousands) in marks {
            let is_needed = thousands
                .is_none_or(|mark| text.contains(mark) || (mark == ' ' && text.contains(SPACES)));
            let spelling = Self { point, thousands, currency: currency.clone() };
            if is_needed
                && (point == '.' || text.contains([',', '.']))
                && spelling.append_key(text.as_bytes(), &mut Vec::new()).is_some()
            {
                let options = [
                    currency.as_ref().map(|sign| format!("--currency '{sign}'")),
                    thousands.map(|mark| {
                        if mark == '\'' {
                            "--thousands \"'\"".into()
                        } else {
                            format!("--thousands '{mark}'")
                        }
                    }),
                    (point == ',').then(|| "--decimal-comma".into()),
                ];
                ways.push(options.into_iter().flatten().collect::<Vec<_>>().join(" "));
                if point == '.' && thousands.is_none() {
                    break;
                }
            }
        }
        ways.retain(|way| !way.is_empty());
        (!ways.is_empty()).then(|| ways.join(" or "))
    }
}
