//! The checks of a token that need only its issuer's key.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::claims::CRITICAL;
use super::{Claims, Phase, Rejection};
use crate::wire::signing::jws::Jws;
use crate::wire::signing::{self, Jwk, SKEW};

pub(super) const TYPE: &str = "adcp-gov+jws";

/// A `governance_context` whose claims are given out only once it is verified.
pub struct Token<'a> {
    jws: Jws<'a>,
    /// Which of the critical claims its header announces.
    announced: [bool; 3],
}

#[derive(Deserialize)]
struct Header {
    crit: Option<Vec<String>>,
    #[serde(flatten)]
    markers: Map<String, Value>,
}

/// What a token must say. Each `None` is a claim that is not compared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Expected<'a> {
    /// The URL of the buyer's governance agent.
    pub issuer: &'a str,
    /// The seller's own URLs. The token must be addressed to one of them, byte for byte.
    pub audiences: &'a [&'a str],
    /// The stage that is to be approved.
    pub phase: Phase,
    /// The URL of the authenticated agent that must have asked for the token.
    pub caller: Option<&'a str>,
    /// The tool that is called, and the [hash](super::payload_hash) of its request.
    pub request: Option<(&'a str, &'a str)>,
    /// Whether a token that names no request is taken, as those of 3.0 and 3.1 name none.
    pub allows_unbound: bool,
    /// The `sub` of the action's earlier token.
    pub subject: Option<&'a str>,
    /// The media buy that is changed or delivered.
    pub media_buy_id: Option<&'a str>,
    /// The time in Unix seconds.
    pub now: i64,
}

impl<'a> Expected<'a> {
    /// A token of `issuer` for this seller and phase that is valid now.
    pub fn new(issuer: &'a str, audiences: &'a [&'a str], phase: Phase) -> Expected<'a> {
        Expected {
            issuer,
            audiences,
            phase,
            caller: None,
            request: None,
            allows_unbound: false,
            subject: None,
            media_buy_id: None,
            now: signing::now(),
        }
    }

    /// The first claim that is not the expected one.
    fn mismatch(&self, claims: &Claims) -> Option<&'static str> {
        let bound =
            claims.authorized_task.as_deref().zip(claims.authorized_payload_hash.as_deref());
        let is_for_request = match (self.request, bound) {
            (Some(request), Some(bound)) => request == bound,
            (Some(_), None) => self.allows_unbound,
            (None, _) => true,
        };
        let is_for_buy = match (self.phase, claims.media_buy_id.as_deref()) {
            (Phase::Intent, named) => named.is_none(),
            (phase, None) => phase == Phase::Purchase,
            (_, Some(named)) => self.media_buy_id.is_none_or(|own| own == named),
        };
        let checks = [
            ("audience", self.audiences.contains(&claims.aud.as_str())),
            ("phase", self.phase == claims.phase),
            ("caller", self.caller.is_none_or(|own| own == claims.caller)),
            ("action", self.subject.is_none_or(|own| own == claims.sub)),
            ("request", is_for_request),
            ("media buy", is_for_buy),
        ];
        checks.into_iter().find(|(_, holds)| !holds).map(|(name, _)| name)
    }
}

impl<'a> Token<'a> {
    /// Reads a token's header.
    pub fn parse(compact: &'a str) -> Result<Token<'a>, Rejection> {
        let (jws, header) = Jws::parse_extended::<Header>(compact).ok_or(Rejection::Invalid)?;
        let listed = header.crit.as_deref().unwrap_or_default();
        let announced = CRITICAL.map(|name| listed.iter().any(|own| own == name));
        let is_marked = |(name, listed): (&&str, bool)| {
            header.markers.get(*name) == listed.then_some(&Value::Bool(true))
        };
        let is_sound = jws.header.typ == TYPE
            && matches!(jws.header.alg.as_str(), "EdDSA" | "ES256")
            && !jws.header.kid.is_empty()
            && listed.len() == announced.iter().filter(|is| **is).count()
            && CRITICAL.iter().zip(announced).all(is_marked);
        is_sound.then_some(Token { jws, announced }).ok_or(Rejection::Invalid)
    }

    /// The id of the key that is to verify it.
    pub fn kid(&self) -> &str {
        &self.jws.header.kid
    }

    /// The claims, if `key` signed them and they are the `expected` ones.
    ///
    /// A seller must then check [the price](Claims::covers), the issuer's revocation list, and that the token is unused.
    pub fn verify(&self, key: &Jwk, expected: &Expected<'_>) -> Result<Claims, Rejection> {
        let claims = self.signed_by(key)?;
        if claims.iss != expected.issuer {
            return Err(Rejection::IssuerNotAuthorized);
        } else if claims.exp < expected.now - SKEW {
            return Err(Rejection::Expired);
        } else if claims.iat.max(claims.nbf.unwrap_or(claims.iat)) > expected.now + SKEW {
            return Err(Rejection::NotYetValid);
        }
        match expected.mismatch(&claims) {
            Some(claim) => {
                tracing::info!(jti = ?claims.jti, "a governance_context is for another {claim}");
                Err(Rejection::NotApplicable)
            }
            None => Ok(claims),
        }
    }

    pub(super) fn signed_by(&self, key: &Jwk) -> Result<Claims, Rejection> {
        let claims = self.jws.verify::<Claims>(key).filter(|_| key.signs_approvals());
        claims
            .filter(|claims| claims.is_well_formed() && claims.critical() == self.announced)
            .ok_or(Rejection::Invalid)
    }
}
