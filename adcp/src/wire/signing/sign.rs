//! Signs an outgoing request or webhook.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderMap, HeaderValue, header::CONTENT_TYPE};

use super::base::{ALWAYS, base, digest};
use super::headers::{CONTENT_DIGEST, SIGNATURE, SIGNATURE_INPUT};
use super::{Coverage, KeyError, MAX_LIFETIME, Profile, Signer, key, now};
use crate::wire::canonical_url::CanonicalUrl;

/// Adds a fresh signature to `headers`, in place of any that is there. Sign each attempt anew.
///
/// `url` and `body` must be exactly what is sent. A body with no `Content-Type` is given JSON's.
pub async fn sign(
    signer: &dyn Signer,
    profile: Profile,
    method: &str,
    url: &str,
    headers: &mut HeaderMap,
    body: &[u8],
) -> Result<(), KeyError> {
    let url = CanonicalUrl::parse(url).map_err(KeyError::new)?;
    let public = signer.public_key();
    let alg =
        public.algorithm().ok_or_else(|| KeyError::new("the key is neither Ed25519 nor P-256"))?;
    let kid = sfv::StringRef::from_str(public.kid())
        .map_err(|_| KeyError::new("a key's id must be printable ASCII"))?;
    let value = |text: String| HeaderValue::try_from(text).map_err(KeyError::new);

    let mut components = ALWAYS.to_vec();
    if profile.has_body(body) {
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        components.push("content-type");
        if profile.coverage() != Coverage::Forbidden {
            // A webhook's digest is in standard base64, as in the spec's vectors.
            let digest = match profile {
                Profile::V3_1(_) => BASE64_URL_SAFE_NO_PAD.encode(digest(body)),
                Profile::V3_2 | Profile::Webhook => BASE64_STANDARD.encode(digest(body)),
            };
            headers.insert(CONTENT_DIGEST, value(format!("sha-256=:{digest}:"))?);
            components.push("content-digest");
        }
    }

    let created = now();
    let parameters = format!(
        r#"("{}");created={created};expires={};nonce="{}";keyid={};alg="{}";tag="{}""#,
        components.join("\" \""),
        created + MAX_LIFETIME,
        key::nonce()?,
        sfv::ItemSerializer::new(kid).finish(),
        alg.as_str(),
        profile.tag(),
    );
    let base = base(method, &url, headers, &components, &parameters)
        .ok_or_else(|| KeyError::new("the `Content-Type` header is not ASCII"))?;
    let signature = signer.sign(base.as_bytes()).await?;
    if signature.len() != 64 {
        let found = signature.len();
        return Err(KeyError::new(format!("the signer gave {found} bytes, not 64: is it DER?")));
    }
    let signature = match profile {
        Profile::V3_2 => BASE64_STANDARD.encode(signature),
        Profile::V3_1(_) | Profile::Webhook => BASE64_URL_SAFE_NO_PAD.encode(signature),
    };
    headers.insert(SIGNATURE_INPUT, value(format!("sig1={parameters}"))?);
    headers.insert(SIGNATURE, value(format!("sig1=:{signature}:"))?);
    Ok(())
}
