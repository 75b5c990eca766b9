//! The `[request_signing]` table.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::server::RequestSigning;
use crate::wire::destination::Destinations;
use crate::wire::signing::{Coverage, Jwks, Keyring, Profile, RemoteKeys};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SigningEntry {
    /// Each caller's key set: an `https` URL, or a file.
    keys: BTreeMap<String, String>,
    #[serde(default)]
    revoked: Vec<String>,
    #[serde(default)]
    required_for: Vec<String>,
    #[serde(default)]
    warn_for: Vec<String>,
    #[serde(default)]
    strict: bool,
    /// Selects the 3.1 profile, with this coverage.
    legacy_digest: Option<Coverage>,
    nonces_per_key: Option<usize>,
}

impl SigningEntry {
    /// Reads the key files. `is_caller` says whether a name is in the file's list of callers.
    pub(super) fn load(
        &self,
        is_caller: impl Fn(&str) -> bool,
        destinations: &Destinations,
    ) -> Result<RequestSigning, String> {
        let keyring = Keyring::new();
        for (caller, source) in &self.keys {
            let refuse =
                |why: &dyn std::fmt::Display| format!("request_signing.keys.{caller}: {why}");
            if !is_caller(caller) {
                return Err(refuse(&"no caller has this name"));
            } else if source.starts_with("https://") {
                keyring.follow(caller, RemoteKeys::new(source, destinations.clone()));
            } else {
                keyring.pin(caller, read_key_set(source).map_err(|why| refuse(&why))?);
            }
        }
        let keyring = self.revoked.iter().fold(keyring, |keyring, kid| keyring.revoke(kid));
        let mut signing = RequestSigning::new(keyring)
            .profile(self.legacy_digest.map_or(Profile::V3_2, Profile::V3_1));
        signing = self.required_for.iter().fold(signing, RequestSigning::require);
        signing = self.warn_for.iter().fold(signing, RequestSigning::warn);
        signing = self.nonces_per_key.into_iter().fold(signing, RequestSigning::nonces_per_key);
        Ok(if self.strict { signing.strict() } else { signing })
    }
}

pub(super) fn read_key_set(file: &str) -> Result<Jwks, String> {
    let text = std::fs::read_to_string(file).map_err(|why| format!("{file}: {why}"))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|why| format!("{file} is not a key set (line {})", why.line()))
}
