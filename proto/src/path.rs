//! Absolute paths in the file system, checked once where they enter.

use std::fmt;
use std::str::FromStr;

use crate::limits::{MAX_NAME_BYTES, MAX_PATH_BYTES, MAX_PATH_DEPTH};
use crate::{Error, Result, bail};

/// An absolute path within the limits, with no empty, `.` or `..` name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DfsPath(String);

impl DfsPath {
    pub fn root() -> Self {
        Self("/".into())
    }

    /// Reads an absolute path. `.`, `..` and repeated slashes are resolved as text.
    pub fn parse(text: &str) -> Result<Self> {
        if !text.starts_with('/') {
            bail!(InvalidPath, "'{}' is not an absolute path", excerpt(text));
        }
        Self::root().resolve(text)
    }

    /// Reads a path that may be relative to this one.
    pub fn resolve(&self, text: &str) -> Result<Self> {
        let mut names: Vec<&str> =
            if text.starts_with('/') { Vec::new() } else { self.names().collect() };
        for name in text.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()),
                name => names.push(check_name(name)?),
            }
        }
        let path = format!("/{}", names.join("/"));
        if names.len() > MAX_PATH_DEPTH {
            bail!(InvalidPath, "'{}' is more than {MAX_PATH_DEPTH} levels deep", excerpt(&path));
        }
        if path.len() > MAX_PATH_BYTES {
            bail!(InvalidPath, "'{}' is longer than {MAX_PATH_BYTES} bytes", excerpt(&path));
        }
        Ok(Self(path))
    }

    /// The child of exactly this name.
    pub fn join(&self, name: &str) -> Result<Self> {
        if matches!(name, "" | "." | "..") || name.contains('/') {
            bail!(InvalidPath, "'{}' cannot be a file name", excerpt(name));
        }
        self.resolve(name)
    }

    pub fn is_root(&self) -> bool {
        self.0 == "/"
    }

    /// The names from the root down; none for the root.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split('/').filter(|name| !name.is_empty())
    }

    /// The last name, unless this is the root.
    pub fn name(&self) -> Option<&str> {
        self.names().next_back()
    }

    pub fn parent(&self) -> Option<Self> {
        let slash = self.0.len() - self.name()?.len() - 1;
        Some(Self(self.0[..slash.max(1)].into()))
    }

    /// Whether this is `ancestor` or lies beneath it.
    pub fn starts_with(&self, ancestor: &Self) -> bool {
        let mut names = self.names();
        ancestor.names().all(|name| names.next() == Some(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn check_name(name: &str) -> Result<&str> {
    if name.len() > MAX_NAME_BYTES {
        bail!(InvalidPath, "the name '{}' is longer than {MAX_NAME_BYTES} bytes", excerpt(name));
    }
    if name.contains('\0') {
        bail!(InvalidPath, "the name '{}' holds a NUL character", excerpt(name));
    }
    Ok(name)
}

/// The start of a user's text, fit for a one-line message.
pub fn excerpt(text: &str) -> String {
    const SHOWN_CHARS: usize = 60;
    let mut shown = String::new();
    let mut chars = text.chars();
    for char in chars.by_ref().take(SHOWN_CHARS) {
        if char.is_control() { shown.extend(char.escape_default()) } else { shown.push(char) }
    }
    if chars.next().is_some() {
        shown.push('…');
    }
    shown
}

impl FromStr for DfsPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for DfsPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl AsRef<str> for DfsPath {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> DfsPath {
        DfsPath::parse(text).unwrap()
    }

    #[test]
    fn spellings_of_one_path_are_equal() {
        assert_eq!(path("//a/./b/../c/").as_str(), "/a/c");
        assert_eq!(path("/user/me").resolve("../you").unwrap().as_str(), "/user/you");
        assert_eq!(path("/.."), DfsPath::root());
    }

    #[test]
    fn ancestry_goes_by_whole_names() {
        assert_eq!(path("/a/b").parent(), Some(path("/a")));
        assert_eq!(path("/a").parent(), Some(DfsPath::root()));
        assert_eq!(DfsPath::root().parent(), None);
        assert!(path("/a/b").starts_with(&path("/a")));
        assert!(!path("/ab").starts_with(&path("/a")));
    }

    #[test]
    fn limits_are_exact() {
        assert!(DfsPath::root().join(&"x".repeat(MAX_NAME_BYTES)).is_ok());
        assert!(DfsPath::root().join(&"x".repeat(MAX_NAME_BYTES + 1)).is_err());
        assert!(DfsPath::parse(&"/x".repeat(MAX_PATH_DEPTH)).is_ok());
        assert!(DfsPath::parse(&"/x".repeat(MAX_PATH_DEPTH + 1)).is_err());
        assert!(DfsPath::parse("relative").is_err());
        assert!(DfsPath::root().join("..").is_err());
    }
}
