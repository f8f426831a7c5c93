//! Files that are not plain lines of bytes: compressed, in UTF-16, or with CR alone between the lines.
//!
//! Such a file can only be read from its start, so the task that has the start reads all of it.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::rc::Rc;

use dfs_proto::limits::MAX_LINE_BYTES;
use dfs_proto::{Error, Result, bail, error};

use crate::storage::Source;

const FIRST_LOOK_BYTES: u64 = 1024;
const READ_BYTES: usize = 256 << 10;

type Reader = Box<dyn Read>;
type Decoder = fn(BufReader<Reader>) -> io::Result<Reader>;

/// The decoder for a file that starts so. Each reads on through every member, as files that were
/// joined have several.
pub fn decompressor(head: &[u8]) -> Option<Decoder> {
    Some(match head {
        [0x1F, 0x8B, ..] => |file| Ok(Box::new(flate2::bufread::MultiGzDecoder::new(file))),
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            |file| Ok(Box::new(zstd::Decoder::with_buffer(file)?))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', ..]
        | [b'B', b'Z', b'h', _, 0x17, 0x72, ..] => {
            |file| Ok(Box::new(bzip2::bufread::MultiBzDecoder::new(file)))
        }
        _ => return None,
    })
}

/// What would otherwise be sorted as lines of noise.
fn foreign_format(head: &[u8]) -> Option<&'static str> {
    match head {
        [b'P', b'K', 3, 4, ..] => {
            Some("a zip archive or a spreadsheet; unpack it, or save it as CSV")
        }
        [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => {
            Some("compressed with xz; use gzip, zstd or bzip2")
        }
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Some("in UTF-32; save it as UTF-8"),
        _ => None,
    }
}

fn is_utf16(head: &[u8]) -> bool {
    matches!(head, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..])
}

/// A file's text, from its start.
pub(super) struct Unpacked {
    source: Rc<Source>,
    reader: Reader,
    pub is_plain: bool,
    ends_lines_with_cr: bool,
}

impl Unpacked {
    pub fn open(source: &Rc<Source>) -> Result<Self> {
        let reader = Box::new(Sequential { source: source.clone(), offset: 0 });
        let mut file =
            Self { source: source.clone(), reader, is_plain: true, ends_lines_with_cr: false };
        let mut head = Vec::new();
        file.look(&mut head, FIRST_LOOK_BYTES)?;
        if let Some(decoder) = decompressor(&head) {
            file.wrap(&mut head, decoder)?;
        }
        if let Some(what) = foreign_format(&head) {
            bail!(InvalidInput, "{} is {what}", source.file.location);
        }
        if is_utf16(&head) {
            file.wrap(&mut head, |file| {
                Ok(Box::new(Utf16 {
                    file,
                    decoder: encoding_rs::UTF_16LE.new_decoder(),
                    text: Cursor::default(),
                    is_done: false,
                }))
            })?;
        }
        // Past the limit of a line, an LF could only end a line that is too long.
        let (mut searched, mut has_lf) = (0, false);
        while !has_lf && searched < head.len() && searched <= MAX_LINE_BYTES {
            has_lf = head[searched..].contains(&b'\n');
            searched = head.len();
            file.look(&mut head, if has_lf { 0 } else { searched as u64 })?;
        }
        file.ends_lines_with_cr = !has_lf && head.contains(&b'\r');
        file.is_plain &= !file.ends_lines_with_cr;
        file.reader = Box::new(Cursor::new(head).chain(file.reader));
        Ok(file)
    }

    fn look(&mut self, head: &mut Vec<u8>, bytes: u64) -> Result<usize> {
        head.reserve(bytes as usize);
        self.reader.by_ref().take(bytes).read_to_end(head).map_err(|cause| self.explain(cause))
    }

    fn wrap(&mut self, head: &mut Vec<u8>, decoder: Decoder) -> Result<()> {
        let rest = std::mem::replace(&mut self.reader, Box::new(io::empty()));
        let whole: Reader = Box::new(Cursor::new(std::mem::take(head)).chain(rest));
        self.reader = decoder(BufReader::with_capacity(READ_BYTES, whole))?;
        self.is_plain = false;
        self.look(head, FIRST_LOOK_BYTES).map(drop)
    }

    /// Fills the buffer unless the text ends first. Its lines end in LF.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.reader.read(&mut buffer[filled..]).map_err(|cause| self.explain(cause))? {
                0 => break,
                bytes => filled += bytes,
            }
        }
        if self.ends_lines_with_cr {
            if buffer[..filled].contains(&b'\n') {
                let file = &self.source.file.location;
                bail!(
                    InvalidInput,
                    "{file} ends its first lines with CR and later ones with LF; use one of them"
                );
            }
            buffer[..filled]
                .iter_mut()
                .for_each(|byte| *byte = if *byte == b'\r' { b'\n' } else { *byte });
        }
        Ok(filled)
    }

    /// An error that is not the storage's own comes from a decoder, and so is the file's fault.
    fn explain(&self, cause: io::Error) -> Error {
        let file = &self.source.file.location;
        cause
            .downcast()
            .unwrap_or_else(|cause| error!(InvalidInput, "{file} is damaged or cut short: {cause}"))
    }
}

/// The ready-made readers replace what is broken in silence, and this one fails.
struct Utf16 {
    file: BufReader<Reader>,
    decoder: encoding_rs::Decoder,
    text: Cursor<String>,
    is_done: bool,
}

impl Read for Utf16 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() && !self.is_done {
            let bytes = self.file.fill_buf()?;
            let mut text = String::with_capacity(2 * bytes.len() + 16);
            self.is_done = bytes.is_empty();
            let (outcome, read) =
                self.decoder.decode_to_string_without_replacement(bytes, &mut text, self.is_done);
            if matches!(outcome, encoding_rs::DecoderResult::Malformed(..)) {
                return Err(io::Error::other("it is not valid UTF-16"));
            }
            self.file.consume(read);
            self.text = Cursor::new(text);
        }
        self.text.read(buffer)
    }
}

struct Sequential {
    source: Rc<Source>,
    offset: u64,
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = (buffer.len() as u64).min(self.source.file.length - self.offset) as usize;
        self.source.read_exact_at(self.offset, &mut buffer[..bytes])?;
        self.offset += bytes as u64;
        Ok(bytes)
    }
}

/// Only an error needs a line's number, so no task counts lines as it goes.
pub(super) fn line_number(source: &Rc<Source>, mut offset: u64) -> Result<usize> {
    let (mut file, mut buffer, mut number) = (Unpacked::open(source)?, vec![0; READ_BYTES], 1);
    while offset > 0 {
        let piece = &mut buffer[..offset.min(READ_BYTES as u64) as usize];
        offset -= piece.len() as u64;
        let bytes = file.read(piece)?;
        number += memchr::memchr_iter(b'\n', &piece[..bytes]).count();
    }
    Ok(number)
}
