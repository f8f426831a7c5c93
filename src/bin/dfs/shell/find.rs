//! `dfs find`.

use dfs_client::Result;
use dfs_client::glob::{self, NamePattern};
use dfs_proto::{bail, error};

use super::{Item, Shell, Walk};
use crate::console::Console;

/// Print the paths in a tree whose names match
#[derive(clap::Args)]
#[command(after_help = "\
EXPRESSION is read from the left, and ends for a path at the first test that fails:
  -name PATTERN    the last name matches
  -iname PATTERN   the same, in any letter case
  -print, -print0  print the path and a newline or a NUL; without either, -print comes last
  -a, -and         may stand between any two")]
pub struct Args {
    #[arg(allow_hyphen_values = true, value_name = "PATH... EXPRESSION")]
    arguments: Vec<String>,
}

enum Step {
    Name { patterns: Vec<NamePattern>, ignores_case: bool },
    Print { ending: char },
}

impl Args {
    pub async fn run(self, console: &Console) -> Result<()> {
        let is_path = |word: &&String| !word.starts_with('-');
        let mut paths: Vec<String> = self.arguments.iter().take_while(is_path).cloned().collect();
        let steps = parse(&self.arguments[paths.len()..])?;
        if paths.is_empty() {
            paths.push(".".into());
        }
        let shell = Shell::new(console)?;
        for root in shell.items(&paths).await? {
            let mut walk = Walk::new(root);
            while let Some((item, _)) = walk.next(&shell).await?.filter(|_| console.is_open()) {
                steps.iter().all(|step| step.passes(&item, console));
                if item.status.is_directory() {
                    walk.enter(&shell, &item);
                }
            }
        }
        Ok(())
    }
}

fn parse(words: &[String]) -> Result<Vec<Step>> {
    let (mut steps, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        steps.push(match word.as_str() {
            "-a" | "-and" => continue,
            "-print" => Step::Print { ending: '\n' },
            "-print0" => Step::Print { ending: '\0' },
            "-name" | "-iname" => {
                let ignores_case = word == "-iname";
                let text =
                    words.next().ok_or_else(|| error!(InvalidInput, "{word} needs a pattern"))?;
                let text = if ignores_case { text.to_lowercase() } else { text.clone() };
                let alternatives = glob::alternatives(&text)?;
                let patterns = alternatives.iter().map(|text| NamePattern::parse(text));
                Step::Name { patterns: patterns.collect::<Result<_>>()?, ignores_case }
            }
            _ => bail!(InvalidInput, "Unexpected argument: {word}"),
        });
    }
    if !steps.iter().any(|step| matches!(step, Step::Print { .. })) {
        steps.push(Step::Print { ending: '\n' });
    }
    Ok(steps)
}

impl Step {
    fn passes(&self, item: &Item, console: &Console) -> bool {
        match self {
            Self::Name { patterns, ignores_case } => {
                let name = if *ignores_case { &item.name().to_lowercase() } else { item.name() };
                patterns.iter().any(|pattern| pattern.matches(name))
            }
            Self::Print { ending } => {
                console.bytes(format!("{item}{ending}").as_bytes());
                true
            }
        }
    }
}
