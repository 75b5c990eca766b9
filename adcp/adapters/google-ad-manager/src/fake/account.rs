//! The fake's service account.

use std::error::Error;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rsa::PrivateKey;
use rsa::pkcs8::{DecodePrivateKey, EncodePrivateKey, LineEnding};
use serde_json::{Value, json};

const EMAIL: &str = "agent@fake.example";

pub struct Account(RsaKeyPair);

impl Account {
    /// Writes the key file at `path`. It keeps the key of an earlier run, which a running agent has read.
    pub fn open(path: &Path, origin: &str) -> Result<Account, Box<dyn Error>> {
        let key = if path.exists() {
            let held: Value = serde_json::from_slice(&std::fs::read(path)?).unwrap_or_default();
            let pem = held["private_key"].as_str().filter(|_| held["client_email"] == EMAIL);
            let foreign = || format!("{} is not the fake's key file", path.display());
            PrivateKey::from_pkcs8_pem(pem.ok_or_else(foreign)?)?
        } else {
            PrivateKey::new(&mut rand::rng(), 2048)?
        };
        let file = json!({
            "type": "service_account",
            "client_email": EMAIL,
            "private_key": *key.to_pkcs8_pem(LineEnding::LF)?,
            "token_uri": format!("{origin}/token"),
        });
        std::fs::write(path, file.to_string())?;
        let pair = RsaKeyPair::from_pkcs8(key.to_pkcs8_der()?.as_bytes());
        Ok(Account(pair.map_err(|why| why.to_string())?))
    }

    /// Whether a JWT has its signature.
    pub fn has_signed(&self, jwt: &str) -> bool {
        let (message, signature) = jwt.rsplit_once('.').unwrap_or_default();
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, self.0.public());
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature.trim_end_matches('='));
        signature.is_ok_and(|own| key.verify(message.as_bytes(), &own).is_ok())
    }
}
