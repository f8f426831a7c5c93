//! The Hadoop settings that shape a streaming job, under their new names or their old ones.

use std::str::FromStr;
use std::time::Duration;

use dfs_proto::{Result, bail, error};

use super::Streaming;
use crate::jobs::sort::Sort;
use crate::jobs::sort::keys::Keys;
use crate::jobs::sort::keys::fields::FieldRange;
use crate::wire::Compression;

/// How a program's line is cut into a key and a value.
pub(super) struct Cut {
    separator: Vec<u8>,
    key_fields: usize,
}

impl Cut {
    /// With too few separators, the whole line is the key.
    #[inline]
    pub fn apply<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let at = match self.separator[..] {
            [separator] if self.key_fields == 1 => line.iter().position(|&byte| byte == separator),
            _ => memchr::memmem::find_iter(line, &self.separator).nth(self.key_fields - 1),
        };
        at.map_or((line, &[]), |at| (&line[..at], &line[at + self.separator.len()..]))
    }
}

pub(super) struct Settings {
    pub reducers: Option<u32>,
    pub least_split_bytes: u64,
    pub most_split_bytes: u64,
    pub map_output: Cut,
    pub reduce_input_separator: Vec<u8>,
    pub reduce_output: Cut,
    pub output_separator: Vec<u8>,
    pub key_separator: u8,
    /// The parts of a key that pick its reducer; `None` for Hadoop's plain hash of all of it.
    pub partition_fields: Option<Vec<FieldRange>>,
    /// `None` for the order of the bytes.
    pub order: Option<Keys>,
    pub timeout: Option<Duration>,
    pub is_exit_code_checked: bool,
    pub compression: Option<Compression>,
}

impl Streaming {
    fn setting<T: FromStr>(&self, names: &[&str]) -> Result<Option<T>> {
        let Some((name, value)) =
            self.settings.iter().rfind(|(name, _)| names.contains(&name.as_str()))
        else {
            return Ok(None);
        };
        value.parse().map(Some).map_err(|_| {
            error!(InvalidInput, "-D {name}={value}: the setting cannot have this value")
        })
    }

    fn separator(&self, names: &[&str]) -> Result<Vec<u8>> {
        let separator = self.setting::<String>(names)?.filter(|it| !it.is_empty() && it != "\\t");
        Ok(separator.unwrap_or("\t".into()).into_bytes())
    }

    fn cut(&self, side: &str) -> Result<Cut> {
        let key_fields = self.setting::<std::num::NonZeroUsize>(&[&format!(
            "stream.num.{side}.output.key.fields"
        )])?;
        Ok(Cut {
            separator: self.separator(&[&format!("stream.{side}.output.field.separator")])?,
            key_fields: key_fields.map_or(1, Into::into),
        })
    }

    pub(super) fn resolve(&self) -> Result<Settings> {
        expect_class("-inputformat", self.inputformat.as_deref(), &["TextInputFormat"])?;
        expect_class("-outputformat", self.outputformat.as_deref(), &["TextOutputFormat"])?;
        let [key_separator] = self.separator(&[
            "mapreduce.map.output.key.field.separator",
            "map.output.key.field.separator",
        ])?[..] else {
            bail!(InvalidInput, "the separator of a key's fields must be one ASCII character");
        };
        let reducers =
            self.reducers.or(self.setting(&["mapreduce.job.reduces", "mapred.reduce.tasks"])?);
        let timeout_ms =
            self.setting(&["mapreduce.task.timeout", "mapred.task.timeout"])?.unwrap_or(600_000);
        Ok(Settings {
            reducers: if self.reducer.as_deref() == Some("NONE") { Some(0) } else { reducers },
            least_split_bytes: self
                .setting(&[
                    "mapreduce.input.fileinputformat.split.minsize",
                    "mapred.min.split.size",
                ])?
                .unwrap_or(0),
            most_split_bytes: self
                .setting(&[
                    "mapreduce.input.fileinputformat.split.maxsize",
                    "mapred.max.split.size",
                ])?
                .map_or(u64::MAX, |bytes: u64| bytes.max(4096)),
            map_output: self.cut("map")?,
            reduce_input_separator: self.separator(&["stream.reduce.input.field.separator"])?,
            reduce_output: self.cut("reduce")?,
            output_separator: self.separator(&[
                "mapreduce.output.textoutputformat.separator",
                "mapred.textoutputformat.separator",
            ])?,
            key_separator,
            partition_fields: self.partition_fields()?,
            order: self.order(key_separator)?,
            timeout: (timeout_ms > 0).then(|| Duration::from_millis(timeout_ms)),
            is_exit_code_checked: self
                .setting(&["stream.non.zero.exit.is.failure"])?
                .unwrap_or(true),
            compression: self.compression()?,
        })
    }

