//! One request, decoded: its user, path and parameters, and the URL that leads back to it.

use std::str::FromStr;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::uri::Authority;
use dfs_proto::{DfsPath, Result, bail, error, excerpt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::admission::{self, Admitted};
use super::{MAX_TRANSFERS, PREFIX, Service};
use crate::Client;

/// Hadoop's name for a caller who gives none.
const ANONYMOUS: &str = "dr.who";
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(super) struct Call {
    /// It acts as the caller.
    pub client: Client,
    pub path: DfsPath,
    /// Names are in lower case.
    parameters: Vec<(String, String)>,
    host: Option<Authority>,
    /// A proxy in front of us speaks TLS to the caller.
    is_secure: bool,
    transfers: Arc<Semaphore>,
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| error!(InvalidInput, "'{}' is not UTF-8", excerpt(text)))?.into())
}

pub(super) fn invalid(name: &str, value: &str) -> dfs_proto::Error {
    error!(InvalidInput, "Invalid value for webhdfs parameter \"{name}\": '{}'", excerpt(value))
}

impl Call {
    pub async fn read(service: Service, admitted: Admitted, head: &Parts) -> Result<Self> {
        let path = head.uri.path().strip_prefix(PREFIX).unwrap_or_default();
        let query = head.uri.query().unwrap_or_default().replace('+', " ");
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let parameters = pairs
            .map(|(name, value)| Ok((decode(name)?.to_ascii_lowercase(), decode(value)?)))
            .collect::<Result<_>>()?;
        let mut call = Self {
            client: service.client,
            path: DfsPath::root().resolve(&decode(path)?)?,
            parameters,
            host: admission::host(&head.headers),
            is_secure: head.headers.get("x-forwarded-proto").is_some_and(|value| value == "https"),
            transfers: service.transfers,
        };
        let user = match call.text("doas").or(call.text("user.name")) {
            Some(user) => user,
            None if admitted == Admitted::ByCredential => &call.client.defaults().await?.user,
            None => ANONYMOUS,
        };
        call.client = call.client.as_claimed_user(user);
        Ok(call)
    }

    /// Every value of a parameter. An empty one counts as absent, as in Hadoop.
    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        let found = self.parameters.iter().filter(move |(given, _)| given == name);
        found.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn required(&self, name: &'static str) -> Result<&str> {
        self.text(name).ok_or_else(|| error!(InvalidInput, "the parameter \"{name}\" is missing"))
    }

    /// Java's client writes `null` for a value that it leaves to the server.
    pub fn parsed<T: FromStr>(&self, name: &'static str) -> Result<Option<T>> {
        let text = self.text(name).filter(|text| *text != "null");
        text.map(|text| text.to_ascii_lowercase().parse().map_err(|_| invalid(name, text)))
            .transpose()
    }

    pub fn flag(&self, name: &'static str) -> Result<bool> {
        Ok(self.parsed(name)?.unwrap_or(false))
    }

    pub fn mode(&self) -> Result<Option<u32>> {
        let octal = |text| {
            let mode = u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o1777);
            mode.ok_or_else(|| invalid("permission", text))
        };
        self.text("permission").map(octal).transpose()
    }

    pub fn start_transfer(&self) -> Result<OwnedSemaphorePermit> {
        self.transfers.clone().try_acquire_owned().map_err(|_| {
            error!(Unavailable, "{MAX_TRANSFERS} transfers are under way; try again shortly")
        })
    }

    /// The path's URL at the address that the caller used, which a port mapping may have changed.
    pub fn url(&self, scheme: &str, prefix: &str) -> Result<String> {
        let Some(host) = &self.host else {
            bail!(InvalidInput, "the request needs a Host header that holds HOST:PORT");
        };
        Ok(format!("{scheme}://{host}{prefix}{}", utf8_percent_encode(self.path.as_str(), ESCAPED)))
    }

    /// Where the content of this call goes or comes from. It can be used any number of times.
    pub fn data_url(&self) -> Result<String> {
        let mut url = self.url(if self.is_secure { "https" } else { "http" }, PREFIX)? + "?";
        for (name, value) in &self.parameters {
            if !matches!(name.as_str(), "noredirect" | "data") {
                let [name, value] = [name, value].map(|text| utf8_percent_encode(text, ESCAPED));
                url += &format!("{name}={value}&");
            }
        }
        Ok(url + "data=true")
    }
}
