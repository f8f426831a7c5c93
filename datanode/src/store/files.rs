//! A large replica's two files: its plain bytes, and its records and checksums.
//!
//! The second file has two slots for records, which are used in turn, so that a torn write leaves
//! the last record whole. It is named `.new` until its first commit, and `.meta` from then on.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use dfs_client::transfer::{PAGE_BYTES, ReplicaFiles};
use dfs_proto::checksum::{CHUNK_BYTES, CRC_BYTES, checksums_len};
use dfs_proto::hdfs::Descriptors;
use dfs_proto::{BlockId, Context, Result, bail, error, random_u64};

use super::disk::Disk;
use super::record::Record;
use super::replica::Replica;
use super::write_back::start_write_back;

pub const DATA: &str = "data";
pub const META: &str = "meta";
pub const NEW_META: &str = "new";
pub const VERDICT: &str = "bad";

const SLOT_BYTES: usize = 4096;
pub const CHECKSUMS_OFFSET: u64 = 2 * SLOT_BYTES as u64;
const WRITE_BACK_BYTES: u64 = 4 << 20;
/// So much of each replica goes through the page cache, which keeps files of modest size in it.
const CACHED_BYTES: u64 = 1 << 20;
/// A direct write waits for the disk, which a shorter one is not worth.
const SMALLEST_DIRECT_BYTES: usize = 128 << 10;

/// Names a replica's files. The tag lets a fresh copy grow beside the one that it will replace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilePair {
    pub id: BlockId,
    tag: u32,
}

impl FilePair {
    pub fn parse(path: &Path) -> Option<Self> {
        let (id, tag) = path.file_stem()?.to_str()?.strip_prefix("blk_")?.split_once('_')?;
        Some(Self { id: BlockId(id.parse().ok()?), tag: u32::from_str_radix(tag, 16).ok()? })
    }

    pub fn path(self, disk: &Disk, extension: &str) -> PathBuf {
        disk.blocks_dir().join(format!("{}_{:08x}.{extension}", self.id, self.tag))
    }

    /// Opens both files, and says whether the second is still named as new.
    fn open(self, disk: &Disk, maybe_new: bool, write: bool) -> Result<(File, File, bool)> {
        let open = |extension| {
            let path = self.path(disk, extension);
            match File::options().read(true).write(write).open(&path) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    bail!(Corrupt, "{} is missing", path.display())
                }
                file => file.context(|| path.display()),
            }
        };
        let data = open(DATA)?;
        // In this order, a rename in between does no harm.
        match maybe_new.then(|| open(NEW_META)) {
            Some(Ok(meta)) => Ok((data, meta, true)),
            _ => Ok((data, open(META)?, false)),
        }
    }

    /// `None` if direct I/O is off, or the file system has none.
    fn open_direct(self, disk: &Disk, write: bool) -> Option<File> {
        let mut options = File::options();
        options.read(true).write(write).custom_flags(libc::O_DIRECT);
        disk.direct_io.then(|| options.open(self.path(disk, DATA)).ok())?
    }

    pub fn open_to_read(self, replica: &Replica) -> Result<ReplicaFiles> {
        let (data, checksums, _) = self.open(&replica.disk, replica.revision == 0, false)?;
        let (length, tail_crc) = (replica.block.length, replica.tail_crc);
        if data.metadata()?.len() < length {
            bail!(Corrupt, "{} is too short", self.path(&replica.disk, DATA).display());
        }
        let extent = Descriptors { length, checksums_offset: CHECKSUMS_OFFSET, tail_crc };
        let direct = (length > CACHED_BYTES).then(|| self.open_direct(&replica.disk, false));
        Ok(ReplicaFiles { data, checksums, direct: direct.flatten(), extent })
    }

    /// The bytes go first: whatever a crash leaves is then plainly worthless.
    pub fn delete(self, disk: &Disk) -> Result<()> {
        self.each_file(disk, |path| fs::remove_file(path))
    }

    pub fn set_aside(self, disk: &Disk) -> Result<()> {
        let aside = disk.set_aside_dir()?;
        self.each_file(disk, |path| {
            fs::rename(path, aside.join(path.file_name().unwrap_or_default()))
        })
    }

    fn each_file(self, disk: &Disk, act: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
        [DATA, META, NEW_META, VERDICT].into_iter().try_for_each(|extension| {
            let path = self.path(disk, extension);
            match act(&path) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
                outcome => outcome.context(|| path.display()),
            }
        })
    }
}

/// The files of a replica that is being changed.
pub struct OpenFiles {
    pub pair: FilePair,
    pub data: File,
    pub meta: File,
    direct: Option<File>,
    is_new: bool,
    written_back: u64,
}

