//! Hadoop's spellings of commands and flags, turned into the usual ones.

use std::ffi::OsString;

/// Makes `-put` into `put`, and a long flag with one dash, such as `-skipTrash`, into one with two.
pub fn standardize(grammar: &clap::Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut command = grammar;
    for argument in arguments.iter_mut().skip(1).take_while(|argument| *argument != "--") {
        let Some(text) = argument.to_str() else { continue };
        let word = text.strip_prefix('-').unwrap_or(text);
        let is_long_flag = || command.get_arguments().any(|flag| flag.get_long() == Some(word));
        if let Some(subcommand) = command.find_subcommand(word) {
            command = subcommand;
            *argument = word.into();
        } else if matches!(text, "-help" | "-usage") {
            *argument = if command.has_subcommands() { "help" } else { "--help" }.into();
        } else if word != text && is_long_flag() {
            *argument = format!("--{word}").into();
        }
    }
    arguments
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn only_commands_and_known_flags_are_respelled() {
        for (typed, standard) in [
            ("dfs -rm -r -skipTrash skipTrash", "dfs rm -r --skipTrash skipTrash"),
            ("dfs rm -rf -- -skipTrash", "dfs rm -rf -- -skipTrash"),
            ("dfs -put - -ls", "dfs put - -ls"),
            ("dfs admin -report -json", "dfs admin report --json"),
            ("dfs -help put", "dfs help put"),
        ] {
            let words = |line: &str| line.split(' ').map(OsString::from).collect::<Vec<_>>();
            assert_eq!(standardize(&crate::Command::command(), words(typed)), words(standard));
        }
    }
}
