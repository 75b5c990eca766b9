//! Counts the failures of an unfinished request, and says when the SDK is to try again.

pub(crate) use crate::platform::journal::Setback;
use crate::server::{Call, lanes};
use crate::store::now;
use crate::{Error, Result};

/// After how many failed attempts an operator is called, whatever their cause.
const MOST_FAILURES: u32 = 10;
/// For how long they must have failed, in milliseconds, since a buyer's retries are attempts too.
const LASTING: i64 = 60_000;

impl Setback {
    /// Records the failure of an attempt at `call`, and says when the next is due.
    pub async fn note(
        own: &mut Option<Setback>,
        id: &str,
        call: Call<'_>,
        error: &Error,
    ) -> Result<i64> {
        let journal = &call.scope().journal;
        let is_stuck = journal.attempt().is_stuck;
        // A request that waits for a person must not keep the buy or its creatives from every other.
        if is_stuck {
            journal.unlock(None).await?;
        }
        Ok(Setback::count(own, id, call.tool.name, error, is_stuck))
    }

    pub fn is_lasting(&self) -> bool {
        self.failures > MOST_FAILURES && now() - self.since > LASTING
    }

    pub fn count(
        own: &mut Option<Setback>,
        id: &str,
        tool: &str,
        error: &Error,
        is_stuck: bool,
    ) -> i64 {
        if own.is_none() {
            tracing::warn!(
                claim = id,
                "a request is unfinished, and stays held until it is settled"
            );
            metrics::counter!("adcp_claims_held_total", "tool" => tool.to_owned()).increment(1);
        }
        let setback = own.get_or_insert_with(|| Setback { since: now(), ..Setback::default() });
        // That the outcome is still being established says less than what lost it.
        if error.cause_text().is_some() || setback.reason.is_empty() {
            setback.reason = error.for_staff().to_owned();
        }
        setback.failures = setback.failures.saturating_add(1);
        if (is_stuck || setback.is_lasting())
            && !std::mem::replace(&mut setback.needs_operator, true)
        {
            let reason = &setback.reason;
            tracing::error!(
                claim = id,
                reason,
                "a request cannot be settled; see `adcp claims list`"
            );
            metrics::counter!("adcp_claims_stuck_total", "tool" => tool.to_owned()).increment(1);
        }
        let asked = error.retry_delay().filter(|_| error.cause_text().is_some());
        now() + lanes::back_off(setback.failures).max(asked.map_or(0, |own| own.as_millis() as i64))
    }
}
