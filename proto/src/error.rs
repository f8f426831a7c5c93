//! The one error type, and its passage through gRPC and `std::io`.

use std::{fmt, io};

use prost::Message;
use tonic::{Code, Status};

use crate::{Error, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds that have a twin in `std::io`.
const IO_KINDS: [(ErrorKind, io::ErrorKind); 11] = [
    (ErrorKind::NotFound, io::ErrorKind::NotFound),
    (ErrorKind::AlreadyExists, io::ErrorKind::AlreadyExists),
    (ErrorKind::NotADirectory, io::ErrorKind::NotADirectory),
    (ErrorKind::IsADirectory, io::ErrorKind::IsADirectory),
    (ErrorKind::NotEmpty, io::ErrorKind::DirectoryNotEmpty),
    (ErrorKind::PermissionDenied, io::ErrorKind::PermissionDenied),
    (ErrorKind::NoSpace, io::ErrorKind::StorageFull),
    (ErrorKind::NoSpace, io::ErrorKind::QuotaExceeded),
    (ErrorKind::NameQuotaExceeded, io::ErrorKind::QuotaExceeded),
    (ErrorKind::SpaceQuotaExceeded, io::ErrorKind::QuotaExceeded),
    (ErrorKind::Corrupt, io::ErrorKind::InvalidData),
];

impl Error {
    /// The message is one line that names the thing, the cause and, if there is one, the way out.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into() }
    }

    /// Puts what was being done in front of the cause.
    pub fn context(self, what: impl fmt::Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }
}

/// Builds an [`Error`] from a kind and a format string.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns early with an [`Error`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+).into())
    };
}

/// Names the thing that a failed operation was working on.
pub trait Context<T> {
    fn context<D: fmt::Display>(self, what: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<D: fmt::Display>(self, what: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| error.into().context(what()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| {
            let twin = IO_KINDS.iter().find(|(_, io_kind)| *io_kind == error.kind());
            Self::new(twin.map_or(ErrorKind::Io, |(kind, _)| *kind), error.to_string())
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let twin = IO_KINDS.iter().find(|(kind, _)| *kind == error.kind());
        Self::new(twin.map_or(io::ErrorKind::Other, |(_, io_kind)| *io_kind), error)
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        io::Error::from(errno).into()
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::new(ErrorKind::Corrupt, error.to_string())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        let kind = if error.is_cancelled() { ErrorKind::Cancelled } else { ErrorKind::Internal };
        Self::new(kind, error.to_string())
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::NotFound | ErrorKind::NoAttribute => Code::NotFound,
            ErrorKind::AlreadyExists => Code::AlreadyExists,
            ErrorKind::InvalidPath | ErrorKind::InvalidInput => Code::InvalidArgument,
            ErrorKind::Unauthenticated => Code::Unauthenticated,
            ErrorKind::PermissionDenied => Code::PermissionDenied,
            ErrorKind::NoSpace | ErrorKind::NameQuotaExceeded | ErrorKind::SpaceQuotaExceeded => {
                Code::ResourceExhausted
            }
            ErrorKind::Unavailable => Code::Unavailable,
            ErrorKind::Corrupt => Code::DataLoss,
            ErrorKind::Unsupported => Code::Unimplemented,
            ErrorKind::Cancelled => Code::Cancelled,
            ErrorKind::Internal | ErrorKind::Io => Code::Internal,
            ErrorKind::NotADirectory
            | ErrorKind::IsADirectory
            | ErrorKind::NotEmpty
            | ErrorKind::Busy
            | ErrorKind::LeaseLost => Code::FailedPrecondition,
        };
        // Headers have a size limit, so the message travels once, in the details.
        Self::with_details(code, error.kind().as_str_name(), error.encode_to_vec().into())
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        if !status.details().is_empty()
            && let Ok(error) = Self::decode(status.details())
        {
            return error;
        }
        // No handler of ours answered, so the transport is speaking.
        let kind = match status.code() {
            Code::OutOfRange => ErrorKind::InvalidInput,
            Code::Unimplemented => ErrorKind::Unsupported,
            _ => ErrorKind::Unavailable,
        };
        let causes = std::iter::successors(std::error::Error::source(&status), |e| e.source());
        Self::new(kind, causes.last().map_or_else(|| status.message().into(), |e| e.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_grpc_and_io() {
        let error = error!(LeaseLost, "/é was taken over");
        assert_eq!(Error::from(Status::from(error.clone())), error);
        assert_eq!(Error::from(io::Error::from(error.clone())), error);
    }

    #[test]
    fn a_broken_connection_is_worth_retrying() {
        assert_eq!(Error::from(Status::unknown("reset")).kind(), ErrorKind::Unavailable);
    }
}
