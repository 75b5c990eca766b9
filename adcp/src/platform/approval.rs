//! What a request that waits for the seller's staff keeps, whichever tool it is for.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::store::Key;
use crate::types::{ErrorCode, Recovery};

/// The kind of the records of the approvals that wait, which have no scope.
pub(crate) const WAITING: &str = "approval";

/// The approval that a task waits for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Awaited {
    pub id: String,
    /// The tool of the handler that asked.
    pub tool: String,
    /// The name of that handler's call in the journal.
    pub call: String,
    /// A digest of the prices and budgets that staff are shown.
    pub terms: String,
    /// When it is too late to carry the request out, in Unix milliseconds.
    pub deadline: Option<i64>,
    /// The code of a refusal.
    pub code: ErrorCode,
}

/// What staff have said.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Approved,
    Declined(String),
}

impl Outcome {
    /// Where that of the approval `id` is stored.
    pub fn key(id: &str) -> Key {
        Key::new("approval_outcome", "", id)
    }
}

impl Awaited {
    /// The name under which the journal has the `terms` that were decided for a call.
    pub fn memo(call: &str) -> String {
        format!("approval of {call}")
    }

    pub fn key(&self) -> Key {
        Key::new(WAITING, "", &self.id)
    }

    /// The buyer's error, if the request may not go ahead at `now`.
    pub fn refusal(&self, outcome: Option<Outcome>, now: i64) -> Option<Error> {
        let error = match outcome {
            Some(Outcome::Declined(reason)) => {
                Error::new(self.code.clone(), format!("the seller declined the request: {reason}"))
            }
            Some(Outcome::Approved) if self.deadline.is_none_or(|end| now < end) => return None,
            _ => Error::new(
                ErrorCode::InvalidState,
                "the seller did not approve the request before its flight or its hold ended",
            ),
        };
        Some(error.recovery(Recovery::Correctable))
    }
}