impl OpenFiles {
    pub fn create(disk: &Disk, id: BlockId) -> Result<Self> {
        let pair = FilePair { id, tag: random_u64() as u32 };
        let create = |extension| {
            let path = pair.path(disk, extension);
            let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
            file.context(|| path.display())
        };
        let meta = create(NEW_META)?;
        let (data, direct) = (create(DATA)?, pair.open_direct(disk, true));
        Ok(Self { pair, data, meta, direct, is_new: true, written_back: 0 })
    }

    pub fn open(disk: &Disk, pair: FilePair, maybe_new: bool) -> Result<Self> {
        let (data, meta, is_new) = pair.open(disk, maybe_new, true)?;
        Ok(Self { pair, data, meta, direct: pair.open_direct(disk, true), is_new, written_back: 0 })
    }

    pub fn newest_record(&self) -> Result<Record> {
        let mut slots = [0; 2 * SLOT_BYTES];
        let len = self.meta.read_at(&mut slots, 0)?;
        let mut records = Vec::new();
        for slot in slots[..len].chunks(SLOT_BYTES) {
            records.extend(Record::unframe(self.pair.id.0 as u64, slot)?.map(|(record, _)| record));
        }
        let newest = records.into_iter().max_by_key(|record| record.revision);
        newest.ok_or_else(|| error!(Corrupt, "{} has no readable record", self.pair.id))
    }

    pub fn write_record(&self, record: &Record) -> Result<()> {
        let mut frame = Vec::new();
        record.frame(self.pair.id.0 as u64, &mut frame);
        Ok(self.meta.write_all_at(&frame, record.revision % 2 * SLOT_BYTES as u64)?)
    }

    /// Takes back a record whose commit failed, which leaves the one before it.
    pub fn erase_record(&self, record: &Record) -> Result<()> {
        Ok(self.meta.write_all_at(&[0; SLOT_BYTES], record.revision % 2 * SLOT_BYTES as u64)?)
    }

    /// The first checksum is that of the chunk in which `offset` lies.
    pub fn append(&mut self, offset: u64, bytes: &[u8], checksums: &[u8]) -> Result<()> {
        let written = self.write_direct(offset, bytes)?;
        self.data.write_all_at(&bytes[written..], offset + written as u64)?;
        let first_chunk = offset / CHUNK_BYTES as u64;
        self.meta.write_all_at(checksums, CHECKSUMS_OFFSET + first_chunk * CRC_BYTES as u64)?;
        let end = offset + bytes.len() as u64;
        let settled = end - end % WRITE_BACK_BYTES;
        if settled > self.written_back {
            start_write_back(&self.data, self.written_back..settled)?;
            self.written_back = settled;
        }
        Ok(())
    }

    /// Writes the whole pages of a large, aligned piece round the page cache, whose fresh pages can
    /// cost more CPU than all the rest of a write. Says how many bytes that was.
    fn write_direct(&self, offset: u64, bytes: &[u8]) -> Result<usize> {
        let is_aligned = (offset as usize | bytes.as_ptr().addr()).is_multiple_of(PAGE_BYTES);
        let is_bulk = offset >= CACHED_BYTES && bytes.len() >= SMALLEST_DIRECT_BYTES;
        let Some(direct) = self.direct.as_ref().filter(|_| is_aligned && is_bulk) else {
            return Ok(0);
        };
        match direct.write_at(&bytes[..bytes.len() - bytes.len() % PAGE_BYTES], offset) {
            // The file system wants a coarser alignment.
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => Ok(0),
            written => Ok(written?),
        }
    }

    /// Makes the content durable, and only then the record that vouches for it.
    pub fn commit(&mut self, disk: &Disk, record: &Record) -> Result<()> {
        start_write_back(&self.meta, 0..0)?;
        self.data.sync_data()?;
        self.meta.sync_data()?;
        self.write_record(record)?;
        self.meta.sync_data()?;
        self.keep(disk)
    }

    /// Gives the files the name under which they are never thrown away unread.
    pub fn keep(&mut self, disk: &Disk) -> Result<()> {
        if self.is_new {
            // Opened first, so that nothing but the sync itself can fail after the rename.
            let folder = File::open(disk.blocks_dir())?;
            fs::rename(self.pair.path(disk, NEW_META), self.pair.path(disk, META))?;
            disk.sync_names(&folder)?;
            self.is_new = false;
        }
        disk.check_names()
    }

    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Drops whatever lies past this length.
    pub fn trim(&self, length: u64) -> Result<()> {
        if self.data.metadata()?.len() > length {
            self.meta.set_len(CHECKSUMS_OFFSET + checksums_len(length as usize) as u64)?;
            self.data.set_len(length)?;
        }
        Ok(())
    }
}
