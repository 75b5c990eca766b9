//! What a journal holds. These types are part of the stored format.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Error;
use crate::platform::{Deferred, Frame, Job};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    /// What an attempt worked out, which the later ones must not work out again.
    Memo(Box<RawValue>),
    /// The scope and id of a lock that the request has taken.
    Lock(String, String),
    Call(CallEntry),
    Step(StepEntry),
}

/// One call of a handler or a job that may write.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CallEntry {
    /// Its place among the journal's entries.
    pub order: usize,
    pub target: Target,
    /// Whether its steps say what it has written. If not, it cannot be run again without `reconcile`.
    pub has_steps: bool,
    /// Whether the SDK made it beside the buyer's own call, to give a buy its creatives.
    pub is_follow_up: bool,
    pub state: CallState,
}

impl CallEntry {
    /// Whether it is a job, or deferred one, so that it is undone if the task fails.
    pub fn is_of_task(&self) -> bool {
        let deferred = matches!(
            self.state,
            CallState::Done { answer: StoredAnswer::Deferred(_), .. } | CallState::Undoing(_)
        );
        !self.is_follow_up && (deferred || matches!(self.target, Target::Job(_)))
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    Handler(Frame),
    Job(Job),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallState {
    Open,
    Done {
        answer: StoredAnswer,
        wrote: bool,
    },
    /// It has failed for good, and its steps are being undone.
    Undoing(StoredError),
    /// It has failed, and has left nothing.
    Failed(StoredError),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "there is one for each call of a handler")]
pub(crate) enum StoredAnswer {
    /// The JSON text of an output.
    Output(String),
    Deferred(Deferred),
    /// It is never given again: the call was a job's, or its journal keeps no calls.
    Unkept,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StepEntry {
    pub order: usize,
    /// The name of the call that it belongs to.
    pub call: String,
    /// Its name without any key. The steps of one kind are undone together.
    pub kind: String,
    pub has_undo: bool,
    /// Whether it leaves nothing that matters if the request fails.
    pub may_stay: bool,
    /// Whether it was refused, and the handler went on to another step.
    #[serde(default)]
    pub is_passed: bool,
    pub state: StepState,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepState {
    /// It was sent, and its outcome is not known.
    Begun {
        /// When its write can no longer land. It is none while its attempt runs.
        quiet: Option<i64>,
        /// Whether it can neither be found nor repeated.
        is_blind: bool,
    },
    Done(Box<RawValue>),
    /// It failed, and wrote nothing.
    Refused(StoredError),
    Undone(Box<RawValue>),
}

impl StepEntry {
    /// Whether the upstream may now have something of this step's that matters.
    pub fn stands(&self) -> bool {
        !self.may_stay && matches!(self.state, StepState::Begun { .. } | StepState::Done(_))
    }

    pub fn is_in_doubt(&self) -> bool {
        matches!(self.state, StepState::Begun { .. })
    }

    /// Whether a request that has failed must still undo it, or find out whether it must.
    pub fn is_to_undo(&self) -> bool {
        self.stands() && (self.has_undo || self.is_in_doubt())
    }
}

/// An error with the parts that a handler may match on.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredError {
    error: Value,
    cause: Option<String>,
    upstream: Option<(u16, String)>,
}

impl StoredError {
    pub fn is(&self, error: &Error) -> bool {
        self.cause.as_deref() == error.cause_text() && self.error == error.to_value()
    }
}

impl From<&Error> for StoredError {
    fn from(error: &Error) -> StoredError {
        let body = error.upstream_bytes().map(|body| String::from_utf8_lossy(body).into_owned());
        StoredError {
            error: error.to_value(),
            cause: error.cause_text().map(str::to_owned),
            upstream: error.upstream_status().zip(body),
        }
    }
}

impl From<StoredError> for Error {
    fn from(stored: StoredError) -> Error {
        let error = Error::from_value(&stored.error);
        let error = error.unwrap_or_else(|| Error::internal("a stored error has no code"));
        let error = stored.cause.into_iter().fold(error, Error::cause);
        match stored.upstream {
            Some((status, body)) => error.upstream(status, body.into()),
            None => error,
        }
    }
}

/// Why a request or a timer is not finished.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Setback {
    pub failures: u32,
    /// The last error, with its cause.
    pub reason: String,
    /// Whether more attempts are unlikely to help until somebody acts.
    pub needs_operator: bool,
    /// When the first attempt failed, in Unix milliseconds.
    #[serde(default)]
    pub since: i64,
}
