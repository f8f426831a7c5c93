//! `dfs text`, and the unpacking of a compressed file.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use bytes::{Buf, Bytes};
use dfs_client::{FileReader, Result};
use dfs_proto::bail;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::wording::About;
use super::{Item, Shell};
use crate::console::Console;

const SIGNATURE_BYTES: u64 = 16;
const BUFFER_BYTES: usize = 256 << 10;

/// Print files, unpacking gzip, zstd, bzip2 and .deflate
#[derive(clap::Args)]
pub struct Args {
    /// Accepted for Hadoop's sake; checksums are always verified
    #[arg(long = "ignoreCrc")]
    _ignore_crc: bool,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let print = async |item: &Item| {
            let reader = shell.open(item).await?;
            block_in_place(|| print(unpack(reader, item)?, console)).about(item)
        };
        shell.each(&self.paths, print).await
    }
}

fn print(mut text: impl BufRead, console: &Console) -> Result<()> {
    while console.is_open()
        && let piece @ [_, ..] = text.fill_buf()?
    {
        let length = piece.len();
        console.bytes(piece);
        text.consume(length);
    }
    Ok(())
}

/// A file's text. Both this call and the reading block, so they belong in `block_in_place`.
pub fn unpack(reader: FileReader, item: &Item) -> Result<impl BufRead + use<>> {
    let mut file = Blocking { reader, held: Bytes::new() };
    let mut head = Vec::new();
    file.by_ref().take(SIGNATURE_BYTES).read_to_end(&mut head)?;
    // Hadoop's own codecs leave no signature, so it too goes by their names.
    let extension = item.path().as_str().rsplit_once('.').map(|(_, extension)| extension);
    let foreign = match (&head[..], extension) {
        ([b'S', b'E', b'Q', 1..=6, ..], _) => Some("a SequenceFile"),
        ([b'O', b'b', b'j', 1, ..], _) => Some("an Avro file"),
        ([_, ..], Some("snappy" | "lz4" | "lzo")) => Some("in one of Hadoop's block codecs"),
        _ => None,
    };
    if let Some(what) = foreign {
        bail!(Unsupported, "Is {what}, which dfs cannot decode; use `hadoop fs -text`");
    }
    let (decoder, is_empty) = (sortd::decompressor(&head), head.is_empty());
    let whole: Box<dyn Read> = Box::new(Read::chain(Cursor::new(head), file));
    let text = match decoder {
        Some(decoder) => decoder(BufReader::with_capacity(BUFFER_BYTES, whole))?,
        None if extension == Some("deflate") && !is_empty => {
            Box::new(flate2::read::ZlibDecoder::new(whole))
        }
        None => whole,
    };
    Ok(BufReader::with_capacity(BUFFER_BYTES, text))
}

struct Blocking {
    reader: FileReader,
    held: Bytes,
}

impl Read for Blocking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.held.is_empty() {
            self.held = Handle::current().block_on(self.reader.next_bytes())?.unwrap_or_default();
        }
        (&mut self.held).reader().read(buffer)
    }
}
