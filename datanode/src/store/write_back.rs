//! Starts writing dirty pages to the disk without waiting, so that the final sync is short.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

/// Promises nothing about durability, and leaves any disk error for the next sync to report.
pub fn start_write_back(file: &File, range: Range<u64>) -> io::Result<()> {
    let (offset, len) = (range.start as _, (range.end - range.start) as _);
    // SAFETY: the call takes no pointer, and the borrow keeps the descriptor open.
    match unsafe {
        libc::sync_file_range(file.as_raw_fd(), offset, len, libc::SYNC_FILE_RANGE_WRITE)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
