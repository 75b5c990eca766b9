//! The HTTP client that every outbound call starts from.

use std::sync::{Arc, LazyLock};

use bytes::{Bytes, BytesMut};
use http::{HeaderMap, HeaderValue, StatusCode, header::AUTHORIZATION};
use rustls_platform_verifier::BuilderVerifierExt;

/// The TLS settings of every outbound connection: rustls with the platform's trust roots.
///
/// A machine with no roots gets settings that trust no server, so plain HTTP still works there.
pub(crate) fn tls() -> rustls::ClientConfig {
    static CONFIG: LazyLock<rustls::ClientConfig> = LazyLock::new(|| {
        let builder = tls_builder();
        let verified = builder.clone().with_platform_verifier().unwrap_or_else(|error| {
            tracing::warn!(%error, "no trust roots were found, so HTTPS calls will fail");
            builder.with_root_certificates(rustls::RootCertStore::empty())
        });
        verified.with_no_client_auth()
    });
    CONFIG.clone()
}

/// The ciphers and versions of those settings.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no CMake to build")]
fn tls_builder() -> rustls::ConfigBuilder<rustls::ClientConfig, rustls::WantsVerifier> {
    rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default TLS versions")
}

/// A client builder with the SDK's TLS settings, which follows no redirect and asks for no compression.
pub fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls())
        .no_gzip()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("adcp-rust/", env!("CARGO_PKG_VERSION")))
}

/// Why a response's body could not be read.
#[derive(Debug)]
pub enum BodyError {
    /// It is longer than this many bytes.
    TooLarge(usize),
    /// The connection failed or timed out.
    Transport(reqwest::Error),
}

impl std::fmt::Display for BodyError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::TooLarge(max) => write!(f, "the answer is longer than the limit of {max} bytes"),
            Self::Transport(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for BodyError {}

/// Reads a response's body, and stops as soon as it passes `max` bytes.
pub async fn read_capped(mut response: reqwest::Response, max: usize) -> Result<Bytes, BodyError> {
    let announced = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    if announced > max {
        return Err(BodyError::TooLarge(max));
    }
    let mut body = BytesMut::with_capacity(announced);
    while let Some(chunk) = response.chunk().await.map_err(BodyError::Transport)? {
        if body.len() + chunk.len() > max {
            return Err(BodyError::TooLarge(max));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}

/// Like [`client`], for calls to `url`'s origin only: loopback never goes through a proxy.
pub(crate) fn client_for(url: &url::Url) -> reqwest::ClientBuilder {
    if is_loopback(url) { client().no_proxy() } else { client() }
}

/// Whether a secret may be sent to `url`: it is HTTPS, or HTTP to this machine.
pub(crate) fn is_secure(url: &url::Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

/// Whether `url` names this machine.
pub(crate) fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// A transport failure with its chain of causes, and without the URL, whose query may hold secrets.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// The token of an `Authorization: Bearer` header.
pub(crate) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// A header value that no log shows, if `text` can be one.
pub(crate) fn secret_value(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// Whether `url` holds a user name or a password.
pub(crate) fn has_user(url: &url::Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Whether a fetch that was answered with `status` may succeed later.
pub(crate) fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
}

/// A body without the byte order mark that some servers put first.
pub(crate) fn without_bom(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}
