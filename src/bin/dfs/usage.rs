//! `dfs usage` and `dfs completions`: what is made from the grammar alone.

use clap::{Arg, CommandFactory};
use dfs_proto::{Result, error};

use crate::console::Console;

/// Print each command's flags on one line
#[derive(clap::Args)]
pub struct Usage {
    #[arg(value_name = "COMMAND", allow_hyphen_values = true)]
    names: Vec<String>,
}

/// Print a script that makes a shell complete commands and flags
#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Usage {
    pub async fn run(self, console: &Console) -> Result<()> {
        let mut grammar = crate::Program::command().disable_help_subcommand(true);
        grammar.build();
        if self.names.is_empty() {
            grammar.get_subcommands().for_each(|command| print("dfs", command, console));
        }
        console.blame_usage();
        for name in &self.names {
            let command = grammar.find_subcommand(name.trim_start_matches('-'));
            let unknown = || error!(InvalidInput, "{name}: Unknown command; see `dfs usage`");
            print("dfs", command.ok_or_else(unknown)?, console);
        }
        Ok(())
    }
}

fn print(before: &str, command: &clap::Command, console: &Console) {
    let name = format!("{before} {}", command.get_name());
    if command.has_subcommands() {
        return command.get_subcommands().for_each(|inner| print(&name, inner, console));
    }
    let is_shown = |it: &&Arg| !it.is_hide_set() && !it.is_global_set() && it.get_id() != "help";
    let words = command.get_arguments().filter(is_shown).map(|argument| {
        let text = argument.to_string();
        match argument.is_positional() || argument.is_required_set() {
            true => format!(" {text}"),
            false => format!(" [{text}]"),
        }
    });
    console.line(name + &words.collect::<String>());
}

impl Completions {
    pub async fn run(self, console: &Console) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Program::command(), "dfs", &mut script);
        console.bytes(&script);
        Ok(())
    }
}
