//! Gives one change at a time a buy to itself, on any number of nodes. A pause or a cancellation never waits long.
//!
//! A change keeps its turn while it is interrupted, so that its remaining writes cannot land on a later change.

use std::time::Duration;

use super::checked_change::Change;
use super::current::listed;
use super::ledger::Ledger;
use super::waiting;
use crate::domain::buy::precedence::{self, Overtaken};
use crate::domain::buy::{BuyRecord, change};
use crate::platform::Step;
use crate::platform::journal::{Decision, Journal};
use crate::server::Call;
use crate::types::{ErrorCode, MediaBuyStatus, Recovery, UpdateMediaBuySuccess};
use crate::upstream::Effect;
use crate::{Error, Result};

/// How long a pause or a cancellation lets a running change end first.
const STOP_WAIT: Duration = Duration::from_secs(2);

fn lock_of(buy: &str) -> String {
    format!("buy {buy}")
}

/// Takes the buy's lock within `longest_wait`, and says whether it did.
pub(super) async fn lock(call: Call<'_>, buy: &str, longest_wait: Duration) -> Result<bool> {
    call.scope().journal.lock(&call.scope().holder_scope(&[]), &[lock_of(buy)], longest_wait).await
}

pub(super) async fn unlock(call: Call<'_>, buy: &str) -> Result<()> {
    call.scope().journal.unlock(Some(&lock_of(buy))).await
}

/// Whether a change to the buy is under way.
pub(super) async fn is_taken(call: Call<'_>, buy: &str) -> Result<bool> {
    Journal::is_locked(&call.engine.store, &call.scope().holder_scope(&[]), &lock_of(buy)).await
}

pub(super) fn conflict() -> Error {
    Error::new(ErrorCode::Conflict, "another change to the buy came first")
        .suggestion("read the buy again, and send the change with a new idempotency_key")
}

/// The failure of a change that a later one has made void.
pub(super) fn voided() -> Error {
    Error::new(ErrorCode::InvalidState, "a later change to the buy has made this one void")
        .recovery(Recovery::Correctable)
        .suggestion("Read the buy, and send what is still wanted with a new idempotency_key.")
}

/// Takes the buy for a change that was checked against it at `revision`.
pub(super) async fn take(call: Call<'_>, change: &Change, revision: i64) -> Result<()> {
    let (journal, id) = (&call.scope().journal, &change.request.media_buy_id);
    let has_begun = call.effect() != Effect::None;
    if has_begun
        && let Some(buy) = Ledger::of(call).get(id).await?
        && [change::name(&change.request), waiting::SUBMITTED]
            .iter()
            .any(|own| buy.has_entry(journal.id(), own))
    {
        return Ok(());
    }

    if change.kind.stops {
        journal.attempt().is_expendable = false;
        journal.attempt().must_go_on = journal.keeps_calls();
        if !lock(call, id, STOP_WAIT).await? {
            journal.override_lock(&call.scope().holder_scope(&[]), &lock_of(id)).await?;
        }
    } else if !lock(call, id, Duration::ZERO).await? {
        return Err(conflict());
    } else {
        journal.yield_to_overrides(&lock_of(id));
    }

    let buy = match (Ledger::of(call).get(id).await?, &change.buy) {
        (Some(stored), _) => stored,
        (None, Some(adopted)) => Ledger::of(call).update(adopted, |_| Ok(())).await?,
        (None, None) => return Ok(()),
    };
    if has_begun {
        let decision = decide(call, change, &buy, revision).await?;
        journal.attempt().decision = decision;
    } else if !change.kind.stops {
        if buy.revision() != revision {
            return Err(conflict());
        }
        waiting::check_overlap(call, &buy, change).await?;
    } else if journal.attempt().is_resumed
        && precedence::overtaken(&buy, journal.id(), change.kind, revision).is_some()
    {
        return Err(voided());
    }
    Ok(())
}

/// What is to become of a change that an earlier attempt began, unless it just goes on.
async fn decide(
    call: Call<'_>,
    change: &Change,
    buy: &BuyRecord,
    revision: i64,
) -> Result<Option<Decision>> {
    let (journal, request) = (&call.scope().journal, &change.request);
    journal.attempt().forbids_undo =
        precedence::has_later_stop(buy, journal.id(), revision) && precedence::pauses(request);
    match precedence::overtaken(buy, journal.id(), change.kind, revision) {
        Some(Overtaken::ByPause) => return Ok(Some(Decision::Undo(voided()))),
        // Half of a stop does no harm, and nor does half of a change to a canceled buy.
        Some(Overtaken::ByChange)
            if change.kind.stops || *buy.status() == MediaBuyStatus::Canceled =>
        {
            return Ok(Some(Decision::Abandon(voided())));
        }
        Some(Overtaken::ByChange) => return Ok(Some(Decision::Leave(voided()))),
        None => {}
    }
    // The upstream's status shows whether a lost pause or cancellation of the whole buy was made.
    if !change.kind.stops || request.packages.is_some() || journal.lost_call().is_none() {
        return Ok(None);
    }
    let wanted =
        if change.kind.cancels { MediaBuyStatus::Canceled } else { MediaBuyStatus::Paused };
    let is_made = listed(call, buy.id()).await?.map(|own| own.status == wanted);
    // One that has not taken effect is sent again, since the buy spends until it does.
    journal.attempt().may_repeat |= is_made == Some(false);
    Ok((is_made == Some(true))
        .then(|| Decision::Made(Step::done(UpdateMediaBuySuccess::new(buy.id(), 1)))))
}
