//! Who may use WebHDFS: holders of the credential and allowed networks, but no foreign web page.

use std::net::IpAddr;

use axum::http::header::{ACCEPT_LANGUAGE, AUTHORIZATION, HOST, ORIGIN, REFERER, USER_AGENT};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use dfs_proto::{AllowList, Credential, Result, bail};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Admitted {
    ByCredential,
    ByNetwork,
}

pub(super) fn admit(
    credential: &Credential,
    allow: &AllowList,
    peer: IpAddr,
    headers: &HeaderMap,
) -> Result<Admitted> {
    if credential.admit(headers.get(AUTHORIZATION).map(HeaderValue::as_bytes)).is_ok() {
        return Ok(Admitted::ByCredential);
    }
    allow.admit(peer)?;
    refuse_foreign_pages(headers)?;
    Ok(Admitted::ByNetwork)
}

/// The address by which the caller reached us, if it gave one that is fit for a URL.
pub(super) fn host(headers: &HeaderMap) -> Option<Authority> {
    let host = Authority::try_from(headers.get(HOST)?.as_bytes()).ok()?;
    (!host.as_str().contains('@')).then_some(host)
}

/// A browser inside an allowed network sends requests for any page that it shows.
fn refuse_foreign_pages(headers: &HeaderMap) -> Result<()> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let (origin, referrer, site) =
        (text(ORIGIN.as_str()), text(REFERER.as_str()), text("sec-fetch-site"));
    // A page can keep the first three from being sent, but not the language.
    let is_browser = origin.or(referrer).or(site).or(text(ACCEPT_LANGUAGE.as_str())).is_some()
        || text(USER_AGENT.as_str()).is_some_and(|agent| agent.starts_with("Mozilla/"));
    if !is_browser {
        return Ok(());
    }
    // Whoever owns a name can point it here, and its pages would then pass for our own.
    let Some(host) = host(headers).filter(cannot_be_rebound) else {
        bail!(
            PermissionDenied,
            "a browser must reach WebHDFS by IP address or as localhost, or send the credential"
        );
    };
    let is_ours = |url: &str| url.split('/').nth(2) == Some(host.as_str());
    if !(origin.is_none_or(is_ours)
        && referrer.is_none_or(is_ours)
        && site.is_none_or(|site| matches!(site, "none" | "same-origin")))
    {
        bail!(PermissionDenied, "a web page from another site may not use WebHDFS");
    }
    Ok(())
}

fn cannot_be_rebound(host: &Authority) -> bool {
    let name = host.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(host: &'static str, others: &[(&'static str, &'static str)]) -> bool {
        let mut headers = HeaderMap::new();
        for (name, value) in [("host", host)].iter().chain(others) {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        refuse_foreign_pages(&headers).is_ok()
    }

    #[test]
    fn programs_may_use_any_name_and_browsers_only_their_own_site() {
        assert!(passes("namenode.example:80", &[("user-agent", "curl/8")]));
        assert!(passes("[::1]:9870", &[("sec-fetch-site", "none"), ("accept-language", "en")]));
        assert!(passes("localhost:9870", &[("origin", "http://localhost:9870")]));
        for foreign in [
            ("origin", "http://other.example"),
            ("origin", "http://localhost:3000"),
            ("origin", "null"),
            ("referer", "http://other.example/localhost:9870"),
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
        ] {
            assert!(!passes("localhost:9870", &[foreign]), "{foreign:?}");
        }
    }

    #[test]
    fn a_page_whose_name_was_pointed_here_is_refused() {
        for sign in [
            ("origin", "http://other.example:9870"),
            ("accept-language", ""),
            ("user-agent", "Mozilla/5.0"),
        ] {
            assert!(!passes("other.example:9870", &[sign]), "{sign:?}");
        }
    }
}
