//! `dfs getmerge`.

use std::fs::File;
use std::io::{BufRead, Read, Write};
use std::path::PathBuf;

use dfs_client::{FileReader, Result};
use dfs_proto::bail;
use dfs_proto::limits::MIB;
use futures::TryStreamExt;
use tokio::task::block_in_place;

use super::wording::About;
use super::{Item, Shell, text};
use crate::console::Console;
use crate::transfer::{Draft, show_progress};

const MAX_HEADER_BYTES: u64 = 16 * MIB;

/// Join files, and the files in directories, into one local file, which is replaced if it exists
#[derive(clap::Args)]
pub struct Args {
    /// Add a newline after each file
    #[arg(long)]
    nl: bool,
    /// With -nl, add none for an empty file
    #[arg(long)]
    skip_empty_file: bool,
    /// Join the parts of a table: keep only the first one's header, unpack compressed parts, and
    /// leave out names that start with _ or .
    #[arg(long, conflicts_with = "nl")]
    skip_headers: bool,
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<String>,
    /// A local file, or - for stdout
    #[arg(value_name = "LOCALDST")]
    destination: PathBuf,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let files = self.files(&shell).await?;
        if console.has_failed() {
            return Ok(());
        }
        let mut hold = console.interrupt.hold()?;
        let mut draft = None;
        if self.destination.as_os_str() != "-" {
            draft = Some(Draft::create(&self.destination, true, 0o666)?);
            show_progress(&shell, &files);
        }
        let output = draft.as_ref().map(Draft::file).transpose()?;
        let mut merge = Merge { args: &self, console, output, header: None };
        let copy = async {
            for item in files.iter().take_while(|_| console.is_open()) {
                let reader = shell.open(item).await?;
                match self.skip_headers {
                    true => block_in_place(|| merge.add_rows(reader, item))?,
                    false => merge.add_bytes(reader, item).await?,
                }
            }
            Ok(())
        };
        hold.unless_interrupted(copy).await?;
        draft.map_or(Ok(()), Draft::publish)
    }

    /// As in Hadoop, directories inside a directory are passed over.
    async fn files(&self, shell: &Shell<'_>) -> Result<Vec<Item>> {
        let mut files = Vec::new();
        for source in shell.items(&self.sources).await? {
            if !source.status.is_directory() {
                files.push(source);
                continue;
            }
            let mut inside: Vec<Item> = shell.children(&source.place).try_collect().await?;
            let is_job_output = inside.iter().any(|item| item.name() == "_SUCCESS");
            let is_rejects = |item: &mut Item| is_job_output && item.name() == "_rejected";
            for rejects in inside.extract_if(.., is_rejects) {
                shell
                    .console
                    .note(format_args!("getmerge: `{rejects}': Is no part, and is left out"));
            }
            files.extend(inside.into_iter().filter(|item| !item.status.is_directory()));
        }
        files.retain(|item| !(self.skip_headers && item.name().starts_with(['_', '.'])));
        Ok(files)
    }
}

struct Merge<'a> {
    args: &'a Args,
    console: &'a Console,
    /// `None` for stdout.
    output: Option<File>,
    /// The first row of the first file that has one, and that file.
    header: Option<(Vec<u8>, &'a Item)>,
}

impl<'a> Merge<'a> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(file) = &mut self.output else {
            self.console.bytes(bytes);
            return Ok(());
        };
        file.write_all(bytes).about(self.args.destination.display())
    }

    async fn add_bytes(&mut self, mut reader: FileReader, item: &Item) -> Result<()> {
        while self.console.is_open()
            && let Some(piece) = reader.next_bytes().await.about(item)?
        {
            self.console.progress.inc(piece.len() as u64);
            self.write(&piece)?;
        }
        let is_skipped = self.args.skip_empty_file && reader.is_empty();
        if self.args.nl && !is_skipped { self.write(b"\n") } else { Ok(()) }
    }

    /// A first row is dropped only if it equals the header, so no data is ever taken for one.
    fn add_rows(&mut self, reader: FileReader, item: &'a Item) -> Result<()> {
        let mut rows = text::unpack(reader, item).about(item)?;
        let first_row = read_row(&mut rows).about(item)?;
        let mut last_byte = b'\n';
        match (&self.header, first_row.last()) {
            (_, None) => {}
            (None, Some(&last)) => {
                self.write(&first_row)?;
                (self.header, last_byte) = (Some((first_row, item)), last);
            }
            (Some((header, _)), _) if header.trim_ascii_end() == first_row.trim_ascii_end() => {}
            (Some((_, first)), _) => bail!(
                InvalidInput,
                "`{item}': Does not start with the header of `{first}'; leave out -skip-headers"
            ),
        }
        while self.console.is_open()
            && let piece @ &[.., last] = rows.fill_buf().about(item)?
        {
            self.console.interrupt.check()?;
            let length = piece.len();
            self.write(piece)?;
            rows.consume(length);
            last_byte = last;
        }
        self.console.progress.inc(item.status.length);
        if last_byte == b'\n' { Ok(()) } else { self.write(b"\n") }
    }
}

/// One row with its line end. A quoted cell may hold line ends of its own.
fn read_row(text: &mut impl BufRead) -> Result<Vec<u8>> {
    let (mut row, mut text) = (Vec::new(), text.take(MAX_HEADER_BYTES));
    let (mut is_quoted, mut may_open) = (false, true);
    loop {
        let start = row.len();
        if text.read_until(b'\n', &mut row)? == 0 {
            break;
        }
        let line = &row[start..];
        for &byte in line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line) {
            match byte {
                b'"' if is_quoted || may_open => (is_quoted, may_open) = (!is_quoted, true),
                b' ' => {}
                // The separator is unknown. A quote after none of these is plain, as in 5" or (").
                _ => may_open = b",;|:^~".contains(&byte) || byte.is_ascii_control(),
            }
        }
        if !is_quoted {
            break;
        }
    }
    if is_quoted || text.limit() == 0 {
        bail!(InvalidInput, "Its header has a quote that is never closed, or is over 16 MiB long");
    }
    Ok(row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_ends_at_the_first_line_end_outside_quotes() {
        for row in [
            "a,b\n",
            "a,\"b\nc\",d\r\n",
            "\u{feff}\"a\n\"\"b\n\";c\n",
            "5\" disk,size (\")\n",
            "a;\"b,\"\n",
            "a\t \"b\n\"\n",
        ] {
            let text = format!("{row}\"x\",y\n");
            assert_eq!(read_row(&mut text.as_bytes()).unwrap(), row.as_bytes(), "{row}");
        }
        assert!(read_row(&mut &b"a,\"b\nc\n"[..]).is_err());
    }
}
