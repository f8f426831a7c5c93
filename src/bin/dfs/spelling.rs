//! Hadoop's spellings of commands and flags, turned into the usual ones.

use std::ffi::OsString;

/// Hadoop's old commands, each with the command and flag that it recommends.
const DEPRECATED: [(&str, [&str; 2]); 3] =
    [("lsr", ["ls", "-R"]), ("rmr", ["-rm", "-r"]), ("dus", ["du", "-s"])];

pub struct Spelled {
    pub arguments: Vec<OsString>,
    /// The command by the name that was typed, with which its errors begin.
    pub name: String,
    pub warning: Option<String>,
}

/// Makes `-put` into `put`, and a long flag with one dash, such as `-skipTrash`, into one with two.
pub fn standardize(grammar: &clap::Command, arguments: Vec<OsString>) -> Spelled {
    let mut typed = arguments.into_iter();
    let (mut arguments, mut name, mut warning) = (Vec::from_iter(typed.next()), None, None);
    let mut command = grammar;
    for argument in typed.by_ref() {
        let text = argument.to_str().unwrap_or_default();
        let word = text.strip_prefix('-').unwrap_or(text);
        let flags = || command.get_arguments().chain(grammar.get_arguments());
        let is_flag = word != text && !word.is_empty();
        let is_long_flag = is_flag && flags().any(|flag| flag.get_long() == Some(word));
        let deprecated = DEPRECATED.iter().find(|(old, _)| *old == word && name.is_none());
        if text == "--" {
            arguments.push(argument);
            break;
        } else if let Some((old, new)) = deprecated {
            let verb = new[0].trim_start_matches('-');
            warning = Some(format!("{old}: DEPRECATED: Please use '{}' instead.", new.join(" ")));
            (name, command) = (Some(word.into()), grammar.find_subcommand(verb).unwrap_or(command));
            arguments.extend([verb, new[1]].map(OsString::from));
        } else if let Some(subcommand) = command.find_subcommand(word) {
            name.get_or_insert_with(|| word.to_owned());
            command = subcommand;
            arguments.push(word.into());
        } else if matches!(text, "-help" | "-usage") {
            arguments.push(if command.has_subcommands() { "help" } else { "--help" }.into());
        } else if is_long_flag || text == "-version" {
            arguments.push(format!("--{word}").into());
        } else if let Some(letters) = preserved_letters(command, text) {
            arguments.push(format!("--preserve={letters}").into());
        } else if is_flag
            && command.has_subcommands()
            && word.len() > 1
            && !word.starts_with(['-', 'D'])
        {
            // As a word, a mistyped command gets a suggestion.
            arguments.push(word.into());
        } else {
            arguments.push(argument);
        }
    }
    arguments.extend(typed);
    Spelled { arguments, name: name.unwrap_or_else(|| "dfs".into()), warning }
}

/// What follows the `p` of `cp -ptopax`.
fn preserved_letters<'t>(command: &clap::Command, text: &'t str) -> Option<&'t str> {
    let letters = text.strip_prefix("-p").filter(|_| command.get_name() == "cp")?;
    (!letters.is_empty() && letters.chars().all(|it| "topax".contains(it))).then_some(letters)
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
            ("dfs -Da=b -fs url -rmr -skipTrash lsr", "dfs -Da=b --fs url rm -r --skipTrash lsr"),
            ("dfs -cp -ptx -pf a b", "dfs cp --preserve=tx -pf a b"),
        ] {
            let words = |line: &str| line.split(' ').map(OsString::from).collect::<Vec<_>>();
            let spelled = standardize(&crate::Program::command(), words(typed));
            assert_eq!(spelled.arguments, words(standard));
        }
    }
}
