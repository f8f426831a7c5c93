//! What a command shows its user: output, errors, progress, and in the end its exit code.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use dfs_proto::{Error, ErrorKind, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::generic::Generic;
use crate::interrupt::Interrupt;

/// Hadoop's exit code for a bad argument.
pub const BAD_USAGE: i32 = 255;

const BUFFER_BYTES: usize = 64 << 10;
const BAR: &str = "{wide_bar} {bytes}/{total_bytes}  {bytes_per_sec}  {eta} left";
const COUNTER: &str = "{spinner} {bytes}  {bytes_per_sec}";

pub struct Console {
    command: RefCell<String>,
    failure_code: Cell<i32>,
    output: RefCell<BufWriter<RawStdout>>,
    output_is_terminal: bool,
    /// Writing cannot fail a command half-way through a change, so its first error waits here.
    output_error: RefCell<Option<io::Error>>,
    has_failed: Cell<bool>,
    /// Counts bytes. It is hidden until [`Console::show_progress`].
    pub progress: ProgressBar,
    pub interrupt: Interrupt,
    pub generic: Generic,
}

impl Console {
    pub fn new(command: String, generic: Generic) -> Self {
        Self {
            command: command.into(),
            failure_code: Cell::new(1),
            output: RefCell::new(BufWriter::with_capacity(BUFFER_BYTES, RawStdout)),
            output_is_terminal: io::stdout().is_terminal(),
            output_error: RefCell::default(),
            has_failed: Cell::new(false),
            progress: ProgressBar::hidden(),
            interrupt: Interrupt::default(),
            generic,
        }
    }

    fn write(&self, write: impl FnOnce(&mut BufWriter<RawStdout>) -> io::Result<()>) {
        if self.is_open() {
            let mut output = self.output.borrow_mut();
            let written = write(&mut output)
                .and_then(|()| if self.output_is_terminal { output.flush() } else { Ok(()) });
            self.output_error.replace(written.err());
        }
    }

    /// Whether output still goes anywhere. A command that only prints should stop when it does not.
    pub fn is_open(&self) -> bool {
        self.output_error.borrow().is_none()
    }

    pub fn bytes(&self, bytes: &[u8]) {
        self.write(|output| output.write_all(bytes));
    }

    pub fn line(&self, line: impl Display) {
        self.write(|output| writeln!(output, "{line}"));
    }

    pub fn json(&self, value: &impl serde::Serialize) {
        self.write(|output| Ok(serde_json::to_writer_pretty(output, value)?));
        self.line("");
    }

    /// Columns to the left, two spaces apart.
    pub fn table<const N: usize>(&self, rows: &[[String; N]]) {
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<usize> = (0..N - 1).filter_map(width).collect();
        for row in rows {
            let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
            self.line(cells.collect::<String>() + &row[N - 1]);
        }
    }

    pub fn flush(&self) {
        self.write(Write::flush);
    }

    /// A line on stderr that is no failure.
    pub fn note(&self, line: impl Display) {
        self.flush();
        // If stderr is broken too, there is nowhere left to say so.
        let _ = self.progress.suspend(|| io::stderr().write_all(format!("{line}\n").as_bytes()));
    }

    /// Reports an error, and makes the exit code 1.
    pub fn fail(&self, error: &Error) {
        self.has_failed.set(true);
        if self.interrupt.exit_code().is_none() {
            self.note(format_args!("{}: {error}", self.command.borrow()));
        }
    }

    /// From now on, errors begin with this name.
    pub fn rename(&self, command: &str) {
        self.command.replace(command.into());
    }

    /// Makes the exit code of a failure that of bad usage.
    pub fn blame_usage(&self) {
        self.failure_code.set(BAD_USAGE);
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.get()
    }

    /// Makes the exit code 1, where the output has said why.
    pub fn fail_silently(&self) {
        self.has_failed.set(true);
    }

    /// Reports the failure of one path and carries on, unless every other path would fail alike.
    pub fn tolerate<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if !ends_command(&error) => {
                self.fail(&error);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Shows a bar if stderr is a terminal, and returns whether it is. Set its length when known.
    pub fn show_progress(&self) -> bool {
        let is_terminal = io::stderr().is_terminal();
        if is_terminal {
            set_template(&self.progress, COUNTER);
            self.progress.set_draw_target(ProgressDrawTarget::stderr());
        }
        is_terminal
    }

    /// Flushes the output, and returns the exit code.
    pub fn finish(&self) -> i32 {
        self.progress.finish_and_clear();
        self.flush();
        // A reader that has seen enough, such as `head`, is no failure.
        if let Some(error) = &*self.output_error.borrow()
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            self.fail(&dfs_proto::error!(Io, "cannot write to stdout: {error}"));
        }
        self.interrupt.exit_code().unwrap_or(if self.has_failed() {
            self.failure_code.get()
        } else {
            0
        })
    }
}

/// Turns the count of bytes into a bar.
pub fn expect_bytes(progress: &ProgressBar, total: u64) {
    progress.set_length(total);
    set_template(progress, BAR);
}

fn set_template(progress: &ProgressBar, template: &str) {
    progress.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
}

fn ends_command(error: &Error) -> bool {
    use ErrorKind::{Cancelled, NoSpace, Unauthenticated, Unavailable};
    matches!(error.kind(), Unavailable | Unauthenticated | NoSpace | Cancelled)
}

/// Std's own stdout searches all that it is given for line ends, and splits the writes there.
struct RawStdout;

impl Write for RawStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(rustix::stdio::stdout(), bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
