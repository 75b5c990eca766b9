//! Makes a task of a request whose handler has asked for approval, and gives it the staff's answer.

use std::time::Duration;

use crate::Result;
use crate::platform::approval::{Awaited, Outcome};
use crate::platform::journal::{CallEntry, CallState, Entry, Target};
use crate::platform::{Deferred, Frame, Step};
use crate::server::Call;
use crate::store::{decode, now};
use crate::upstream::Effect;

/// The longest time between two looks for an answer, in milliseconds. An answer also wakes the task.
const HOUR: i64 = 3_600_000;

fn waiting(awaited: Box<Awaited>) -> Deferred {
    let wait = awaited.deadline.map_or(HOUR, |end| (end - now()).clamp(0, HOUR));
    Deferred {
        continues: true,
        after: Some(Duration::from_millis(wait.cast_unsigned())),
        message: Some("The seller's staff are reviewing this request.".to_owned()),
        awaits: Some(awaited),
        ..Deferred::new(None)
    }
}

/// Defers a call that has stopped because a handler asked for approval.
pub(in crate::server) async fn or_waiting(call: Call<'_>, step: Result<Step>) -> Result<Step> {
    let journal = &call.scope().journal;
    let asked = journal.attempt().awaits.take();
    match asked {
        Some((awaited, write)) if step.is_err() && call.effect() != Effect::Unknown => {
            // A request that waits for a person must not keep its creatives from every other.
            journal.unlock(None).await?;
            call.session.work.discard_staged();
            call.stage(write);
            Ok(Step::Deferred(waiting(awaited)))
        }
        _ => step,
    }
}

/// Enters the staff's answer in the journal. Until there is one, it gives the deferral that waits on.
pub(super) async fn take_answer(call: Call<'_>, awaited: &Awaited) -> Result<Option<Deferred>> {
    let (journal, memo) = (&call.scope().journal, Awaited::memo(&awaited.call));
    if journal.get(&memo).is_some() {
        return Ok(None);
    }
    let records = call.engine.store.get_many(&[awaited.key(), Outcome::key(&awaited.id)]).await?;
    if records[0].is_some() {
        return Ok(Some(waiting(Box::new(awaited.clone()))));
    }
    // The handler's call then fails without running, so a refusal holds even if it would no longer ask.
    if let Some(error) = awaited.refusal(records[1].as_ref().map(decode).transpose()?, now()) {
        let refused = CallEntry {
            order: journal.next_order(),
            target: Target::Handler(Frame { tool: awaited.tool.clone(), input: "".into() }),
            has_steps: true,
            is_follow_up: false,
            state: CallState::Failed((&error).into()),
        };
        journal.put(&awaited.call, Entry::Call(refused));
    }
    journal.keep(&memo, &awaited.terms).map(|()| None)
}
