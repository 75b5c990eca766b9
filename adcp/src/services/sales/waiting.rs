//! The changes to a buy that have been submitted, and wait for the seller's staff or for a job.

use std::collections::HashSet;

use super::buy_lock;
use super::checked_change::Change;
use super::ledger::Ledger;
use crate::domain::buy::precedence::{self, ChangeKind};
use crate::domain::buy::{BuyRecord, WaitingChange};
use crate::platform::TaskRef;
use crate::server::Call;
use crate::server::tasks::{self, Ending};
use crate::store::{Key, Write, now};
use crate::types::{DateTime, ErrorCode, UpdateMediaBuyRequest};
use crate::wire::digest::short_digest;
use crate::{Error, Result};

/// What the buy's history calls the submission of a change.
pub(super) const SUBMITTED: &str = "change_submitted";

/// The kind of the records of [tickets](crate::selling::Ticket), which have no scope.
pub(crate) const TICKETS: &str = "manual_work";

/// How long a change counts as waiting before its task is stored, in milliseconds.
const UNSTORED: i64 = 600_000;

/// The id of the ticket that a task waits for, if it waits for one.
pub(crate) fn ticket_of(task: &TaskRef) -> String {
    short_digest(task.to_string().as_bytes(), 8)
}

/// Enters the call's change as waiting. It is a new revision, so that no change is made over it unseen.
pub(super) async fn submit(
    call: Call<'_>,
    change: &UpdateMediaBuyRequest,
    kind: ChangeKind,
) -> Result<()> {
    let request = call.scope().journal.id();
    change_stored(call, &change.media_buy_id, |buy| {
        if !buy.has_entry(request, SUBMITTED) {
            add(call, buy, change, Some(kind));
            buy.revise(call.scope().caller.name(), SUBMITTED, &DateTime::now());
            buy.sign(request, kind);
        }
    })
    .await
}

/// Enters as waiting the assignments that the SDK has had the handler take on.
pub(super) async fn submit_assignments(
    call: Call<'_>,
    change: &UpdateMediaBuyRequest,
) -> Result<()> {
    change_stored(call, &change.media_buy_id, |buy| add(call, buy, change, None)).await
}

/// A change that follows from a sync has no `kind`.
fn add(
    call: Call<'_>,
    buy: &mut BuyRecord,
    change: &UpdateMediaBuyRequest,
    kind: Option<ChangeKind>,
) {
    let task = call.scope().task().to_string();
    if buy.waiting.iter().all(|own| own.task != task) {
        let (follows_sync, sets) = (kind.is_none(), precedence::fields_set(change));
        let adds =
            buy.expect(change.packages.as_deref().filter(|_| follows_sync).unwrap_or_default());
        let kind = kind.unwrap_or_default();
        buy.waiting.push(WaitingChange { task, since: now(), kind, sets, follows_sync, adds });
    }
}

/// Forgets the change of a task that has failed, and takes its ticket from the staff.
pub(super) async fn withdraw(call: Call<'_>, buy: &str) -> Result<()> {
    let task = call.scope().task();
    // One that staff have decided expires by itself.
    let ticket = call.engine.store.get(&Key::new(TICKETS, "", ticket_of(task))).await?;
    ticket
        .into_iter()
        .filter(|own| own.expires.is_none())
        .for_each(|own| call.stage(Write::delete(own.key)));
    change_stored(call, buy, |buy| buy.end_waiting(&task.to_string(), false)).await
}

async fn change_stored(call: Call<'_>, buy: &str, change: impl Fn(&mut BuyRecord)) -> Result<()> {
    let Some(known) = Ledger::of(call).get(buy).await? else { return Ok(()) };
    let change = |buy: &mut BuyRecord| {
        change(buy);
        Ok(())
    };
    Ledger::of(call).update(&known, change).await.map(drop)
}

/// Refuses a change that a waiting one would overwrite when it is made, or whose budgets would be
/// worked out from ones that are about to be replaced.
pub(super) async fn check_overlap(call: Call<'_>, buy: &BuyRecord, change: &Change) -> Result<()> {
    if buy.waiting.is_empty() {
        return Ok(());
    }
    let sets = HashSet::<String>::from_iter(precedence::fields_set(&change.request));
    let overlaps = |earlier: &WaitingChange| {
        (change.kind.sets_budget && earlier.kind.sets_budget)
            || earlier.sets.iter().any(|name| sets.contains(name))
    };
    refusal(call, buy, overlaps).await?.map_or(Ok(()), Err)
}

/// The refusal of a sync's assignment to a package whose whole list a waiting change will replace.
pub(crate) async fn refusal_of_assignment(
    call: Call<'_>,
    buy: &BuyRecord,
    package: &str,
) -> Result<Option<Error>> {
    let name = precedence::of_package(package, field!(PackageUpdate.creative_assignments));
    refusal(call, buy, |earlier| !earlier.follows_sync && earlier.sets.contains(&name)).await
}

/// A conflict, if a change that `overlaps` still waits.
async fn refusal(
    call: Call<'_>,
    buy: &BuyRecord,
    overlaps: impl Fn(&WaitingChange) -> bool,
) -> Result<Option<Error>> {
    for earlier in &buy.waiting {
        if !overlaps(earlier) {
            continue;
        }
        let task: TaskRef = earlier.task.parse()?;
        let has_ended = tasks::has_ended(&call.engine.store, &task).await?;
        if !has_ended.unwrap_or(now() - earlier.since > UNSTORED) {
            let message = format!(
                "an earlier change to the same thing still waits for the seller, as {}",
                task.id()
            );
            let error = Error::new(ErrorCode::Conflict, message).retry_after(60);
            return Ok(Some(error.suggestion(
                "Send this one when that task has ended. The buy can be paused or canceled meanwhile.",
            )));
        }
    }
    Ok(None)
}

/// Fails the waiting changes that the one which has just been made voids.
pub(super) async fn void(call: Call<'_>, buy: &BuyRecord, made: ChangeKind) -> Result<()> {
    for earlier in buy.waiting.iter().filter(|own| made.voids(own.kind)) {
        match Box::pin(
            call.engine.end_task(&earlier.task.parse()?, Ending::Failed(buy_lock::voided())),
        )
        .await
        {
            Err(error) if error.is_transient() => return Err(error),
            // It has ended by itself, or its task is not stored yet and will find the buy as it is now.
            _ => {}
        }
    }
    Ok(())
}
