//! Runs one user's program: feeds it, drains it, and times it out.

use std::io::{self, PipeReader, PipeWriter, Read, Write};

use std::process::{Child, Command};
use std::time::{Duration, Instant};

use dfs_proto::limits::MAX_LINE_BYTES;
use dfs_proto::{Error, Result, bail, error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Environment;
use super::stderr::Stderr;
use crate::input::split_lines;

const PIPE_BYTES: usize = 256 << 10;
/// How often a wait looks for cancellation and for the program's exit.
const LOOK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// Takes the lines that a program prints.
pub(super) type Receiver<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

/// One of a program's outputs, and the unfinished line that was read from it.
struct Outlet {
    pipe: Option<PipeReader>,
    buffer: Vec<u8>,
    filled: usize,
}

impl Outlet {
    /// Reads what is there, and says whether there was anything.
    fn drain(&mut self, receive: &mut Receiver) -> Result<bool> {
        let Some(pipe) = &mut self.pipe else { return Ok(false) };
        self.buffer.resize(self.buffer.len().max(self.filled + PIPE_BYTES), 0);
        let fresh = self.filled;
        match pipe.read(&mut self.buffer[fresh..]) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(false),
            Ok(0) => {
                (self.pipe, self.buffer[fresh]) = (None, b'\n');
                self.filled += usize::from(fresh > 0);
            }
            bytes => self.filled += bytes?,
        }
        let whole =
            memchr::memrchr(b'\n', &self.buffer[fresh..self.filled]).map_or(0, |at| fresh + at + 1);
        split_lines(&self.buffer[..whole]).try_for_each(receive)?;
        self.buffer.copy_within(whole..self.filled, 0);
        self.filled -= whole;
        if self.filled > MAX_LINE_BYTES {
            bail!(
                InvalidInput,
                "a program printed a line longer than the limit of {} MiB",
                MAX_LINE_BYTES >> 20
            );
        }
        Ok(true)
    }
}

pub(super) struct Process<'a> {
    environment: &'a Environment<'a>,
    /// Such as "the mapper `wc -l`".
    name: String,

    child: Child,
    stdin: Option<PipeWriter>,
    unsent: Vec<u8>,
    stdout: Outlet,
    stderr: Outlet,
    messages: Stderr<'a>,
    active_at: Instant,
}

impl<'a> Process<'a> {
    pub fn start(
        environment: &'a Environment<'a>,
        name: String,
        mut command: Command,
    ) -> Result<Self> {
        let [(their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr)] =
            [io::pipe()?, io::pipe()?, io::pipe()?];
        for pipe in [&their_stdin, &stdout] {
            // Past the system's limit for pipes, a small one serves too.
            rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES).ok();
        }
        rustix::io::ioctl_fionbio(&stdin, true)?;
        [&stdout, &stderr]
            .into_iter()
            .try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        command.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr);
        let child = command.spawn().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => error!(InvalidInput, "{name} or its interpreter was not found; ship it with -file, or install it on the workers"),
            _ if rustix::io::Errno::from_io_error(&cause) == Some(rustix::io::Errno::NOEXEC) => {
error!(InvalidInput, "{name} cannot be run; start it with a line such as #!/usr/bin/env python3")
}
_ => error!(Io, "{name} cannot be started: {cause}"),
        })?;
        let outlet = |pipe| Outlet { pipe: Some(pipe), buffer: Vec::new(), filled: 0 };
        Ok(Self {
            environment,
            name,
            child,
            stdin: Some(stdin),
            unsent: Vec::new(),
            stdout: outlet(stdout),
            stderr: outlet(stderr),
            messages: Stderr::new(environment.task),
            active_at: Instant::now(),
        })
    }

    /// Sends the pieces as one line.
    #[inline]
    pub fn send(&mut self, pieces: &[&[u8]], receive: &mut Receiver) -> Result<()> {
        pieces.iter().for_each(|piece| self.unsent.extend_from_slice(piece));
        self.unsent.push(b'\n');
        if self.unsent.len() >= PIPE_BYTES / 2 { self.flush(receive) } else { Ok(()) }
    }

    fn flush(&mut self, receive: &mut Receiver) -> Result<()> {
        let mut sent = 0;
        self.active_at = Instant::now();
        while let Some(stdin) = self.stdin.as_mut().filter(|_| sent < self.unsent.len()) {
            match stdin.write(&self.unsent[sent..]) {
                Ok(bytes) => (sent, self.active_at) = (sent + bytes, Instant::now()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait(receive)?,
                // It has read enough, as `head` does. Its exit code says whether that was right.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.stdin = None,
                Err(error) => return Err(error.into()),
            }
        }
        self.unsent.clear();
        Ok(())
    }

    /// Waits a moment for the program to take or give something.
    fn wait(&mut self, receive: &mut Receiver) -> Result<()> {
        self.environment.task.check_cancelled()?;
        let outputs = [&self.stdout.pipe, &self.stderr.pipe]
            .into_iter()
            .flatten()
            .map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let mut pipes: Vec<_> = outputs
            .chain(self.stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)))
            .collect();
        let exit = self.exit_watch()?;
        pipes.extend(exit.iter().map(|exit| PollFd::new(exit, PollFlags::IN)));
        rustix::io::retry_on_intr(|| poll(&mut pipes, Some(&LOOK_INTERVAL)))?;

        let mut is_active = self.stdout.drain(receive)?;
        self.drain_stderr(&mut is_active)?;
        if is_active {
            self.active_at = Instant::now();
        }
        match self.environment.settings.timeout {
            Some(timeout) if self.active_at.elapsed() > timeout => {
                Err(self.failure(timed_out(timeout)))
            }
            _ => Ok(()),
        }
    }

    /// Returns whether there was anything.
    fn drain_stderr(&mut self, has_reported: &mut bool) -> Result<bool> {
        self.stderr
            .drain(&mut |line| self.messages.take(line).map(|is_report| *has_reported |= is_report))
    }

    /// Once its stdin and stdout are closed, only its exit is left to wait for.
    fn exit_watch(&self) -> Result<Option<std::os::fd::OwnedFd>> {
        use rustix::process::{Pid, PidfdFlags, pidfd_open};
        let is_silent = self.stdout.pipe.is_none() && self.stdin.is_none();
        Ok(is_silent
            .then(|| pidfd_open(Pid::from_child(&self.child), PidfdFlags::empty()).ok())
            .flatten())
    }

    /// Ends the program's input, and waits for the rest of its output and for its exit.
    pub fn finish(mut self, receive: &mut Receiver) -> Result<()> {
        self.flush(receive)?;
        self.stdin = None;
        // A child of the program may still be printing, so only the end of stdout ends the output.
        while self.stdout.pipe.is_some() || self.child.try_wait()?.is_none() {
            self.wait(receive)?;
        }
        // One read takes all that the pipe holds, and a second sees its end, unless a child keeps it open.
        for _ in 0..2 {
            self.drain_stderr(&mut false)?;
        }
        let status = self.child.wait()?;
        if !status.success()
            && (self.environment.settings.is_exit_code_checked || status.code().is_none())
        {
            return Err(self.failure(format!("failed with {status}")));
        }
        self.messages.log();
        Ok(())
    }

    fn failure(&self, what: String) -> Error {
        error!(Io, "{} {what}{}", self.name, self.messages.tail())
    }
}

fn timed_out(timeout: Duration) -> String {
    format!(
        "read, wrote and reported nothing for {} s; -D mapreduce.task.timeout=MS allows more",
        timeout.as_secs_f32()
    )
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
