//! A governance agent's verdict.

use jiff::Timestamp;
use serde_json::Value;

use crate::Error;
use crate::types::{DateTime, ErrorCode, GovernanceDecision};

/// How many characters of the agent's explanation the buyer is told.
const EXPLAINED: usize = 500;

pub(crate) enum Decision {
    Approved {
        /// The `governance_context` that takes the place of the one that was sent.
        renewed_context: Option<String>,
        /// When the agent wants to hear of the delivery.
        next_check: Option<Timestamp>,
    },
    /// The error for the buyer. An approval on conditions is a refusal too.
    Refused(Error),
    /// Why the response decides nothing.
    Unusable(&'static str),
}

impl Decision {
    /// Reads a `check_governance` response field by field, since the agent may speak any release.
    pub fn read(response: &Value, now: Timestamp) -> Decision {
        let text = |name: &str| response.get(name).and_then(Value::as_str);
        // 3.0 gives the verdict as the status.
        let verdict = text(field!(CheckGovernanceResponse.verdict))
            .or_else(|| text(field!(ListAccountsResponse.status)));
        let time = |name| DateTime::from(text(name)?).timestamp().ok();
        let expiry = time(field!(CheckGovernanceResponse.expires_at));
        match verdict.map(GovernanceDecision::from) {
            Some(GovernanceDecision::Approved) if expiry.is_some_and(|end| end < now) => {
                Decision::Unusable("its approval has expired")
            }
            Some(GovernanceDecision::Approved) => {
                let context = text(field!(CheckGovernanceResponse.governance_context));
                Decision::Approved {
                    renewed_context: context.map(str::to_owned),
                    next_check: time(field!(CheckGovernanceResponse.next_check)),
                }
            }
            Some(GovernanceDecision::Denied | GovernanceDecision::Conditions) => {
                let why = text(field!(CheckGovernanceResponse.explanation)).unwrap_or_default();
                let message = format!("the account's governance agent refused: {why:.EXPLAINED$}");
                let repeated = [
                    field!(CheckGovernanceResponse.check_id),
                    field!(CheckGovernanceResponse.findings),
                    field!(CheckGovernanceResponse.conditions),
                ];
                let copy = |name| Some((name, response.get(name)?.clone()));
                let details: Value = repeated.into_iter().filter_map(copy).collect();
                Decision::Refused(Error::new(ErrorCode::GovernanceDenied, message).details(details))
            }
            _ => Decision::Unusable("its response has no verdict"),
        }
    }
}
