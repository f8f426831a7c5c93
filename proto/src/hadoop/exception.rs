//! The Java exception that stands for each kind of error. Clients match these names exactly.

use super::ErrorDetail;
use crate::{Error, ErrorKind, excerpt};

/// Programs look for HDFS's words too: how our message ends, and how theirs starts.
const WORDINGS: [(&str, &str); 2] = [
    (" does not exist", "File does not exist: "),
    (" is a directory, not a file", "Path is not a file: "),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Exception {
    pub class: &'static str,
    pub message: String,
    pub(super) detail: ErrorDetail,
}

impl Exception {
    /// For the few calls whose clients need another class than the error's usual one.
    pub fn of_class(class: &'static str, error: Error) -> Self {
        let reword = |(ours, theirs)| Some([theirs, error.message.strip_suffix(ours)?].concat());
        let message = WORDINGS.into_iter().find_map(reword).unwrap_or(error.message);
        Self { class, message, detail: ErrorDetail::Application }
    }

    pub fn no_such_method(method: &str) -> Self {
        Self {
            class: "org.apache.hadoop.ipc.RpcNoSuchMethodException",
            message: format!("dfs does not support the call {}", excerpt(method)),
            detail: ErrorDetail::NoSuchMethod,
        }
    }

    pub(super) fn no_such_protocol(protocol: &str) -> Self {
        Self {
            class: "org.apache.hadoop.ipc.RpcNoSuchProtocolException",
            message: format!("this server does not speak {}", excerpt(protocol)),
            detail: ErrorDetail::NoSuchProtocol,
        }
    }

    pub(super) fn bad_frame(error: Error) -> Self {
        let class = "org.apache.hadoop.ipc.RpcServerException";
        Self { detail: ErrorDetail::InvalidHeader, ..Self::of_class(class, error) }
    }
}

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        Self::of_class(error.kind().java_class(), error)
    }
}

impl ErrorKind {
    pub fn java_class(self) -> &'static str {
        match self {
            // HDFS says that a directory is not found where it wants a file.
            Self::NotFound | Self::IsADirectory => "java.io.FileNotFoundException",
            Self::AlreadyExists => "org.apache.hadoop.fs.FileAlreadyExistsException",
            Self::NotADirectory => "org.apache.hadoop.fs.ParentNotDirectoryException",
            Self::NotEmpty => "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException",
            Self::InvalidPath => "org.apache.hadoop.fs.InvalidPathException",
            Self::InvalidInput => "org.apache.hadoop.HadoopIllegalArgumentException",
            Self::Unauthenticated | Self::PermissionDenied => {
                "org.apache.hadoop.security.AccessControlException"
            }
            Self::Busy => "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException",
            Self::LeaseLost => "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException",
            Self::NameQuotaExceeded => "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException",
            Self::SpaceQuotaExceeded => "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException",
            Self::Unavailable => "org.apache.hadoop.ipc.RetriableException",
            Self::Unsupported => "java.lang.UnsupportedOperationException",
            Self::NoAttribute => "org.apache.hadoop.hdfs.protocol.XAttrNotFoundException",
            Self::NoSpace | Self::Corrupt | Self::Cancelled | Self::Internal | Self::Io => {
                "java.io.IOException"
            }
        }
    }
}
