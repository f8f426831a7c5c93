//! What a program says on stderr: counters, its status, and messages for the user.

use std::collections::{BTreeSet, VecDeque};

use dfs_proto::{Result, bail};

use crate::Task;

const KEPT_LINES: usize = 20;
const KEPT_LINE_BYTES: usize = 200;
const MAX_COUNTERS: usize = 500;

pub(super) struct Stderr<'a> {
    task: &'a Task,
    counters: BTreeSet<String>,
    latest: VecDeque<String>,
}

impl<'a> Stderr<'a> {
    pub fn new(task: &'a Task) -> Self {
        Self { task, counters: BTreeSet::new(), latest: VecDeque::new() }
    }

    /// Returns whether the line was a report, which shows that the program is alive.
    pub fn take(&mut self, line: &[u8]) -> Result<bool> {
        let line = String::from_utf8_lossy(&line[..line.len().min(KEPT_LINE_BYTES)]);
        if let Some(status) = line.strip_prefix("reporter:status:") {
            self.task.set_message(status.trim());
            return Ok(true);
        }
        if let Some((name, amount)) = line.strip_prefix("reporter:counter:").and_then(parse_counter)
        {
            self.task.count(&name, amount as u64);
            if self.counters.insert(name) && self.counters.len() > MAX_COUNTERS {
                bail!(InvalidInput, "a program has more counters than the limit of {MAX_COUNTERS}");
            }
            return Ok(true);
        }
        if self.latest.len() == KEPT_LINES {
            self.latest.pop_front();
        }
        self.latest
            .push_back(line.replace(|char: char| char.is_control() && char != '\t', "\u{fffd}"));
        Ok(false)
    }

    /// The last lines, to follow an error's message.
    pub fn tail(&self) -> String {
        let lines = self.latest.iter().map(|line| format!("\n  {line}"));
        if self.latest.is_empty() {
            String::new()
        } else {
            format!("; its stderr ends:{}", lines.collect::<String>())
        }
    }

    pub fn log(&mut self) {
        self.latest.drain(..).for_each(|line| self.task.log(line));
    }
}

/// The dot keeps a program's counters apart from the job's own.
fn parse_counter(text: &str) -> Option<(String, i64)> {
    let [group, name, amount] = text.split(',').map(str::trim).collect::<Vec<_>>()[..] else {
        return None;
    };
    Some((format!("{group}.{name}").replace(char::is_control, " "), amount.parse().ok()?))
}
