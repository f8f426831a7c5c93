//! A small ext4 disk on a loop device, which a test can fill, and whose power it can cut.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::ioctl::{Opcode, Setter, ioctl};
use tempfile::NamedTempFile;

use crate::fixture::wait_until;

const EXT4_IOC_SHUTDOWN: Opcode = 0x8004_587D;
const WITHOUT_FLUSHING: u32 = 2;

/// Dropping it unmounts it.
pub struct Device {
    image: NamedTempFile,
    pub mount_point: PathBuf,
}

impl Device {
    /// Says whether this machine lets us mount one. If not, it says so aloud, and in CI it fails.
    pub fn is_available() -> bool {
        let folder = tempfile::tempdir().unwrap();
        let Err(cause) = Self::try_new(folder.path(), 8) else { return true };
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let message = format!("{test} needs root, mkfs.ext4 and a loop device: {cause}");
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{message}");
        // The test harness would swallow what `eprintln!` prints.
        writeln!(std::io::stderr(), "SKIPPED: {message}").ok();
        false
    }

    pub fn new(mount_point: &Path, mebibytes: u64) -> Self {
        Self::try_new(mount_point, mebibytes).unwrap()
    }

    fn try_new(mount_point: &Path, mebibytes: u64) -> Result<Self, String> {
        let image = NamedTempFile::new().unwrap();
        image.as_file().set_len(mebibytes << 20).unwrap();
        run(Command::new("mkfs.ext4").args(["-q", "-m0", "-b4096"]).arg(image.path()))?;
        fs::create_dir_all(mount_point).unwrap();
        let device = Self { image, mount_point: mount_point.into() };
        device.mount().map(|()| device)
    }

    /// ext4's own commit every 5 s could hide a missing sync, so it is put off.
    fn mount(&self) -> Result<(), String> {
        let mut mount = Command::new("mount");
        run(mount.args(["-o", "loop,commit=600"]).arg(self.image.path()).arg(&self.mount_point))
    }

    /// The mount point, provided that what is mounted there is this image.
    fn open(&self) -> Option<File> {
        let root = File::open(&self.mount_point).ok()?;
        let device = rustix::fs::fstat(&root).ok()?.st_dev;
        let (major, minor) = (rustix::fs::major(device), rustix::fs::minor(device));
        let backing = format!("/sys/dev/block/{major}:{minor}/loop/backing_file");
        let backing = fs::read_to_string(backing).ok()?;
        (Path::new(backing.trim_end()) == self.image.path().canonicalize().ok()?).then_some(root)
    }

    /// What has not been synced is lost, and all I/O fails from here on.
    #[allow(unsafe_code)]
    pub fn cut_power(&self) {
        // On any other descriptor, the call would shut down the machine's own disk.
        let root = self.open().expect("the test's own image is mounted");
        // SAFETY: this request reads one u32 through its argument, and writes nothing.
        unsafe { ioctl(&root, Setter::<EXT4_IOC_SHUTDOWN, u32>::new(WITHOUT_FLUSHING)) }.unwrap();
    }

    /// Waits until no process uses the disk, and mounts it afresh.
    pub fn restore_power(&self) {
        wait_until("the disk is let go", || {
            run(Command::new("umount").arg(&self.mount_point)).is_ok()
        });
        self.mount().unwrap();
    }

    /// Takes all the free space but `spare_bytes`, until the returned file is dropped.
    pub fn fill(&self, spare_bytes: u64) -> File {
        self.open().expect("the test's own image is mounted");
        let mut ballast = tempfile::tempfile_in(&self.mount_point).unwrap();
        while ballast.write_all(&[1; 4096]).is_ok() {}
        ballast.set_len(ballast.metadata().unwrap().len() - spare_bytes).unwrap();
        ballast
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.open().is_some() {
            run(Command::new("umount").arg("--lazy").arg(&self.mount_point)).ok();
        }
    }
}

fn run(command: &mut Command) -> Result<(), String> {
    let output = command.output().map_err(|cause| format!("{command:?}: {cause}"))?;
    let complaint = || String::from_utf8_lossy(&output.stderr).trim_end().into();
    output.status.success().then_some(()).ok_or_else(complaint)
}
