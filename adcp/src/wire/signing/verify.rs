//! The spec's checklist for a signed request or webhook, in its order.

use std::net::Ipv4Addr;
use std::sync::Arc;

use http::header::{AUTHORIZATION, HOST};

use super::base::well_formed;
use super::base::{ALWAYS, base, digest};
use super::headers::Signature;
use super::{
    Algorithm, Coverage, Failure, KeyResolver, MAX_LIFETIME, MemoryNonces, Message, NonceStore,
    Profile, SKEW, SignatureError, Standing, TrustedKey, is_signed, legacy, now,
};
use crate::wire::canonical_url::{CanonicalUrl, host_and_port};

/// Who signed a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// The agent that the key resolver named as the key's owner.
    pub agent: String,
    /// The key's id.
    pub kid: String,
}

/// Verifies the signatures of one profile. Clones share their keys and nonces.
#[derive(Clone)]
pub struct Verifier {
    pub(super) profile: Profile,
    keys: Arc<dyn KeyResolver>,
    nonces: Arc<dyn NonceStore>,
    proxy_hosts: Vec<String>,
    clock: Arc<dyn Fn() -> i64 + Send + Sync>,
}

impl Verifier {
    /// A verifier that keeps nonces in memory, up to the spec's cap for each key: a million for
    /// requests, and 100,000 for webhooks.
    pub fn new(profile: Profile, keys: impl KeyResolver) -> Self {
        let cap = if profile == Profile::Webhook { 100_000 } else { 1_000_000 };
        Self {
            profile,
            keys: Arc::new(keys),
            nonces: Arc::new(MemoryNonces::new(cap)),
            proxy_hosts: Vec::new(),
            clock: Arc::new(now),
        }
    }

    /// Keeps nonces elsewhere. Nodes that serve one URL must share a store.
    pub fn nonces(self, nonces: impl NonceStore) -> Self {
        Self { nonces: Arc::new(nonces), ..self }
    }

    /// Accepts a host name, on any port, that your proxy writes into `Host`.
    ///
    /// Otherwise `Host` must be that of the message's URL, or else an IP address or `localhost`,
    /// which name no other virtual host. The signature is always checked against the URL.
    pub fn proxy_host(mut self, name: &str) -> Self {
        self.proxy_hosts.push(name.to_ascii_lowercase());
        self
    }

