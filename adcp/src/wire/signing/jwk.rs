//! Public keys, as JSON Web Keys.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde::{Deserialize, Deserializer, Serialize};

use super::Profile;

/// An algorithm that AdCP allows for requests and webhooks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// Ed25519.
    #[default]
    Ed25519,
    /// ECDSA on P-256 with SHA-256.
    Es256,
}

impl Algorithm {
    pub(super) const ALL: [Algorithm; 2] = [Algorithm::Ed25519, Algorithm::Es256];

    /// Its name in `Signature-Input` and in capabilities.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Ed25519 => "ed25519",
            Self::Es256 => "ecdsa-p256-sha256",
        }
    }

    /// Its `alg`, `kty` and `crv` in a JWK.
    pub(super) const fn jose(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Ed25519 => ("EdDSA", "OKP", "Ed25519"),
            Self::Es256 => ("ES256", "EC", "P-256"),
        }
    }
}

/// The `adcp_use` of a key that signs approvals.
const APPROVALS: &str = "governance-signing";

/// A public key. Private members are dropped when one is read, so it is always safe to publish.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Jwk {
    kid: String,
    kty: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    crv: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    alg: String,
    #[serde(rename = "use", skip_serializing_if = "String::is_empty")]
    usage: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    key_ops: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    adcp_use: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    x: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    y: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    n: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    e: String,
}

impl Jwk {
    /// A key for requests and webhooks, from its raw bytes: 32 for Ed25519, or the 65 of an
    /// uncompressed P-256 point. Its id is its RFC 7638 thumbprint. `None` if the length is wrong.
    pub fn new(algorithm: Algorithm, public: &[u8]) -> Option<Jwk> {
        let (x, y) = match (algorithm, public) {
            (Algorithm::Ed25519, _) if public.len() == 32 => (public, &[][..]),
            (Algorithm::Es256, [4, point @ ..]) if point.len() == 64 => point.split_at(32),
            _ => return None,
        };
        let (x, y) = (BASE64_URL_SAFE_NO_PAD.encode(x), BASE64_URL_SAFE_NO_PAD.encode(y));
        let (alg, kty, crv) = algorithm.jose();
        let last = if y.is_empty() { String::new() } else { format!(r#","y":"{y}""#) };
        let members = format!(r#"{{"crv":"{crv}","kty":"{kty}","x":"{x}"{last}}}"#);
        let thumbprint = super::base::digest(members.as_bytes());
        Some(Jwk {
            kid: BASE64_URL_SAFE_NO_PAD.encode(thumbprint),
            kty: kty.into(),
            crv: crv.into(),
            alg: alg.into(),
            usage: "sig".into(),
            key_ops: vec!["verify".into()],
            adcp_use: "request-signing".into(),
            x,
            y,
            ..Jwk::default()
        })
    }

    /// The same key under another id.
    pub fn with_kid(self, kid: impl Into<String>) -> Jwk {
        Jwk { kid: kid.into(), ..self }
    }

    /// The key's id.
    pub fn kid(&self) -> &str {
        &self.kid
    }

    /// The AdCP algorithm of the key's type and curve, if there is one.
    pub fn algorithm(&self) -> Option<Algorithm> {
        Algorithm::ALL.into_iter().find(|algorithm| {
            let (_, kty, crv) = algorithm.jose();
            self.kty == kty && self.crv == crv
        })
    }

    /// Whether the two are one key, whatever their ids and purposes.
    pub fn is_same_key(&self, other: &Jwk) -> bool {
        (&self.x, &self.y, &self.n) == (&other.x, &other.y, &other.n)
    }

    /// Whether a receiver that trusts this key can verify webhooks with it.
    pub fn signs_webhooks(&self) -> bool {
        !self.kid.is_empty()
            && sfv::StringRef::from_str(&self.kid).is_ok()
            && self.algorithm().is_some_and(|algorithm| self.is_for(Profile::Webhook, algorithm))
    }

    /// The same key, published for a governance agent's approvals and for nothing else.
    pub(crate) fn for_approvals(self) -> Jwk {
        Jwk { adcp_use: APPROVALS.into(), ..self }
    }

    /// Whether its owner published the key for approvals. The spec does not require it to name a purpose.
    pub(crate) fn signs_approvals(&self) -> bool {
        matches!(&*self.adcp_use, "" | APPROVALS) && self.is_for_verifying()
    }

    /// Whether the key states that it verifies signatures.
    fn is_for_verifying(&self) -> bool {
        self.usage == "sig" && self.key_ops.iter().any(|op| op == "verify")
    }

    /// The raw bytes that [`Jwk::new`] takes.
    pub(super) fn public(&self) -> Option<Vec<u8>> {
        match self.algorithm()? {
            Algorithm::Ed25519 => decode(&self.x),
            Algorithm::Es256 => Some([vec![4], decode(&self.x)?, decode(&self.y)?].concat()),
        }
    }

    /// Whether its owner published the key for this profile and algorithm.
    pub(super) fn is_for(&self, profile: Profile, algorithm: Algorithm) -> bool {
        let purpose = self.adcp_use == "request-signing"
            || (profile == Profile::Webhook && self.adcp_use == "webhook-signing");
        purpose
            && self.is_for_verifying()
            && self.algorithm() == Some(algorithm)
            && self.alg == algorithm.jose().0
    }

    /// Checks a signature made with the JOSE algorithm `alg`, which must be one that the key allows.
    pub(super) fn verifies(&self, alg: &str, message: &[u8], signed: &[u8]) -> bool {
        let allowed = (self.alg.is_empty() || self.alg == alg)
            && matches!(&*self.usage, "" | "sig")
            && (self.key_ops.is_empty() || self.key_ops.iter().any(|op| op == "verify"));
        let check = || {
            let scheme: &dyn signature::VerificationAlgorithm = match (alg, self.algorithm()) {
                ("EdDSA", Some(Algorithm::Ed25519)) => &signature::ED25519,
                ("ES256", Some(Algorithm::Es256)) => &signature::ECDSA_P256_SHA256_FIXED,
                ("RS256", None) if self.kty == "RSA" => {
                    let (n, e) = (decode(&self.n)?, decode(&self.e)?);
                    // Some issuers keep the sign byte of the modulus.
                    let key =
                        RsaPublicKeyComponents { n: n.strip_prefix(&[0]).unwrap_or(&n), e: &e[..] };
                    return key
                        .verify(&signature::RSA_PKCS1_2048_8192_SHA256, message, signed)
                        .ok();
                }
                _ => return None,
            };
            UnparsedPublicKey::new(scheme, self.public()?).verify(message, signed).ok()
        };
        allowed && check().is_some()
    }
}

/// A JSON Web Key Set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jwks {
    /// The keys. One that cannot be read is left out, as RFC 7517 asks.
    #[serde(deserialize_with = "readable")]
    pub keys: Vec<Jwk>,
}

impl Jwks {
    /// The key with this id.
    pub fn get(&self, kid: &str) -> Option<&Jwk> {
        self.keys.iter().find(|key| key.kid == kid)
    }
}

impl From<Jwk> for Jwks {
    fn from(key: Jwk) -> Jwks {
        Jwks { keys: vec![key] }
    }
}

fn readable<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Jwk>, D::Error> {
    let keys = Vec::<serde_json::Value>::deserialize(deserializer)?;
    Ok(keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect())
}

/// Decodes unpadded base64url.
pub(super) fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text).ok()
}
