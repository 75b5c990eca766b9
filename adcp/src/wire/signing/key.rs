//! Private keys, held here or by a key service.

use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, Ed25519KeyPair, KeyPair,
};
use rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};
use serde::Deserialize;

use super::jwk::decode;
use super::{Algorithm, BoxFuture, Jwk};

/// Something that holds a private key: a [`SigningKey`], or your own client of a key service.
pub trait Signer: Send + Sync + 'static {
    /// The public half, which gives the key's id and algorithm.
    fn public_key(&self) -> &Jwk;

    /// Signs `message`, which is not yet hashed. The result is 64 bytes: for ECDSA, `r` then `s`, not
    /// the DER that many key services return.
    fn sign<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, KeyError>>;
}

impl<S: Signer + ?Sized> Signer for Arc<S> {
    fn public_key(&self) -> &Jwk {
        (**self).public_key()
    }

    fn sign<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, KeyError>> {
        (**self).sign(message)
    }
}

/// A key or credential could not be read or used. The text never holds the secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyError(String);

impl KeyError {
    /// An error with this cause.
    pub fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

impl fmt::Display for KeyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for KeyError {}

/// A private key in this process's memory.
#[derive(Clone)]
pub struct SigningKey {
    public: Jwk,
    pair: Arc<Pair>,
}

enum Pair {
    Ed25519(Ed25519KeyPair),
    Es256(EcdsaKeyPair),
}

impl SigningKey {
    /// Makes a new key, and gives it with the PKCS #8 PEM text to save for [`from_pem`](Self::from_pem).
    pub fn generate(algorithm: Algorithm) -> Result<(SigningKey, String), KeyError> {
        let der = match algorithm {
            Algorithm::Ed25519 => Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()),
            Algorithm::Es256 => EcdsaKeyPair::generate_pkcs8(&P256, &SystemRandom::new()),
        };
        let text = base64::prelude::BASE64_STANDARD.encode(der.map_err(no_randomness)?);
        let mut pem = String::from("-----BEGIN PRIVATE KEY-----\n");
        for start in (0..text.len()).step_by(64) {
            pem.extend([&text[start..text.len().min(start + 64)], "\n"]);
        }
        pem.push_str("-----END PRIVATE KEY-----\n");
        Ok((Self::from_pem(&pem)?, pem))
    }

    /// Reads an unencrypted PKCS #8 key, as `openssl genpkey` writes it. Its id is its thumbprint.
    pub fn from_pem(pem: &str) -> Result<SigningKey, KeyError> {
        let lines: Vec<_> = without_bom(pem).lines().map(str::trim).collect();
        let der = PrivatePkcs8KeyDer::from_pem_slice(lines.join("\n").as_bytes()).map_err(|_| {
            KeyError::new("expected an unencrypted PKCS #8 key, which starts `-----BEGIN PRIVATE KEY-----`")
        })?;
        let der = der.secret_pkcs8_der();
        let pair =
            Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).map(Pair::Ed25519).or_else(|_| {
                EcdsaKeyPair::from_pkcs8(&P256, der, &SystemRandom::new()).map(Pair::Es256)
            });
        Self::from_pair(pair.ok())
    }

    /// Reads a private JWK: one with a `d` member. It keeps its `kid`, if it has one.
    pub fn from_jwk(json: &str) -> Result<SigningKey, KeyError> {
        #[derive(Deserialize)]
        struct Private {
            d: String,
            #[serde(flatten)]
            public: Jwk,
        }
        let Private { d, public } = serde_json::from_str(without_bom(json)).map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            KeyError(format!("expected a private JWK, a JSON object with a `d` member ({place})"))
        })?;
        let pair = || {
            let (secret, point) = (decode(&d)?, public.public()?);
            match public.algorithm()? {
                Algorithm::Ed25519 => Ed25519KeyPair::from_seed_and_public_key(&secret, &point)
                    .map(Pair::Ed25519)
                    .ok(),
                Algorithm::Es256 => {
                    let random = SystemRandom::new();
                    EcdsaKeyPair::from_private_key_and_public_key(&P256, &secret, &point, &random)
                        .map(Pair::Es256)
                        .ok()
                }
            }
        };
        let key = Self::from_pair(pair())?;
        Ok(if public.kid().is_empty() { key } else { key.with_kid(public.kid()) })
    }

    /// The same key under another id.
    pub fn with_kid(self, kid: impl Into<String>) -> SigningKey {
        SigningKey { public: self.public.with_kid(kid), ..self }
    }

    fn from_pair(pair: Option<Pair>) -> Result<SigningKey, KeyError> {
        let key = pair.and_then(|pair| {
            let public = match &pair {
                Pair::Ed25519(pair) => Jwk::new(Algorithm::Ed25519, pair.public_key().as_ref()),
                Pair::Es256(pair) => Jwk::new(Algorithm::Es256, pair.public_key().as_ref()),
            };
            Some(SigningKey { public: public?, pair: Arc::new(pair) })
        });
        key.ok_or_else(|| KeyError::new("the key is not a valid Ed25519 or P-256 key pair"))
    }
}

impl Signer for SigningKey {
    fn public_key(&self) -> &Jwk {
        &self.public
    }

    fn sign<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, KeyError>> {
        Box::pin(async move {
            let signature = match &*self.pair {
                Pair::Ed25519(pair) => pair.sign(message),
                Pair::Es256(pair) => {
                    pair.sign(&SystemRandom::new(), message).map_err(no_randomness)?
                }
            };
            Ok(signature.as_ref().to_vec())
        })
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SigningKey").field("kid", &self.public.kid()).finish_non_exhaustive()
    }
}

/// 128 random bits, in unpadded base64url.
pub(super) fn nonce() -> Result<String, KeyError> {
    let bytes: [u8; 16] =
        ring::rand::generate(&SystemRandom::new()).map_err(no_randomness)?.expose();
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

fn no_randomness(_: ring::error::Unspecified) -> KeyError {
    KeyError::new("the system gave no random bytes")
}

fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