    fn partition_fields(&self) -> Result<Option<Vec<FieldRange>>> {
        if expect_class(
            "-partitioner",
            self.partitioner.as_deref(),
            &["HashPartitioner", "KeyFieldBasedPartitioner"],
        )? == 0
        {
            return Ok(None);
        }
        let first_fields = self
            .setting::<u32>(&["num.key.fields.for.partition"])?
            .map(|count| format!("-k1,{count}"));
        let options = first_fields.or(self.setting(&[
            "mapreduce.partition.keypartitioner.options",
            "mapred.text.key.partitioner.options",
        ])?);
        let mut fields = parse_sort_options(&options.unwrap_or_default())?.fields;
        if fields.is_empty() {
            fields.push("1".into());
        }
        fields.iter().map(|text| Ok(FieldRange::parse(text)?.0)).collect::<Result<_>>().map(Some)
    }

    fn order(&self, separator: u8) -> Result<Option<Keys>> {
        let class: Option<String> = self.setting(&[
            "mapreduce.job.output.key.comparator.class",
            "mapred.output.key.comparator.class",
        ])?;
        if expect_class(
            "the comparator",
            class.as_deref(),
            &["Text$Comparator", "KeyFieldBasedComparator"],
        )? == 0
        {
            return Ok(None);
        }
        let options: Option<String> = self.setting(&[
            "mapreduce.partition.keycomparator.options",
            "mapred.text.key.comparator.options",
        ])?;
        let mut sort = Sort {
            separator: Some(separator),
            ..parse_sort_options(&options.unwrap_or_default())?
        };
        if sort.fields.is_empty() {
            sort.fields.push("1".into());
        }
        Keys::new(&sort).map(Some)
    }

    fn compression(&self) -> Result<Option<Compression>> {
        let codec: Option<String> = self.setting(&[
            "mapreduce.output.fileoutputformat.compress.codec",
            "mapred.output.compression.codec",
        ])?;
        if self
            .setting(&["mapreduce.output.fileoutputformat.compress", "mapred.output.compress"])?
            != Some(true)
        {
            return Ok(None);
        }
        Ok(Some(
            [Compression::Gzip, Compression::Zstd]
                [expect_class("the codec", codec.as_deref(), &["GzipCodec", "ZStandardCodec"])?],
        ))
    }
}

/// Which of the known Java classes this is; the first if none is named.
fn expect_class(what: &str, class: Option<&str>, known: &[&str]) -> Result<usize> {
    let Some(class) = class else { return Ok(0) };
    let position = known.iter().position(|name| class.rsplit('.').next() == Some(name));
    position.ok_or_else(|| {
        error!(
            InvalidInput,
            "{what} cannot be {class}; sortd runs no Java, and knows only {}",
            known.join(" and ")
        )
    })
}

/// Options such as `-k1,1 -k2,2nr`, which mean what they do for `sortd run sort`.
fn parse_sort_options(options: &str) -> Result<Sort> {
    use clap::{Args, FromArgMatches};
    let parser = Sort::augment_args(clap::Command::new("options").no_binary_name(true));
    let sort = parser
        .try_get_matches_from(options.split_whitespace())
        .and_then(|matches| Sort::from_arg_matches(&matches));
    sort.map_err(|_| {
        error!(InvalidInput, "'{options}' are not key options; write them like -k1,1 -k2,2nr")
    })
}
