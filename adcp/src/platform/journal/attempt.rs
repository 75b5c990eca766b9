//! What one attempt at a request knows, which is never stored.

use std::collections::HashMap;

use super::Journal;
use crate::platform::Step;
use crate::platform::approval::Awaited;
use crate::platform::faults::Faults;
use crate::store::{Key, Write, now};
use crate::upstream::Effect;
use crate::{Error, Result};

/// How much of its lease an attempt must have left to send a write, in milliseconds. It allows for nodes' clocks.
const MARGIN: i64 = 1000;

#[derive(Default)]
pub(crate) struct Attempt {
    /// When another node may take the request over.
    pub lease_end: Option<i64>,
    /// Whether an earlier attempt may have come before it.
    pub is_resumed: bool,
    /// When it stops sending writes, and leaves the rest to a task.
    pub deadline: Option<i64>,
    /// Whether it stopped for that reason, or at the handler's time limit.
    pub is_out_of_time: bool,
    /// Whether it is to be given up if nothing has been written, since no buyer waits for it.
    pub is_expendable: bool,
    /// Whether `reconcile` has let the call whose outcome was lost run again.
    pub may_repeat: bool,
    /// Whether it has sent a write.
    pub has_sent: bool,
    /// Whether one of its handlers with no steps has written.
    pub has_written: bool,
    /// How many of its handlers with no steps may still have a write on its way.
    pub unanswered_calls: usize,
    /// Whether it failed after a handler had succeeded.
    pub is_unfinished: bool,
    /// Whether a service has made up for all that the request wrote, or shown it to have had no effect.
    pub is_settled: bool,
    /// Whether it cannot go on until something changes upstream, or an operator acts.
    pub is_stuck: bool,
    /// Whether a service's checks are running, whose calls of handlers write nothing.
    pub is_preparing: bool,
    /// Whether a commit failed, and so may have stored entries.
    pub has_lost_track: bool,
    /// What a service has decided of its next call, which an earlier attempt began.
    pub decision: Option<Decision>,
    /// The locks that it knows to be the request's, each with the version that it gave it.
    pub locks: HashMap<String, (Key, Option<u64>)>,
    /// The one of them at whose override it stops.
    pub yields: Option<String>,
    /// Whether a later request has made it void, so that none of its writes may be sent again.
    pub is_void: bool,
    /// Whether an undo could take back what a later request has done.
    pub forbids_undo: bool,
    /// Whether it is tried again after a transient error even if it has written nothing.
    pub must_go_on: bool,
    /// Sets apart the follow-up work of a request that may give one buy assignments twice.
    pub round: u8,
    /// The approval that a handler has asked for, and the write that puts it before staff.
    pub awaits: Option<(Box<Awaited>, Write)>,
    /// Whether an approval was granted with no staff, for an account that runs storyboards.
    pub is_approved_at_once: bool,
    /// Whether the SDK is putting back earlier creatives, which need no approval.
    pub is_restoring: bool,
    pub faults: Option<Faults>,
    counters: HashMap<String, usize>,
}

#[allow(clippy::large_enum_variant, reason = "an attempt has at most one")]
pub(crate) enum Decision {
    /// The upstream shows that the call was made.
    Made(Step),
    /// A later request has overtaken it, so it is undone and fails.
    Undo(Error),
    /// The same, where an undo would harm what the later request did.
    Abandon(Error),
    /// The same again, where what it has done matters, and so is left to an operator.
    Leave(Error),
}

impl Journal {
    /// The name of the next entry of this kind. Each attempt counts from the start, and so meets the same names.
    pub fn next_name(&self, kind: String) -> String {
        let mut attempt = self.attempt();
        let count = attempt.counters.entry(kind.clone()).or_default();
        *count += 1;
        format!("{kind} {count}")
    }

    /// Refuses to begin a new write if the attempt is out of time, or nobody wants the request any more.
    pub fn check_new_write(&self) -> Result<()> {
        let is_expendable = self.attempt().is_expendable;
        if is_expendable && self.effect() == Effect::None {
            return Err(Error::internal("an interrupted request wrote nothing, and is given up"));
        }
        self.check_time()
    }

    pub fn check_time(&self) -> Result<()> {
        let mut attempt = self.attempt();
        if attempt.has_sent && attempt.deadline.is_some_and(|deadline| now() > deadline) {
            attempt.is_out_of_time = true;
            return Err(Error::internal("the request goes on past the handler's time limit"));
        }
        Ok(())
    }

    /// Stores the journal, and refuses to go on if another node may have taken the request over.
    pub async fn save_before_write(&self) -> Result<()> {
        if self.keeps_calls() {
            self.save().await?;
            self.check_not_overridden().await?;
            if self.attempt().lease_end.is_some_and(|end| now() > end - MARGIN) {
                return Err(Error::internal("the request's lease has lapsed"));
            }
        }
        self.attempt().has_sent = true;
        Ok(())
    }

    /// Stores an outcome. If that fails, it is stored with the next entry or when the attempt ends.
    pub async fn save_outcome(&self) {
        if self.keeps_calls()
            && let Err(error) = self.save().await
        {
            tracing::warn!(%error, "the outcome of a write is not stored yet");
        }
    }
}
