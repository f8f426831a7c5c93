//! Hadoop's `aggregate` reducer, for keys such as `LongValueSum:word`.

use std::collections::BTreeSet;

use dfs_proto::{Result, error, excerpt};

use super::process::Receiver;

enum Total {
    Long(i64, fn(i64, i64) -> i64),
    Double(f64),
    Text(Vec<u8>, fn(Vec<u8>, Vec<u8>) -> Vec<u8>),
    Distinct(BTreeSet<Vec<u8>>),
}

#[derive(Default)]
pub(super) struct Aggregate(Option<(Vec<u8>, Total)>);

impl Aggregate {
    /// Takes records in order of key.
    pub fn add(&mut self, key: &[u8], value: &[u8], receive: &mut Receiver) -> Result<()> {
        if self.0.as_ref().is_some_and(|(current, _)| current != key) {
            self.finish(receive)?;
        }
        let (bytes, value) = (value, String::from_utf8_lossy(value));
        let wrong = |why| {
            error!(
                InvalidInput,
                "aggregate: '{}' with '{}' {why}",
                excerpt(&String::from_utf8_lossy(key)),
                excerpt(&value)
            )
        };
        let (_, total) = match &mut self.0 {
            Some(current) => current,
            None => {
                let total = match key
                    .iter()
                    .position(|&byte| byte == b':')
                    .map_or(&[][..], |colon| &key[..colon])
                {
                    b"LongValueSum" => Total::Long(0, i64::wrapping_add),
                    b"LongValueMax" => Total::Long(i64::MIN, i64::max),
                    b"LongValueMin" => Total::Long(i64::MAX, i64::min),
                    b"DoubleValueSum" => Total::Double(0.0),
                    b"StringValueMax" => Total::Text(bytes.into(), Ord::max),
                    b"StringValueMin" => Total::Text(bytes.into(), Ord::min),
                    b"UniqValueCount" => Total::Distinct(BTreeSet::new()),
                    _ => {
                        return Err(wrong(
                            "does not start with a known function, as LongValueSum:NAME does",
                        ));
                    }
                };
                self.0.insert((key.into(), total))
            }
        };
        match total {
            Total::Long(total, join) => {
                *total = join(*total, value.trim().parse().map_err(|_| wrong("is not an integer"))?)
            }
            Total::Double(total) => {
                *total += value.trim().parse::<f64>().map_err(|_| wrong("is not a number"))?
            }
            Total::Text(total, join) => *total = join(std::mem::take(total), bytes.into()),
            Total::Distinct(seen) => seen.extend([bytes.to_vec()]),
        }
        Ok(())
    }

    pub fn finish(&mut self, receive: &mut Receiver) -> Result<()> {
        let Some((key, total)) = self.0.take() else { return Ok(()) };
        let total = match total {
            Total::Long(total, _) => total.to_string().into(),
            Total::Double(total) => format!("{total:?}").into(),
            Total::Text(total, _) => total,
            Total::Distinct(seen) => seen.len().to_string().into(),
        };
        let name = key.splitn(2, |&byte| byte == b':').last().unwrap_or_default();
        receive(&[name, b"\t", &total].concat())
    }
}
