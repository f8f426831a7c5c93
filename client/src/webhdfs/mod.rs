//! WebHDFS: Hadoop's REST interface, on this library's own calls. `docs/webhdfs.md` describes it.

mod admission;
mod call;
mod changes;
mod content;
mod queries;
mod reply;
mod upload;
mod xattrs;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::HeaderValue;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::any;
use dfs_proto::{AllowList, Result, bail, excerpt};
use tokio::sync::Semaphore;

use self::call::Call;
use self::upload::Upload;
use crate::Client;

const PREFIX: &str = "/webhdfs/v1";
/// Each holds up to 8 MiB of content.
const MAX_TRANSFERS: usize = 256;
/// They keep a browser from running a file, or showing it to a page from another site.
const PROTECTIVE_HEADERS: [(&str, &str); 3] = [
    ("cache-control", "no-cache"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

#[derive(Clone)]
struct Service {
    client: Client,
    allow: Arc<AllowList>,
    transfers: Arc<Semaphore>,
}

/// The routes under `/webhdfs/v1`, for a client that acts as the superuser.
///
/// Serve them with `into_make_service_with_connect_info::<SocketAddr>`.
pub fn routes(client: Client, allow: AllowList) -> Router {
    let transfers = Arc::new(Semaphore::new(MAX_TRANSFERS));
    Router::new()
        .route(PREFIX, any(serve))
        .route(&format!("{PREFIX}/"), any(serve))
        .route(&format!("{PREFIX}/{{*path}}"), any(serve))
        .with_state(Service { client, allow: Arc::new(allow), transfers })
}

async fn serve(
    State(service): State<Service>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let upload = Upload::new(&head.headers, body);
    let mut response = answer(service, peer, &head, upload).await.unwrap_or_else(reply::refusal);
    for (name, value) in PROTECTIVE_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn answer(
    service: Service,
    peer: SocketAddr,
    head: &Parts,
    upload: Upload,
) -> Result<Response> {
    let credential = &service.client.config().credential;
    let admitted = admission::admit(credential, &service.allow, peer.ip(), &head.headers)?;
    let call = Call::read(service, admitted, head).await?;
    let operation = call.required("op")?.to_ascii_uppercase();
    match (head.method.as_str(), operation.as_str()) {
        ("GET", "OPEN") => content::open(call).await,
        ("PUT", "CREATE") => content::create(call, upload).await,
        ("POST", "APPEND") => content::append(call, upload).await,
        ("GET", "GETFILECHECKSUM") => content::checksum(call).await,

        ("GET", "GETFILESTATUS" | "GETFILELINKSTATUS") => queries::status(call).await,
        ("GET", "LISTSTATUS") => queries::list(call).await,
        ("GET", "LISTSTATUS_BATCH") => queries::list_page(call).await,
        ("GET", "GETCONTENTSUMMARY") => queries::content_summary(call).await,
        ("GET", "GETQUOTAUSAGE") => queries::quota_usage(call).await,
        ("GET", "GETFILEBLOCKLOCATIONS") => queries::block_locations(call).await,
        ("GET", "GETACLSTATUS") => queries::acl_status(call).await,
        ("GET", "CHECKACCESS") => queries::check_access(call).await,
        ("GET", "GETHOMEDIRECTORY") => Ok(reply::path(&call.client.home_directory().await?)),
        ("GET", "GETTRASHROOT") => Ok(reply::path(&call.client.trash_directory().await?)),
        ("GET", "GETSERVERDEFAULTS") => queries::server_defaults(call).await,
        ("GET", "GETSTATUS") => queries::capacity(call).await,
        // What HDFS says when it runs without Kerberos.
        ("GET", "GETDELEGATIONTOKEN") => Ok(reply::json(serde_json::json!({ "Token": null }))),

        ("PUT", "MKDIRS") => changes::mkdirs(call).await,
        ("PUT", "RENAME") => changes::rename(call).await,
        ("DELETE", "DELETE") => changes::delete(call).await,
        ("POST", "CONCAT") => changes::concat(call).await,
        ("POST", "TRUNCATE") => changes::truncate(call).await,
        ("PUT", "SETREPLICATION") => changes::set_replication(call).await,
        ("PUT", "SETPERMISSION") => changes::set_permission(call).await,
        ("PUT", "SETOWNER") => changes::set_owner(call).await,
        ("PUT", "SETTIMES") => changes::set_times(call).await,
        ("PUT", "SETQUOTA") => changes::set_quota(call).await,

        ("GET", "GETXATTRS") => xattrs::get(call).await,
        ("GET", "LISTXATTRS") => xattrs::list(call).await,
        ("PUT", "SETXATTR") => xattrs::set(call).await,
        ("PUT", "REMOVEXATTR") => xattrs::remove(call).await,
        (method, operation) => {
            bail!(
                Unsupported,
                "{} with op={} is not supported",
                excerpt(method),
                excerpt(operation)
            )
        }
    }
}
