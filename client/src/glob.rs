//! Hadoop's glob patterns: `*`, `?`, `[a-z]`, `[^a]`, `[!a]`, `{a,b}` and backslash.

use dfs_proto::{DfsPath, ErrorKind, Result, bail, error, excerpt};
use futures::{TryStreamExt, future};

use crate::{Client, Entry};

/// Braces multiply, so their product is bounded.
const MAX_ALTERNATIVES: usize = 10_000;

/// A tree of names that a pattern can be matched against.
pub trait Tree {
    /// The names in the directory at `path`; none if there is no such directory.
    fn names(&self, path: &str) -> impl Future<Output = Result<Vec<String>>> + Send;
}

/// Whether the text is more than a plain path.
pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '[', '{', '\\'])
}

/// The paths that a pattern leads to, sorted. Its plain names are not looked up, so a path in the
/// result need not exist.
pub async fn expand(tree: &impl Tree, pattern: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for alternative in alternatives(pattern)? {
        let mut paths = vec![if alternative.starts_with('/') { "/".into() } else { String::new() }];
        for part in alternative.split('/').filter(|part| !part.is_empty()) {
            let part = NamePattern::parse(part)?;
            let mut children = Vec::new();
            for path in paths {
                let names = match part.literal() {
                    Some(name) => vec![name],
                    None => tree.names(&path).await?,
                };
                let slash = if path.is_empty() || path == "/" { "" } else { "/" };
                let matching = names.iter().filter(|name| part.matches(name));
                children.extend(matching.map(|name| format!("{path}{slash}{name}")));
            }
            paths = children;
        }
        found.append(&mut paths);
    }
    found.sort();
    found.dedup();
    Ok(found)
}

/// Multiplies out the braces, which may nest and may hold slashes.
pub fn alternatives(pattern: &str) -> Result<Vec<String>> {
    let mut pending = vec![pattern.to_owned()];
    let mut done = Vec::new();
    while let Some(text) = pending.pop() {
        match first_group(&text) {
            Some(marks) => {
                let (head, tail) = (&text[..marks[0]], &text[marks[marks.len() - 1] + 1..]);
                let choices = marks.windows(2).map(|pair| &text[pair[0] + 1..pair[1]]);
                pending.extend(choices.map(|choice| format!("{head}{choice}{tail}")));
            }
            None => done.push(text),
        }
        if pending.len() + done.len() > MAX_ALTERNATIVES {
            bail!(InvalidPath, "'{}' has over {MAX_ALTERNATIVES} alternatives", excerpt(pattern));
        }
    }
    Ok(done)
}

/// The offsets of the first group's braces and of its own commas.
fn first_group(text: &str) -> Option<Vec<usize>> {
    let (mut marks, mut depth) = (Vec::new(), 0);
    let mut chars = text.char_indices();
    while let Some((offset, char)) = chars.next() {
        match (char, depth) {
            ('\\', _) => drop(chars.next()),
            ('{', 0) | (',', 1) => {
                marks.push(offset);
                depth = 1;
            }
            ('{', _) => depth += 1,
            ('}', 1) => {
                marks.push(offset);
                return Some(marks);
            }
            ('}', 2..) => depth -= 1,
            _ => {}
        }
    }
    None
}

enum Token {
    Char(char),
    /// Any one character that is in the ranges, or with `negated` in none of them.
    Set {
        ranges: Vec<(char, char)>,
        negated: bool,
    },
    Star,
}

/// A pattern for one name, without braces.
pub struct NamePattern(Vec<Token>);

impl NamePattern {
    pub fn parse(text: &str) -> Result<Self> {
        let unfinished = || {
            let text = excerpt(text);
            error!(InvalidPath, "the pattern '{text}' is unfinished; write \\[ for a plain [")
        };
        let mut tokens = Vec::new();
        let mut chars = text.chars().peekable();
        while let Some(char) = chars.next() {
            tokens.push(match char {
                '*' => Token::Star,
                '?' => Token::Set { ranges: Vec::new(), negated: true },
                '\\' => Token::Char(chars.next().unwrap_or('\\')),
                '[' => {
                    let negated = chars.next_if(|char| matches!(char, '^' | '!')).is_some();
                    let mut ranges = Vec::new();
                    loop {
                        let low = match chars.next().ok_or_else(unfinished)? {
                            ']' if !ranges.is_empty() => break,
                            '\\' => chars.next().ok_or_else(unfinished)?,
                            char => char,
                        };
                        let mut ahead = chars.clone();
                        match (ahead.next(), ahead.next()) {
                            (Some('-'), Some(high)) if high != ']' => {
                                ranges.push((low, high));
                                chars = ahead;
                            }
                            _ => ranges.push((low, low)),
                        }
                    }
                    Token::Set { ranges, negated }
                }
                char => Token::Char(char),
            });
        }
        Ok(Self(tokens))
    }

