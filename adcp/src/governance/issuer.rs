//! A governance agent's signatures.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use super::claims::CRITICAL;
use super::{Claims, Phase, Rejection, Token, token};
use crate::wire::canonical_url::CanonicalUrl;
use crate::wire::signing::{self, Jwk, Jwks, Signer, jws};
use crate::{Error, Result};

/// How soon sellers are told to read the revocation list again.
const NEXT_UPDATE: SignedDuration = SignedDuration::from_mins(5);

/// A unique id that cannot be guessed, for a token, a check or an action. Ids sort by when they were made.
pub fn new_id() -> String {
    format!("{:014x}{}", Timestamp::now().as_microsecond(), uuid::Uuid::new_v4().simple())
}

/// Signs a governance agent's approvals. Give a clone to `Server::issuer`, which publishes its keys.
#[derive(Clone)]
pub struct Issuer {
    url: String,
    origin: String,
    signer: Arc<dyn Signer>,
    keys: Jwks,
    revoked_keys: Vec<String>,
}

impl Issuer {
    /// The agent at `url`, spelt as buyers register it with sellers. Its key must sign nothing else.
    pub fn new(url: impl Into<String>, signer: impl Signer) -> Result<Issuer> {
        let url = url.into();
        let parsed = CanonicalUrl::parse(&url)
            .map_err(|why| Error::config(format!("the issuer's URL: {why}")))?;
        let keys = Jwks::from(signer.public_key().clone().for_approvals());
        let origin = parsed.origin().to_owned();
        Ok(Issuer { url, origin, signer: Arc::new(signer), keys, revoked_keys: Vec::new() })
    }

    /// Goes on publishing an earlier key, so that its tokens stay valid until they expire.
    pub fn retired_key(mut self, key: Jwk) -> Issuer {
        self.keys.keys.push(key.for_approvals());
        self
    }

    /// Revokes every token that the key with this id has signed.
    pub fn revoked_key(mut self, kid: impl Into<String>) -> Issuer {
        self.revoked_keys.push(kid.into());
        self
    }

    /// The public keys.
    pub fn keys(&self) -> &Jwks {
        &self.keys
    }

    /// Claims with the issuer, a new `jti` and the times filled in. An intent lasts 15 minutes, and any other phase 30 days.
    pub fn claims(&self, phase: Phase) -> Claims {
        let now = signing::now();
        Claims {
            iss: self.url.clone(),
            sub: String::new(),
            plan_hash: String::new(),
            aud: String::new(),
            iat: now,
            nbf: None,
            exp: now + phase.lifetime(),
            jti: new_id(),
            phase,
            caller: String::new(),
            check_id: String::new(),
            media_buy_id: None,
            authorized_commitment: None,
            authorized_task: None,
            authorized_payload_hash: None,
            policy_decision_hash: None,
        }
    }

    /// The `governance_context` with these claims.
    pub async fn sign(&self, claims: &Claims) -> Result<String> {
        if !claims.is_well_formed() || claims.plan_hash.is_empty() {
            return Err(Error::config(
                "an approval needs sub, plan_hash, aud, caller and check_id, its task and payload hash together, and an end within 30 days",
            ));
        }
        let present = CRITICAL.into_iter().zip(claims.critical()).filter(|(_, is)| *is);
        let critical: Vec<&str> = present.map(|(name, _)| name).collect();
        let mut header: Map<_, _> =
            critical.iter().map(|name| (name.to_string(), true.into())).collect();
        if !critical.is_empty() {
            header.insert("crit".into(), critical.into());
        }
        let payload = serde_json::to_vec(claims)?;
        Ok(self.signed(token::TYPE, header, &payload).await?.join("."))
    }

    /// The claims of a token that this issuer signed. It may have expired, as one that comes with an outcome often has.
    pub fn read(&self, compact: &str) -> Result<Claims, Rejection> {
        let token = Token::parse(compact)?;
        if self.revoked_keys.iter().any(|kid| kid == token.kid()) {
            return Err(Rejection::Revoked);
        }
        let claims = token.signed_by(self.keys.get(token.kid()).ok_or(Rejection::KeyUnknown)?)?;
        (claims.iss == self.url).then_some(claims).ok_or(Rejection::IssuerNotAuthorized)
    }

    /// The signed revocation list, with the ids of the tokens that are revoked.
    pub async fn revocations(&self, tokens: &[String]) -> Result<Value> {
        let now = Timestamp::now();
        let list = json!({
            "version": 1,
            "issuer": self.origin,
            "updated": format!("{now:.3}"),
            "next_update": format!("{:.3}", now + NEXT_UPDATE),
            "revoked_jtis": tokens,
            "revoked_kids": self.revoked_keys,
        });
        let [protected, payload, signature] =
            self.signed(jws::REVOCATION_LIST, Map::new(), &serde_json::to_vec(&list)?).await?;
        Ok(
            json!({ "payload": payload, "signatures": [{ "protected": protected, "signature": signature }] }),
        )
    }

    async fn signed(
        &self,
        typ: &str,
        header: Map<String, Value>,
        payload: &[u8],
    ) -> Result<[String; 3]> {
        jws::sign(&*self.signer, typ, header, payload).await.map_err(Error::internal)
    }
}
