//! A hold on one process that cannot slip to another, even if its pid is reused.

use std::fs;
use std::os::fd::OwnedFd;
use std::time::Instant;

use dfs_proto::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use serde::{Deserialize, Serialize};

/// Tells a process from every other since the machine booted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub pid: i32,
    start_ticks: u64,
}

impl Identity {
    pub fn of(pid: i32) -> Option<Self> {
        /// Counted from the field after the program's name, which may itself hold anything.
        const START_TIME_FIELD: usize = 19;
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let start_ticks = stat.rsplit_once(')')?.1.split_whitespace().nth(START_TIME_FIELD)?;
        Some(Self { pid, start_ticks: start_ticks.parse().ok()? })
    }
}

pub struct Process {
    pub identity: Identity,
    pidfd: OwnedFd,
}

impl Process {
    /// `None` if that process is gone, whoever has its pid now.
    pub fn find(identity: Identity) -> Result<Option<Self>> {
        let Some(pid) = Pid::from_raw(identity.pid.max(0)) else { return Ok(None) };
        let pidfd = pidfd_open(pid, PidfdFlags::empty());
        // Comparing after the descriptor is open proves that it holds the same process.
        if Identity::of(identity.pid) != Some(identity) {
            return Ok(None);
        }
        let pidfd = pidfd.context(|| format!("watching process {pid} (needs Linux 5.3)"))?;
        Ok(Some(Self { identity, pidfd }))
    }

    /// Whether all its threads have ended, and so have let go of its ports and locks.
    pub fn has_exited(&self) -> bool {
        self.exits_by(Instant::now())
    }

    /// Blocks until it has exited, or until the deadline.
    pub fn exits_by(&self, deadline: Instant) -> bool {
        let mut watched = [PollFd::new(&self.pidfd, PollFlags::IN)];
        let wait = || {
            let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now()));
            poll(&mut watched, Some(&left.unwrap_or_default()))
        };
        retry_on_intr(wait) == Ok(1)
    }

    /// Whether it has been sent SIGKILL. For a moment its peers may still think it well.
    pub fn is_doomed(&self) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.identity.pid));
        let status = status.unwrap_or_default();
        let pending = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"));
        let pending = pending.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        pending.is_some_and(|mask| mask & 1 << (Signal::KILL.as_raw() - 1) != 0)
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        match pidfd_send_signal(&self.pidfd, signal) {
            Err(Errno::SRCH) => Ok(()),
            sent => sent.context(|| format!("signalling process {}", self.identity.pid)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_found_only_by_its_own_identity() {
        let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        let identity = Identity::of(child.id() as i32).unwrap();
        let earlier_owner = Identity { start_ticks: identity.start_ticks - 1, ..identity };
        assert!(Process::find(earlier_owner).unwrap().is_none());

        let process = Process::find(identity).unwrap().unwrap();
        assert!(!process.has_exited() && !process.is_doomed());
        process.signal(Signal::KILL).unwrap();
        assert!(process.is_doomed());
        assert!(process.exits_by(Instant::now() + std::time::Duration::from_secs(60)));
        child.wait().unwrap();
        assert!(Process::find(identity).unwrap().is_none());
    }
}
