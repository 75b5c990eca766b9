//! The text that is signed.

use http::HeaderMap;

use super::headers::field;
use crate::wire::canonical_url::CanonicalUrl;

/// What every signature covers.
pub(super) const ALWAYS: [&str; 3] = ["@method", "@target-uri", "@authority"];

/// The signature base of RFC 9421, or `None` if the message lacks a covered component.
pub(crate) fn base(
    method: &str,
    url: &CanonicalUrl,
    headers: &HeaderMap,
    components: &[impl AsRef<str>],
    parameters: &str,
) -> Option<String> {
    let mut base = String::with_capacity(512);
    for name in components.iter().map(AsRef::as_ref) {
        base.extend(["\"", name, "\": "]);
        match name {
            "@method" => base.extend(method.chars().map(|c| c.to_ascii_uppercase())),
            "@target-uri" => base.push_str(url.as_str()),
            "@authority" => base.push_str(url.authority()),
            _ => base.push_str(&field(headers, name).ok()??),
        }
        base.push('\n');
    }
    base.extend(["\"@signature-params\": ", parameters]);
    Some(base)
}

pub(super) fn digest(body: &[u8]) -> ring::digest::Digest {
    ring::digest::digest(&ring::digest::SHA256, body)
}

/// Refuses a body that two parsers could read differently.
pub(super) fn well_formed(body: &[u8]) -> Result<(), super::failure::Failure> {
    if body.is_empty() || crate::types::json::Doc::parse(body).is_ok() {
        Ok(())
    } else {
        Err(super::failure::Failure::BodyMalformed)
    }
}
