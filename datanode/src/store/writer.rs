//! Changes one replica: creates or reopens it, adds packets, and commits it.
//!
//! Each step consumes the writer, so none follows a failure. A step must not be dropped half-way.

use std::sync::Arc;

use blake3::Hash;
use dfs_client::transfer::Packet;
use dfs_proto::checksum::{CHUNK_BYTES, append_checksums, crc32c};
use dfs_proto::{Block, Result, bail};

use super::digest::Digester;
use super::files::OpenFiles;
use super::record::Record;
use super::replica::{Content, Damage, Home, Replica, SMALL_BYTES, Small};
use super::sink::{Addition, Sink};
use super::{Claim, Store, blocking};

pub struct Writer {
    store: Arc<Store>,
    /// Runs ahead of the index, which learns only of steps that succeed.
    replica: Replica,
    sink: Sink,
    digester: Box<Digester>,
    /// The length and tail checksum that the files are known to have on the disk.
    durable: (u64, u32),
    /// The index does not know of these files, so they go when the writer does.
    owns_files: bool,
    /// A draft has none, and nobody can see it.
    claim: Option<Claim>,
}

impl Writer {
    /// A copy that is to take the place of any replica here, once it is whole.
    pub fn draft(store: &Arc<Store>, block: Block, expected_bytes: u64) -> Result<Self> {
        let record = Record { block: Block { length: 0, ..block }, ..Record::default() };
        let disk = store.choose_disk(expected_bytes)?;
        disk.check_room(block.length.max(1))?;
        let replica = Replica::from_record(&record, disk, Home::Nowhere);
        Ok(Self::new(store.clone(), replica, Sink::Memory(Arc::default()), None))
    }

    pub fn create(store: &Arc<Store>, claim: Claim, block: Block, expected: u64) -> Result<Self> {
        if store.get(block.id).is_some() {
            bail!(AlreadyExists, "it already has a replica of {}", block.id);
        }
        let mut writer = Self::draft(store, Block { length: 0, ..block }, expected)?;
        writer.claim = Some(claim);
        store.install(writer.replica.clone())?;
        store.reports.changed_quietly(block.id);
        Ok(writer)
    }

    fn new(store: Arc<Store>, replica: Replica, sink: Sink, claim: Option<Claim>) -> Self {
        let digester = Box::default();
        Self { store, replica, sink, digester, durable: (0, 0), owns_files: false, claim }
    }

    /// Takes up a replica as `block`, which is no longer than it. Nothing changes before a commit.
    pub async fn reopen(
        store: &Arc<Store>,
        claim: Claim,
        old: Replica,
        block: Block,
    ) -> Result<Self> {
        let replica = Replica { block, visible: block.length, damage: None, ..old.clone() };
        let mut writer =
            Self::new(store.clone(), replica, Sink::Memory(Arc::default()), Some(claim));
        blocking(move || match writer.take_up(&old) {
            Ok(()) => Ok(writer),
            Err(error) => Err(writer.store.condemn(&old, Damage::Chunks, error)),
        })
        .await
    }

    fn take_up(&mut self, old: &Replica) -> Result<()> {
        let length = self.replica.block.length;
        let content = old.open()?;
        if let Home::Files(pair) = old.home {
            let files = OpenFiles::open(&old.disk, pair, old.revision == 0)?;
            let record = files.newest_record()?;
            // What is known to be damaged is checked from its start.
            if old.damage.is_none() {
                *self.digester = Digester::resume(&record.digester, record.block.length, length);
            }
            (self.sink, self.durable) =
                (Sink::Files(files), (record.block.length, record.tail_crc));
        }
        let mut small = Small::default();
        content.walk(&self.store.buffers, self.digester.length()..length, |bytes| {
            self.digester.update(bytes);
            self.replica.tail_crc = crc32c(&bytes[bytes.len() - bytes.len() % CHUNK_BYTES..]);
            if let Content::Small(_) = content {
                append_checksums(bytes, &mut small.checksums);
                small.data.extend_from_slice(bytes);
            }
        })?;
        if length == 0 {
            self.replica.tail_crc = 0;
        }
        if let Sink::Memory(memory) = &mut self.sink {
            *memory = Arc::new(small);
        }
        Ok(())
    }

    pub fn digest(&self) -> Hash {
        self.digester.finish()
    }

    /// Checks packets and adds them, where readers can find them.
    pub async fn write(mut self, packets: Vec<Arc<Packet>>) -> Result<Self> {
        let stays_small = packets.iter().all(|packet| {
            let end = packet.header.offset_in_block as u64 + packet.data.len() as u64;
            end <= SMALL_BYTES && !packet.header.flush()
        });
        if stays_small && matches!(self.sink, Sink::Memory(_)) {
            return self.add(&packets).map(|()| self);
        }
        blocking(move || self.spill().and_then(|()| self.add(&packets)).map(|()| self)).await
    }

