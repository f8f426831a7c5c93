//! The forms of an answer, and the table from an error's kind to a status.

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use dfs_proto::{DfsPath, Error, ErrorKind, error};
use serde_json::{Value, json};

pub(super) fn json_body(body: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, "application/json")], body.into()).into_response()
}

pub(super) fn json(value: Value) -> Response {
    json_body(value.to_string())
}

pub(super) fn boolean(value: bool) -> Response {
    json(json!({ "boolean": value }))
}

pub(super) fn path(path: &DfsPath) -> Response {
    json(json!({ "Path": path.as_str() }))
}

pub(super) fn done((): ()) -> Response {
    StatusCode::OK.into_response()
}

/// Puts the failure to find a file in Hadoop's words.
pub(super) fn as_missing(path: &DfsPath) -> impl Fn(Error) -> Error {
    move |cause| match cause.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            error!(NotFound, "File does not exist: {path}")
        }
        ErrorKind::IsADirectory => error!(NotFound, "Path is not a file: {path}"),
        _ => cause,
    }
}

pub(super) fn refusal(error: Error) -> Response {
    use ErrorKind::*;
    let (status, class) = match error.kind() {
        NotFound => (StatusCode::NOT_FOUND, error.kind().java_class()),
        InvalidPath => (StatusCode::BAD_REQUEST, error.kind().java_class()),
        // WebHDFS's clients know only the plain names of these two.
        InvalidInput => (StatusCode::BAD_REQUEST, "java.lang.IllegalArgumentException"),
        Unsupported => (StatusCode::BAD_REQUEST, "java.lang.UnsupportedOperationException"),
        Internal => (StatusCode::INTERNAL_SERVER_ERROR, "java.lang.RuntimeException"),
        kind => (StatusCode::FORBIDDEN, kind.java_class()),
    };
    let exception = json!({
        "exception": class.rsplit('.').next(),
        "javaClassName": class,
        "message": error.message,
    });
    (status, json(json!({ "RemoteException": exception }))).into_response()
}
