//! The webhook schemes that a buyer selects with an `authentication` block. AdCP 4.0 removes them.

use std::fmt;

use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};
use ring::hmac;
use serde_json::Value;
use subtle::ConstantTimeEq;

use super::base::{digest, well_formed};
use super::{Failure, KeyError, MAX_LIFETIME, Profile, SignatureError, is_signed, now};
use crate::wire::http::{bearer_token, secret_value};

pub(super) const SIGNATURE: HeaderName = HeaderName::from_static("x-adcp-signature");
const TIMESTAMP: HeaderName = HeaderName::from_static("x-adcp-timestamp");
const MIN_SECRET: usize = 32;

/// A shared secret for webhooks, used in place of an RFC 9421 signature and never beside one.
#[derive(Clone)]
pub struct Legacy(Scheme);

#[derive(Clone)]
enum Scheme {
    Hmac(hmac::Key),
    Bearer(HeaderValue),
}

impl Legacy {
    /// HMAC-SHA256 over the timestamp and the body. The secret has at least 32 bytes.
    pub fn hmac(secret: &str) -> Result<Self, KeyError> {
        Ok(Self(Scheme::Hmac(hmac::Key::new(hmac::HMAC_SHA256, long_enough(secret)?.as_bytes()))))
    }

    /// A bearer token of at least 32 bytes.
    pub fn bearer(token: &str) -> Result<Self, KeyError> {
        let value = secret_value(&format!("Bearer {}", long_enough(token)?))
            .filter(|_| token.bytes().all(|byte| byte.is_ascii_graphic()))
            .ok_or_else(|| {
                KeyError::new("a bearer token must be printable ASCII with no spaces")
            })?;
        Ok(Self(Scheme::Bearer(value)))
    }

    /// Reads a registration's `authentication` block.
    pub fn from_block(block: &Value) -> Result<Self, KeyError> {
        let credentials = block["credentials"].as_str().unwrap_or_default();
        match block["schemes"].as_array().map(Vec::as_slice) {
            Some([scheme]) if scheme == "HMAC-SHA256" => Self::hmac(credentials),
            Some([scheme]) if scheme == "Bearer" => Self::bearer(credentials),
            _ => Err(KeyError::new("`schemes` must be [\"HMAC-SHA256\"] or [\"Bearer\"]")),
        }
    }

    /// Adds the scheme's headers for exactly these bytes.
    pub fn sign(&self, headers: &mut HeaderMap, body: &[u8]) {
        match &self.0 {
            Scheme::Bearer(value) => drop(headers.insert(AUTHORIZATION, value.clone())),
            Scheme::Hmac(key) => {
                let timestamp = HeaderValue::from(now());
                let signature = HeaderValue::try_from(mac(key, timestamp.as_bytes(), body));
                headers.insert(SIGNATURE, signature.expect("hex is a valid header value"));
                headers.insert(TIMESTAMP, timestamp);
            }
        }
    }

    /// Verifies a webhook's raw bytes, then checks that they are JSON with no repeated key.
    pub fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), SignatureError> {
        self.verify_at(headers, body, now())
    }

    /// As [`verify`](Self::verify), at a time in Unix seconds.
    pub fn verify_at(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: i64,
    ) -> Result<(), SignatureError> {
        self.check(headers, body, now).map_err(|failure| failure.under(Profile::Webhook))
    }

    fn check(&self, headers: &HeaderMap, body: &[u8], now: i64) -> Result<(), Failure> {
        if is_signed(headers) {
            return Err(Failure::ModeMismatch);
        }
        let header = |name| {
            headers.get(name).and_then(|value| value.to_str().ok()).ok_or(Failure::HeaderMalformed)
        };
        let genuine = match &self.0 {
            Scheme::Bearer(expected) => {
                let token = bearer_token(headers).ok_or(Failure::HeaderMalformed)?;
                same(format!("Bearer {token}").as_bytes(), expected.as_bytes())
            }
            Scheme::Hmac(key) => {
                let (signature, timestamp) = (header(SIGNATURE)?, header(TIMESTAMP)?);
                let seconds: i64 = timestamp.parse().map_err(|_| Failure::HeaderMalformed)?;
                if seconds.abs_diff(now) > MAX_LIFETIME.unsigned_abs() {
                    return Err(Failure::WindowInvalid);
                }
                same(signature.as_bytes(), mac(key, timestamp.as_bytes(), body).as_bytes())
            }
        };
        if genuine { well_formed(body) } else { Err(Failure::Invalid) }
    }
}

impl fmt::Debug for Legacy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Scheme::Hmac(_) => "Legacy(HMAC-SHA256)",
            Scheme::Bearer(_) => "Legacy(Bearer)",
        })
    }
}

fn long_enough(secret: &str) -> Result<&str, KeyError> {
    if secret.len() < MIN_SECRET {
        return Err(KeyError::new(format!("`credentials` must have at least {MIN_SECRET} bytes")));
    }
    Ok(secret)
}

fn mac(key: &hmac::Key, timestamp: &[u8], body: &[u8]) -> String {
    let mut mac = hmac::Context::with_key(key);
    [timestamp, b".", body].into_iter().for_each(|part| mac.update(part));
    format!("sha256={}", hex::encode(mac.sign()))
}

/// Compares in a time that gives away neither content nor length.
fn same(a: &[u8], b: &[u8]) -> bool {
    digest(a).as_ref().ct_eq(digest(b).as_ref()).into()
}