    fn add(&mut self, packets: &[Arc<Packet>]) -> Result<()> {
        let Self { replica, sink, digester, .. } = self;
        for packet in packets {
            let Some(addition) = Addition::of(packet, replica.block.length, replica.tail_crc)?
            else {
                continue;
            };
            replica.disk.check_room(addition.bytes.len() as u64)?;
            digester.update(addition.bytes);
            replica.disk.watch(sink.append(&addition))?;
            (replica.block.length, replica.tail_crc) = (addition.end(), addition.tail_crc());
        }
        if self.claim.is_some() {
            self.store.update(replica.block.id, |known| {
                (known.block, known.tail_crc) = (replica.block, replica.tail_crc);
                if let Sink::Memory(small) = sink {
                    known.held = Some(small.clone());
                }
            });
        }
        Ok(())
    }

    /// Moves a replica from memory to files of its own.
    fn spill(&mut self) -> Result<()> {
        let Sink::Memory(small) = &self.sink else { return Ok(()) };
        let (small, disk, block) = (small.clone(), self.replica.disk.clone(), self.replica.block);
        let files = disk.watch(OpenFiles::create(&disk, block.id))?;
        (self.replica.home, self.owns_files) = (Home::Files(files.pair), true);
        self.sink = Sink::Files(files);
        let Sink::Files(files) = &mut self.sink else { unreachable!("set on the line above") };
        disk.watch(files.append(0, &small.data, &small.checksums))?;
        if self.claim.is_none() {
            Ok(())
        } else if self.replica.revision > 0 {
            // The journal's entry can go only when the files are as safe as it is.
            self.commit_files(self.record(None))
        } else {
            let empty = Record { block: Block { length: 0, ..block }, ..Record::default() };
            disk.watch(files.write_record(&empty))?;
            self.install(self.replica.clone()).map(drop)
        }
    }

    /// Leaves an unfinished replica for a later writer, and holds no memory for it meanwhile.
    pub async fn suspend(mut self) -> Result<()> {
        if self.store.get(self.replica.block.id).is_none_or(|known| known.held.is_none()) {
            return Ok(());
        }
        blocking(move || self.spill()).await
    }

    /// Lets a draft be committed in place of whatever replica is here.
    pub fn adopt(mut self, claim: Claim) -> Self {
        self.replica.revision = self.store.get(self.replica.block.id).map_or(0, |old| old.revision);
        self.replica.visible = self.replica.block.length;
        self.claim = Some(claim);
        self
    }

    /// Makes the replica durable as it is, unfinished.
    pub async fn sync(self) -> Result<Self> {
        self.commit(None).await
    }

    /// Makes the replica durable and finished.
    pub async fn finish(self) -> Result<()> {
        let digest = self.digest();
        self.commit(Some(digest)).await.map(drop)
    }

    async fn commit(mut self, digest: Option<Hash>) -> Result<Self> {
        let record = self.record(digest);
        let Sink::Memory(small) = &self.sink else {
            return blocking(move || self.commit_files(record).map(|()| self)).await;
        };
        let disk = self.replica.disk.clone();
        let spot = disk.watch(disk.journal.append(record.clone(), small.clone()).await)?;
        if let Some(old) = self.install(Replica::from_record(&record, disk, Home::Journal(spot)))? {
            tokio::task::spawn_blocking(move || old.delete()).await?;
        }
        Ok(self)
    }

    fn record(&self, digest: Option<Hash>) -> Record {
        Record {
            block: self.replica.block,
            revision: self.replica.revision + 1,
            tail_crc: self.replica.tail_crc,
            digest: digest.map(|digest| digest.as_bytes().to_vec()).unwrap_or_default(),
            digester: self.digester.save(),
            wrong_digest: false,
        }
    }

    fn commit_files(&mut self, record: Record) -> Result<()> {
        let disk = self.replica.disk.clone();
        let Sink::Files(files) = &mut self.sink else { unreachable!("callers check the sink") };
        if let Err(error) = disk.watch(files.commit(&disk, &record)) {
            // The kernel may now count as clean what it never wrote, so those bytes must come again.
            let (length, tail_crc) = self.durable;
            if !self.owns_files {
                self.store.update(record.block.id, |known| {
                    (known.block.length, known.tail_crc) = (length, tail_crc);
                    known.visible = known.visible.min(length);
                });
                files.erase_record(&record).and(files.trim(length))?;
            }
            return Err(error.context(format!(
                "syncing {} in {}",
                record.block,
                disk.dir.display()
            )));
        }
        self.durable = (record.block.length, record.tail_crc);
        let home = Home::Files(files.pair);
        self.install(Replica::from_record(&record, disk, home))?.iter().for_each(Replica::delete);
        match &self.sink {
            Sink::Files(files) => files.trim(record.block.length),
            Sink::Memory(_) => Ok(()),
        }
    }

    /// Shows the index a new state of the replica, and returns an old one that is to be deleted.
    fn install(&mut self, mut replica: Replica) -> Result<Option<Replica>> {
        if replica.digest.is_none() {
            let known = self.store.get(replica.block.id).map_or(0, |known| known.visible);
            replica.visible = known.max(self.replica.visible).min(replica.block.length);
        }
        let old = self.store.install(replica.clone())?;
        (self.replica, self.owns_files) = (replica, false);
        Ok(old)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.owns_files {
            self.replica.delete();
        }
    }
}
