//! Gives one change at a time a buy to itself, on any number of nodes.

use super::ledger::Ledger;
use crate::domain::buy::BuyRecord;
use crate::server::Call;
use crate::types::{DateTime, ErrorCode};
use crate::{Error, Result, store};

/// Takes the buy, if no other change has it and it is still at `revision`.
/// The lock of a process that has died lapses when its handler would have timed out.
pub(super) async fn take(
    call: Call<'_>,
    buy: &BuyRecord,
    revision: Option<i64>,
) -> Result<BuyRecord> {
    let take = |stored: &mut BuyRecord| {
        if stored.locked_until > store::now()
            || revision.is_some_and(|read| read != stored.revision())
        {
            return Err(Error::new(ErrorCode::Conflict, "another change to the buy came first")
                .suggestion("read the buy again, and send the change with a new idempotency_key"));
        }
        stored.locked_until = store::now() + call.engine.limits.in_flight_millis();
        Ok(())
    };
    Ledger::of(call).update(buy, take).await
}

/// Clears the lock that lasts `until` then, in a record that is being written.
pub(super) fn clear(stored: &mut BuyRecord, until: i64) {
    if stored.locked_until == until {
        stored.locked_until = 0;
    }
}

/// Lets go of a buy that has not changed. A change that is `submitted` is a new revision, so that none is made over it unseen.
pub(super) async fn release(call: Call<'_>, locked: &BuyRecord, submitted: bool) {
    let release = |stored: &mut BuyRecord| {
        clear(stored, locked.locked_until);
        if submitted {
            stored.revise(call.scope().caller.name(), "change_submitted", &DateTime::now());
        }
        Ok(())
    };
    // The lock lapses by itself, and the handler's outcome matters more.
    if let Err(error) = Ledger::of(call).update(locked, release).await {
        tracing::warn!(%error, "a media buy stays locked for a while");
    }
}
