//! What an approval says.

use serde::{Deserialize, Serialize};

use super::Rejection;
use crate::Money;

/// The claims that change what a token authorizes. Each is also a critical header.
pub(super) const CRITICAL: [&str; 3] =
    ["authorized_commitment", "authorized_task", "authorized_payload_hash"];

/// The stage of an action that a token approves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The buyer may send a request.
    Intent,
    /// The seller may book a buy.
    Purchase,
    /// The seller may change a buy.
    Modification,
    /// The seller may go on delivering.
    Delivery,
}

impl Phase {
    /// The seconds for which a token is issued. No token may last longer than one of the later phases.
    pub(crate) const fn lifetime(self) -> i64 {
        match self {
            Phase::Intent => 15 * 60,
            _ => 30 * 24 * 3600,
        }
    }
}

/// The most that an approval lets a seller commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commitment {
    /// The amount.
    pub amount: f64,
    /// Its ISO 4217 currency.
    pub currency: String,
}

impl From<Money> for Commitment {
    fn from(money: Money) -> Commitment {
        Commitment { amount: money.to_f64(), currency: money.currency().to_owned() }
    }
}

/// The claims of a token. An issuer begins with [`Issuer::claims`](super::Issuer::claims).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    /// The governance agent's URL.
    pub iss: String,
    /// The agent's opaque id of the action, which is the same in every phase.
    pub sub: String,
    /// The [hash](super::plan_hash) of the plan as it was when the action was judged.
    #[serde(default)]
    pub plan_hash: String,
    /// The URL of the seller that the token is for.
    pub aud: String,
    /// When it was issued, in Unix seconds.
    pub iat: i64,
    /// When it becomes valid, if that is later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nbf: Option<i64>,
    /// When it expires.
    pub exp: i64,
    /// Its unique id.
    pub jti: String,
    /// What stage it approves.
    pub phase: Phase,
    /// The URL of the agent that asked for it.
    pub caller: String,
    /// The id of the check that gave it.
    pub check_id: String,
    /// The media buy, which a modification or a delivery token must name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_buy_id: Option<String>,
    /// The most that may be committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authorized_commitment: Option<Commitment>,
    /// The tool that may be called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authorized_task: Option<String>,
    /// The [hash](super::payload_hash) of the request that may be sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authorized_payload_hash: Option<String>,
    /// The SHA-256 of the agent's record of its decision, in hexadecimal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_decision_hash: Option<String>,
}

impl Claims {
    /// Succeeds if the approval lets a seller commit `price`.
    pub fn covers(&self, price: Money) -> Result<(), Rejection> {
        let is_covered = self.authorized_commitment.as_ref().is_some_and(|ceiling| {
            ceiling.currency == price.currency() && price.to_f64() <= ceiling.amount
        });
        is_covered.then_some(()).ok_or(Rejection::NotApplicable)
    }

    /// The same claims, with the hash of the agent's record of its decision, such as its findings.
    pub fn decided(self, record: &serde_json::Value) -> crate::Result<Claims> {
        let hash = hex::encode(super::hash::of_value(record, &[])?);
        Ok(Claims { policy_decision_hash: Some(hash), ..self })
    }

    /// Which of the [critical claims](CRITICAL) it has.
    pub(super) fn critical(&self) -> [bool; 3] {
        [
            self.authorized_commitment.is_some(),
            self.authorized_task.is_some(),
            self.authorized_payload_hash.is_some(),
        ]
    }

    pub(super) fn is_well_formed(&self) -> bool {
        let names = [&self.iss, &self.sub, &self.aud, &self.jti, &self.caller, &self.check_id];
        names.iter().all(|name| !name.is_empty())
            && self.authorized_task.is_some() == self.authorized_payload_hash.is_some()
            && self.authorized_commitment.as_ref().is_none_or(|ceiling| ceiling.amount >= 0.0)
            && self.exp.saturating_sub(self.iat) <= Phase::Delivery.lifetime()
    }
}
