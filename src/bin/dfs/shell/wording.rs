//! Errors in Hadoop's words, such as "`/x': No such file or directory".

use std::fmt::Display;

use dfs_proto::{Error, ErrorKind, Result};

fn ending(kind: ErrorKind) -> Option<&'static str> {
    Some(match kind {
        ErrorKind::NotFound => "No such file or directory",
        ErrorKind::AlreadyExists => "File exists",
        ErrorKind::IsADirectory => "Is a directory",
        ErrorKind::NotADirectory => "Is not a directory",
        ErrorKind::NotEmpty => "Directory is not empty",
        _ => return None,
    })
}

/// The standard error of this kind about a path.
pub fn refusal(kind: ErrorKind, path: impl Display) -> Error {
    Error::new(kind, format!("`{path}': {}", ending(kind).unwrap_or("Input/output error")))
}

pub trait About<T> {
    /// Makes an error name the path, unless it does already or is not the path's fault.
    fn about(self, path: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> About<T> for Result<T, E> {
    fn about(self, path: impl Display) -> Result<T> {
        self.map_err(|error| {
            let (error, path): (Error, String) = (error.into(), path.to_string());
            let is_named = path.starts_with('/') && error.message.contains(&path);
            match error.kind() {
                kind if ending(kind).is_some() => refusal(kind, path),
                ErrorKind::Unavailable | ErrorKind::Unauthenticated => error,
                ErrorKind::NameQuotaExceeded | ErrorKind::SpaceQuotaExceeded => error,
                // The namenode names the directory that is in the way.
                ErrorKind::PermissionDenied if error.message.contains("user=") => error,
                _ if is_named => error,
                _ => error.context(format_args!("`{path}'")),
            }
        })
    }
}