    /// Replaces the clock, which gives Unix seconds.
    pub fn clock(self, clock: impl Fn() -> i64 + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// The profile that it verifies.
    pub fn profile(&self) -> Profile {
        self.profile
    }

    /// Verifies a message that must be signed, spends its nonce, and checks that its body is JSON
    /// with no repeated key.
    pub async fn verify(&self, message: &Message<'_>) -> Result<Verified, SignatureError> {
        let verified = self.signer(message).await;
        let verified = verified.and_then(|verified| well_formed(message.body).map(|()| verified));
        verified.map_err(|failure| failure.under(self.profile))
    }

    /// Checks a signature over a request's headers, before its body has been read. It spends no nonce.
    #[cfg(feature = "server")]
    pub(crate) async fn vouch(
        &self,
        method: &str,
        url: &str,
        headers: &http::HeaderMap,
    ) -> Result<(), Failure> {
        self.signed_headers(&Message { method, url, headers, body: b"unread" }).await.map(drop)
    }

    /// The signature and its agent, by every check that does not need the body's bytes.
    async fn signed_headers(&self, message: &Message<'_>) -> Result<(Signature, String), Failure> {
        let headers = message.headers;
        if self.profile == Profile::Webhook {
            let bearer = headers.contains_key(AUTHORIZATION) && !is_signed(headers);
            if bearer || headers.contains_key(legacy::SIGNATURE) {
                return Err(Failure::ModeMismatch);
            }
        } else if !is_signed(headers) {
            return Err(Failure::Required);
        }
        let now = (self.clock)();
        let signature = Signature::read(headers, self.profile)?;
        let algorithm = self.check_parameters(&signature, now)?;
        self.check_coverage(&signature, message)?;

        // Agents choose their own key ids, so several may have this one.
        let mut outcome = Err(Failure::KeyUnknown);
        for key in self.keys.resolve(&signature.keyid).await? {
            match (self.check_key(&key, algorithm, &signature, message, now).await, &outcome) {
                (Ok(()), Err(_)) => outcome = Ok(key.agent),
                (Ok(()), Ok(agent)) if *agent != key.agent => {
                    tracing::error!(agent, other = key.agent, "two agents publish one key");
                    return Err(Failure::KeyUnknown);
                }
                (Err(failure), Err(Failure::KeyUnknown | Failure::Invalid)) => {
                    outcome = Err(failure)
                }
                _ => {}
            }
        }
        Ok((signature, outcome?))
    }

    /// Every check but that of the body's JSON.
    pub(super) async fn signer(&self, message: &Message<'_>) -> Result<Verified, Failure> {
        let (signature, agent) = self.signed_headers(message).await?;

        if signature.covers("content-digest")
            && signature.digest.as_deref() != Some(digest(message.body).as_ref())
        {
            return Err(Failure::DigestMismatch);
        }
        // Finding the key may have taken long enough for the first use of this nonce to be forgotten.
        let now = (self.clock)();
        self.check_parameters(&signature, now)?;
        let key = nonce_key(&agent, &signature.keyid);
        self.nonces.spend(&key, &signature.nonce, signature.expires + SKEW + 1, now).await?;
        Ok(Verified { agent, kid: signature.keyid })
    }

    fn check_parameters(&self, signature: &Signature, now: i64) -> Result<Algorithm, Failure> {
        if signature.tag != self.profile.tag() {
            return Err(Failure::TagInvalid);
        }
        let algorithm = Algorithm::ALL.into_iter().find(|known| known.as_str() == signature.alg);
        let algorithm = algorithm.ok_or(Failure::AlgNotAllowed)?;
        // Structured integers have at most 15 digits, so none of this overflows.
        let lifetime = signature.expires - signature.created;
        let current = (signature.created - SKEW..=signature.expires + SKEW).contains(&now);
        if !current || !(1..=MAX_LIFETIME).contains(&lifetime) {
            return Err(Failure::WindowInvalid);
        }
        Ok(algorithm)
    }

    fn check_coverage(&self, signature: &Signature, message: &Message<'_>) -> Result<(), Failure> {
        let has_body = self.profile.has_body(message.body);
        if !ALWAYS.iter().all(|component| signature.covers(component))
            || (has_body && !signature.covers("content-type"))
        {
            return Err(Failure::ComponentsIncomplete);
        }
        match (self.profile.coverage(), signature.covers("content-digest")) {
            (Coverage::Required, false) if has_body => Err(Failure::ComponentsIncomplete),
            (Coverage::Forbidden, true) => Err(Failure::ComponentsUnexpected),
            _ => Ok(()),
        }
    }

    /// The cheap refusals come first, so that a revoked or abusive key costs no cryptography.
    async fn check_key(
        &self,
        key: &TrustedKey,
        algorithm: Algorithm,
        signature: &Signature,
        message: &Message<'_>,
        now: i64,
    ) -> Result<(), Failure> {
        if !key.jwk.is_for(self.profile, algorithm) {
            return Err(Failure::KeyPurposeInvalid);
        }
        match key.standing {
            Standing::Good => {}
            Standing::Revoked => return Err(Failure::KeyRevoked),
            Standing::Stale => return Err(Failure::RevocationStale),
        }
        self.nonces.check_room(&nonce_key(&key.agent, &signature.keyid), now).await?;
        let url = self.target(message).ok_or(Failure::TargetUriMalformed)?;
        base(message.method, &url, message.headers, &signature.components, &signature.serialised)
            .filter(|base| key.jwk.verifies(algorithm.jose().0, base.as_bytes(), &signature.bytes))
            .map(drop)
            .ok_or(Failure::Invalid)
    }

    fn target(&self, message: &Message<'_>) -> Option<CanonicalUrl> {
        let url = CanonicalUrl::received(message.url).ok()?;
        for host in message.headers.get_all(HOST) {
            let host = host.to_str().ok()?;
            let (name, _) = host_and_port(host, false).ok()?;
            let internal = name == "localhost"
                || name.starts_with('[')
                || name.parse::<Ipv4Addr>().is_ok()
                || self.proxy_hosts.contains(&name);
            if !internal {
                let (scheme, _) = url.as_str().split_once(':')?;
                let named = CanonicalUrl::received(&format!("{scheme}://{host}")).ok()?;
                (named.origin() == url.origin()).then_some(())?;
            }
        }
        Some(url)
    }
}

impl std::fmt::Debug for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Verifier").field("profile", &self.profile).finish_non_exhaustive()
    }
}

/// A key id holds no line break, so no two pairs give one text.
fn nonce_key(agent: &str, kid: &str) -> String {
    format!("{kid}\n{agent}")
}
