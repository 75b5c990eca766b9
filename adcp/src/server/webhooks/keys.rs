//! One signing key for each mode.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::WebhookSettings;
use crate::mode::Mode;
use crate::store::{Key, Store, Write};
use crate::wire::signing::{Algorithm, Jwks, Signer, SigningKey};
use crate::{Error, Result};

pub(super) struct Keys {
    signers: BTreeMap<Mode, Arc<dyn Signer>>,
    pub(super) published: Jwks,
}

impl Keys {
    pub(super) async fn load(store: &Store, settings: WebhookSettings) -> Result<Keys> {
        let WebhookSettings { mut signers, published: others, .. } = settings;
        for mode in Mode::ALL {
            if let std::collections::btree_map::Entry::Vacant(place) = signers.entry(mode) {
                place.insert(Arc::new(stored(store, mode).await?));
            }
        }
        let live = signers[&Mode::Live].public_key();
        let mut tests = signers.iter().filter(|(mode, _)| mode.is_test());
        if let Some((mode, _)) = tests.find(|(_, signer)| signer.public_key().is_same_key(live)) {
            return Err(Error::config(format!(
                "{mode} webhooks must not be signed with the live key"
            )));
        }

        let mut published = Jwks::default();
        for key in signers.values().map(|signer| signer.public_key()).chain(&others) {
            let kid = key.kid();
            if !key.signs_webhooks() {
                return Err(Error::config(format!(
                    "the webhook key {kid:?} must be an Ed25519 or P-256 request-signing key with a printable ASCII id"
                )));
            }
            match published.get(kid) {
                None => published.keys.push(key.clone()),
                Some(earlier) if earlier.is_same_key(key) => {}
                Some(_) => {
                    return Err(Error::config(format!("two webhook keys have the id {kid:?}")));
                }
            }
        }
        Ok(Keys { signers, published })
    }

    pub(super) fn signer(&self, mode: Mode) -> &dyn Signer {
        &*self.signers[&mode]
    }
}

/// The mode's key in the store. Of nodes that start together, the first to commit decides it.
async fn stored(store: &Store, mode: Mode) -> Result<SigningKey> {
    let place = Key::new("webhook-key", "", mode.as_str());
    let unusable = |why: &dyn std::fmt::Display| {
        Error::config(format!("the stored {mode} webhook key: {why}"))
    };
    loop {
        if let Some(record) = store.get(&place).await? {
            let pem: String =
                serde_json::from_slice(&record.value).map_err(|_| unusable(&"not a string"))?;
            let key = SigningKey::from_pem(&pem).map_err(|why| unusable(&why))?;
            let kid = format!("{mode}-{}", key.public_key().kid());
            return Ok(key.with_kid(kid));
        }
        let (_, pem) = SigningKey::generate(Algorithm::Ed25519).map_err(|why| unusable(&why))?;
        let value = serde_json::Value::from(pem).to_string();
        store.commit(vec![Write::put(place.clone(), value).if_absent()]).await?;
    }
}
