//! The namenode's HTTP port: an open health check, WebHDFS, and the report for credential holders.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use dfs_client::{Client, webhdfs};
use dfs_proto::{AllowList, Context, Result};
use tokio::net::TcpListener;

use crate::admin::report;

pub async fn serve(listener: TcpListener, client: Client, allow: AllowList) -> Result<()> {
    let routes = Router::new()
        .route("/", get(cluster_report))
        .route("/health", get(async || "ok\n"))
        .with_state(client.clone())
        .merge(webhdfs::routes(client, allow))
        .into_make_service_with_connect_info::<SocketAddr>();
    // A socket that refuses the option is closed already, which serving it will show.
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    axum::serve(listener, routes).await.context(|| "serving HTTP")
}

async fn cluster_report(State(client): State<Client>, headers: HeaderMap) -> Response {
    let offered = headers.get(AUTHORIZATION).map(HeaderValue::as_bytes);
    if let Err(refusal) = client.config().credential.admit(offered) {
        let challenge = [(WWW_AUTHENTICATE, "Bearer")];
        return (StatusCode::UNAUTHORIZED, challenge, format!("{refusal}\n")).into_response();
    }
    match client.report().await {
        Ok(cluster) => {
            let body = format!("{:#}\n", report::to_json(&cluster));
            ([(CONTENT_TYPE, "application/json")], body).into_response()
        }
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")).into_response(),
    }
}
