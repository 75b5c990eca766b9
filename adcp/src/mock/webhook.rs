//! Sends the webhooks that a test asks for, to loopback only.

use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value, json};
use url::Url;

use super::answer::{Outcome, error};
use super::js;
use super::required::need_filled;
use super::state::new_id;

const TIMEOUT: Duration = Duration::from_secs(5);
/// The headers that a test may set. Others are dropped.
const HEADERS: [&str; 3] = ["content-type", "x-request-id", "x-idempotency-key"];
/// Loopback as a URL must spell it. A name could resolve to anything.
const HOSTS: [&str; 4] = ["127.0.0.1", "[::1]", "[::ffff:7f00:1]", "[::ffff:127.0.0.1]"];

/// Posts the request's `payload` to its `url`, and returns the record of the attempt.
pub(super) async fn emit(request: &Value) -> Outcome<Value> {
    let url = loopback(need_filled(request, "url")?).ok_or_else(|| {
        let message =
            "A webhook goes only to http or https at 127.0.0.1 or [::1], with no user name.";
        error(400, "invalid_webhook_target", message)
    })?;
    let payload = if request["payload"].is_null() { &json!({}) } else { &request["payload"] };
    let mut headers = request["headers"].as_object().cloned().unwrap_or_default();
    headers.retain(|name, value| value.is_string() && HEADERS.contains(&&*name.to_lowercase()));
    let mut attempt = json!({
        "webhook_id": new_id("wh", 16),
        "url": url.as_str(),
        "payload": payload,
        "headers": headers,
        "emitted_at": js::stamp(0),
    });
    match post(url, &headers, payload).await {
        Ok(status) => attempt["status"] = status.into(),
        Err(cause) => attempt["error"] = format!("The webhook was not delivered: {cause}.").into(),
    }
    Ok(attempt)
}

fn loopback(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let spelt = text.split_once("://")?.1.to_lowercase();
    let plain = HOSTS
        .iter()
        .filter_map(|host| spelt.strip_prefix(host))
        .any(|rest| rest.is_empty() || rest.starts_with([':', '/', '?', '#']));
    let safe = matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
        && HOSTS.contains(&url.host_str()?);
    (plain && safe).then_some(url)
}

async fn post(
    url: Url,
    chosen: &Map<String, Value>,
    payload: &Value,
) -> Result<u16, Box<dyn std::error::Error>> {
    let mut headers =
        HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    for (name, value) in chosen {
        headers.insert(HeaderName::try_from(name)?, value.as_str().unwrap_or_default().try_into()?);
    }
    // No public authority certifies a loopback address, so no root is loaded.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but needs no CMake to build"
    )]
    let tls = rustls::ClientConfig::builder_with_provider(Arc::new(
        rustls::crypto::ring::default_provider(),
    ))
    .with_safe_default_protocol_versions()?
    .with_root_certificates(rustls::RootCertStore::empty())
    .with_no_client_auth();
    let client = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .no_gzip()
        .timeout(TIMEOUT)
        .build()?;
    let response = client.post(url).headers(headers).body(js::stringify(payload)).send().await?;
    Ok(response.status().as_u16())
}