    fn literal(&self) -> Option<String> {
        let plain = |token: &Token| if let Token::Char(char) = token { Some(*char) } else { None };
        self.0.iter().map(plain).collect()
    }

    /// Only the latest star is ever revisited, so the time is at most the product of the lengths.
    pub fn matches(&self, name: &str) -> bool {
        let (mut tokens, mut rest) = (self.0.iter(), name.chars());
        let mut latest_star = None;
        loop {
            let matched = match tokens.next() {
                Some(Token::Star) => {
                    latest_star = Some((tokens.clone(), rest.clone()));
                    true
                }
                Some(Token::Char(char)) => rest.next() == Some(*char),
                Some(Token::Set { ranges, negated }) => rest.next().is_some_and(|char| {
                    ranges.iter().any(|&(low, high)| (low..=high).contains(&char)) != *negated
                }),
                None if rest.as_str().is_empty() => return true,
                None => false,
            };
            if !matched {
                let Some((after_star, swallowed)) = &mut latest_star else { return false };
                if swallowed.next().is_none() {
                    return false;
                }
                (tokens, rest) = (after_star.clone(), swallowed.clone());
            }
        }
    }
}

impl Tree for Client {
    async fn names(&self, path: &str) -> Result<Vec<String>> {
        let directory = self.resolve(path).await?;
        let children =
            self.list(&directory).try_filter(|entry| future::ready(entry.path != directory));
        let name = |entry: Entry| entry.path.name().unwrap_or_default().to_owned();
        match children.map_ok(name).try_collect().await {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(Vec::new())
            }
            names => names,
        }
    }
}

impl Client {
    /// What a path or pattern names, sorted; nothing if it names nothing. A path that exists stands
    /// for itself, even if it holds brackets or stars.
    pub async fn glob(&self, pattern: &str) -> Result<Vec<Entry>> {
        let literal = self.resolve(pattern).await;
        if !is_pattern(pattern) {
            return self.entries(vec![literal?]).await;
        }
        let itself = self.entries(literal.into_iter().collect()).await?;
        if !itself.is_empty() {
            return Ok(itself);
        }
        let mut paths = Vec::new();
        for path in expand(self, pattern).await? {
            paths.push(self.resolve(&path).await?);
        }
        self.entries(paths).await
    }

    async fn entries(&self, paths: Vec<DfsPath>) -> Result<Vec<Entry>> {
        const LOOKUPS_AT_ONCE: usize = 32;
        let lookups = paths.into_iter().map(|path| async move {
            Ok(self.lookup(&path).await?.map(|status| Entry { path, status }))
        });
        let found = futures::StreamExt::buffered(futures::stream::iter(lookups), LOOKUPS_AT_ONCE);
        found.try_filter_map(future::ok).try_collect().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Sample;

    impl Tree for Sample {
        async fn names(&self, path: &str) -> Result<Vec<String>> {
            let names: &[&str] = match path {
                "/" => &["in", "logs"],
                "/in" => &["a.txt", "b.txt", "é.csv", "x*y"],
                "/logs" => &["2026", "2027"],
                _ => &[],
            };
            Ok(names.iter().map(|name| name.to_string()).collect())
        }
    }

    #[tokio::test]
    async fn patterns_lead_to_the_right_paths() {
        for (pattern, paths) in [
            ("/in/*.txt", "/in/a.txt /in/b.txt"),
            ("/in/?.csv", "/in/é.csv"),
            ("/*/[!a-z]*", "/in/é.csv /logs/2026 /logs/2027"),
            ("/{logs/*7,in/{a,b}.t*}", "/in/a.txt /in/b.txt /logs/2027"),
            ("/in/*\\**", "/in/x*y"),
            ("/in/*.t*t*z", ""),
        ] {
            assert_eq!(expand(&Sample, pattern).await.unwrap().join(" "), paths, "{pattern}");
        }
    }

    #[tokio::test]
    async fn broken_and_explosive_patterns_are_refused() {
        assert!(expand(&Sample, "/in/[a").await.is_err());
        assert!(expand(&Sample, &"{a,b}".repeat(40)).await.is_err());
    }
}
