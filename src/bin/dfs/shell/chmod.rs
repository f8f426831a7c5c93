//! `dfs chmod`.

use dfs_client::{Attributes, Result};
use dfs_proto::error;

use super::{Item, Shell};
use crate::console::Console;

const STICKY: u32 = 0o1000;
const EXECUTE: u32 = 0o111;
const EVERYONE: u32 = 0o777;

/// Change the modes of files and directories
#[derive(clap::Args)]
pub struct Args {
    /// Also of everything beneath
    #[arg(short = 'R')]
    recursive: bool,
    /// Octal, as 640 or 1777, or changes such as u+x,go-w or a=rX
    #[arg(allow_hyphen_values = true, value_parser = Mode::parse)]
    mode: Mode,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let shell = Shell::new(console)?;
        let change = async |item: &Item| {
            let mode = self.mode.apply(item.status.mode, item.status.is_directory());
            if mode == item.status.mode {
                return Ok(());
            }
            let change = Attributes { mode: Some(mode), ..Default::default() };
            let changed = shell.client.set_attributes(item.path(), change).await;
            changed.map_err(|error| error.context(format_args!("changing permissions of '{item}'")))
        };
        shell.each_beneath(&self.paths, self.recursive, change).await
    }
}

/// Changes that are made one after another.
#[derive(Clone)]
struct Mode(Vec<Change>);

#[derive(Clone)]
struct Change {
    operator: char,
    /// The bits that `=` clears.
    scope: u32,
    bits: u32,
    /// `X`: these too, for a directory or for a file that somebody may execute.
    if_executable: u32,
}

impl Mode {
    fn parse(text: &str) -> Result<Self> {
        let changes = match u32::from_str_radix(text, 8) {
            Ok(bits) if (3..=4).contains(&text.len()) && bits <= STICKY | EVERYONE => {
                Some(vec![Change { operator: '=', scope: !0, bits, if_executable: 0 }])
            }
            _ => text.split(',').map(Change::parse).collect(),
        };
        changes.map(Self).ok_or_else(|| error!(InvalidInput, "write a mode like 640 or u+x,go-w"))
    }

    fn apply(&self, mode: u32, is_directory: bool) -> u32 {
        self.0.iter().fold(mode, |mode, change| {
            let is_executable = is_directory || mode & EXECUTE != 0;
            let bits = change.bits | if is_executable { change.if_executable } else { 0 };
            match change.operator {
                '+' => mode | bits,
                '-' => mode & !bits,
                _ => mode & !change.scope | bits,
            }
        })
    }
}

impl Change {
    fn parse(clause: &str) -> Option<Self> {
        let (who, rest) = clause.split_at(clause.find(['+', '-', '='])?);
        let mut scope = if who.is_empty() { EVERYONE } else { 0 };
        for letter in who.chars() {
            scope |= [0o700, 0o070, 0o007, EVERYONE]["ugoa".find(letter)?];
        }
        let mut letters = rest.chars();
        let mut change = Self { operator: letters.next()?, scope, bits: 0, if_executable: 0 };
        for letter in letters {
            match letter {
                'X' => change.if_executable = EXECUTE & scope,
                // The sticky bit goes with the others' rights.
                't' => change.bits |= STICKY * (scope & 1),
                _ => change.bits |= [0o444, 0o222, EXECUTE]["rwx".find(letter)?] & scope,
            }
        }
        Some(change)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_are_octal_or_symbolic() {
        for (text, before, is_directory, after) in [
            ("640", 0o1777, true, 0o640),
            ("1777", 0o755, true, 0o1777),
            ("u+x,go-r", 0o644, false, 0o700),
            ("u+r,u+w", 0, false, 0o600),
            ("-w", 0o666, false, 0o444),
            ("a=rX", 0o600, false, 0o444),
            ("a=rX", 0o700, false, 0o555),
            ("go+X", 0o600, true, 0o611),
            ("o=", 0o1777, true, 0o1770),
            ("+t", 0o777, true, 0o1777),
            ("u+t", 0o777, true, 0o777),
        ] {
            assert_eq!(Mode::parse(text).unwrap().apply(before, is_directory), after, "{text}");
        }
        for text in ["", "7", "888", "4755", "u", "u+s", "z+r", "u+r,", "é=é"] {
            assert!(Mode::parse(text).is_err(), "{text}");
        }
    }
}
