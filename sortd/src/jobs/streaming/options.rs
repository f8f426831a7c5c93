//! Hadoop Streaming's flags, and the files that they ship.

use std::io::Read;
use std::path::Path;

use dfs_proto::limits::MAX_SHIPPED_BYTES;
use dfs_proto::{Context, Result, bail, error};
use serde::{Deserialize, Serialize};

use crate::wire::ShippedFile;
use crate::wire::shipped_file::Source;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Streaming {
    /// Files, folders or patterns, with commas between; may repeat
    #[arg(long, value_name = "PATHS")]
    pub input: Vec<String>,
    /// A folder that does not exist yet
    #[arg(long, value_name = "PATH")]
    pub output: Option<String>,
    /// It is split into words and run with no shell [default: pass each line on]
    #[arg(long, value_name = "COMMAND")]
    pub mapper: Option<String>,
    /// Runs on sorted pieces of each mapper's output
    #[arg(long, value_name = "COMMAND")]
    pub combiner: Option<String>,
    /// A command, NONE or aggregate [default: pass each line on]
    #[arg(long, value_name = "COMMAND")]
    pub reducer: Option<String>,
    /// With 0, the mappers write the output [default: 1]
    #[arg(long = "numReduceTasks", value_name = "N")]
    pub reducers: Option<u32>,
    /// A variable for the programs; may repeat
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub cmdenv: Vec<(String, String)>,
    /// Files or folders for the programs' working folder, with commas between; hdfs:///PATH for one in
    /// the cluster, and PATH#NAME for another name; may repeat
    #[arg(long, visible_alias = "file", value_name = "PATHS")]
    pub files: Vec<String>,
    /// A Hadoop setting; may repeat
    #[arg(short = 'D', long = "jobconf", value_name = "NAME=VALUE", value_parser = assignment)]
    pub settings: Vec<(String, String)>,
    /// KeyFieldBasedPartitioner or HashPartitioner
    #[arg(long, value_name = "CLASS")]
    pub partitioner: Option<String>,
    /// Only TextInputFormat
    #[arg(long, value_name = "CLASS")]
    pub inputformat: Option<String>,
    /// Only TextOutputFormat
    #[arg(long, value_name = "CLASS")]
    pub outputformat: Option<String>,
    /// Write no empty parts
    #[arg(long = "lazyOutput")]
    pub lazy_output: bool,
    /// Changes nothing; see `sortd logs`
    #[arg(long)]
    pub verbose: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

/// A comma inside braces belongs to a pattern.
pub(super) fn split_at_commas(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0u32;
    text.split(move |char| {
        depth = depth.saturating_add_signed(i32::from(char == '{') - i32::from(char == '}'));
        char == ',' && depth == 0
    })
}

impl Streaming {
    pub(super) fn shipped_files(&self) -> Result<Vec<ShippedFile>> {
        let (mut files, mut room_bytes) = (Vec::new(), MAX_SHIPPED_BYTES);
        for text in self.files.iter().flat_map(|list| list.split(',')) {
            let (path, name) = text.rsplit_once('#').unwrap_or_else(|| {
                (text, text.trim_end_matches('/').rsplit('/').next().unwrap_or(text))
            });
            if path.starts_with("hdfs:") {
                files.push(ShippedFile {
                    name: name.into(),
                    source: Some(Source::Location(path.into())),
                });
            } else {
                add_local(
                    path.trim_start_matches("file://").trim_start_matches("file:").as_ref(),
                    name,
                    &mut files,
                    &mut room_bytes,
                )?;
            }
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        files.dedup();
        if let Some(pair) = files.windows(2).find(|pair| pair[0].name == pair[1].name) {
            bail!(
                InvalidInput,
                "two shipped files are named {}; rename one as in PATH#NAME",
                pair[0].name
            );
        }
        Ok(files)
    }
}

fn add_local(
    path: &Path,
    name: &str,
    files: &mut Vec<ShippedFile>,
    room_bytes: &mut u64,
) -> Result<()> {
    /// Each name takes room too, which bounds their number.
    const NAME_BYTES: u64 = 4096;
    let failed = |cause| error!(InvalidInput, "{} cannot be shipped: {cause}", path.display());
    let mut content = Vec::new();
    if !path.is_dir() {
        std::fs::File::open(path)
            .and_then(|file| file.take(*room_bytes).read_to_end(&mut content))
            .map_err(failed)?;
    }
    *room_bytes = room_bytes.checked_sub(content.len() as u64 + NAME_BYTES).ok_or_else(|| {
        let limit = MAX_SHIPPED_BYTES >> 20;
        error!(InvalidInput, "shipped files pass the limit of {limit} MiB at {}; `dfs put` it and name it as hdfs:///PATH", path.display())
    })?;
    if !path.is_dir() {
        files
            .push(ShippedFile { name: name.into(), source: Some(Source::Content(content.into())) });
        return Ok(());
    }
    path.read_dir().map_err(failed)?.try_for_each(|entry| {
        let entry = entry.context(|| path.display())?;
        add_local(
            &entry.path(),
            &format!("{name}/{}", entry.file_name().display()),
            files,
            room_bytes,
        )
    })
}
